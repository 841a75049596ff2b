"""Obstacles, in words."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

from ..model.kinds import LIMIT_RANGE
from ..model.manifest import name_of
from ..simulation.moves import Creation
from ..simulation.parts import DEPLOYER_SLOT, count
from ..simulation.settling import Contest, Ending
from ..text import counted, listed
from .costs import origin
from .obstacles import Obstacle, RefusedWrite, Stuck

_MOST_STEPS = 8


def message(obstacle: Obstacle) -> str:
    """The API server's."""
    refused = obstacle.blocked if isinstance(obstacle, Stuck) else obstacle
    kind = obstacle.cluster.context.kinds.of(refused.sent)
    return refused.refusal.message(kind, name_of(refused.sent))


def progress(obstacle: Obstacle) -> tuple[str, int, int]:
    """The kind that is refused, how many are wanted, and how many exist."""
    if isinstance(obstacle, RefusedWrite):
        return obstacle.sent["kind"], 1, 0
    controller, want, sent, *_ = obstacle.blocked
    slot, current = want.blueprint.slot, controller.revisions[-1]
    if want.revision is None:
        template = next(t for t in controller.claim_templates if t.blueprint is want.blueprint)
        return sent["kind"], controller.replicas, template.served(count(controller.claims, slot))
    if slot == DEPLOYER_SLOT or want.blueprint in current.records:
        return sent["kind"], 1, 0
    return sent["kind"], controller.final_size, count(current.made, slot)


def causes(obstacle: Obstacle) -> tuple[str, ...]:
    """What sets the cost of a pod that there is no room for."""
    if isinstance(obstacle, Stuck):
        written, sent = obstacle.blocked.want.blueprint.manifest, obstacle.blocked.sent
    else:
        written, sent = obstacle.action.manifest, obstacle.sent
    if not obstacle.needs:
        return ()
    state = obstacle.cluster.namespaces[obstacle.at.namespace].state
    ranges, rules = state.all_of(LIMIT_RANGE), state.context.rules
    found = (origin(written, sent, key, ranges, rules) for _, key in sorted(obstacle.needs))
    return tuple(dict.fromkeys(filter(None, found)))


def order(obstacle: Obstacle) -> tuple[str, ...]:
    """If it depends on the order: the steps that lead to it, and then how another order ends."""
    if isinstance(obstacle, RefusedWrite):
        if not obstacle.is_raced:
            return ()
        return "the controllers of the objects before it come first", "otherwise it is admitted"
    if not (race := obstacle.race) or not race.other:
        return ()
    steps = list(_steps(race))
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS:] = [f"and {counted(len(steps) - _MOST_STEPS, 'more step')}"]
    if not race.other.blocked:
        return *steps, "in another order everything fits"
    return *steps, f"in another order {listed(list(islice(_otherwise(race, race.other), 3)))}"


def _otherwise(race: Contest, other: Ending) -> Iterator[str]:
    for at in race.limits:
        here, there = race.ending.blocked.get(at), other.blocked.get(at)
        if not (here and there):
            yield from (
                [f"{at.ref} {'finishes' if here else 'does not finish'}"] if here or there else ()
            )
        elif here.controller.progress != there.controller.progress:
            yield f"{at.ref} stops at another point"


def _steps(race: Contest) -> Iterator[str]:
    def matters(move: Creation) -> bool:
        admission = race.start.namespaces[move.at.namespace].admission
        stored = admission.admitted(move.want.blueprint)
        return bool(stored and not admission.charge(stored).keys().isdisjoint(race.limits[move.at]))

    for at, moves in groupby(filter(matters, race.ending.moves), key=lambda move: move.at):
        made = Counter[str]()
        for move in moves:
            made[move.want.blueprint.manifest["kind"]] += move.copies
        yield f"{at.ref} creates {' and '.join(counted(n, kind) for kind, n in made.items())}"
