"""The objects of one namespace, read whole and only when asked for."""

from collections import defaultdict
from functools import cached_property

from ..errors import BadInput
from ..model.kinds import EVENT, SECRET, STATEFUL_SET, VOLUME_CLAIM
from ..model.manifest import GroupKind, Manifest, Ref, dig, items, name_of, ref_of
from ..model.workloads import CONTROLLER_REVISION, WORKLOADS, owner_of
from ..sources.source import Source, Unavailable

_WHOLE = {*WORKLOADS, CONTROLLER_REVISION, EVENT}


class NamespaceContents:
    def __init__(self, source: Source, namespace: str) -> None:
        self.namespace, self.context = namespace, source.context
        self.unread: dict[GroupKind, str] = {}
        """The kinds that were asked for and could not be read, and why."""
        self.absent: set[GroupKind] = set()
        """Those of which a dump does not say whether there are any."""
        self.gaps: list[str] = []
        """What could not be told about the namespace, and why."""
        self.source = source
        self._objects: dict[GroupKind, dict[str, Manifest]] = {}

    def all_of(self, *group_kinds: GroupKind) -> list[Manifest]:
        return [each for kind in group_kinds for each in self._named(kind).values()]

    def get(self, ref: Ref) -> Manifest | None:
        return self._named(ref.group_kind).get(ref.name)

    def knows(self, group_kind: GroupKind) -> bool:
        self._named(group_kind)
        return group_kind not in self.unread and group_kind not in self.absent

    @cached_property
    def events(self) -> dict[tuple[str, str], list[Manifest]]:
        """By the kind and the name of the object that they are about."""
        found = defaultdict(list)
        for each in self.all_of(EVENT):
            about = each.get("involvedObject") or {}
            found[about.get("kind", ""), about.get("name", "")].append(each)
        return found

    def holder_of(self, ref: Ref) -> str:
        """What the user manages: the controller at the top, or else the object itself."""
        seen = {ref}
        while (manifest := self.get(ref)) and (owner := self._owner_of(manifest)):
            if owner in seen:
                break
            seen.add(ref := owner)
        release = helm_release_of(manifest) if manifest else None
        return f"Helm release {release}" if release else str(ref)

    def stateful_claim(self, claim: Manifest) -> tuple[Manifest, int] | None:
        """The StatefulSet and the ordinal that a claim is for, which only its name tells."""
        stem, _, ordinal = name_of(claim).rpartition("-")
        for each in self.all_of(STATEFUL_SET) if ordinal.isdecimal() and len(ordinal) < 11 else ():
            templates = items(each, "spec", "volumeClaimTemplates")
            if any(stem == f"{name_of(template)}-{name_of(each)}" for template in templates):
                return each, int(ordinal)
        return None

    def _owner_of(self, manifest: Manifest) -> Ref | None:
        if ref_of(manifest).group_kind == VOLUME_CLAIM and (found := self.stateful_claim(manifest)):
            return ref_of(found[0])
        return owner_of(manifest)

    def _named(self, kind: GroupKind) -> dict[str, Manifest]:
        if kind not in self._objects:
            known, self._objects[kind] = self.context.kinds, {}
            namespace = "" if kind in known and not known[kind].namespaced else self.namespace
            try:
                found = self.source.objects(kind, namespace, whole=kind in _WHOLE)
                self._objects[kind] = {name_of(each): each for each in found}
                if namespace and not self.source.covers(kind, namespace):
                    self.absent.add(kind)
            except (Unavailable, BadInput) as error:
                self.unread[kind] = str(error)
        return self._objects[kind]


def helm_release_of(manifest: Manifest) -> str | None:
    """The release of which this Secret is a stored revision."""
    labels = dig(manifest, "metadata", "labels") or {}
    is_revision = ref_of(manifest).group_kind == SECRET and labels.get("owner") == "helm"
    return labels.get("name") if is_revision else None
