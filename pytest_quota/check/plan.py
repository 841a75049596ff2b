"""What is to be deployed, and onto what."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..documents.manifests import Located
from ..model.context import Context
from ..model.manifest import Manifest
from ..model.resources import Resources
from ..simulation.cluster import Existing
from .inputs import HelmRelease, namespace_for


@dataclass(frozen=True)
class Present:
    """What exists before the deploy."""

    cluster: Sequence[Manifest] = ()
    namespaces: Mapping[str, Existing] = field(default_factory=dict)
    """Any other namespace is fresh."""
    elsewhere: Mapping[str, Resources] = field(default_factory=dict)
    """By cluster quota, the reported usage in other namespaces."""


@dataclass(frozen=True)
class DeployPlan:
    context: Context
    objects: Sequence[Located]
    present: Present
    namespace: str
    releases: Sequence[tuple[HelmRelease, Sequence[int]]] = ()
    """Each with the places of its objects in `objects`."""
    tool: str = "kubectl"
    upgrade: bool = False
    in_order: bool = False
    nodes: int | None = None
    notes: Sequence[str] = ()
    kubectl: Sequence[str] = ("kubectl",)
    """The words that start a command for the cluster."""

    def namespace_of(self, manifest: Manifest) -> str:
        namespaced = self.context.kinds.of(manifest).namespaced
        return namespace_for(manifest, self.namespace) if namespaced else ""

    def edited(
        self, edit: Callable[[str, Manifest], Manifest], *, present: bool = False
    ) -> DeployPlan:
        """With each manifest, given with its namespace, changed. Those that exist may be too."""
        objects = [
            each._replace(manifest=edit(self.namespace_of(each.manifest), each.manifest))
            for each in self.objects
        ]
        if not present:
            return replace(self, objects=objects)
        namespaces = {
            name: contents._replace(objects=[edit(name, each) for each in contents.objects])
            for name, contents in self.present.namespaces.items()
        }
        cluster = [edit("", each) for each in self.present.cluster]
        edited = replace(self.present, cluster=cluster, namespaces=namespaces)
        return replace(self, objects=objects, present=edited)
