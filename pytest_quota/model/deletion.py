"""What is left of an object once it is deleted: grace periods and finalizers."""

from datetime import datetime, timedelta

from .kinds import POD
from .manifest import Manifest, dig, group_kind_of, items, merged
from .pods import has_finished

PASSING_FINALIZERS = {"kubernetes.io/pvc-protection", "batch.kubernetes.io/job-tracking"}
"""Controllers remove these within moments, so they keep nothing for long."""
_USUAL_GRACE = 30


def marked_for_deletion(stored: Manifest, grace_seconds: int | None, now: datetime) -> Manifest:
    """A second delete can only shorten the grace period, which still runs from the first."""
    grace = _grace_period(stored, grace_seconds)
    if deadline := dig(stored, "metadata", "deletionTimestamp"):
        earlier = dig(stored, "metadata", "deletionGracePeriodSeconds") or 0
        now = datetime.fromisoformat(str(deadline)) - timedelta(seconds=earlier)
        grace = earlier if grace_seconds is None else min(grace, earlier)
    marks = {
        "deletionTimestamp": (now + timedelta(seconds=grace)).isoformat(),
        "deletionGracePeriodSeconds": grace,
    }
    return merged(stored, {"metadata": marks})


def is_gone(manifest: Manifest) -> bool:
    """Whether it has been deleted, and neither a grace period nor a finalizer keeps it."""
    metadata = manifest["metadata"]
    return bool(
        metadata.get("deletionTimestamp")
        and not metadata.get("deletionGracePeriodSeconds")
        and PASSING_FINALIZERS.issuperset(items(metadata, "finalizers"))
    )


def _grace_period(stored: Manifest, asked: int | None) -> int:
    """Only a pod that a node may still be running gets one."""
    running = group_kind_of(stored) == POD and dig(stored, "spec", "nodeName")
    if not running or has_finished(stored):
        return 0
    written = dig(stored, "spec", "terminationGracePeriodSeconds")
    grace = next(each for each in (asked, written, _USUAL_GRACE) if each is not None)
    return 1 if grace < 0 else grace
