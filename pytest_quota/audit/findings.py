"""From a look and its differences to what the user is told."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest

from ..model.cluster_quota import ClusterStatus
from ..model.kinds import CLUSTER_QUOTA, RESOURCE_QUOTA
from ..model.quantity import ZERO
from ..model.quota import Quota, Status
from .causes import likely_causes
from .differences import Difference
from .look import Account, Look, Place
from .result import AuditResult, Cause, Drift, Finding, NotChecked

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
    look: Look, lasting: Mapping[Difference, Account], doubts: Mapping[Difference, str], whole: bool
) -> AuditResult:
    """`whole` says that the look took in every namespace."""
    drift, findings = [], []
    for difference, account in lasting.items():
        if difference.column == "used":
            drift.append(_drift(difference, account, look))
        elif difference.place.kind == RESOURCE_QUOTA or not account.reported.hard:
            findings.append(_stale(difference))
        else:  # every entry repeats the limit, so once is enough
            findings.append(_stale(difference._replace(place=_total_of(difference.place.name))))

    skipped = [NotChecked(*_names(d.place), d.key, why) for d, why in doubts.items()]
    shares = defaultdict(list)
    for place, account in look.accounts.items():
        skipped += [NotChecked(*_names(place), key, why) for key, why in account.unknown.items()]
        if place.kind == CLUSTER_QUOTA:
            shares[place.name].append(account)
    subjects = [
        (place, account.quota, account.reported, [account])
        for place, account in look.accounts.items()
        if place.kind == RESOURCE_QUOTA
    ]
    for manifest in look.cluster_quotas:
        quota, status = Quota.read(manifest, look.context), ClusterStatus.read(manifest)
        place = _total_of(quota.name)
        subjects.append((place, quota, status.total, shares[quota.name]))
        for key, (total, summed) in status.gaps().items():
            text = f"the total is {total}, but its namespaces sum to {summed}"
            findings.append(Finding(*_names(place), key, "total-not-sum", text, _RECREATE))
            members = shares[quota.name]
            if whole and key in quota.tracked and not any(key in a.unknown for a in members):
                expected = sum((account.expected(key) for account in members), ZERO)
                if expected != total:
                    figures = str(total), str(expected), sum(len(a.behind(key)) for a in members)
                    drift.append(Drift(*_names(place), key, *figures, {}, (), _RECREATE))
    for place, quota, reported, accounts in subjects:
        findings += _over_limit(place, quota, reported, accounts, whole)
        findings += _unenforced(place, quota, reported, look)
        why = "the cluster counts this key, but no kind that is known here adds to it"
        foreign = [key for key in quota.hard if key in reported.used and key not in quota.tracked]
        skipped += [NotChecked(*_names(place), key, why) for key in foreign]
    if look.unread:
        skipped.append(NotChecked(CLUSTER_QUOTA.kind, "", "*", "*", look.unread))
    return AuditResult(len(subjects), tuple(drift), tuple(dict.fromkeys(findings)), tuple(skipped))


def _total_of(name: str) -> Place:
    return Place(CLUSTER_QUOTA, "", name)


def _names(place: Place) -> tuple[str, str, str]:
    return place.kind.kind, place.namespace, place.name


def _drift(difference: Difference, account: Account, look: Look) -> Drift:
    place, _, key, reported, expected = difference
    behind = account.behind(key)
    dearest = nlargest(MOST_OBJECTS, behind, key=behind.__getitem__)
    return Drift(
        *_names(place),
        key,
        None if reported is None else str(reported),
        str(expected),
        len(behind),
        {name: str(behind[name]) for name in dearest},
        tuple(map(Cause.of, likely_causes(difference, account, look.context))),
        _RECOUNT if account.reported.hard else _CONTROLLER,
    )


def _stale(difference: Difference) -> Finding:
    place, _, key, *values = difference
    enforced, written = ("no limit" if value is None else value for value in values)
    text = f"status.hard, which is enforced, has {enforced} where the spec has {written}"
    return Finding(*_names(place), key, "stale-hard", text, _CONTROLLER)


def _over_limit(
    place: Place, quota: Quota, reported: Status, accounts: Sequence[Account], whole: bool
) -> Iterator[Finding]:
    for key in quota.tracked:
        counted = (whole or place.namespace) and not any(key in a.unknown for a in accounts)
        used = sum((a.expected(key) for a in accounts), ZERO) if counted else reported.used.get(key)
        if used and used > quota.hard[key]:
            subject = "usage" if counted else "the reported usage"
            text = f"{subject} is {used}, above the limit of {quota.hard[key]}"
            remedy = "raise the limit or remove objects: until then, whatever adds to it is refused"
            yield Finding(*_names(place), key, "over-limit", text, remedy)


def _unenforced(place: Place, quota: Quota, reported: Status, look: Look) -> Iterator[Finding]:
    for key in quota.hard:
        if key not in quota.tracked and key not in reported.used:
            remedy = (
                "write count/PLURAL.GROUP for a kind, or requests.NAME for an extended resource"
            )
            yield Finding(*_names(place), key, "unenforced", "nothing counts this key", remedy)
    for key in quota.out_of_scope(look.context):
        text = "the quota's scopes select no object of this kind"
        yield Finding(*_names(place), key, "unenforced", text, "move it to a quota without scopes")
