"""All controllers together, until none can go on.

Only a create can be refused, and doing anything else early only gives the others more choices. So
deletes come at once, and the order of creates is all that can change the end.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from rpds import HashTrieSet

from .admission import Limit
from .adoption import existing_claims
from .cluster import ControllerId, SimulatedCluster
from .controller import Controller
from .moves import Blocked, Creation, blocked, finished, headroom, moved, run
from .orders import Asked, TooManyOrders, orders


class Ending(NamedTuple):
    cluster: SimulatedCluster
    moves: Sequence[Creation]
    blocked: Mapping[ControllerId, Blocked]


class Contention(NamedTuple):
    """Controllers that may ask for more than the limits that they share can hold."""

    limits: Asked
    start: SimulatedCluster
    ending: Ending
    """A bad one, if there is any."""
    other: Ending | None = None
    """How another order ends, if any ends otherwise."""
    decided: bool = True
    """False if there were too many orders to try."""


@dataclass(frozen=True)
class Stuck(Blocked):
    contention: Contention
    is_rollout: bool
    earlier: Contention | None = None
    """The one in which it first got stuck, if another order of that would have ended otherwise."""

    @property
    def race(self) -> Contention | None:
        return self.contention if self.contention.other else self.earlier

    @property
    def stalls_a_rollout(self) -> bool:
        """That may also be one that a deploy has started."""
        return self.is_rollout or (self.controller.rolls and self.controller.old_pods > 0)


def stuck_in(
    contentions: Iterable[Contention], when: str = "", is_rollout: bool = False
) -> list[Stuck]:
    return [
        Stuck(**vars(replace(blocked, when=when)), contention=each, is_rollout=is_rollout)
        for each in contentions
        for blocked in each.ending.blocked.values()
    ]


def settle(
    cluster: SimulatedCluster, only: Iterable[ControllerId] | None = None
) -> tuple[SimulatedCluster, list[Contention]]:
    """Run the busy controllers, or `only` some while the others stand still.

    Where there is no contention, nothing is refused in any order.
    """
    turns = sorted(cluster.busy if only is None else only, key=lambda a: cluster.controller(a).turn)
    busy = {at: _with_existing_claims(cluster, at) for at in turns}
    asked = {at: headroom(each, cluster.admission(at)) for at, each in busy.items()}
    together = Counter[Limit]()
    for most in asked.values():
        together.update(most)
    tight = {limit for limit, most in together.items() if most > cluster.room(limit)}
    limits = {
        at: [limit for limit in most or () if limit in tight]
        for at, most in asked.items()
        if most is None or not tight.isdisjoint(most)
    }
    for at, each in busy.items():
        busy[at] = each.synced() if at in limits else finished(each, cluster.admission(at))
    cluster, contentions = cluster.with_controllers(busy), []
    for rivals in _sharing(limits):
        contentions.append(contention := _contention(cluster, {at: limits[at] for at in rivals}))
        cluster = contention.ending.cluster
    done = busy.keys() - {at for contention in contentions for at in contention.ending.blocked}
    return cluster._replace(busy=reduce(HashTrieSet.discard, done, cluster.busy)), contentions


def endings(cluster: SimulatedCluster, limits: Asked) -> Iterator[Ending]:
    """Each way in which these controllers can come to rest. It may raise TooManyOrders."""
    for moves in orders(cluster, limits):
        yield _in_turn(reduce(moved, moves, cluster), list(limits), moves)


def _with_existing_claims(cluster: SimulatedCluster, at: ControllerId) -> Controller:
    controller, state = cluster.controller(at), cluster.namespaces[at.namespace].state
    if not (templates := controller.claim_templates):
        return controller
    found = zip(
        templates, existing_claims(controller, state, range(controller.replicas)), strict=True
    )
    return controller._replace(claim_templates=[t._replace(existing=tuple(n)) for t, n in found])


def _contention(cluster: SimulatedCluster, limits: Asked) -> Contention:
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


def _sharing(limits: Asked) -> Iterator[list[ControllerId]]:
    """The groups that have no limit in common, each in the order given."""
    users = defaultdict(list)
    for at, asked in limits.items():
        for limit in asked:
            users[limit].append(at)
    left = {at: place for place, at in enumerate(limits)}
    for first in filter(left.__contains__, limits):
        group = [(left.pop(first), first)]
        for _, at in group:
            others = (each for limit in limits[at] for each in users.pop(limit, ()))
            group += ((left.pop(each), each) for each in others if each in left)
        yield [at for _, at in sorted(group)]
