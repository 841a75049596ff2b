"""A search through the orders in which controllers can create their objects.

What a controller does next depends only on what it has been given, never on the others. So each
becomes a small graph of plain numbers, and the search walks all the graphs together.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from operator import add, le, sub
from typing import NamedTuple

from rpds import List

from .admission import Charge, Limit
from .cluster import ControllerId, SimulatedCluster
from .moves import Creation

MOST_STAGES = 5_000
"""Of all the controllers in one search."""
MOST_WORK = 400_000
"""The states that a search may reach, times the number of its controllers."""

Asked = Mapping[ControllerId, Sequence[Limit]]
"""For each controller, the limits at which it may be refused."""
Vector = tuple[int, ...]
_NEVER = -(10**400)
"""In place of a figure for a limit that is not asked, so that it fits any room."""


class TooManyOrders(Exception):
    pass


class _Edge(NamedTuple):
    move: Creation
    peak: Vector
    """What the controller holds once the object is created, before anything is deleted."""
    target: int


class _Stage(NamedTuple):
    held: Vector
    edges: list[_Edge]


def orders(cluster: SimulatedCluster, limits: Asked) -> Iterator[list[Creation]]:
    """For each way to end, some first moves after which every order ends in that way."""
    shared = list(dict.fromkeys(limit for asked in limits.values() for limit in asked))
    if len(shared) * len(limits) > MOST_WORK // 10:
        raise TooManyOrders
    graphs: list[list[_Stage]] = []
    for at in limits:
        graphs.append(_graph(cluster, at, shared, MOST_STAGES - sum(map(len, graphs))))
    room, start = tuple(map(cluster.room, shared)), (0,) * len(graphs)
    if _all_finish(graphs, room):
        yield []
        return
    no_moves: List[Creation] = List()
    seen, stack = {start}, [(room, start, no_moves)]
    while stack:
        free, state, path = stack.pop()
        following = []
        for index, (graph, stage) in enumerate(zip(graphs, state, strict=True)):
            own = tuple(map(add, free, graph[stage].held))
            for move, peak, target in graph[stage].edges:
                if all(map(le, peak, own)):
                    after = (*state[:index], target, *state[index + 1 :])
                    left = tuple(map(sub, own, graph[target].held))
                    following.append((left, after, path.push_front(move)))
        if not following:
            yield list(path)[::-1]
        # Orders that leave the least room are the likeliest to end badly, so they come first.
        stack += sorted((each for each in following if each[1] not in seen), reverse=True)
        seen.update(after for _, after, _ in following)
        if len(seen) * len(graphs) > MOST_WORK:
            raise TooManyOrders


def _all_finish(graphs: list[list[_Stage]], free: Vector) -> bool:
    """Whether all reach their one last stage in any order. This is the banker's algorithm.

    One that fits beside the most that the others can come to hold will finish, and from then on
    holds only what it ends with.
    """
    waiting = []
    for graph in graphs:
        end, *other_ends = (stage.held for stage in graph if not stage.edges)
        if other_ends:
            return False
        most = tuple(map(max, zip(*(stage.held for stage in graph), strict=True)))
        peaks = zip(*(edge.peak for stage in graph for edge in stage.edges), strict=True)
        waiting.append((list(map(sub, map(max, peaks), most)), list(map(sub, most, end))))
        free = tuple(map(sub, free, most))
    while able := [each for each in waiting if all(map(le, each[0], free))]:
        waiting = [each for each in waiting if not all(map(le, each[0], free))]
        for _, released in able:
            free = tuple(map(add, free, released))
    return not waiting


def _graph(
    cluster: SimulatedCluster, at: ControllerId, shared: list[Limit], most: int
) -> list[_Stage]:
    """Every edge leads to a later stage, as each is one more object. Figures start at zero."""
    admission, first = cluster.admission(at), cluster.controller(at)

    def vector(charge: Charge) -> Vector:
        return tuple(charge[limit].nanos if limit in charge else 0 for limit in shared)

    base, controllers, stages = vector(admission.total(first.holdings())), [first], []
    places: dict[Hashable, int] = {first.progress: 0}
    for controller in controllers:
        if len(controllers) > most:
            raise TooManyOrders
        held = tuple(map(sub, vector(admission.total(controller.holdings())), base))
        edges = []
        for want in controller.wants():
            if stored := admission.admitted(want.requested):
                after = controller.given(want, stored, 1).synced()
                if (target := places.setdefault(after.progress, len(places))) == len(controllers):
                    controllers.append(after)
                cost = vector(admission.charge(stored))
                peak = tuple(h + c if c else _NEVER for h, c in zip(held, cost, strict=True))
                edges.append(_Edge(Creation(at, want, stored), peak, target))
        stages.append(_Stage(held, edges))
    return stages
