"""Writes after which Kubernetes leaves a quota's status stale until its next recount."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from . import pods
from .admission import quotas_apply
from .context import Context
from .defects import Defect
from .kinds import POD, RESOURCE_QUOTA, SERVICE
from .manifest import GroupKind, Manifest, dig, group_kind_of, items
from .quota import QuotaUsage
from .resources import increase, resources
from .rules import Feature, Rules
from .state import NamespaceState
from .usage import usage


class AdmittedWrite(NamedTuple):
    """A write that passed admission. A create has no `old`; a failed one is not `stored`."""

    old: Manifest | None
    new: Manifest
    subresource: str = ""
    stored: bool = True

    def updates(self, group_kind: GroupKind) -> bool:
        return self.old is not None and group_kind_of(self.new) == group_kind

    def changes(self, *path: str) -> bool:
        return bool(dig(self.old, *path) != dig(self.new, *path))


def _actual_resources(pod: Manifest, rules: Rules) -> list[pods.Demand]:
    statuses = items(pod, "status", "containerStatuses")
    if Feature.SIDECAR_RESIZE in rules:
        statuses = statuses + items(pod, "status", "initContainerStatuses")
    return [pods.declared(status) for status in statuses]


_TRIGGERS: dict[Defect, Callable[[AdmittedWrite], bool]] = {
    Defect.FAILED_CREATE_CHARGED: lambda write: not write.stored,
    Defect.NODE_PORTS_NOT_RELEASED: lambda write: (
        write.updates(SERVICE) and not write.changes("spec", "type")
    ),
    Defect.SELECTOR_EDIT_NOT_RECOUNTED: lambda write: (
        write.updates(RESOURCE_QUOTA)
        and write.changes("spec", "scopeSelector")
        and resources(write.old, "spec", "hard") == resources(write.new, "spec", "hard")
    ),
    Defect.DEADLINE_MOVE_UNCHECKED: lambda write: (
        write.updates(POD) and write.changes("spec", "activeDeadlineSeconds")
    ),
    Defect.RESIZE_NOT_RELEASED: lambda write: (
        write.updates(POD)
        and (write.changes("status", "containerStatuses") or write.changes("spec", "containers"))
    ),
}


def defects_triggered_by(write: AdmittedWrite) -> Iterator[Defect]:
    """Those that leave usage stale after this write, in the releases that have them."""
    return (defect for defect, triggers in _TRIGGERS.items() if triggers(write))


def left_stale(
    before: NamespaceState, write: AdmittedWrite, after: NamespaceState
) -> NamespaceState:
    """`after`, unless a defect that is switched on leaves usage as admission alone made it."""
    context = before.context
    if not any(defect in context.rules for defect in defects_triggered_by(write)):
        return after
    old, new, subresource, _ = write
    charged = quotas_apply(old, new, subresource, context.rules)
    usages = {}
    for name, (quota, _) in after.usages.items():
        was = before.usages[name]
        added = was.quota.increase(old, new, context) if charged else {}
        usages[name] = QuotaUsage(quota, was.plus(added).used)
    return replace(after, usages=usages, stale=True)


def waits_for_recount(write: AdmittedWrite, context: Context) -> bool:
    """Whether status may lag by design: a resize shows once the node reports other resources."""
    old, new, subresource, _ = write
    if old is None or not write.updates(POD) or usage(old, context) == usage(new, context):
        return False
    if _actual_resources(old, context.rules) != _actual_resources(new, context.rules):
        return False
    if subresource == "status":
        return not write.changes("status", "phase")
    # Admission charges growth at once, so only a decrease can be outstanding.
    return subresource == "resize" and bool(increase(usage(new, context), usage(old, context)))
