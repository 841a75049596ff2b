"""The lowest limits under which nothing is refused for good, found by simulating.

Each simulation that fails shows a figure that some limit cannot be below. The limits are raised
to those figures until one passes.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import partial

from ..model import kinds
from ..model.manifest import Manifest, group_kind_of, merged, name_of
from ..model.quantity import ZERO, Quantity, quantity
from ..model.quota import QuotaUsage
from ..model.resources import Resources, as_text
from ..simulation.admission import Charge, Limit, QuotaId
from .obstacles import Obstacle, Stuck
from .plan import DeployPlan
from .simulation import Simulation

Limits = dict[Limit, Quantity]

_NO_LIMIT = quantity("1P")
_CAREFUL_ROUNDS = 12
"""After these, limits are raised by ever larger steps, and may end above the lowest."""
_MOST_ROUNDS = 40


def with_limits(plan: DeployPlan, limits: Mapping[Limit, Quantity]) -> DeployPlan:
    """Wherever a quota is, in the input or in the cluster."""
    hard = by_quota(limits)

    def edit(namespace: str, manifest: Manifest) -> Manifest:
        group_kind = group_kind_of(manifest)
        if group_kind not in (kinds.RESOURCE_QUOTA, kinds.CLUSTER_QUOTA):
            return manifest
        spec = manifest.get("spec") or {}
        own = (spec.get("quota") or spec).get("hard") or {}
        new = hard.get(QuotaId(namespace, name_of(manifest)), {})
        patch = {"hard": {key: text for key, text in as_text(new).items() if key in own}}
        return merged(manifest, {"spec": {"quota": patch} if "quota" in spec else patch})

    return plan.edited(edit, present=True)


def by_quota(limits: Mapping[Limit, Quantity]) -> dict[QuotaId, Resources]:
    found: dict[QuotaId, Resources] = defaultdict(dict)
    for (quota, key), amount in sorted(limits.items()):
        found[quota][key] = amount
    return dict(found)


def lasting_usage(simulation: Simulation) -> Limits:
    """The most that stays in use if nothing is limited. No sufficient limit is lower."""
    usages = simulation.at_rest.usages().items()
    lifted = {(at, key): _NO_LIMIT for at, (quota, _) in usages for key in quota.tracked}
    free = Simulation(with_limits(simulation.plan, lifted))
    found = dict.fromkeys(lifted, ZERO)
    for cluster in (free.at_rest, free.at_maximum, free.oldest):
        for at, (_, used) in cluster.usages().items():
            for key, amount in used.items():
                found[at, key] = max(found.get((at, key), ZERO), amount)
    return found


def sufficient(
    plan: DeployPlan, limits: Limits, floors: Limits
) -> tuple[Limits, Simulation] | None:
    """`limits` with what has to be raised, and the simulation that lacks no room under them."""
    raised, simulation, has_chosen = _raised(plan, limits, floors)
    if simulation is None:
        return None
    if has_chosen:  # a limit that was raised by choice may have been made needless since
        for limit in [each for each in raised if raised[each] != limits.get(each)]:
            lower = {each: amount for each, amount in raised.items() if each != limit}
            lower |= {limit: limits[limit]} if limit in limits else {}
            again, passing, _ = _raised(plan, lower, floors, only=limit)
            if passing and again.get(limit, ZERO) < raised[limit]:
                raised, simulation = again, passing
    return raised, simulation


def _raised(
    plan: DeployPlan, limits: Limits, floors: Limits, only: Limit | None = None
) -> tuple[Limits, Simulation | None, bool]:
    has_chosen = False
    for round_ in range(_MOST_ROUNDS):
        simulation = Simulation(with_limits(plan, limits))
        choices = next(filter(None, map(_choices, simulation.moments())), None)
        if choices is None:
            return limits, simulation, has_chosen and round_ <= _CAREFUL_ROUNDS
        if only:
            choices = [[each for each in ways if set(each) == {only}] for ways in choices]
            if not all(choices):
                break
        forced = [ways for ways in choices if len(ways) == 1]
        has_chosen |= not forced
        limits, rank = dict(limits), 2 ** max(0, round_ - _CAREFUL_ROUNDS) - 1
        growth = partial(_growth, simulation.at_rest.usages())
        for ways in forced if forced and not rank else choices:
            ways.sort(key=growth)
            for needs in ways[: rank + 1]:
                for limit, amount in needs.items():
                    limits[limit] = max(amount, floors.get(limit, ZERO), limits.get(limit, ZERO))
    return limits, None, has_chosen


def _choices(obstacles: Iterable[Obstacle]) -> list[list[Charge]]:
    """For each deadlock, the ways out of it: letting any one controller go on may free the rest."""
    found: dict[int, list[Charge]] = defaultdict(list)
    for each in obstacles:
        if each.needs:
            found[id(each.contest if isinstance(each, Stuck) else each)].append(each.needs)
    return list(found.values())


def _growth(usages: Mapping[QuotaId, QuotaUsage], needs: Charge) -> list[Fraction]:
    """The shares that are lacking, largest first."""
    hard = (usages[at].quota.hard.get(key, ZERO) if at in usages else ZERO for at, key in needs)
    pairs = zip(hard, needs.values(), strict=True)
    return sorted((1 - Fraction(has.nanos, need.nanos) for has, need in pairs), reverse=True)
