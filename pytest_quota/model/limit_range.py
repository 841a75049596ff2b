"""LimitRanges: how they are completed, the defaults they supply and the bounds they hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from . import pods
from .defects import Defect
from .errors import NotModelled
from .kinds import POD, VOLUME_CLAIM
from .manifest import Manifest, group_kind_of, items
from .pods import Demand
from .quantity import LARGEST_INT64, MILLI, UNIT, ZERO, Quantity
from .resources import SIDES, Resources, is_hugepages, resources
from .rules import Feature, Rules
from .verdict import Ground, Reason, Refusal

MOST_COMPETING_RANGES = 6
FIELDS = ("min", "max", "default", "defaultRequest", "maxLimitRequestRatio")


class Item(NamedTuple):
    type: str
    min: Resources
    max: Resources
    default: Resources
    default_request: Resources
    ratio: Resources

    def by_field(self) -> dict[str, Resources]:
        return dict(zip(FIELDS, self[1:], strict=True))

    def for_changes(self, before: Demand, after: Demand) -> Item:
        """With only the resources whose request or limit differs."""

        def changed(name: str) -> bool:
            return any(a.get(name) != b.get(name) for a, b in zip(before, after, strict=True))

        fields = ({n: v for n, v in field.items() if changed(n)} for field in self[1:])
        return Item(self.type, *fields)


def items_of(limit_range: Manifest) -> list[Item]:
    """The items as stored, where a Container item's bounds fill in its missing defaults."""
    completed = []
    for written in items(limit_range, "spec", "limits"):
        item = Item(written.get("type") or "", *(resources(written, field) for field in FIELDS))
        if item.type == "Container":
            default = item.max | item.default
            request = item.min | default | item.default_request
            item = item._replace(default=default, default_request=request)
        completed.append(item)
    return completed


def possible_defaults(limit_ranges: Sequence[Manifest]) -> list[Demand]:
    """The first range to supply a value wins, and their order is arbitrary on every request."""
    offers: list[Demand] = []
    for item in (item for each in limit_ranges for item in items_of(each)):
        offer = Demand(item.default_request, item.default)
        if item.type == "Container" and any(offer) and offer not in offers:
            offers.append(offer)
    if len(offers) > MOST_COMPETING_RANGES:
        raise NotModelled(f"more than {MOST_COMPETING_RANGES} LimitRanges that supply defaults")
    outcomes: list[Demand] = []
    for order in permutations(offers):
        outcome = Demand({}, {})
        for offer in order:
            outcome = Demand(offer.requests | outcome.requests, offer.limits | outcome.limits)
        if outcome not in outcomes:
            outcomes.append(outcome)
    return outcomes


def range_refusals(
    limit_ranges: Sequence[Manifest], old: Manifest | None, new: Manifest, rules: Rules
) -> list[Refusal]:
    """One refusal for each range that is violated; the server gives whichever it meets first."""
    refusals = []
    for each in limit_ranges:
        texts = (text for item in items_of(each) for text in _violations(item, old, new, rules))
        refusals.append(Refusal.if_any(Ground.LIMIT_RANGE, map(Reason, texts)))
    return list(filter(None, refusals))


def _violations(item: Item, old: Manifest | None, new: Manifest, rules: Rules) -> Iterator[str]:
    group_kind = group_kind_of(new)
    if group_kind == VOLUME_CLAIM and item.type == "PersistentVolumeClaim":
        size = {"request": resources(new, "spec", "resources", "requests")}
        yield from _outside("minimum", item.min, item.type, size, rules)
        yield from _outside("maximum", item.max, item.type, size, rules)
    elif group_kind == POD:
        spared = old and Feature.RANGES_SKIP_UNCHANGED in rules and _subjects(item.type, old, rules)
        for index, demand in enumerate(_subjects(item.type, new, rules)):
            held = item.for_changes(spared[index], demand) if spared else item
            both = {"request": demand.requests, "limit": demand.limits}
            yield from _outside("minimum", held.min, item.type, both, rules)
            yield from _outside("maximum", held.max, item.type, dict(reversed(both.items())), rules)
            yield from _overcommitted(held, demand, rules)


def _subjects(item_type: str, pod: Manifest, rules: Rules) -> list[Demand]:
    if item_type == "Container":
        return [pods.declared(container) for container in pods.containers(pod)]
    if item_type != "Pod":
        return []

    def whole(side: str) -> Resources:  # unlike quota, without overhead
        own = pods.pod_level(pod, side, rules)
        if own and Defect.POD_HUGEPAGES_ESCAPE_RANGE in rules:
            own = {name: amount for name, amount in own.items() if not is_hugepages(name)}
        return pods.container_total(pod, side) | own

    return [Demand(*map(whole, SIDES))]


def _outside(
    edge: str, bounds: Resources, subject: str, values: dict[str, Resources], rules: Rules
) -> Iterator[str]:
    """The first of `values` must be present. All that are present must be within the bound."""
    required = next(iter(values))
    for name, bound in bounds.items():
        rule = f"{edge} {name} usage per {subject} is {bound}"
        if name not in values[required]:
            yield f"{rule}.  No {required} is specified"
            continue
        present = {word: amounts[name] for word, amounts in values.items() if name in amounts}
        seen = list(present.values())
        if edge == "maximum" and subject != "Pod":
            seen = [ZERO if wraps(amount, rules) else amount for amount in seen]
        limit, *figures = _compared(rules, bound, *seen)
        for word, figure in zip(present, figures, strict=True):
            if figure < limit if edge == "minimum" else figure > limit:
                yield f"{rule}, but {word} is {present[word]}"
                break


def wraps(amount: Quantity, rules: Rules) -> bool:
    return amount.is_past_64_bits and Defect.HUGE_LIMIT_WRAPS in rules


def _compared(rules: Rules, *amounts: Quantity) -> list[int]:
    """In thousandths. Before 1.38, one that is too large for that rounds all up to whole units."""
    for amount in amounts:
        if wraps(amount, rules):  # into a figure that depends on how it was spelt and summed
            raise NotModelled(f"what a LimitRange makes of {amount}, which is past 64 bits")
    is_huge = max(amounts).nanos > LARGEST_INT64 // 1000 * UNIT
    step = UNIT if is_huge and Feature.RANGES_COMPARE_EXACTLY not in rules else MILLI
    return [amount.rounded_up(step).nanos // step for amount in amounts]


def _overcommitted(item: Item, demand: Demand, rules: Rules) -> Iterator[str]:
    for name, most in item.ratio.items():
        rule = f"{name} max limit to request ratio per {item.type} is {most}"
        request, limit, _ = _compared(rules, *(side.get(name, ZERO) for side in demand), most)
        if not request or not limit:
            word = "limit" if request else "request"
            yield f"{rule}, but no {word} is specified or {word} is 0"
            continue
        ratio = float(limit) / float(request)
        exact, rounded = (r * 1000 > most.nanos // MILLI for r in (Fraction(limit, request), ratio))
        if rounded if rounded != exact and Defect.EXACT_RATIO_REFUSED in rules else exact:
            shown = f"{ratio:f}"
            if Feature.RANGES_COMPARE_EXACTLY in rules:
                shown = "{}.{:06}".format(*divmod(round(Fraction(limit, request) * 10**6), 10**6))
            yield f"{rule}, but provided ratio is {shown}"
