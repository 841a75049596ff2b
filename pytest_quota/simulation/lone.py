"""One rollout by itself, in numbers of old and new pods.

This is the form in which the suites hold real controllers to the model's.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..model.errors import NotModelled
from ..model.manifest import ref_of
from ..model.rollout import Budget, Mix, Rollout, RolloutOutcome
from .controller import Controller, PodRevision
from .moves import MOST_MOVES, peaks_of
from .parts import POD_SLOT, Requested, Stored, stub

_OWNER = stub("apps/v1", "Deployment", "")
_POD = Stored(POD_SLOT, {})


class Course(NamedTuple):
    outcome: RolloutOutcome
    asked: list[Mix]
    """The pods that the controller wants at each step. If it stalls, it does so at the last."""


def course(pace: Rollout, budgets: Sequence[Budget] = ()) -> Course:
    def fit(*mixes: Mix) -> bool:
        return all(budget.admits(mix) for budget in budgets for mix in mixes)

    start = _rolling(pace)
    controller = start.synced()
    is_free = pace.surges_first or fit(*peaks_of(start), *peaks_of(controller))
    asked: list[Mix] = []
    for _ in range(MOST_MOVES):
        if not (wants := controller.wants()):
            return Course(RolloutOutcome.COMPLETES if is_free else RolloutOutcome.SLOWED, asked)
        (want,), new = wants, controller.revisions[-1]
        if asked[-1:] != [mix := Mix(controller.old_pods, new.size)]:
            asked.append(mix)
        if not fit(Mix(mix.old, new.pods + 1)):
            return Course(RolloutOutcome.STALLS, asked)
        controller = controller.given(want, _POD, want.copies if fit(mix) else 1).synced()
    raise NotModelled(f"a rollout that takes more than {MOST_MOVES:,} steps")


@lru_cache(maxsize=256)
def peaks(pace: Rollout) -> tuple[Mix, ...]:
    """The dearest moments when nothing holds it back."""
    if pace.surges_first:
        return Mix(pace.replicas, 0), *course(pace).asked
    return tuple(peaks_of(_rolling(pace)))


def _rolling(pace: Rollout) -> Controller:
    """All that tells one kind's rollout from another's here is in its pace."""
    fresh = PodRevision(Requested(POD_SLOT, {}))
    old = fresh._replace(started=True, size=pace.replicas, made={_POD: pace.replicas})
    return Controller(ref_of(_OWNER), _OWNER, pace, fresh, (old, fresh))
