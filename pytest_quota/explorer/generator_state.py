"""What a move looks at and draws from: the namespace so far, as the model alone sees it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from random import Random
from typing import Any, TypeVar

from ..model.context import Context
from ..model.errors import MalformedQuantity
from ..model.kinds import LIMIT_RANGE
from ..model.limit_range import items_of
from ..model.manifest import GroupKind, Manifest, merged, ref_of
from ..model.quantity import MILLI, UNIT, ZERO, Notation, Quantity, quantity
from ..model.quota import QuotaUsage
from ..model.request import Create, Delete, Request, Update
from ..model.state import NamespaceState
from ..model.step import step
from .case import Action, subject_of
from .completion import completed, completed_patch

T = TypeVar("T")

# By the end of a resource's name: a usual amount, and the least by which two amounts can differ.
_SCALES = {
    "cpu": ("100m", "1m"),
    "memory": ("64Mi", "1"),
    "storage": ("1Gi", "1"),
    "hugepages-2Mi": ("2Mi", "2Mi"),
}
_ODD = ("0", "-1", "0.1m", "1500u", ".5", "1.", "1.5", "0.1Gi", "1K", "1 Mi", "1e-3", "1E3")
_HUGE = ("9P", "10P", "8Ei", "1E", "10E", "9223372036854775808", "1000E", "1e21")


def scale_of(resource: str) -> tuple[Quantity, Quantity]:
    usual, least = next((v for end, v in _SCALES.items() if resource.endswith(end)), ("1", "1"))
    return quantity(usual), quantity(least)


class Impossible(Exception):
    """The namespace has nothing for this move to act on, or no room for what it would add."""


class GeneratorState:
    def __init__(self, random: Random, context: Context) -> None:
        self.namespace, self.rules = NamespaceState(context), context.rules
        self.steps: list[Action] = []
        self.resources: list[str] = []
        """What containers ask for in this case."""
        self.keys: list[str] = []
        """What its quotas limit."""
        self.plain = False
        """Whether to leave out odd spellings and values."""
        self._random = random
        self._numbers: Counter[str] = Counter()

    def pick(self, options: Sequence[T]) -> T:
        return self._random.choice(options)

    def one_in(self, count: int) -> bool:
        return self._random.randrange(count) == 0

    def some(self, options: Sequence[T], most: int) -> list[T]:
        return list(dict.fromkeys(self.pick(options) for _ in range(1 + self.pick(range(most)))))

    def any_of(self, group_kind: GroupKind | None = None) -> Manifest:
        """Without a kind, one of the latest objects."""
        found = self.namespace.all_of(group_kind) if group_kind else list(self.namespace)[-64:]
        if not found:
            raise Impossible
        return self.pick(found)

    def find(self, subject: str) -> Manifest | None:
        return next((each for each in self.namespace if subject_of(each) == subject), None)

    def new(self, group_kind: GroupKind, **fields: Any) -> Manifest:
        kind = self.namespace.context.kinds[group_kind]
        self._numbers[kind.name] += 1
        name = f"{kind.name.lower()}-{self._numbers[kind.name]}"
        header = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
        return merged(header, fields)

    def near(self, edge: Quantity, resource: str) -> Quantity:
        """The edge itself, or the nearest amount on either side of it."""
        return max(ZERO, edge + scale_of(resource)[1] * self.pick((0, 0, 1, -1)))

    def amount(self, resource: str, most: int = 4) -> Quantity:
        """A usual amount, or one at the edge of a LimitRange."""
        edges = [
            bounds[resource]
            for limit_range in self.namespace.all_of(LIMIT_RANGE)
            for item in items_of(limit_range)
            for bounds in (item.min, item.max, item.default)
            if resource in bounds
        ]
        if edges and self.one_in(3):
            return self.near(self.pick(edges), resource)
        return scale_of(resource)[0] * (1 + self.pick(range(most)))

    def spelt(self, amount: Quantity) -> object:
        """As a rule the usual text. At times another spelling, and rarely another value."""
        # What the server makes of an amount that large depends on its spelling.
        if self.plain or not self.one_in(8) or amount.is_past_64_bits_in_thousandths:
            return str(amount)
        plain = Decimal(amount.nanos) / UNIT
        spellings = (
            f"{plain:f}",
            f"{plain:+f}",
            f"{plain:.3f}",
            f"{plain / 1000:f}k",
            f"{plain / 1024:f}Ki",
            f"{amount.nanos // MILLI}m",
            f"{amount.nanos - 1}n",
            str(Quantity(amount.nanos, Notation.EXPONENT)),
            int(plain) if amount.is_whole else float(plain),
        )
        return self.pick(self.pick((spellings,) * 12 + (_ODD, _ODD, _HUGE)))

    def charges(self, action: Action) -> list[tuple[QuotaUsage, str, Quantity]]:
        """Each quota and key to which it would add, and how much, if no limit stopped it."""
        old, new = self._old_and_new(action)
        context, found = self.namespace.context, []
        with suppress(MalformedQuantity):
            for usage in self.namespace.usages.values():
                added = usage.quota.increase(old, new, context)
                found += [(usage, key, amount) for key, amount in added.items()]
        return found

    def take(self, action: Action) -> None:
        """Add the action, and go on from the first transition that the model allows."""
        old, new = self._old_and_new(action)
        request: Request = Update(new, action.subresource, action.dry_run)
        if old is None:
            request = Create(new, action.dry_run)
        elif action.verb == "delete":
            request = Delete(ref_of(old))
        after = step(self.namespace, request)[0].state
        after = after.recounted() if after.stale else after  # as the harness does
        after.statuses()  # raises NotModelled, so that the action is left out, if there is none
        self.namespace = after
        self.steps.append(action)

    def _old_and_new(self, action: Action) -> tuple[Manifest | None, Manifest]:
        if action.verb == "create":
            return None, completed(action.body)
        old = self.find(action.subject) or {}
        return old, merged(old, completed_patch(old, action.body))
