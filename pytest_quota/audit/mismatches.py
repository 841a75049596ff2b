"""Where status and objects disagree, and which of that outlasts a second snapshot."""

from time import sleep
from typing import Literal, NamedTuple

from ..model.kinds import CLUSTER_QUOTA
from ..model.manifest import name_of
from ..model.quantity import ZERO, Quantity
from ..sources.source import Source
from .snapshot import ObservedUsage, QuotaRef, Snapshot, reported_in

SETTLING_SECONDS = 2.0
"""A healthy controller follows a deletion or an edit within a tenth of this."""
FURTHER_SNAPSHOTS = 3


class Mismatch(NamedTuple):
    ref: QuotaRef
    column: Literal["hard", "used"]
    key: str
    reported: Quantity | None
    expected: Quantity | None


def mismatches(snapshot: Snapshot) -> dict[Mismatch, ObservedUsage]:
    found = {}
    for ref, usage in snapshot.usages.items():
        (hard, used), quota = usage.reported, usage.quota
        for key in sorted({*hard, *quota.hard}) if usage.is_member else ():
            if hard.get(key) != quota.hard.get(key):
                found[Mismatch(ref, "hard", key, hard.get(key), quota.hard.get(key))] = usage
        absent = ZERO if ref.kind == CLUSTER_QUOTA else None
        for key in quota.tracked:
            if key not in usage.unknown and used.get(key, absent) != usage.expected(key):
                found[Mismatch(ref, "used", key, used.get(key), usage.expected(key))] = usage
    return found


def confirmed(
    cluster: Source, namespace: str, suspects: dict[Mismatch, ObservedUsage]
) -> tuple[dict[Mismatch, ObservedUsage], list[Mismatch]]:
    """The mismatches that held still between two snapshots, and those that never did.

    Status and objects cannot be read at one instant, so a busy namespace nearly always differs.
    """
    lasting: dict[Mismatch, ObservedUsage] = {}
    for _ in range(FURTHER_SNAPSHOTS):
        if not suspects:
            break
        sleep(SETTLING_SECONDS)
        earlier, suspects = suspects, {}
        doubted = {each[:3] for each in earlier}
        snapshot = Snapshot(cluster, namespace, {each.ref for each in earlier})
        for mismatch, usage in mismatches(snapshot).items():
            if mismatch[:3] not in doubted:
                continue
            if mismatch in earlier and _stayed(cluster, mismatch, earlier[mismatch], usage):
                lasting[mismatch] = usage
            else:
                suspects[mismatch] = usage
    return lasting, list(suspects)


def _stayed(
    source: Source, mismatch: Mismatch, before: ObservedUsage, after: ObservedUsage
) -> bool:
    """Whether a figure that is the same twice stayed so, rather than went and came back."""
    ref, column, key, reported, _ = mismatch
    if column == "used" and before.behind(key) != after.behind(key):
        return False
    if before.version == after.version:
        return True
    events = source.watched(ref.kind, ref.namespace, before.version)
    return events is not None and all(
        getattr(reported_in(each["object"], ref), column).get(key) == reported
        for each in events
        if name_of(each["object"]) == ref.name
    )
