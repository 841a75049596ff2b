"""Quotas and LimitRanges, valid and not."""

from ...model.kinds import LIMIT_RANGE, RESOURCE_QUOTA
from ...model.limit_range import FIELDS
from ...model.manifest import Manifest, name_of
from ...model.quantity import ZERO, Quantity
from ...model.resources import Resources, can_overcommit
from ...model.scopes import OPERATORS, POD_TRAITS
from ...model.validation.fields import is_quota_name
from ...model.validation.quota import ALLOWED_KEYS
from ..case import Action, create, patch
from ..generator_state import GeneratorState, Impossible, scale_of
from .pods import PRIORITIES
from .storage import ATTRIBUTES

_ODD_KEYS = (
    *("storage", "limits.hugepages-2Mi", "count.pods", "gpu", "no spaces/allowed"),
    *("count/pod", "count/events", "limits.example.com/widget", "example.com/widget"),
    *("requests.kubernetes.io/thing", "count/nodes", "requests.hugepages-1Gi"),
)
# With more, nearly everything would be refused.
_MOST_QUOTAS, _MOST_RANGES = 3, 2
_CLASS_SCOPES = {"PriorityClass": PRIORITIES, "VolumeAttributesClass": ATTRIBUTES}
_RATIOS = ("1", "1500m", "2", "2", "3", "4030m", "2007m", "999m")


def create_quota(state: GeneratorState, room: Resources | None = None) -> Action:
    """`room` gives limits for some keys, in place of the usual ones."""
    if len(state.namespace.usages) >= _MOST_QUOTAS:
        raise Impossible
    spec: Manifest = {}
    keys = state.keys
    if names := state.some(_scopes(state), 2) if state.one_in(2) else []:
        short = [name for name in names if state.one_in(3)]
        spec["scopes"] = short or None
        spec["scopeSelector"] = _selector(state, [name for name in names if name not in short])
        allowed = set.intersection(*(ALLOWED_KEYS.get(name, set()) for name in names))
        if not state.one_in(12):
            keys = [key for key in keys if key in allowed or not is_quota_name(key)]
    chosen = state.some(keys, 6) + ([state.pick(_ODD_KEYS)] if state.one_in(8) else [])
    limits = {key: room_for(state, key) for key in chosen} | (room or {})
    spec["hard"] = {key: state.spelt(limits[key]) for key in chosen}
    return create(state.new(RESOURCE_QUOTA, spec=spec))


def room_for(state: GeneratorState, key: str) -> Quantity:
    return scale_of(key)[0] * state.pick((8, 5, 12, 3, 20, 40, 1, 0))


def _scopes(state: GeneratorState) -> list[str]:
    names = [*POD_TRAITS, "PriorityClass", "PriorityClass"] * 3 if "pods" in state.keys else []
    names += ["VolumeAttributesClass"] * 12 if "requests.storage" in state.keys else []
    return [*names, "NotTerminating", state.pick(("PriorityClass", "Unheard"))]


def _selector(state: GeneratorState, names: list[str]) -> Manifest | None:
    expressions = []
    for name in names:
        free = name in _CLASS_SCOPES or state.one_in(15)
        operator = state.pick((*list(OPERATORS) * 8, "Equals", "")) if free else "Exists"
        expression: Manifest = {"scopeName": name, "operator": operator}
        if (operator in ("In", "NotIn")) != state.one_in(20):
            expression["values"] = state.some(_CLASS_SCOPES.get(name, PRIORITIES), 2)
        expressions.append(expression)
    return {"matchExpressions": expressions} if expressions else None


def edit_limit(state: GeneratorState) -> Action:
    """Set a limit to what is used, or leave some room, or remove it."""
    quota = state.any_of(RESOURCE_QUOTA)
    usage = state.namespace.usages[name_of(quota)]
    key = state.pick([*usage.quota.hard, *state.some(state.keys, 2)])
    used = usage.used.get(key, ZERO)
    limit = state.near(used, key) if state.one_in(3) else used + room_for(state, key)
    return patch(quota, {"spec": {"hard": {key: None if state.one_in(6) else state.spelt(limit)}}})


def make_room(state: GeneratorState, step: Action, times: int = 1) -> Action | None:
    """The edit after which so many of `step` just fit a quota, or just do not."""
    if not (charges := state.charges(step)):
        return None
    (quota, used), key, added = state.pick(charges)
    hard = {key: str(state.near(used[key] + added * times, key))}
    return Action("patch", f"ResourceQuota/{quota.name}", {"spec": {"hard": hard}})


def edit_scopes(state: GeneratorState) -> Action:
    quota = state.any_of(RESOURCE_QUOTA)
    names = [] if state.one_in(4) else state.some(_scopes(state), 2)
    spec = {"scopes": names} if state.one_in(4) else {"scopeSelector": _selector(state, names)}
    return patch(quota, {"spec": spec})


def create_range(state: GeneratorState) -> Action:
    if len(state.namespace.all_of(LIMIT_RANGE)) >= _MOST_RANGES:
        raise Impossible
    return create(state.new(LIMIT_RANGE, spec=_range_spec(state)))


def edit_range(state: GeneratorState) -> Action:
    return patch(state.any_of(LIMIT_RANGE), {"spec": _range_spec(state)})


def _range_spec(state: GeneratorState) -> Manifest:
    types = ["Container", "Container", "Pod"] if "pods" in state.keys else []
    types += ["PersistentVolumeClaim"] if "requests.storage" in state.keys else []
    chosen = state.some(types or ["Container"], 2)
    if state.one_in(15):
        chosen.append(state.pick((chosen[0], "Node", "example.com/Thing")))
    return {"limits": [_range_item(state, each) for each in chosen]}


def _range_item(state: GeneratorState, item_type: str) -> Manifest:
    names = ["storage"] if item_type == "PersistentVolumeClaim" else state.resources
    fields = FIELDS if item_type == "Container" or state.one_in(12) else ("min", "max", FIELDS[-1])
    item: Manifest = {"type": item_type}
    for name in state.some((*names * 12, "pods", "gpu"), 2):
        usual = scale_of(name)[0]
        request = usual * state.pick((1, 2))
        sound = {
            "min": usual,
            "defaultRequest": request,
            "default": request * state.pick((1, 2)) if can_overcommit(name) else request,
            "max": usual * state.pick((4, 8, 16)) * (3 if item_type == "Pod" else 1),
        }
        for field in state.some(fields, 4):
            if field not in sound:
                value: object = state.pick(_RATIOS)
            elif state.one_in(6):
                value = state.spelt(state.near(state.pick(list(sound.values())), name))
            else:
                value = state.spelt(sound[field])
            item.setdefault(field, {})[name] = value
    return item
