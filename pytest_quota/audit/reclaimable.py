"""What holds quota without doing any work."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ..model import kinds
from ..model.manifest import GroupKind, Manifest, Ref, annotation, dig, items, name_of, ref_of
from ..model.resources import Resources, as_text, total
from ..model.workloads import WORKLOADS, owner_of, pod_of, wanted_pods
from .contents import NamespaceContents, condition, helm_release_of, is_finished
from .ownership import SNAPSHOT, Ownership
from .result import Reclaimable
from .snapshot import ObservedUsage

_REVISION_KEYS = {
    kinds.REPLICA_SET: "deployment.kubernetes.io/revision",
    kinds.REPLICATION_CONTROLLER: "openshift.io/deployment-config.latest-version",
}
_CANNOT_START = {
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
}


def _old_revisions(contents: NamespaceContents) -> Iterator[Manifest]:
    """The newest is current, even if it is scaled to zero."""
    for group_kind, key in _REVISION_KEYS.items():
        families: dict[Ref, list[tuple[int, Manifest]]] = defaultdict(list)
        for each in contents.all_of(group_kind):
            revision = annotation(each, key) or ""
            if (owner := owner_of(each)) and revision.isdecimal() and len(revision) < 20:
                families[owner].append((int(revision), each))
        for family in families.values():
            for _, each in sorted(family, key=lambda member: member[0])[:-1]:
                if not (wanted_pods(each) or dig(each, "status", "replicas")):
                    yield each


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
        statuses = items(pod, "status", "initContainerStatuses") + items(
            pod, "status", "containerStatuses"
        )
        waiting = {dig(each, "state", "waiting", "reason") for each in statuses}
        has_no_node = dig(condition(pod, "PodScheduled", "False"), "reason") == "Unschedulable"
        is_ending = dig(pod, "metadata", "deletionTimestamp") or is_finished(pod)
        if (has_no_node or waiting & _CANNOT_START) and not is_ending:
            yield pod


def _unused_claims(contents: NamespaceContents) -> Iterator[Manifest]:
    """A CronJob between its runs, and a workload at zero replicas, still want theirs."""
    lasting = WORKLOADS - {kinds.JOB, *_REVISION_KEYS}
    if not contents.knows(kinds.POD):
        return
    users = [pod for pod in contents.all_of(kinds.POD) if not is_finished(pod)]
    users += (pod_of(job) for job in contents.all_of(kinds.JOB) if not is_finished(job))
    users += map(pod_of, contents.all_of(*sorted(lasting)))
    mounts = (
        v.get("persistentVolumeClaim") for pod in users for v in items(pod, "spec", "volumes")
    )
    mounted = {str(each.get("claimName")) for each in mounts if isinstance(each, dict)}
    for claim in contents.all_of(kinds.VOLUME_CLAIM):
        if stateful := contents.stateful_claim(claim):
            owner, ordinal = stateful
            first = dig(owner, "spec", "ordinals", "start") or 0
            is_wanted = first <= ordinal < first + wanted_pods(owner)
        else:
            is_wanted = owner_of(claim) is not None
        if not is_wanted and name_of(claim) not in mounted:
            yield claim


def _old_helm_revisions(contents: NamespaceContents) -> Iterator[Manifest]:
    for secret in filter(helm_release_of, contents.all_of(kinds.SECRET)):
        if dig(secret, "metadata", "labels", "status") == "superseded":
            yield secret


class _Category(NamedTuple):
    type: str
    kinds: set[GroupKind]
    """It is looked for only if a quota counts one of these."""
    find: Callable[[NamespaceContents], Iterator[Manifest]]
    advice: str
    deletable: bool = True


_CATEGORIES = (
    _Category(
        "old-replicasets",
        set(_REVISION_KEYS),
        _old_revisions,
        "they serve only to roll back; a lower revisionHistoryLimit keeps fewer",
    ),
    _Category(
        "finished-jobs",
        {kinds.JOB},
        _finished_jobs,
        "their pods and logs go with them; ttlSecondsAfterFinished removes them unasked",
    ),
    _Category("finished-pods", {kinds.POD}, _finished_pods, "their logs go with them"),
    _Category(
        "terminating-pods",
        {kinds.POD},
        _terminating_pods,
        "their grace period is over: see whether a finalizer or a lost node holds them",
        deletable=False,
    ),
    _Category(
        "stuck-pods",
        {kinds.POD},
        _pods_that_cannot_start,
        "they cannot be scheduled or started: mend or scale down their owners, which replace them",
        deletable=False,
    ),
    _Category(
        "unused-claims",
        {kinds.VOLUME_CLAIM},
        _unused_claims,
        "no pod or workload here mounts them, but deleting a claim can destroy its data",
        deletable=False,
    ),
    _Category(
        "old-helm-revisions",
        {kinds.SECRET},
        _old_helm_revisions,
        "they serve only to roll back; `helm upgrade --history-max` keeps fewer",
    ),
)


def reclaimable(
    usages: Sequence[ObservedUsage], contents: NamespaceContents
) -> Iterator[Reclaimable]:
    held = {usage.ref.name: _held(usage) for usage in usages}
    counted = Ownership(contents, (ref for charges in held.values() for ref in charges))
    holding_kinds = {ref.group_kind for ref in counted.owners}
    for category in (each for each in _CATEGORIES if each.kinds & holding_kinds):
        refs = [ref for ref in map(ref_of, category.find(contents)) if ref in counted.owners]
        groups = _by_risk(refs, contents) if refs and category.deletable else {"": refs}
        for risk, group in groups.items():
            going = counted.going_with(group)
            freed = {name: total(*(of.get(r, {}) for r in going)) for name, of in held.items()}
            frees = {name: as_text(amounts) for name, amounts in freed.items() if amounts}
            names = [f"{ref.group_kind.kind.lower()}/{ref.name}" for ref in group]
            words = [*contents.source.kubectl, "-n", contents.namespace, "delete", *names]
            command = shlex.join(words) if category.deletable and not risk else None
            advice = f"no command is given, because {risk}" if risk else category.advice
            if frees:
                yield Reclaimable(category.type, tuple(map(str, group)), frees, advice, command)


def _by_risk(refs: Sequence[Ref], contents: NamespaceContents) -> dict[str, list[Ref]]:
    """By the reason not to delete them, which is empty if there is none."""
    kept = Ownership.of_data_and_work(contents)
    # An owner that cannot be read may itself belong to one of these. Helm's Secrets own nothing.
    links = {kinds.POD, kinds.VOLUME_CLAIM, *(ref.group_kind for ref in kept.owners)}
    links |= {SNAPSHOT} & contents.unread.keys()
    unseen = sorted(each.kind for each in links if not contents.knows(each))
    groups = defaultdict(list)
    for ref in refs:
        if kept.owns_any(ref):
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
