"""Changes that cure findings. Each is offered only after a simulation with it has shown so."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from ..errors import BadInput
from ..model import kinds
from ..model.manifest import Manifest, dig, merged, ref_of
from ..model.resources import as_pairs, as_text
from ..model.workloads import history_field, history_limit
from ..simulation.cluster import ControllerId
from ..simulation.controller import Controller
from .limits import by_quota, lasting_usage, sufficient
from .obstacles import Obstacle, Stuck
from .result import Fix
from .simulation import IN_THE_END, Simulation

MOST_OBJECTS = 4_000
"""Trying a change of one workload costs a whole simulation, so only so many are simulated."""

_PACE_PATHS = {
    kinds.DEPLOYMENT: ("strategy", "rollingUpdate"),
    kinds.DEPLOYMENT_CONFIG: ("strategy", "rollingParams"),
    kinds.DAEMON_SET: ("updateStrategy", "rollingUpdate"),
}


def more_quota(simulation: Simulation) -> Fix | None:
    """One set of limits under which nothing lacks room, now or later."""
    with suppress(BadInput):  # under other limits, the deploy may reach what is not modelled
        if (found := sufficient(simulation.plan, {}, lasting_usage(simulation))) and found[0]:
            quotas = by_quota(found[0])
            several = len({at.namespace for at in quotas} - {""}) > 1
            names = {
                at: f"{at.namespace}/{at.name}" if several and at.namespace else at.name
                for at in quotas
            }
            steps = [f"{names[at]} to {as_pairs(hard)}" for at, hard in quotas.items()]
            hard = {names[at]: as_text(amounts) for at, amounts in quotas.items()}
            return Fix(f"raise {' and '.join(steps)}", hard=hard)
    return None


def other_settings(
    simulation: Simulation,
    obstacles: Mapping[ControllerId, Obstacle],
    piled: Collection[ControllerId],
) -> Iterator[tuple[ControllerId, Fix]]:
    """For each workload, a slower pace or a shorter history that cures it and harms no other."""
    subjects = [
        at for at in dict.fromkeys((*obstacles, *simulation.slowed)) if at in simulation.own
    ]
    for at in subjects[: MOST_OBJECTS // len(simulation.plan.objects) // 4]:
        controller, obstacle = simulation.own[at], obstacles.get(at)

        def works(spec: Manifest, at: ControllerId = at) -> bool:
            return _cures(simulation, obstacles, piled, at, spec)

        if at in piled:
            fix = _shorter_history(controller, works)
        elif obstacle is None or (isinstance(obstacle, Stuck) and obstacle.needs):
            fix = _slower_pace(controller, works)
        else:
            fix = None
        if fix:
            yield at, fix


def _cures(
    simulation: Simulation,
    obstacles: Collection[ControllerId],
    piled: Collection[ControllerId],
    at: ControllerId,
    spec: Manifest,
) -> bool:
    def edit(namespace: str, manifest: Manifest) -> Manifest:
        return merged(manifest, {"spec": spec}) if (namespace, ref_of(manifest)) == at else manifest

    try:
        again = Simulation(simulation.plan.edited(edit))
        # A slower pace gives up room first, and a controller that is short may take it for good.
        if any(each.needs for each in again.deploy.stuck.values()):
            return False
        for obstacle in (each for moment in again.moments() for each in moment):
            is_later = IN_THE_END in obstacle.when and at not in piled
            if not is_later and (obstacle.at == at or obstacle.at not in obstacles):
                return False
    except BadInput:
        return False
    return at in obstacles or at not in again.slowed


def _slower_pace(controller: Controller, works: Callable[[Manifest], bool]) -> Fix | None:
    """Less surge if that is enough; otherwise none, and the fewest pods unavailable."""
    path = _PACE_PATHS.get(controller.ref.group_kind)
    if (
        not (path and controller.rolls)
        or dig(controller.owner, "spec", path[0], "type") == "Recreate"
    ):
        return None

    def spec(pace: dict[str, int]) -> Manifest:
        return {path[0]: {path[1]: pace}}

    replicas, surge, unavailable, _ = controller.pace
    surges = range(min(surge - 1, replicas), -1 if unavailable else 0, -1)
    downs = range(unavailable + 1, replicas + 1)
    if (less := _first(surges, lambda n: works(spec({"maxSurge": n})))) is not None:
        pace = {"maxSurge": less}
    elif more := _first(downs, lambda n: works(spec({"maxSurge": 0, "maxUnavailable": n}))):
        pace = {"maxSurge": 0, "maxUnavailable": more}
    else:
        return None
    settings = " and ".join(f"{name} {value}" for name, value in pace.items())
    return Fix(f"set {settings}", strategy=pace, patch={"spec": spec(pace)})


def _shorter_history(controller: Controller, works: Callable[[Manifest], bool]) -> Fix | None:
    field = history_field(controller.ref.group_kind)
    kept = _first(range(history_limit(controller.owner))[::-1], lambda n: works({field: n}))
    return None if kept is None else Fix(f"set {field} {kept}", patch={"spec": {field: kept}})


def _first(values: range, works: Callable[[int], bool]) -> int | None:
    """Each that is returned has been tried. If the last does not work, none does."""
    if not values or not works(values[-1]):
        return None
    return values[bisect_left(values, True, hi=len(values) - 1, key=works)]
