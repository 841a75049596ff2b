"""Obstacles, in words."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

from ..model.kinds import LIMIT_RANGE
from ..model.manifest import name_of
from ..model.verdict import Cause
from ..simulation.injection import injected
from ..simulation.moves import Creation
from ..simulation.parts import DEPLOYER_SLOT, count
from ..simulation.settling import Contention
from ..text import counted, listed
from .costs import origin, range_origins
from .obstacles import Obstacle, RefusedWrite, Stuck

_MOST_STEPS = 8


def message(obstacle: Obstacle) -> str:
    """The API server's."""
    kind = obstacle.cluster.context.kinds.of(obstacle.sent)
    return obstacle.refusal.message(kind, name_of(obstacle.sent).partition("#")[0])


def progress(obstacle: Obstacle) -> tuple[str, int, int]:
    """The kind that is refused, how many are wanted, and how many exist."""
    if not isinstance(obstacle, Stuck):
        return obstacle.sent["kind"], 1, 0
    controller, want, sent, *_ = obstacle.blocked
    slot, current = want.requested.slot, controller.revisions[-1]
    if want.revision is None:
        template = next(t for t in controller.claim_templates if t.requested is want.requested)
        return sent["kind"], controller.replicas, template.served(count(controller.claims, slot))
    if slot == DEPLOYER_SLOT or want.requested in current.records:
        return sent["kind"], 1, 0
    return sent["kind"], controller.final_size, count(current.made, slot)


def causes(obstacle: Obstacle) -> tuple[str, ...]:
    """Where the figures of the refused object come from."""
    if not (namespace := obstacle.cluster.namespaces.get(obstacle.at.namespace)):
        return ()
    written, ranges = obstacle.requested.manifest, namespace.state.all_of(LIMIT_RANGE)
    rules, found = namespace.state.context.rules, list(injected(obstacle.requested))
    found += (
        origin(written, obstacle.sent, key, ranges, rules) for _, key in sorted(obstacle.needs)
    )
    if obstacle.refusal.cause in (Cause.LIMIT_RANGE, Cause.INVALID):
        found += range_origins(written, obstacle.said, ranges)
    return tuple(dict.fromkeys(filter(None, found)))


def order(obstacle: Obstacle) -> tuple[str, ...]:
    """If it depends on the order: the steps that lead to it, and then how another order ends."""
    if isinstance(obstacle, RefusedWrite) and obstacle.is_raced:
        return "the controllers of the objects before it come first", "otherwise it is admitted"
    if not (isinstance(obstacle, Stuck) and (race := obstacle.race) and race.other):
        return ()
    steps = list(_steps(race))
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS:] = [f"and {counted(len(steps) - _MOST_STEPS, 'more step')}"]
    stopped = listed([str(at.ref) for at in islice(race.other.blocked, 3)])
    other = f"there is no room for {stopped}" if stopped else "everything fits"
    return *steps, f"in another order {other}"


def _steps(race: Contention) -> Iterator[str]:
    def matters(move: Creation) -> bool:
        admission = race.start.namespaces[move.at.namespace].admission
        stored = admission.admitted(move.want.requested)
        return bool(stored and not admission.charge(stored).keys().isdisjoint(race.limits[move.at]))

    for at, moves in groupby(filter(matters, race.ending.moves), key=lambda move: move.at):
        made = Counter[str]()
        for move in moves:
            made[move.want.requested.manifest["kind"]] += move.copies
        yield f"{at.ref} creates {' and '.join(counted(n, kind) for kind, n in made.items())}"
