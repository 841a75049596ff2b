"""From a snapshot and its mismatches to what the user is told."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from heapq import nlargest

from ..model.cluster_quota import ClusterStatus
from ..model.defects import Defect
from ..model.kinds import CLUSTER_QUOTA, RESOURCE_QUOTA
from ..model.quantity import ZERO
from ..model.quota import Quota, Status
from ..sources.source import Source
from .causes import likely_causes
from .contents import NamespaceContents
from .mismatches import Mismatch
from .result import AuditResult, Drift, LikelyCause, NotChecked, QuotaFinding
from .snapshot import ObservedUsage, QuotaRef, Snapshot

MOST_OBJECTS = 20

_RECOUNT = (
    "force a recount by changing a value of the quota's hard limits and changing it back, "
    "or wait up to five minutes for the controller's own"
)
_RECREATE = "no recount repairs a total: delete the ClusterResourceQuota and create it again"
_CONTROLLER = (
    "see whether the quota controller runs, and whether its log names a kind it cannot list"
)


def result_of(
    source: Source,
    snapshot: Snapshot,
    lasting: Mapping[Mismatch, ObservedUsage],
    doubts: Mapping[Mismatch, str],
    whole: bool,
) -> AuditResult:
    """`whole` says that the snapshot took in every namespace."""
    contents_of = lru_cache(maxsize=1)(partial(NamespaceContents, source))
    drift, findings = [], []
    for mismatch, usage in lasting.items():
        if mismatch.column == "used":
            causes = likely_causes(mismatch.key, usage, snapshot, contents_of(usage.ref.namespace))
            drift.append(_drift(mismatch, usage, causes))
        elif mismatch.ref.kind == RESOURCE_QUOTA or not usage.reported.hard:
            findings.append(_stale(mismatch))
        else:  # every entry repeats the limit, so once is enough
            findings.append(_stale(mismatch._replace(ref=_total_of(mismatch.ref.name))))

    skipped = [NotChecked(*_names(d.ref), d.key, why) for d, why in doubts.items()]
    shares = defaultdict(list)
    for ref, usage in snapshot.usages.items():
        skipped += [NotChecked(*_names(ref), key, why) for key, why in usage.unknown.items()]
        if ref.kind == CLUSTER_QUOTA:
            shares[ref.name].append(usage)
    subjects = [
        (ref, usage.quota, usage.reported, [usage])
        for ref, usage in snapshot.usages.items()
        if ref.kind == RESOURCE_QUOTA
    ]
    for manifest in snapshot.cluster_quotas:
        quota, status = Quota.read(manifest, snapshot.context), ClusterStatus.read(manifest)
        ref = _total_of(quota.name)
        subjects.append((ref, quota, status.total, shares[quota.name]))
        for key, (total, summed) in status.gaps().items():
            text = f"the total is {total}, but its namespaces sum to {summed}"
            findings.append(QuotaFinding(*_names(ref), key, "total-not-sum", text, _RECREATE))
            members = shares[quota.name]
            if whole and key in quota.tracked and not any(key in a.unknown for a in members):
                expected = sum((usage.expected(key) for usage in members), ZERO)
                if expected != total:
                    figures = str(total), str(expected), sum(len(a.behind(key)) for a in members)
                    drift.append(Drift(*_names(ref), key, *figures, {}, (), _RECREATE))
    for ref, quota, reported, usages in subjects:
        findings += _over_limit(ref, quota, reported, usages, whole)
        why = "the cluster counts this key, but pytest-quota does not know from what"
        foreign = [key for key in quota.hard if key in reported.used and key not in quota.tracked]
        skipped += [NotChecked(*_names(ref), key, why) for key in foreign]
        for key, text, remedy in quota.unenforced(snapshot.context):
            if key not in foreign:
                findings.append(QuotaFinding(*_names(ref), key, "unenforced", text, remedy))
    if snapshot.unread:
        skipped.append(NotChecked(CLUSTER_QUOTA.kind, "", "*", "*", snapshot.unread))
    doubted = {(each.ref, each.key) for each in doubts if each.column == "used"}
    checked = sum(
        key not in usage.unknown and (ref, key) not in doubted
        for ref, usage in snapshot.usages.items()
        for key in usage.quota.tracked
    )
    distinct = tuple(dict.fromkeys(findings))
    result = AuditResult(len(subjects), tuple(drift), distinct, tuple(skipped), checked)
    if (rules := snapshot.context.rules).is_newer_than_the_model:
        return replace(result, notes=(f"Kubernetes {rules.caveat}",))
    return result


def strictly(result: AuditResult) -> AuditResult:
    """With all that is otherwise only reported made a finding."""
    found = []
    for n in result.not_checked:
        subject, remedy = (n.kind, n.namespace, n.quota, n.resource), "let the audit read it"
        found.append(QuotaFinding(*subject, "not-checked", n.reason, remedy))
    for each in result.controllers:
        subject = each.kind, each.namespace, each.name, "*"
        found.append(QuotaFinding(*subject, f"controller-{each.state}", each.message, each.remedy))
    for stall in result.rollouts:
        subject = stall.kind, stall.namespace, stall.name, "*"
        found.append(QuotaFinding(*subject, "rollout-stalls", stall.reason, stall.remedy))
    if not result.checked:
        subject = RESOURCE_QUOTA.kind, "", "*", "*"
        remedy = "audit a namespace that has a quota, with the objects that it counts"
        found.append(QuotaFinding(*subject, "nothing-checked", "no figure was checked", remedy))
    return replace(result, findings=(*result.findings, *found))


def _total_of(name: str) -> QuotaRef:
    return QuotaRef(CLUSTER_QUOTA, "", name)


def _names(ref: QuotaRef) -> tuple[str, str, str]:
    return ref.kind.kind, ref.namespace, ref.name


def _drift(mismatch: Mismatch, usage: ObservedUsage, causes: Sequence[Defect]) -> Drift:
    ref, _, key, reported, expected = mismatch
    behind = usage.behind(key)
    dearest = nlargest(MOST_OBJECTS, behind, key=behind.__getitem__)
    return Drift(
        *_names(ref),
        key,
        None if reported is None else str(reported),
        str(expected),
        len(behind),
        {str(each): str(behind[each]) for each in dearest},
        tuple(LikelyCause(each.id, each.value.link, each.value.symptom) for each in causes),
        _RECOUNT if causes else f"{_CONTROLLER}. If it runs, {_RECOUNT}",
    )


def _stale(mismatch: Mismatch) -> QuotaFinding:
    ref, _, key, *values = mismatch
    enforced, written = ("no limit" if value is None else value for value in values)
    text = f"status.hard, which is enforced, has {enforced} where the spec has {written}"
    return QuotaFinding(*_names(ref), key, "stale-hard", text, _CONTROLLER)


def _over_limit(
    ref: QuotaRef, quota: Quota, reported: Status, usages: Sequence[ObservedUsage], whole: bool
) -> Iterator[QuotaFinding]:
    for key in quota.tracked:
        counted = (whole or ref.namespace) and not any(key in a.unknown for a in usages)
        used = sum((a.expected(key) for a in usages), ZERO) if counted else reported.used.get(key)
        if used and used > quota.hard[key]:
            subject = "usage" if counted else "the reported usage"
            text = f"{subject} is {used}, above the limit of {quota.hard[key]}"
            remedy = "raise the limit or remove objects: until then, whatever adds to it is refused"
            yield QuotaFinding(*_names(ref), key, "over-limit", text, remedy)
