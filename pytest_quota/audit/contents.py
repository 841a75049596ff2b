"""The objects of one namespace, read whole and only when asked for."""

from collections.abc import Iterator

from ..documents import Document
from ..documents.manifests import insist_on_shape
from ..documents.position import Position
from ..documents.shapes import TEXT, TIME, WHOLE, Shape
from ..errors import BadInput
from ..model.kinds import EVENT, POD, SECRET, STATEFUL_SET, VOLUME_CLAIM
from ..model.manifest import GroupKind, Manifest, Ref, dig, items, name_of, ref_of
from ..model.workloads import CONTROLLER_REVISION, WORKLOADS, owner_of
from ..sources.source import Source, Unavailable

# What is read here beyond the fields that bear on quota.
_CONDITIONS = [dict.fromkeys(("type", "status", "reason", "message"), TEXT)]
_COUNTS = "replicas readyReplicas active succeeded desiredNumberScheduled currentNumberScheduled"
_STATUS = {
    **dict.fromkeys(_COUNTS.split(), WHOLE),
    "conditions": _CONDITIONS,
    "lastScheduleTime": TIME,
}
_WAITING = [{"state": {"waiting": {"reason": TEXT}}}]
_METADATA = {"metadata": {"creationTimestamp": TIME, "managedFields": [{"time": TIME}]}}
_SHAPES: dict[GroupKind, Shape] = {
    **{kind: {"status": _STATUS} for kind in WORKLOADS},
    POD: {
        "spec": {"volumes": [{"persistentVolumeClaim": {"claimName": TEXT}}]},
        "status": {**_STATUS, "containerStatuses": _WAITING, "initContainerStatuses": _WAITING},
    },
    EVENT: {
        "involvedObject": {"kind": TEXT, "name": TEXT},
        "reason": TEXT,
        "message": TEXT,
        "lastTimestamp": TIME,
    },
}
_WHOLE = {*WORKLOADS, CONTROLLER_REVISION, EVENT}


class NamespaceContents:
    def __init__(self, source: Source, namespace: str) -> None:
        self.namespace, self.context = namespace, source.context
        self.unread: dict[GroupKind, str] = {}
        """The kinds that were asked for and could not be read, and why."""
        self.absent: set[GroupKind] = set()
        """Those of which a dump does not say whether there are any."""
        self.source = source
        self._objects: dict[GroupKind, dict[str, Manifest]] = {}

    def all_of(self, *group_kinds: GroupKind) -> list[Manifest]:
        return [each for kind in group_kinds for each in self._named(kind).values()]

    def get(self, ref: Ref) -> Manifest | None:
        return self._named(ref.group_kind).get(ref.name)

    def knows(self, group_kind: GroupKind) -> bool:
        self._named(group_kind)
        return group_kind not in self.unread and group_kind not in self.absent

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

    def _named(self, group_kind: GroupKind) -> dict[str, Manifest]:
        if group_kind not in self._objects:
            self._objects[group_kind] = {}
            try:
                self._objects[group_kind] = {name_of(m): m for m in self._read(group_kind)}
            except (Unavailable, BadInput) as error:
                self.unread[group_kind] = str(error)
        return self._objects[group_kind]

    def _read(self, group_kind: GroupKind) -> Iterator[Manifest]:
        known = self.context.kinds
        namespace = (
            "" if group_kind in known and not known[group_kind].namespaced else self.namespace
        )
        for each in self.source.objects(group_kind, namespace, whole=group_kind in _WHOLE):
            for shape in (_METADATA, _SHAPES.get(group_kind, {})):
                insist_on_shape(Document(each, Position(str(ref_of(each)))), shape)
            yield each
        if namespace and not self.source.covers(group_kind, namespace):
            self.absent.add(group_kind)


def helm_release_of(manifest: Manifest) -> str | None:
    """The release of which this Secret is a stored revision."""
    labels = dig(manifest, "metadata", "labels") or {}
    is_revision = ref_of(manifest).group_kind == SECRET and labels.get("owner") == "helm"
    return labels.get("name") if is_revision else None


def condition(manifest: Manifest, type: str, status: str = "True") -> Manifest | None:
    found = items(manifest, "status", "conditions")
    return next((c for c in found if (c.get("type"), c.get("status")) == (type, status)), None)


def is_finished(pod_or_job: Manifest) -> bool:
    if ref_of(pod_or_job).group_kind == POD:
        return dig(pod_or_job, "status", "phase") in ("Succeeded", "Failed")
    return bool(condition(pod_or_job, "Complete") or condition(pod_or_job, "Failed"))
