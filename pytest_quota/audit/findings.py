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
from ..model.resources import Resources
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

    skipped = [NotChecked(*d.ref.names, d.key, why) for d, why in doubts.items()]
    for ref, usage in snapshot.usages.items():
        skipped += [NotChecked(*ref.names, key, why) for key, why in usage.unknown.items()]
    own = [usage for usage in snapshot.usages.values() if usage.ref.kind == RESOURCE_QUOTA]
    subjects = [(u.ref, u.quota, u.reported, _recounted(u.quota, [u])) for u in own]
    shares = defaultdict(list)
    for usage in (each for each in snapshot.usages.values() if each.ref.kind == CLUSTER_QUOTA):
        shares[usage.ref.name].append(usage)
    for manifest in snapshot.cluster_quotas:
        quota, status = Quota.read(manifest, snapshot.context), ClusterStatus.read(manifest)
        ref, members = _total_of(quota.name), shares[quota.name]
        counted = _recounted(quota, members) if whole else {}
        subjects.append((ref, quota, status.total, counted))
        for key, (total, summed) in status.gaps().items():
            text = f"the total is {total}, but its namespaces sum to {summed}"
            findings.append(QuotaFinding(*ref.names, key, "total-not-sum", text, _RECREATE))
            if counted.get(key, total) != total:
                figures = str(total), str(counted[key]), sum(len(a.behind(key)) for a in members)
                drift.append(Drift(*ref.names, key, *figures, {}, (), _RECREATE))
    for ref, quota, reported, counted in subjects:
        findings += _over_limit(ref, quota, reported, counted)
        why = "the cluster counts this key, but pytest-quota does not know from what"
        foreign = [key for key in quota.hard if key in reported.used and key not in quota.tracked]
        skipped += [NotChecked(*ref.names, key, why) for key in foreign]
        for key, text, remedy in quota.unenforced(snapshot.context):
            if key not in foreign:
                findings.append(QuotaFinding(*ref.names, key, "unenforced", text, remedy))
    if snapshot.unread:
        skipped.append(NotChecked(CLUSTER_QUOTA.kind, "", "*", "*", snapshot.unread))
    doubted = {(each.ref, each.key) for each in doubts if each.column == "used"}
    checked = sum(
        key not in usage.unknown and (ref, key) not in doubted
        for ref, usage in snapshot.usages.items()
        for key in usage.quota.tracked
    )
    rules, distinct = snapshot.context.rules, tuple(dict.fromkeys(findings))
    notes = (f"Kubernetes {rules.caveat}",) if rules.is_newer_than_the_model else ()
    return AuditResult(len(subjects), tuple(drift), distinct, tuple(skipped), checked, notes=notes)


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


def _drift(mismatch: Mismatch, usage: ObservedUsage, causes: Sequence[Defect]) -> Drift:
    ref, _, key, reported, expected = mismatch
    behind = usage.behind(key)
    dearest = nlargest(MOST_OBJECTS, behind, key=behind.__getitem__)
    return Drift(
        *ref.names,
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
    return QuotaFinding(*ref.names, key, "stale-hard", text, _CONTROLLER)


def _recounted(quota: Quota, usages: Sequence[ObservedUsage]) -> Resources:
    """The sum over these namespaces, of each key that could be counted in all of them."""
    known = (key for key in quota.tracked if not any(key in each.unknown for each in usages))
    return {key: sum((each.expected(key) for each in usages), ZERO) for key in known}


def _over_limit(
    ref: QuotaRef, quota: Quota, reported: Status, counted: Resources
) -> Iterator[QuotaFinding]:
    for key in quota.tracked:
        if (used := counted.get(key, reported.used.get(key))) and used > quota.hard[key]:
            subject = "usage" if key in counted else "the reported usage"
            text = f"{subject} is {used}, above the limit of {quota.hard[key]}"
            remedy = "raise the limit or remove objects: until then, whatever adds to it is refused"
            yield QuotaFinding(*ref.names, key, "over-limit", text, remedy)
