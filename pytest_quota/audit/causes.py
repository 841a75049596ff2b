"""Which known defects would leave a given drift. They are likely, not proven."""

from collections.abc import Callable
from typing import NamedTuple

from ..model.context import Context
from ..model.defects import Defect
from ..model.kinds import BUILT_IN, POD
from ..model.quantity import ZERO
from ..model.rules import Feature
from ..model.usage import kinds_behind
from .differences import Difference
from .look import Account


class _Case(NamedTuple):
    difference: Difference
    account: Account
    context: Context

    @property
    def excess(self) -> int:
        *_, reported, expected = self.difference
        return 0 if reported is None else (reported - (expected or ZERO)).nanos

    def has_scope(self, *names: str) -> bool:
        return bool(self.excess) and any(s.name in names for s in self.account.quota.scopes)


def _repeats_an_object(case: _Case) -> bool:
    """Whether every figure of the quota is too high by so many copies of one object."""
    account, key = case.account, case.difference.key
    used = account.reported.used
    for charge in {id(each): each for each in account.charges.values()}.values():
        if key in charge and (copies := case.excess // charge[key].nanos) > 0:
            excess = {k: used.get(k, ZERO) - account.expected(k) for k in charge}
            if all(excess[k] >= amount * copies for k, amount in charge.items()):
                return True
    return False


def _is_of_a_new_kind(case: _Case) -> bool:
    behind = kinds_behind(case.difference.key, case.context)
    return case.difference.reported is None and any(kind not in BUILT_IN for kind in behind)


_SIGNS: dict[Defect, Callable[[_Case], object]] = {
    Defect.UNLISTABLE_KIND_STOPS_QUOTA: lambda case: not case.account.reported.hard,
    Defect.NEW_KIND_STATUS_UNKNOWN: _is_of_a_new_kind,
    Defect.STUCK_POD_HOLDS_QUOTA: lambda case: (
        case.excess > 0 and case.difference.key in case.account.lapsed
    ),
    Defect.NODE_PORTS_NOT_RELEASED: lambda case: (
        case.excess > 0 and case.difference.key == "services.nodeports"
    ),
    Defect.FAILED_CREATE_CHARGED: _repeats_an_object,
    Defect.SELECTOR_EDIT_NOT_RECOUNTED: lambda case: (
        case.excess and not all(scope.short for scope in case.account.quota.scopes)
    ),
    Defect.DEADLINE_MOVE_UNCHECKED: lambda case: case.has_scope("Terminating", "NotTerminating"),
    Defect.RESIZE_NOT_RELEASED: lambda case: (
        case.excess > 0
        and Feature.RESIZE in case.context.rules
        and POD in kinds_behind(case.difference.key, case.context)
    ),
    Defect.CREATE_DELETE_RACE: lambda case: case.excess < 0,
}


def likely_causes(difference: Difference, account: Account, context: Context) -> list[Defect]:
    case = _Case(difference, account, context)
    known = context.rules.known_defects
    return [defect for defect, shows in _SIGNS.items() if defect in known and shows(case)]
