"""What the harness forgives, and how much of it. Nothing here touches a cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from enum import Enum
from itertools import combinations
from typing import NamedTuple

from ..model.defects import Defect
from ..model.manifest import Manifest
from ..model.quantity import ZERO, Quantity
from ..model.resources import Resources
from .status.diff import Difference


class Tolerance(Enum):
    """A cause for which a healthy cluster can be wrong for a while."""

    LOST_CHARGE = "a recount whose cache lacked a new object overwrote that object's charge"
    LATE_FIRST_COUNT = "a new quota was counted from a cache that lacked the object made last"
    FOREIGN_OBJECT = "an object that the test did not create was miscounted"
    REPEATED_WRITE = "a write was sent again, and may have been charged each time"
    CONTROLLER_RACE = "a controller created pods while a recount was under way"
    CONTROLLER_BACK_OFF = "the quota controller lost conflicts to racing creates, and backed off"
    PENDING_RESIZE = "a resize is released only once the node reports other resources"
    NO_ADMISSION = "cluster quota admission is off, so only a recount sees a create"
    STALE_VERDICT = "one of several API servers answered from a cache that was late"

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


class Allowance(NamedTuple):
    """How far one cause can move `status.used`: by the charges of these objects, and no more."""

    cause: Tolerance | Defect
    uncharged: Sequence[Manifest] = ()
    overcharged: Sequence[Manifest] = ()


Figure = tuple[str, str, Quantity]
"""A quota, a key and an amount of `status.used`."""


def tolerated(
    differences: Sequence[Difference],
    allowances: Sequence[Allowance],
    charge: Callable[[str, Manifest], Resources],
    shown: Collection[Figure],
) -> list[Tolerance | Defect]:
    """The fewest causes that explain every difference, or none if they cannot.

    `charge` gives what an object adds to a quota, and `shown` holds the figures that charges have
    reached since status last agreed. A tolerated difference earns a recount, which must remove it.
    """

    def is_explained(found: Difference, chosen: Sequence[Allowance]) -> bool:
        quota, part, key, expected, live = found
        if part != "used" or expected is None or live is None:
            return False
        if live > expected:
            objects = [each for allowance in chosen for each in allowance.overcharged]
        else:  # a charge that never showed was not lost: it was not made
            was_made = (quota, key, expected) in shown
            valid = (a for a in chosen if was_made or a.cause is not Tolerance.LOST_CHARGE)
            objects = [each for allowance in valid for each in allowance.uncharged]
        bound = sum((charge(quota, each).get(key, ZERO) for each in objects), ZERO)
        return max(live - expected, expected - live) <= bound

    # A known defect and a lost charge weigh more in the verdict, so they are blamed last.
    causes = sorted(
        dict.fromkeys(allowance.cause for allowance in allowances),
        key=lambda cause: (cause is Tolerance.LOST_CHARGE, isinstance(cause, Defect)),
    )
    for size in range(1, len(causes) + 1):
        for some in combinations(causes, size):
            chosen = [allowance for allowance in allowances if allowance.cause in some]
            if all(is_explained(found, chosen) for found in differences):
                return list(some)
    return []


class Rate(NamedTuple):
    """A number of events that is always allowed, and a share of the occasions beyond it."""

    free: int
    percent: int

    def allows(self, events: int, occasions: int) -> bool:
        return events <= self.free + occasions * self.percent // 100


# Healthy clusters under load lose 1 to 2% of the charges that a recount could overwrite.
LOST_IN_A_TEST = Rate(2, 2)
LOST_IN_A_RUN = Rate(5, 3)
STALE_FOR = 2.0
"""Seconds for which a state that has ended can still explain a verdict."""
