"""A search through the orders in which controllers can create their objects.

What a controller does next depends only on what it has been given, never on the others. So each
becomes a small graph of plain numbers, and the search walks all the graphs together.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from operator import add, le, sub
from typing import NamedTuple

from .admission import Limit
from .cluster import ControllerId, SimulatedCluster, summed
from .controller import Controller
from .moves import Creation
from .parts import Stored

MOST_STAGES = 5_000
"""Of all the controllers in one search."""
MOST_WORK = 400_000
"""The states that a search may visit, times the number of its controllers."""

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


class _Outlook(NamedTuple):
    """Over all that can follow a stage."""

    held: Vector
    peak: Vector
    end: int | None
    """The last stage, if there is only one."""


def orders(
    cluster: SimulatedCluster, limits: Mapping[ControllerId, Sequence[Limit]]
) -> Iterator[list[Creation]]:
    """For each way to end, some first moves after which every order ends in that way."""
    shared = list(dict.fromkeys(limit for asked in limits.values() for limit in asked))
    if len(shared) * len(limits) > MOST_WORK // 10:
        raise TooManyOrders
    graphs: list[list[_Stage]] = []
    stages_left = MOST_STAGES
    for at in limits:
        graphs.append(_graph(cluster, at, shared, stages_left))
        stages_left -= len(graphs[-1])
    outlooks = [_outlooks(graph) for graph in graphs]
    room = tuple(cluster.room(limit) for limit in shared)

    start = (0,) * len(graphs)
    parents: dict[Vector, tuple[Vector, Creation] | None] = {start: None}
    stack, ends, work = [(start, room)], set(), 0
    while stack:
        state, free = stack.pop()
        if (work := work + len(graphs)) > MOST_WORK:
            raise TooManyOrders
        stages = [graph[stage] for graph, stage in zip(graphs, state, strict=True)]
        ahead = [outlook[stage] for outlook, stage in zip(outlooks, state, strict=True)]
        end = _sure_end(graphs, stages, ahead, free)
        following = [] if end else list(_next_states(graphs, state, free))
        if not following and (end := end or state) not in ends:
            ends.add(end)
            yield _path(parents, state)
        # Orders that leave the least room are the likeliest to end badly, so they come first.
        for after, left, move in sorted(following, key=lambda each: each[1], reverse=True):
            if after not in parents:
                parents[after] = state, move
                stack.append((after, left))
        work += len(following) * len(graphs) // 10


def _next_states(
    graphs: list[list[_Stage]], state: Vector, free: Vector
) -> Iterator[tuple[Vector, Vector, Creation]]:
    for index, (graph, stage) in enumerate(zip(graphs, state, strict=True)):
        own = tuple(map(add, free, graph[stage].held))
        for move, peak, target in graph[stage].edges:
            if all(map(le, peak, own)):
                after = (*state[:index], target, *state[index + 1 :])
                yield after, tuple(map(sub, own, graph[target].held)), move


def _sure_end(
    graphs: list[list[_Stage]], stages: list[_Stage], ahead: list[_Outlook], free: Vector
) -> Vector | None:
    """The end, if all get there in any order. This is the banker's algorithm.

    One that fits beside the most that the others can come to hold will finish, and from then on
    holds only what it ends with.
    """
    ends = tuple(outlook.end for outlook in ahead if outlook.end is not None)
    if len(ends) < len(ahead):
        return None
    for stage, outlook in zip(stages, ahead, strict=True):
        free = tuple(map(sub, map(add, free, stage.held), outlook.held))
    waiting = [index for index, stage in enumerate(stages) if stage.edges]
    while waiting:
        still = []
        for index in waiting:
            own = tuple(map(add, free, ahead[index].held))
            if all(map(le, ahead[index].peak, own)):
                free = tuple(map(sub, own, graphs[index][ends[index]].held))
            else:
                still.append(index)
        if len(still) == len(waiting):
            return None
        waiting = still
    return ends


def _graph(
    cluster: SimulatedCluster, at: ControllerId, shared: list[Limit], most: int
) -> list[_Stage]:
    """Every edge leads to a later stage, as each is one more object. Figures start at zero."""
    namespace = cluster.namespaces[at.namespace]
    admission, first = namespace.admission, namespace.controllers[at.ref]

    def vector(objects: Sequence[tuple[Stored, int]]) -> Vector:
        charge = summed(admission, objects)
        return tuple(charge[limit].nanos if limit in charge else 0 for limit in shared)

    base = vector(list(first.holdings()))
    controllers: list[Controller] = [first]
    places: dict[Hashable, int] = {first.progress: 0}
    stages = []
    for controller in controllers:
        if len(controllers) > most:
            raise TooManyOrders
        held = tuple(map(sub, vector(list(controller.holdings())), base))
        edges = []
        for want in controller.wants():
            if stored := admission.admitted(want.blueprint):
                after = controller.given(want, stored, 1).synced()
                if (target := places.setdefault(after.progress, len(places))) == len(controllers):
                    controllers.append(after)
                cost = vector([(stored, 1)])
                peak = tuple(h + c if c else _NEVER for h, c in zip(held, cost, strict=True))
                edges.append(_Edge(Creation(at, want), peak, target))
        stages.append(_Stage(held, edges))
    return stages


def _outlooks(graph: list[_Stage]) -> list[_Outlook]:
    found: dict[int, _Outlook] = {}
    stack = [0]
    while stack:
        held, edges = graph[index := stack[-1]]
        if unknown := [edge.target for edge in edges if edge.target not in found]:
            stack += unknown
            continue
        later = [found[edge.target] for edge in edges]
        peaks = [(_NEVER,) * len(held), *(e.peak for e in edges), *(each.peak for each in later)]
        ends = {each.end for each in later} or {index}
        found[stack.pop()] = _Outlook(
            tuple(map(max, zip(held, *(each.held for each in later), strict=True))),
            tuple(map(max, zip(*peaks, strict=True))),
            ends.pop() if len(ends) == 1 else None,
        )
    return [found[index] for index in range(len(graph))]


def _path(
    parents: Mapping[Vector, tuple[Vector, Creation] | None], state: Vector
) -> list[Creation]:
    moves = []
    while parent := parents[state]:
        state, move = parent
        moves.append(move)
    return moves[::-1]
