"""Obstacles, in words."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

from ..model import pods
from ..model.kinds import POD
from ..model.limit_range import items_of, possible_defaults
from ..model.manifest import Manifest, group_kind_of, items, name_of
from ..model.quantity import ZERO, Quantity
from ..model.resources import as_pairs, resources
from ..model.verdict import Ground
from ..simulation.injection import injected
from ..simulation.moves import Creation, Obstacle
from ..simulation.parts import DEPLOYER_SLOT, count
from ..simulation.settling import Contention, Stuck
from ..text import counted, listed
from .writes import RefusedWrite

_MOST_STEPS = 8


def progress(obstacle: Obstacle) -> tuple[str, int, int]:
    """The kind that is refused, how many are wanted, and how many exist."""
    if not isinstance(obstacle, Stuck):
        return obstacle.sent["kind"], 1, 0
    controller, want, sent = obstacle.controller, obstacle.want, obstacle.sent
    slot, current = want.requested.slot, controller.revisions[-1]
    if want.revision is None:
        template = next(t for t in controller.claim_templates if t.requested is want.requested)
        return sent["kind"], controller.replicas, template.served(count(controller.claims, slot))
    if slot == DEPLOYER_SLOT or want.requested in current.records:
        return sent["kind"], 1, 0
    return sent["kind"], controller.final_size, count(current.made, slot)


def causes(obstacle: Obstacle) -> tuple[str, ...]:
    """Where the figures of the refused object come from."""
    found = list(injected(obstacle.requested))
    found += (_origin(obstacle, *side_and_name(key)) for _, key in sorted(obstacle.needs))
    if obstacle.at.namespace and obstacle.refusal.ground in (Ground.LIMIT_RANGE, Ground.INVALID):
        found += _range_origins(obstacle)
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
        charge = race.start.admission(move.at).charge(move.stored)
        return not charge.keys().isdisjoint(race.limits[move.at])

    for at, moves in groupby(filter(matters, race.ending.moves), key=lambda move: move.at):
        made = Counter[str]()
        for move in moves:
            made[move.want.requested.manifest["kind"]] += move.copies
        yield f"{at.ref} creates {' and '.join(counted(n, kind) for kind, n in made.items())}"


def side_and_name(key: str) -> tuple[str, str]:
    """Where a container states what a quota's key counts."""
    side = "limits" if key.startswith("limits.") else "requests"
    return side, key.removeprefix(f"{side}.")


def _origin(obstacle: Obstacle, side: str, name: str) -> str:
    """The container that sets a pod's cost in one key, and where its figure comes from."""
    written, stored, rules = (
        obstacle.requested.manifest,
        obstacle.sent,
        obstacle.cluster.context.rules,
    )
    is_pod = group_kind_of(stored) == POD
    if not (cost := is_pod and getattr(pods.demand(stored, rules), side).get(name)):
        return ""
    head = f"a pod costs {side}.{name}={cost}"
    if name in pods.pod_level(stored, side, rules):
        return f"{head}, set by the pod's own resources"

    def amount(container: Manifest) -> Quantity:
        return resources(container, "resources", side).get(name, ZERO)

    starting = [c for c in items(stored, "spec", "initContainers") if not pods.is_sidecar(c)]
    running = [each for each in pods.containers(stored) if each not in starting]
    together = sum(map(amount, running), ZERO)
    is_init = pods.container_total(stored, side).get(name, ZERO) > together
    largest = max(starting if is_init else running, key=amount, default=None)
    if largest is None or not amount(largest):
        return f"{head}, all of it its RuntimeClass's overhead"
    who = f"the {'init container' if is_init else 'container'} {largest['name']}"
    share = f"set by {who}" if amount(largest) == cost else f"of which {who} has {amount(largest)}"
    text = f"{head}, {share}"
    own = next(pods.declared(c) for c in pods.containers(written) if c["name"] == largest["name"])
    if name in getattr(own, side):
        return text
    if name in own.limits:
        return f"{text}, which names no request and so requests its limit"
    for each in obstacle.cluster.admission(obstacle.at).ranges:
        if getattr(possible_defaults([each])[0], side).get(name) == amount(largest):
            return f"{text}, by the default of the LimitRange {name_of(each)}"
    return text


def _range_origins(obstacle: Obstacle) -> Iterator[str]:
    """For the resources that a refusal names, the LimitRanges that bound them or give defaults."""
    written, said = obstacle.requested.manifest, obstacle.said
    for each in obstacle.cluster.admission(obstacle.at).ranges:
        title, (requests, limits) = f"the LimitRange {name_of(each)}", possible_defaults([each])[0]
        for container in pods.containers(written):
            own = pods.declared(container)
            got = {f"limits.{n}": limits[n] for n in limits.keys() - own.limits if n in said}
            unset = requests.keys() - own.requests - own.limits.keys()
            if got := got | {f"requests.{n}": requests[n] for n in unset if n in said}:
                who = f"the container {container['name']}"
                yield f"{who} gets {as_pairs(got)}, by the default of {title}"
        if any(n in said for item in items_of(each) for n in item.min | item.max | item.ratio):
            yield f"the bounds are those of {title}"
