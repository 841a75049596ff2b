"""All controllers together, until none can go on.

Only a create can be refused, and doing anything else early only gives the others more choices. So
deletes come at once, and the order of creates is all that can change the end.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..model.manifest import Ref
from .admission import Limit
from .adoption import with_existing_claims
from .cluster import ControllerId, SimulatedCluster
from .controller import Controller
from .moves import Blocked, Creation, Nanos, blocked, finished, headroom, moved, run
from .orders import TooManyOrders, orders


class Ending(NamedTuple):
    cluster: SimulatedCluster
    moves: Sequence[Creation]
    blocked: Mapping[ControllerId, Blocked]


class Contention(NamedTuple):
    """Controllers that may ask for more than the limits that they share can hold."""

    limits: Mapping[ControllerId, Sequence[Limit]]
    """For each of them, those at which it may be refused."""
    start: SimulatedCluster
    ending: Ending
    """A bad one, if there is any."""
    other: Ending | None = None
    """How another order ends, if any ends otherwise."""
    decided: bool = True
    """False if there were too many orders to try."""


class Settled(NamedTuple):
    cluster: SimulatedCluster
    contentions: Sequence[Contention]
    """Where there is none, nothing is refused in any order."""


def settle(cluster: SimulatedCluster, only: Iterable[ControllerId] | None = None) -> Settled:
    """Run the busy controllers, or `only` some while the others stand still."""
    busy = {at: _prepared(cluster, at) for at in (cluster.busy if only is None else only)}
    busy = dict(sorted(busy.items(), key=lambda each: each[1].turn))
    asked = {at: headroom(c, cluster.namespaces[at.namespace].admission) for at, c in busy.items()}
    tight = _tight_limits(cluster, filter(None, asked.values()))
    limits = {
        at: [limit for limit in most or () if limit in tight]
        for at, most in asked.items()
        if most is None or not tight.isdisjoint(most)
    }
    changed: dict[str, dict[Ref, Controller]] = defaultdict(dict)
    for at, controller in busy.items():
        admission = cluster.namespaces[at.namespace].admission
        is_contended = at in limits
        changed[at.namespace][at.ref] = (
            controller.synced() if is_contended else finished(controller, admission)
        )
    for name, controllers in changed.items():
        cluster = cluster.with_controllers(name, controllers)

    contentions = []
    for rivals in _sharing(limits):
        contentions.append(contention := _contention(cluster, {at: limits[at] for at in rivals}))
        cluster = contention.ending.cluster
    still = cluster.busy
    for at in busy.keys() - {at for contention in contentions for at in contention.ending.blocked}:
        still = still.discard(at)
    return Settled(cluster._replace(busy=still), contentions)


def _tight_limits(cluster: SimulatedCluster, headrooms: Iterable[Nanos]) -> set[Limit]:
    together = Counter[Limit]()
    for each in headrooms:
        together.update(each)
    return {limit for limit, most in together.items() if most > cluster.room(limit)}


def endings(
    cluster: SimulatedCluster, limits: Mapping[ControllerId, Sequence[Limit]]
) -> Iterator[Ending]:
    """Each way in which these controllers can come to rest. It may raise TooManyOrders."""
    for moves in orders(cluster, limits):
        after = cluster
        for move in moves:
            after = moved(after, move)
        yield _in_turn(after, list(limits), moves)


def _prepared(cluster: SimulatedCluster, at: ControllerId) -> Controller:
    namespace = cluster.namespaces[at.namespace]
    controller = namespace.controllers[at.ref]
    if controller.claim_templates:
        return with_existing_claims(controller, namespace.state)
    return controller


def _contention(
    cluster: SimulatedCluster, limits: Mapping[ControllerId, Sequence[Limit]]
) -> Contention:
    first = _in_turn(cluster, list(limits))
    if len(limits) == 1:
        return Contention(limits, cluster, first)

    def outcome(ending: Ending) -> object:
        return {at: each.controller.progress for at, each in ending.blocked.items()}

    try:
        other = next((e for e in endings(cluster, limits) if outcome(e) != outcome(first)), None)
    except TooManyOrders:
        # The opposite order is the likeliest to end otherwise.
        last = _in_turn(cluster, list(limits)[::-1])
        if outcome(last) == outcome(first):
            return Contention(limits, cluster, first, decided=False)
        other = last
    if other and first.blocked.keys() < other.blocked.keys():
        first, other = other, first
    return Contention(limits, cluster, first, other)


def _in_turn(
    cluster: SimulatedCluster, rivals: list[ControllerId], before: Sequence[Creation] = ()
) -> Ending:
    """Each goes as far as it can, round after round."""
    moves, seen = list(before), -1
    while seen < len(moves):
        seen = len(moves)
        for at in rivals:
            cluster, made = run(cluster, at)
            moves += made
    return Ending(cluster, moves, {at: found for at in rivals if (found := blocked(cluster, at))})


def _sharing(limits: Mapping[ControllerId, Sequence[Limit]]) -> Iterator[list[ControllerId]]:
    """The groups that have no limit in common, each in the order given."""
    users = defaultdict(list)
    for at, asked in limits.items():
        for limit in asked:
            users[limit].append(at)
    places = {at: place for place, at in enumerate(limits)}
    left = set(limits)
    for first in limits:
        if first in left:
            left.remove(first)
            group = [first]
            for at in group:
                for other in (each for limit in limits[at] for each in users.pop(limit, ())):
                    if other in left:
                        left.remove(other)
                        group.append(other)
            yield sorted(group, key=places.__getitem__)
