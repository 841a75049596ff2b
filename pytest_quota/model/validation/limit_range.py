"""A LimitRange's items, each judged alone and after completion."""

from collections.abc import Iterator
from fractions import Fraction

from ..errors import NotModelled
from ..limit_range import Item, items_of, wraps
from ..manifest import Manifest
from ..quantity import ONE, UNIT
from ..resources import can_overcommit, is_qualified
from ..rules import Rules
from ..verdict import Reason
from .fields import container_name_problems, forbidden, invalid, name_problems, required

_TYPES = ("Container", "Pod", "PersistentVolumeClaim")

# min <= defaultRequest <= default <= max. For each pair: the lower, the higher, the field that is
# blamed, the value that is quoted, and what the server calls the higher one.
_ORDER = (
    ("min", "max", "min", "min", "max"),
    ("min", "defaultRequest", "defaultRequest", "defaultRequest", "default request"),
    ("defaultRequest", "max", "defaultRequest", "defaultRequest", "max"),
    ("defaultRequest", "default", "defaultRequest", "defaultRequest", "default limit"),
    ("min", "default", "default", "min", "default"),
    ("default", "max", "default", "max", "max"),
)


def limit_range_problems(limit_range: Manifest, rules: Rules) -> Iterator[Reason]:
    seen = set()
    for index, item in enumerate(items_of(limit_range)):
        path = f"spec.limits[{index}]"
        if not is_qualified(item.type) or ("/" not in item.type and item.type not in _TYPES):
            why = "must be a standard limit type or fully qualified"
            yield invalid(f"{path}.type", item.type, why)
        if item.type in seen:
            yield Reason(f'Duplicate value: "{item.type}"', f"{path}.type")
        seen.add(item.type)
        if item.type == "Pod":
            for field in ("default", "defaultRequest"):
                if item.by_field()[field]:
                    yield forbidden(f"{path}.{field}", "may not be specified when `type` is 'Pod'")
            item = item._replace(default={}, default_request={})
        if item.type == "PersistentVolumeClaim" and "storage" not in item.min | item.max:
            why = "either minimum or maximum storage value is required, but neither was provided"
            yield required(f"{path}.limits", why)
        yield from _name_problems(path, item)
        yield from _order_problems(path, item)
        yield from _ratio_problems(path, item, rules)


def _name_problems(path: str, item: Item) -> Iterator[Reason]:
    check = container_name_problems if item.type in ("Container", "Pod") else name_problems
    for field, amounts in item.by_field().items():
        for name in amounts:
            yield from check(f"{path}.{field}[{name}]", name)


def _order_problems(path: str, item: Item) -> Iterator[Reason]:
    fields = item.by_field()
    for lower, higher, blamed, quoted, called in _ORDER:
        for name, low in fields[lower].items():
            if low > (high := fields[higher].get(name, low)):
                subject = lower.replace("Request", " request")
                why = f"{subject} value {low} is greater than {called} value {high}"
                yield invalid(f"{path}.{blamed}[{name}]", fields[quoted][name], why)
    for name, request in item.default_request.items():
        if not can_overcommit(name) and request != (limit := item.default.get(name, request)):
            why = f"default value {limit} must equal to defaultRequest value {request} in {name}"
            yield invalid(f"{path}.defaultRequest[{name}]", request, why)


def _ratio_problems(path: str, item: Item, rules: Rules) -> Iterator[Reason]:
    for name, ratio in item.ratio.items():
        field = f"{path}.maxLimitRequestRatio[{name}]"
        if ratio < ONE:
            yield invalid(field, ratio, f"ratio {ratio} is less than 1")
        if item.min.get(name) and name in item.max:
            if wraps(max(item.min[name], item.max[name]), rules):
                raise NotModelled(f"a ratio for {name} beside a bound that is past 64 bits")
            span = Fraction(item.max[name].nanos, item.min[name].nanos)
            if Fraction(ratio.nanos, UNIT) > span:
                why = f"ratio {ratio} is greater than max/min = {float(span):f}"
                yield invalid(field, ratio, why)
