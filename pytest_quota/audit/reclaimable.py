"""What holds quota without doing any work."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain

from ..model import kinds
from ..model.manifest import GroupKind, Manifest, Ref, dig, group_kind_of, items, name_of, ref_of
from ..model.resources import Resources, as_text, total
from ..model.workloads import WORKLOADS, condition, is_finished, owner_of, revision_of, wanted_pods
from .contents import NamespaceContents, helm_release_of
from .result import Reclaimable
from .snapshot import ObservedUsage

_SNAPSHOT = GroupKind("snapshot.storage.k8s.io", "VolumeSnapshot")
_REVISIONS = {kinds.REPLICA_SET, kinds.REPLICATION_CONTROLLER}
_CANNOT_START = re.compile("CrashLoopBackOff|CreateContainer(Config)?Error|.*Image.*")


def _old_revisions(contents: NamespaceContents) -> Iterator[Manifest]:
    """The newest is current, even if it is scaled to zero."""
    families: dict[Ref, list[Manifest]] = defaultdict(list)
    for each in contents.all_of(*sorted(_REVISIONS)):
        if (owner := owner_of(each)) and revision_of(each):
            families[owner].append(each)
    older = (each for family in families.values() for each in sorted(family, key=revision_of)[:-1])
    return (each for each in older if not (wanted_pods(each) or dig(each, "status", "replicas")))


def _finished_jobs(contents: NamespaceContents) -> Iterator[Manifest]:
    return filter(is_finished, contents.all_of(kinds.JOB))


def _finished_pods(contents: NamespaceContents) -> Iterator[Manifest]:
    for pod in filter(is_finished, contents.all_of(kinds.POD)):
        owner = owner_of(pod)
        if not (owner and owner.group_kind == kinds.JOB) and not _is_overdue(pod, contents):
            yield pod


def _terminating_pods(contents: NamespaceContents) -> Iterator[Manifest]:
    return (pod for pod in contents.all_of(kinds.POD) if _is_overdue(pod, contents))


def _is_overdue(pod: Manifest, contents: NamespaceContents) -> bool:
    """A pod's deletionTimestamp is the end of its grace period."""
    due = dig(pod, "metadata", "deletionTimestamp")
    return bool(due) and datetime.fromisoformat(due) < contents.context.now


def _pods_that_cannot_start(contents: NamespaceContents) -> Iterator[Manifest]:
    for pod in contents.all_of(kinds.POD):
        lists = (items(pod, "status", k) for k in ("initContainerStatuses", "containerStatuses"))
        waiting = (dig(each, "state", "waiting", "reason") or "" for each in chain(*lists))
        has_no_node = dig(condition(pod, "PodScheduled", "False"), "reason") == "Unschedulable"
        is_ending = dig(pod, "metadata", "deletionTimestamp") or is_finished(pod)
        if (has_no_node or any(map(_CANNOT_START.fullmatch, waiting))) and not is_ending:
            yield pod


def _unused_claims(contents: NamespaceContents) -> Iterator[Manifest]:
    for claim in _unnamed(contents, kinds.VOLUME_CLAIM, {"persistentVolumeClaim"}, "claimName"):
        if stateful := contents.stateful_claim(claim):
            owner, ordinal = stateful
            first = dig(owner, "spec", "ordinals", "start") or 0
            if not first <= ordinal < first + wanted_pods(owner):
                yield claim
        elif not owner_of(claim):
            yield claim


def _unused_config_maps(contents: NamespaceContents) -> Iterator[Manifest]:
    fields = {"configMap", "configMapRef", "configMapKeyRef"}
    for each in _unnamed(contents, kinds.CONFIG_MAP, fields, "name"):
        if not (dig(each, "metadata", "ownerReferences") or name_of(each).endswith("-ca.crt")):
            yield each


def _unnamed(
    contents: NamespaceContents, group_kind: GroupKind, fields: set[str], key: str
) -> Iterator[Manifest]:
    """Those that no pod or template names. An idle CronJob or workload still wants its own."""
    old = set(map(ref_of, _old_revisions(contents)))
    users = contents.all_of(kinds.POD, *sorted(WORKLOADS))
    if not contents.knows(kinds.POD) or WORKLOADS & contents.unread.keys():
        return iter(())
    parts = [each.get("spec") for each in users if not (is_finished(each) or ref_of(each) in old)]
    named = set()
    for part in parts:  # which grows, until it has held every mapping and list within
        if isinstance(part, dict):
            named |= {str(part[f].get(key)) for f in fields if isinstance(part.get(f), dict)}
        if isinstance(part, dict | list):
            parts += part.values() if isinstance(part, dict) else part
    return (each for each in contents.all_of(group_kind) if name_of(each) not in named)


def _old_helm_revisions(contents: NamespaceContents) -> Iterator[Manifest]:
    revisions = filter(helm_release_of, contents.all_of(kinds.SECRET))
    return (m for m in revisions if dig(m, "metadata", "labels", "status") == "superseded")


