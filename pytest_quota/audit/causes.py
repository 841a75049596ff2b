"""The known defects for which a drift and the objects behind it give evidence.

That a figure is too high or too low fits several defects and is evidence of none. Each sign here
needs a trace of the write that sets its defect off, or figures that are too exact for chance.
"""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import starmap
from typing import NamedTuple

from ..model import pods
from ..model.defects import Defect
from ..model.kinds import BUILT_IN, EVENT, POD, RESOURCE_QUOTA, SERVICE
from ..model.manifest import GroupKind, Ref, dig
from ..model.quantity import ONE, ZERO, Quantity
from ..model.usage import kinds_behind, usage
from .contents import NamespaceContents
from .snapshot import ObservedUsage, Snapshot

RECOUNT_PERIOD = timedelta(minutes=5)
"""No write that is older than this can still show."""

_NODE_PORTS = "services.nodeports"


class _Evidence(NamedTuple):
    key: str
    observed: ObservedUsage
    snapshot: Snapshot
    contents: NamespaceContents

    @property
    def excess(self) -> Quantity:
        is_reported = self.key in self.observed.reported.used
        return self.observed.excess(self.key) if is_reported else ZERO

    @property
    def kinds(self) -> tuple[GroupKind, ...]:
        return kinds_behind(self.key, self.snapshot.context)


def _repeats_an_object(found: _Evidence) -> bool:
    """Each figure is too high by so many copies of one object. A bare count always would be.

    So would it after missed releases of that object's replicas, if it has or had any.
    """
    observed = found.observed
    excess = {key: observed.excess(key) for key in observed.quota.tracked}
    alike = Counter(tuple(charge.items()) for charge in observed.charges.values())
    for charge in (dict(each) for each, number in alike.items() if number == 1):
        if found.key in charge and not all(starmap(_is_a_count, charge.items())):
            copies = found.excess.nanos // charge[found.key].nanos
            if copies > 0 and all(excess[key] == cost * copies for key, cost in charge.items()):
                return _none_was_deleted(found)
    return False


def _none_was_deleted(found: _Evidence) -> bool:
    """Since the status was written. A controller that works would have recounted after a delete."""
    contents = found.contents
    events = contents.source.watched(found.kinds[0], contents.namespace, found.observed.version)
    return events is not None and all(each["type"] != "DELETED" for each in events)


def _is_a_count(key: str, amount: Quantity) -> bool:
    return key == _NODE_PORTS or (amount == ONE and not key.endswith("cpu"))


def _only_node_ports_stayed(found: _Evidence) -> bool:
    """A failed create or a missed delete would have left the count of Services too high as well."""
    observed = found.observed
    if found.key != _NODE_PORTS or found.excess <= ZERO:
        return False
    counts = {"services", "count/services"}.intersection(observed.quota.tracked)
    types = {dig(each, "spec", "type") for each in found.contents.all_of(SERVICE)}
    fits = bool(types & {"NodePort", "LoadBalancer"}) and not any(map(observed.excess, counts))
    return fits and (bool(counts) or _none_was_deleted(found))


def _selector_was_edited(found: _Evidence) -> bool:
    ref = found.observed.ref
    if not found.excess or ref.kind != RESOURCE_QUOTA:
        return False
    quota = found.contents.get(Ref(ref.kind, ref.name))
    if not quota or not dig(quota, "spec", "scopeSelector"):
        return False
    return any(
        "f:scopeSelector" in str(entry.get("fieldsV1"))
        and (entry.get("time") or "") > (quota["metadata"].get("creationTimestamp") or "")
        for entry in found.contents.source.managed_fields(quota)
    )


def _a_pod_has_moved(found: _Evidence) -> bool:
    """The scope that a pod with a deadline has left is too high by its cost, or the other low."""
    scopes = {scope.name for scope in found.observed.quota.scopes}
    sign = ("NotTerminating" in scopes) - ("Terminating" in scopes)
    if not (sign and found.excess):
        return False
    moved = filter(pods.has_deadline, found.contents.all_of(POD))
    costs = [usage(pod, found.snapshot.context).get(found.key, ZERO) for pod in moved]
    return found.excess * sign in (*costs, sum(costs, ZERO))


def _is_short_after_deletes(found: _Evidence) -> bool:
    if found.excess >= ZERO:
        return False
    if any(dig(m, "metadata", "deletionTimestamp") for m in found.contents.all_of(*found.kinds)):
        return True
    since = found.snapshot.context.now - RECOUNT_PERIOD
    return POD in found.kinds and any(
        event.get("reason") == "SuccessfulDelete"
        and "pod" in (event.get("message") or "").lower()
        and (seen := event.get("lastTimestamp"))
        and datetime.fromisoformat(seen) > since
        for event in found.contents.all_of(EVENT)
    )


def _is_of_a_new_kind(found: _Evidence) -> bool:
    hard, used = found.observed.reported
    is_custom = any(kind not in BUILT_IN for kind in found.kinds)
    return is_custom and found.key in hard and found.key not in used


_SIGNS: dict[Defect, Callable[[_Evidence], object]] = {
    Defect.UNLISTABLE_KIND_STOPS_QUOTA: lambda found: found.snapshot.broken,
    Defect.NEW_KIND_STATUS_UNKNOWN: _is_of_a_new_kind,
    Defect.STUCK_POD_HOLDS_QUOTA: lambda found: found.observed.may_be_terminating(found.key),
    Defect.NODE_PORTS_NOT_RELEASED: _only_node_ports_stayed,
    Defect.FAILED_CREATE_CHARGED: _repeats_an_object,
    Defect.SELECTOR_EDIT_NOT_RECOUNTED: _selector_was_edited,
    Defect.DEADLINE_MOVE_UNCHECKED: _a_pod_has_moved,
    Defect.CREATE_DELETE_RACE: _is_short_after_deletes,
}


def likely_causes(
    key: str, observed: ObservedUsage, snapshot: Snapshot, contents: NamespaceContents
) -> list[Defect]:
    evidence = _Evidence(key, observed, snapshot, contents)
    known = snapshot.context.rules.known_defects
    return [defect for defect, shows in _SIGNS.items() if defect in known and shows(evidence)]
