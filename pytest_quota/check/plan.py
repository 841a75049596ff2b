"""What is to be deployed, and onto what."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ..model.context import Context
from ..model.manifest import GroupKind, Manifest, merged, name_of, ref_of
from ..model.resources import Resources
from ..model.state import DEFAULT_OBJECTS
from ..simulation.cluster import ControllerId, Existing
from .finding import Finding, title_of
from .inputs import InputObject, Inputs, namespace_for
from .options import Options
from .stages import Intent, ToolWrite

FRESH = Existing(DEFAULT_OBJECTS)
FOREVER = 2**31


class Doubt(NamedTuple):
    """An unknown, before it is placed in the user's files."""

    rule: str
    text: str
    settled_by: str = "leave room for that, and accept this in a waiver"
    place: int | None = None
    """In the input, unless it is about the whole deploy."""


class Present(NamedTuple):
    """What exists before the deploy."""

    cluster: Sequence[Manifest] = ()
    namespaces: Mapping[str, Existing] = {}
    """Any other namespace is fresh."""
    elsewhere: Mapping[str, Resources] = {}
    """By cluster quota, the reported usage in other namespaces."""
    unread: Mapping[tuple[str, GroupKind], str] = {}
    """By namespace, the kinds that may have a say and could not be read, each with why."""
    notes: Sequence[str] = ()
    kubectl: Sequence[str] = ("kubectl",)
    """The words that start a command for this cluster."""


@dataclass(frozen=True)
class DeployPlan:
    options: Options
    context: Context
    inputs: Inputs
    present: Present
    namespace: str
    tool: str = "kubectl"
    policies_first: bool = True
    """Whether a policy that may be part of the deploy is taken to exist before it."""
    most_copies: int = FOREVER
    """How many old copies of an object with a generated name may pile up."""
    neighbours: Mapping[ControllerId, int] | None = None
    """For each live workload, the first moment at which it fails without the input.

    None while that is being found out.
    """

    @cached_property
    def ids(self) -> list[ControllerId]:
        """Of the input's objects."""
        return [self._id_of(each.manifest) for each in self.inputs.objects]

    @cached_property
    def actions(self) -> list[ToolWrite]:
        """The write of each."""
        return [
            ToolWrite(Intent.APPLY, at.namespace, each.manifest, place, each.is_renamed)
            for place, (at, each) in enumerate(zip(self.ids, self.inputs.objects, strict=True))
        ]

    @cached_property
    def readable(self) -> list[ToolWrite]:
        """Those that have no malformed quantity."""
        pairs = zip(self.actions, self.inputs.objects, strict=True)
        return [action for action, given in pairs if not given.malformed]

    @cached_property
    def live(self) -> dict[ControllerId, Manifest]:
        held = {name: each.objects for name, each in self.present.namespaces.items()}
        everywhere = (held | {"": self.present.cluster}).items()
        return {ControllerId(name, ref_of(m)): m for name, found in everywhere for m in found}

    def _id_of(self, manifest: Manifest) -> ControllerId:
        namespaced = self.context.kinds.of(manifest).namespaced
        namespace = namespace_for(manifest, self.namespace) if namespaced else ""
        return ControllerId(namespace, ref_of(manifest))

    def unknown(self, doubt: Doubt) -> Finding:
        rule, text, settled_by, place = doubt
        (namespace, ref), where = self.ids[place or 0], self.inputs.objects[place or 0].where
        subject = "the deploy" if place is None else title_of(ref[0].kind, namespace, ref.name)
        return Finding(rule, text, where.file, where.line, subject, settled_by)

    def sending(self, objects: Sequence[InputObject]) -> DeployPlan:
        """A name that the server would generate is made up, so that no other can have it."""

        def named(place: int, each: InputObject) -> InputObject:
            name = f"{each.manifest['metadata']['generateName']}#{place}"
            manifest = merged(each.manifest, {"metadata": {"name": name}})
            return each._replace(manifest=manifest, is_renamed=True)

        objects = [o if name_of(o.manifest) else named(n, o) for n, o in enumerate(objects)]
        return replace(self, inputs=self.inputs._replace(objects=objects))

    def edited(
        self, edit: Callable[[ControllerId, Manifest], Manifest], *, present: bool = False
    ) -> DeployPlan:
        """With each manifest of the input changed. Those that exist may be too."""
        pairs = zip(self.ids, self.inputs.objects, strict=True)
        plan = self.sending([each._replace(manifest=edit(at, each.manifest)) for at, each in pairs])
        if not present:
            return plan

        def within(namespace: str, held: Sequence[Manifest]) -> list[Manifest]:
            return [edit(ControllerId(namespace, ref_of(each)), each) for each in held]

        cluster, namespaces, *_ = self.present
        namespaces = {n: c._replace(objects=within(n, c.objects)) for n, c in namespaces.items()}
        edited = self.present._replace(cluster=within("", cluster), namespaces=namespaces)
        return replace(plan, present=edited)