# By type: the kinds of which one must hold quota, what finds them, and whether to offer a delete.
_CATEGORIES = {
    "old-replicasets": (_REVISIONS, _old_revisions, True),
    "finished-jobs": ({kinds.JOB}, _finished_jobs, True),
    "finished-pods": ({kinds.POD}, _finished_pods, True),
    "terminating-pods": ({kinds.POD}, _terminating_pods, False),
    "stuck-pods": ({kinds.POD}, _pods_that_cannot_start, False),
    "unused-claims": ({kinds.VOLUME_CLAIM}, _unused_claims, False),
    "unused-configmaps": ({kinds.CONFIG_MAP}, _unused_config_maps, False),
    "old-helm-revisions": ({kinds.SECRET}, _old_helm_revisions, True),
}
_ADVICE = {
    "old-replicasets": "they serve only to roll back; a lower revisionHistoryLimit keeps fewer",
    "finished-jobs": "their pods and logs go too; ttlSecondsAfterFinished removes them unasked",
    "finished-pods": "their logs go with them",
    "terminating-pods": "their grace period is over: look for a finalizer or a lost node",
    "stuck-pods": "they cannot be scheduled or started: mend or scale down their owners",
    "unused-claims": "no known pod or workload mounts them, but they may hold data",
    "unused-configmaps": "no known pod or workload names them, but a program may read them",
    "old-helm-revisions": "they serve only to roll back; Helm's --history-max keeps fewer",
}


class _Ownership:
    """Some objects and their owners, to the top. An owner need not be a controller."""

    def __init__(self, contents: NamespaceContents, refs: Iterable[Ref]) -> None:
        self.owners: dict[Ref, set[Ref]] = {}
        self.dependents: dict[Ref, list[Ref]] = defaultdict(list)
        for ref in (queue := list(refs)):
            if ref not in self.owners:
                named = items(contents.get(ref), "metadata", "ownerReferences")
                self.owners[ref] = {Ref(group_kind_of(each), each["name"]) for each in named}
                for owner in sorted(self.owners[ref]):
                    self.dependents[owner].append(ref)
                    queue.append(owner)

    def going_with(self, refs: Iterable[Ref]) -> set[Ref]:
        """The garbage collector deletes an object when the last of its owners has gone."""
        going = set(queue := list(refs))
        for ref in queue:
            for dependent in self.dependents.get(ref, ()):
                if dependent not in going and self.owners[dependent] <= going:
                    going.add(dependent)
                    queue.append(dependent)
        return going


def reclaimable(
    usages: Sequence[ObservedUsage], contents: NamespaceContents
) -> Iterator[Reclaimable]:
    held = {usage.ref.name: _held(usage) for usage in usages}
    counted = _Ownership(contents, (ref for charges in held.values() for ref in charges))
    holding_kinds = {ref.group_kind for ref in counted.owners}
    for type, (of_kinds, find, is_deletable) in _CATEGORIES.items():
        found = find(contents) if of_kinds & holding_kinds else ()
        refs = [ref for ref in map(ref_of, found) if ref in counted.owners]
        groups = _by_risk(refs, contents) if refs and is_deletable else {"": refs}
        for risk, group in groups.items():
            going = counted.going_with(group)
            freed = {name: total(*(of.get(r, {}) for r in going)) for name, of in held.items()}
            frees = {name: as_text(amounts) for name, amounts in freed.items() if amounts}
            names = [f"{ref.group_kind.kind.lower()}/{ref.name}" for ref in group]
            words = [*contents.source.kubectl, "-n", contents.namespace, "delete", *names]
            command = shlex.join(words) if is_deletable and not risk else None
            advice = f"no command is given, because {risk}" if risk else _ADVICE[type]
            if frees:
                objects = tuple(map(str, group))
                yield Reclaimable(type, contents.namespace, objects, frees, advice, command)


def _by_risk(refs: Sequence[Ref], contents: NamespaceContents) -> dict[str, list[Ref]]:
    """By the reason not to delete them, which is empty if there is none."""
    data_and_work = (kinds.VOLUME_CLAIM, _SNAPSHOT, kinds.POD, *sorted(WORKLOADS))
    found = contents.all_of(*(each for each in data_and_work if each in contents.context.kinds))
    kept = _Ownership(contents, (ref_of(each) for each in found if not is_finished(each)))
    # An owner that cannot be read may itself belong to one of these. Helm's Secrets own nothing.
    links = {kinds.POD, kinds.VOLUME_CLAIM, *(ref.group_kind for ref in kept.owners)}
    links |= {_SNAPSHOT} & contents.unread.keys()
    unseen = sorted(each.kind for each in links if not contents.knows(each))
    groups = defaultdict(list)
    for ref in refs:
        if ref in kept.dependents:
            groups["they own a claim, a snapshot or running work, which would go too"].append(ref)
        elif unseen and ref.group_kind != kinds.SECRET:
            groups[f"they may own a {' or a '.join(unseen)}, and none could be read"].append(ref)
        else:
            groups[""].append(ref)
    return groups


def _held(usage: ObservedUsage) -> dict[Ref, Resources]:
    """A pod past its grace period holds quota for as long as the status still counts it."""
    stale = {key for key in usage.quota.tracked if usage.may_be_terminating(key)}
    return usage.charges | {
        ref: total(usage.charges.get(ref, {}), {k: v for k, v in lapsed.items() if k in stale})
        for ref, lapsed in usage.lapsed.items()
    }
