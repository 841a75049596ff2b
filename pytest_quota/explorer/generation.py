"""Random cases. They depend on the seed and the cluster's rules, and on no answer."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from random import Random

from ..model.context import Context
from ..model.errors import NotModelled
from ..model.kinds import Kinds
from ..model.manifest import group_kind_of
from ..model.resources import Resources, largest
from ..model.usage import usage
from .case import NOT_CONCURRENT, WIDGET, Action, Case, Clients, Concurrently
from .generator_state import GeneratorState, Impossible
from .moves import cluster_quotas, objects, policies
from .themes import Move, choose_cluster_quotas, choose_themes

STEPS_IN_A_CASE = 60
OPTIONAL = ("custom-resources", "cluster-quota")
"""The capabilities that some cases need. They are drawn only for a cluster that has them."""
_REQUESTS_OF_A_GROUP = 80
# How many of the clients' objects a limit has room for: none, few enough to fight over, or all.
_TIGHT, _ROOMY = (0, 1, 2, 3, 5, 10, 20), 1000


def cases(
    context: Context, seed: int, clients: int = 1, capabilities: Collection[str] = ()
) -> Iterator[Case]:
    """An endless stream, the same for the same seed. `capabilities` are those of `OPTIONAL`."""
    context = replace(context, rules=context.rules.with_defects(*context.rules.known_defects))
    if "custom-resources" in capabilities:
        context = replace(context, kinds=Kinds([*context.kinds, WIDGET]))
    for number in count():
        state = GeneratorState(Random(f"{seed}/{number}"), context)
        if clients > 1:
            yield _concurrent(state, clients)
        elif "cluster-quota" in capabilities and state.one_in(5):
            _draw_steps(state, choose_cluster_quotas(state), cluster_quotas.create_quota)
            yield Case(tuple(cluster_quotas.spread(state)))
        else:
            _draw_steps(state, choose_themes(state, most=2, pod_weight=7), policies.create_quota)
            yield Case(tuple(state.steps))


def _draw_steps(state: GeneratorState, themes: Sequence[Sequence[Move]], first: Move) -> None:
    for _ in range(2 * STEPS_IN_A_CASE):
        if len(state.steps) >= STEPS_IN_A_CASE:
            break
        move = state.pick(state.pick(themes)) if state.namespace.usages else first
        with suppress(Impossible, NotModelled):
            if isinstance(drawn := move(state), Action):
                _take(state, drawn)
            else:
                _take_all(state, drawn)


def _take_all(state: GeneratorState, actions: Iterator[Action]) -> None:
    """Actions that belong together, as far as each has an object to act on."""
    for action in actions:
        if action.verb != "create" and not state.find(action.subject):
            return
        state.take(action)


def _take(state: GeneratorState, action: Action) -> None:
    if action.verb != "delete":
        if state.one_in(5) and (edit := policies.make_room(state, action)):
            state.take(edit)
        action = replace(action, dry_run=state.one_in(6))
    state.take(action)


def _concurrent(state: GeneratorState, clients: int) -> Case:
    """Clients are drawn first, and then quotas that are about what they create."""
    themes = choose_themes(state, most=3, pod_weight=3)
    if state.one_in(5):
        with suppress(NotModelled):
            state.take(policies.create_range(state))
    shares = min(clients, state.pick((1, 2, 2, 3, 3, 4)))
    counts = [len(range(share, clients, shares)) for share in range(shares)]
    drawn = [_group(state, state.pick(themes), each) for each in counts]
    if state.one_in(2):
        limited = [[each] for each in drawn]  # each group has a quota to itself
    else:
        chosen = (state.some(range(shares), 2) for _ in range(state.pick((1, 1, 2, 2, 3))))
        limited = [[drawn[index] for index in indices] for indices in chosen]
    for groups in limited:
        _limit(state, groups[0][0].steps[0], largest(*(cost for _, cost in groups)))
    return Case((*state.steps, Concurrently(tuple(group for group, _ in drawn))))


def _limit(state: GeneratorState, create: Action, costs: Resources) -> None:
    """Add a quota on these costs. One that is invalid or misses this object would test nothing."""
    state.keys = sorted(costs)
    room = {key: cost * _ROOMY for key, cost in costs.items()}
    for key in state.keys if state.one_in(2) else ():
        room[key] = state.near(costs[key] * state.pick(_TIGHT), key)
    namespace, steps, charges = state.namespace, list(state.steps), len(state.charges(create))
    for _ in range(10):
        with suppress(Impossible, NotModelled):
            state.take(policies.create_quota(state, room))
            if len(state.charges(create)) > charges:
                return
        state.namespace, state.steps = namespace, list(steps)


def _group(state: GeneratorState, moves: Sequence[Move], clients: int) -> tuple[Clients, Resources]:
    """One object's life, and what it costs at first. It leaves no trace in the state."""
    namespace, start = state.namespace, len(state.steps)
    subject, cost = _first_create(state, moves)
    for _ in range(state.pick((0, 0, 6, 12))):
        with suppress(Impossible, NotModelled):
            drawn = state.pick(moves)(state)
            if isinstance(drawn, Action) and drawn.subject == subject and drawn.verb != "delete":
                _take(state, drawn)
    if state.one_in(2) and state.find(subject):
        state.take(Action("delete", subject))
    steps = tuple(state.steps[start:])
    state.namespace, state.steps = namespace, state.steps[:start]
    if len(steps) == 1 and state.one_in(6):
        steps = (replace(steps[0], dry_run=True),)
    rounds = max(2, _REQUESTS_OF_A_GROUP // (clients * len(steps)))
    return Clients(clients, rounds, steps), cost


def _first_create(state: GeneratorState, moves: Sequence[Move]) -> tuple[str, Resources]:
    """Of an object that only a quota could refuse. A LimitRange may leave no such pod or claim."""
    tries = count()
    while True:
        namespace, steps = state.namespace, list(state.steps)
        with suppress(Impossible, NotModelled):
            action = (state.pick(moves) if next(tries) < 100 else objects.create_counted)(state)
            if not (isinstance(action, Action) and action.verb == "create"):
                continue
            if group_kind_of(action.body) in NOT_CONCURRENT:
                continue
            state.take(action)
            if stored := state.find(action.subject):
                cost = {k: v for k, v in usage(stored, namespace.context).items() if v}
                if not any((v * _ROOMY).is_past_64_bits_in_thousandths for v in cost.values()):
                    return action.subject, cost
        state.namespace, state.steps = namespace, steps
