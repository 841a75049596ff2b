"""The lowest limits under which nothing is refused for good, found by simulating.

Each simulation that fails shows a figure that some limit cannot be below. The limits are raised
to those figures until one passes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from ..documents import Position
from ..model import kinds
from ..model.devices import DEVICE_CLASS_KEY
from ..model.errors import NotModelled
from ..model.manifest import Manifest, Ref, merged
from ..model.quantity import ZERO, Quantity, quantity
from ..model.quota import Quota, QuotaUsage, unspecified
from ..model.resources import Resources, as_pairs, as_text
from ..model.usage import usage
from ..simulation.admission import Charge, Limit, QuotaId
from ..simulation.cluster import ControllerId
from ..simulation.moves import Obstacle
from ..simulation.parts import stub
from ..simulation.settling import Stuck
from .inputs import InputObject
from .lifecycle import Lifecycle, Moment, simulated, with_neighbours
from .plan import FOREVER, DeployPlan
from .result import Fix

Limits = dict[Limit, Quantity]

_COPIES = 10
"""No limit is enough for what piles up without end, so there is room for so many old copies."""
_NO_LIMIT = quantity("1P")
_CAREFUL_ROUNDS = 12
"""After these, limits are raised by ever larger steps, and may end above the lowest."""
_MOST_ROUNDS = 40
_AMOUNTS = ("requests.", "limits.")
_COUNTS = ("pods", "persistentvolumeclaims", "services.loadbalancers", "services.nodeports")


def more_quota(lifecycle: Lifecycle) -> tuple[Fix | None, bool]:
    """One set of limits under which nothing lacks room, and whether that leaves no finding."""
    with suppress(NotModelled):  # which the deploy may reach under other limits
        if (found := _sufficient(lifecycle.plan, {}, _lasting_usage(lifecycle))) and found[0]:
            quotas = _by_quota(found[0])
            several = len({at.namespace for at in quotas} - {""}) > 1
            names = {at: "/".join(at).lstrip("/") if several else at.name for at in quotas}
            steps = [f"{names[at]} to {as_pairs(hard)}" for at, hard in quotas.items()]
            hard = {names[at]: as_text(amounts) for at, amounts in quotas.items()}
            left = simulated(replace(found[1].plan, most_copies=FOREVER)).failures
            return Fix(f"raise {' and '.join(steps)}", hard=hard), not left
    return None, False


def sized(plan: DeployPlan) -> tuple[DeployPlan, tuple[Manifest, ...]]:
    """The plan under those quotas, and the quotas. One that exists keeps its keys and scopes."""
    missing = _missing_quotas(Lifecycle(plan))
    new = [InputObject(each, Position("--size"), is_beside=True) for each in missing]
    plan = plan.sending([*plan.inputs.objects, *new])
    floors = _lasting_usage(Lifecycle(plan))
    if not (found := _sufficient(plan, floors, floors)):
        raise NotModelled("a deploy that comes to rest under none of the limits that were tried")
    limits, lifecycle = found
    cluster = lifecycle.at_rest

    def stored(at: QuotaId) -> Manifest:
        state = cluster.namespaces[at.namespace].state if at.namespace else cluster.outside
        kind = kinds.RESOURCE_QUOTA if at.namespace else kinds.CLUSTER_QUOTA
        manifest = state.get(Ref(kind, at.name)) or {}
        is_named = at.namespace and not at.namespace == plan.namespace == "default"
        metadata = {"name": at.name} | ({"namespace": at.namespace} if is_named else {})
        spec = manifest.get("spec")
        return stub(manifest["apiVersion"], kind.kind, "", metadata=metadata, spec=spec)

    quotas = tuple(map(stored, cluster.usages()))
    return replace(_with_limits(plan, limits), most_copies=FOREVER), quotas


def _missing_quotas(lifecycle: Lifecycle) -> Iterator[Manifest]:
    """One for each namespace that has none, with a key for each resource that is asked for."""
    context = lifecycle.plan.context
    made: dict[str, list[Manifest]] = defaultdict(list)
    for action in lifecycle.plan.readable:
        namespace = lifecycle.at_rest.namespaces.get(action.namespace)
        if namespace and not namespace.admission.quotas:
            made[namespace.name] += (s.manifest for s in namespace.created_by(action.manifest))

    def quota(namespace: str, *keys: str) -> Manifest:
        manifest = stub("v1", "ResourceQuota", "quota", spec={"hard": dict.fromkeys(keys, "0")})
        return merged(manifest, {"metadata": {"namespace": namespace}})

    def is_wanted(key: str, objects: list[Manifest]) -> bool:
        """A key such as limits.cpu refuses every pod that has a container without that value."""
        alone = [Quota.read(quota("", key), context)]
        is_usual = key in _COUNTS or key.startswith(_AMOUNTS) or key.endswith(DEVICE_CLASS_KEY)
        return is_usual and not any(unspecified(alone, each, context.rules) for each in objects)

    for name, objects in made.items():
        asked = {key for each in objects for key, amount in usage(each, context).items() if amount}
        if keys := [key for key in sorted(asked) if is_wanted(key, objects)]:
            yield quota(name, *keys)


def _with_limits(plan: DeployPlan, limits: Mapping[Limit, Quantity]) -> DeployPlan:
    """Wherever a quota is, in the input or in the cluster."""
    hard = _by_quota(limits)

    def edit(at: ControllerId, manifest: Manifest) -> Manifest:
        if at.ref.group_kind not in (kinds.RESOURCE_QUOTA, kinds.CLUSTER_QUOTA):
            return manifest
        spec = manifest.get("spec") or {}
        own = (spec.get("quota") or spec).get("hard") or {}
        new = hard.get(QuotaId(at.namespace, at.ref.name), {})
        patch = {"hard": {key: text for key, text in as_text(new).items() if key in own}}
        return merged(manifest, {"spec": {"quota": patch} if "quota" in spec else patch})

    return replace(plan.edited(edit, present=True), most_copies=_COPIES)


def _by_quota(limits: Mapping[Limit, Quantity]) -> dict[QuotaId, Resources]:
    found: dict[QuotaId, Resources] = defaultdict(dict)
    for (quota, key), amount in sorted(limits.items()):
        found[quota][key] = amount
    return dict(found)


def _lasting_usage(lifecycle: Lifecycle) -> Limits:
    """The most that stays in use if nothing is limited. No sufficient limit is lower."""
    usages = lifecycle.at_rest.usages().items()
    lifted = {(at, key): _NO_LIMIT for at, (quota, _) in usages for key in quota.tracked}
    free, found = Lifecycle(_with_limits(lifecycle.plan, lifted)), dict.fromkeys(lifted, ZERO)
    for cluster in (free.at_rest, free.at_maximum, free.after(FOREVER)):
        for at, (_, used) in cluster.usages().items():
            _raise(found, {(at, key): amount for key, amount in used.items()})
    return found


def _sufficient(plan: DeployPlan, start: Limits, floors: Limits) -> tuple[Limits, Lifecycle] | None:
    """`start` with what has to be raised, and the simulation that lacks no room under that."""
    limits, passing, may_be_lower = _search(plan, start, floors)
    for limit in [each for each in limits if may_be_lower and limits[each] != start.get(each)]:
        lower = {each: amount for each, amount in limits.items() if each != limit}
        lower |= {limit: start[limit]} if limit in start else {}
        again, also_passing, _ = _search(plan, lower, floors, only=limit)
        if also_passing and again.get(limit, ZERO) < limits[limit]:
            limits, passing = again, also_passing
    return (limits, passing) if passing else None


def _search(
    plan: DeployPlan, limits: Limits, floors: Limits, only: Limit | None = None
) -> tuple[Limits, Lifecycle | None, bool]:
    """Also whether it had to pick one of several remedies, which a later one may make needless."""
    limits, picked = dict(limits), False
    for round_ in range(_MOST_ROUNDS):
        # Higher limits may let a live workload go further, and so take more room.
        lifecycle = simulated(with_neighbours(_with_limits(plan, limits)))
        deadlocks = next(filter(None, (_remedies(lifecycle.obstacles(m)) for m in Moment)), None)
        if deadlocks is None:
            return limits, lifecycle, picked and round_ <= _CAREFUL_ROUNDS
        deadlocks = [[n for n in each if not only or set(n) == {only}] for each in deadlocks]
        if not all(deadlocks):
            break
        unavoidable = [remedies for remedies in deadlocks if len(remedies) == 1]
        picked |= not unavoidable
        at_once = 2 ** max(0, round_ - _CAREFUL_ROUNDS)
        growth = partial(_growth, lifecycle.at_rest.usages())
        for remedies in unavoidable if unavoidable and at_once == 1 else deadlocks:
            for needs in sorted(remedies, key=growth)[:at_once]:
                _raise(limits, {k: max(n, floors.get(k, ZERO)) for k, n in needs.items()})
    return limits, None, False


def _raise(limits: Limits, to: Limits) -> None:
    limits.update({limit: max(amount, limits.get(limit, ZERO)) for limit, amount in to.items()})


def _remedies(obstacles: Iterable[Obstacle]) -> list[list[Charge]]:
    """For each deadlock, the limits at which one controller could go on, and so free the rest."""
    found: dict[int, list[Charge]] = defaultdict(list)
    for each in (each for each in obstacles if each.needs):
        found[id(each.contention if isinstance(each, Stuck) else each)].append(each.needs)
    return list(found.values())


def _growth(usages: Mapping[QuotaId, QuotaUsage], needs: Charge) -> list[Fraction]:
    """The shares that are lacking, largest first."""
    hard = (usages[at].quota.hard.get(key, ZERO) if at in usages else ZERO for at, key in needs)
    pairs = zip(hard, needs.values(), strict=True)
    return sorted((1 - Fraction(has.nanos, need.nanos) for has, need in pairs), reverse=True)
