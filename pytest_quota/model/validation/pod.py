"""A pod's resources, in its containers and at pod level."""

from collections.abc import Callable, Iterator

from .. import pods
from ..errors import MalformedQuantity, NotModelled
from ..manifest import Manifest, dig, items
from ..quantity import UNIT, ZERO, Quantity, quantity
from ..resources import CPU_AND_MEMORY, SIDES, can_overcommit, is_hugepages
from ..rules import Feature, Rules
from ..verdict import Reason
from .fields import amount_problems, container_name_problems, forbidden, invalid, required

NameCheck = Callable[[str, str], Iterator[Reason]]


def pod_problems(pod: Manifest, rules: Rules, path: str = "spec") -> Iterator[Reason]:
    """`pod` may be a template too, with the `path` of its spec."""
    if not items(pod, "spec", "containers"):
        yield required(f"{path}.containers")
    for key in reversed(pods.CONTAINER_LISTS):
        for index, container in enumerate(items(pod, "spec", key)):
            field = f"{path}.{key}[{index}].resources"
            yield from _demand_problems(field, container, container_name_problems, rules)
    if dig(pod, "spec", "resources") is not None and Feature.POD_LEVEL_RESOURCES in rules:
        yield from _pod_level_problems(f"{path}.resources", pod, rules)
    deadline = dig(pod, "spec", "activeDeadlineSeconds")
    if deadline is not None and not 1 <= deadline < 2**31:
        why = "must be between 1 and 2147483647, inclusive"
        yield invalid(f"{path}.activeDeadlineSeconds", deadline, why)


def _demand_problems(
    field: str, holder: Manifest, check_name: NameCheck, rules: Rules
) -> Iterator[Reason]:
    requests, limits = pods.declared(holder)
    for side, amounts in (("limits", limits), ("requests", requests)):
        for name, amount in amounts.items():
            entry = f"{field}.{side}[{name}]"
            yield from check_name(entry, name)
            yield from amount_problems(entry, name, amount, rules)
            if is_hugepages(name) and not _fills_pages(name, amount):
                yield invalid(entry, amount, f"{amount} is not positive integer multiple of {name}")
    for name, request in requests.items():
        limit, exact = limits.get(name), not can_overcommit(name)
        if limit is None:
            if exact:
                why = "Limit must be set for non overcommitable resources"
                yield required(f"{field}.limits", why)
        elif request > limit or (exact and request != limit):
            relation = "equal to" if exact else "less than or equal to"
            why = f"must be {relation} {name} limit of {limit}"
            yield invalid(f"{field}.requests", request, why)
    names = {*requests, *limits}
    if any(map(is_hugepages, names)) and names.isdisjoint(CPU_AND_MEMORY):
        yield forbidden(field, "HugePages require cpu or memory")


def _fills_pages(name: str, amount: Quantity) -> bool:
    if amount.is_past_64_bits:
        raise NotModelled(f"{amount} of {name}, which is past 64 bits")
    try:
        page = quantity(name.removeprefix("hugepages-"))
    except MalformedQuantity:
        return False
    return page > ZERO and page.is_whole and amount.rounded_up(UNIT).nanos % page.nanos == 0


def _pod_level_problems(field: str, pod: Manifest, rules: Rules) -> Iterator[Reason]:
    def check_name(entry: str, name: str) -> Iterator[Reason]:
        if not pods.allowed_at_pod_level(name, rules):
            supported = '"cpu", "hugepages-", "memory"'
            yield Reason(f'Unsupported value: "{name}": supported values: {supported}', entry)

    own = pods.declared(pod["spec"])
    yield from _demand_problems(field, pod["spec"], check_name, rules)
    for side, amounts in zip(SIDES, own, strict=True):
        for name, summed in pods.container_total(pod, side).items():
            if side == "requests":
                absent = ZERO if Feature.POD_LEVEL_ABSENT_IS_ZERO in rules else None
                held = amounts.get(name, absent)
            else:  # containers may overcommit the pod's limit together, except in hugepages
                summable = is_hugepages(name) and Feature.POD_LEVEL_HUGEPAGE_TOTALS in rules
                held = amounts.get(name) if summable else None
            if held is not None and held < summed:
                why = f"must be greater than or equal to aggregate container {side} of {summed}"
                yield invalid(f"{field}.{side}[{name}]", held, why)
    for index, container in enumerate(items(pod, "spec", "containers")):
        for name, limit in pods.declared(container).limits.items():
            if limit > own.limits.get(name, limit):
                why = f"must be less than or equal to pod limits of {own.limits[name]}"
                yield invalid(f"{field}.containers[{index}][{name}].limits", limit, why)
