"""Usage as a value that can be added up and looked up, and where two statuses differ."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..model.quantity import Quantity
from ..model.quota import Status
from ..model.resources import Resources

_NO_STATUS = Status({}, {})


@dataclass(frozen=True, slots=True)
class Figures:
    """Amounts by key, in nano-units and without the zeros. They may be negative."""

    amounts: frozenset[tuple[str, int]] = frozenset()

    @staticmethod
    def of(resources: Mapping[str, Quantity]) -> Figures:
        return Figures(frozenset((key, each.nanos) for key, each in resources.items() if each))

    @staticmethod
    def sum(parts: Iterable[Figures]) -> Figures:
        totals: dict[str, int] = {}
        for part in parts:
            for key, amount in part.amounts:
                totals[key] = totals.get(key, 0) + amount
        return Figures(frozenset(pair for pair in totals.items() if pair[1]))

    def __add__(self, other: Figures) -> Figures:
        return Figures.sum((self, other))

    def __neg__(self) -> Figures:
        return Figures(frozenset((key, -amount) for key, amount in self.amounts))

    def __sub__(self, other: Figures) -> Figures:
        return self + -other

    def __bool__(self) -> bool:
        return bool(self.amounts)

    def __le__(self, other: Figures) -> bool:
        return not (self - other).positive

    @property
    def positive(self) -> Figures:
        return Figures(frozenset(pair for pair in self.amounts if pair[1] > 0))

    @property
    def keys(self) -> set[str]:
        return {key for key, _ in self.amounts}

    @property
    def size(self) -> int:
        """One number that grows whenever any amount does."""
        return sum(amount for _, amount in self.amounts)

    def only(self, keys: Collection[str]) -> Figures:
        return Figures(frozenset(pair for pair in self.amounts if pair[0] in keys))

    def added_to(self, resources: Resources) -> Resources:
        more = dict(self.amounts)
        return {key: each + Quantity(more.get(key, 0)) for key, each in resources.items()}

    def is_sum_of(self, parts: Mapping[Figures, int]) -> bool:
        """Whether some of these parts add up to it exactly. Each may be used so many times."""
        small = sorted((p for p in parts if p and p <= self), key=lambda each: -each.size)
        stack, seen = [(0, self)], set()
        while stack:
            index, rest = way = stack.pop()
            if not rest:
                return True
            if index < len(small) and way not in seen:
                seen.add(way)
                stack.append((index + 1, rest))
                for _ in range(parts[small[index]]):
                    if not small[index] <= rest:
                        break
                    stack.append((index + 1, rest := rest - small[index]))
        return False


class Difference(NamedTuple):
    quota: str
    part: str
    """`hard` or `used`."""
    resource: str
    expected: Quantity | None
    live: Quantity | None

    @property
    def gap(self) -> str:
        if self.expected is None or self.live is None:
            return "extra" if self.expected is None else "missing"
        return f"{'+' if self.live > self.expected else ''}{self.live - self.expected}"


def differences(expected: Mapping[str, Status], live: Mapping[str, Status]) -> list[Difference]:
    """By value, over every key: absent is not zero."""
    found = []
    for quota in sorted({*expected, *live}):
        sides = (expected.get(quota, _NO_STATUS), live.get(quota, _NO_STATUS))
        for part, wanted, shown in zip(Status._fields, *sides, strict=True):
            found += [
                Difference(quota, part, key, wanted.get(key), shown.get(key))
                for key in sorted({*wanted, *shown})
                if wanted.get(key) != shown.get(key)
            ]
    return found
