"""Exact quantities, equal by value whatever their notation."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from functools import lru_cache
from math import ceil

from .errors import MalformedQuantity, NotModelled

UNIT = 10**9
MILLI = 10**6
LARGEST_INT64 = 2**63 - 1

# Arithmetic is exact, so `1e999999999` would take minutes and gigabytes.
LONGEST_TEXT = 200
LARGEST_EXPONENT = 200

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"": 0, "Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_GRAMMAR = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>[0-9]*)(?:\.(?P<decimals>[0-9]*))?"
    r"(?:[eE](?P<exponent>[+-]?[0-9]+)|(?P<suffix>[KMGTPE]i|[numkMGTPE]?))"
)
# The server echoes a text that looks canonical at a glance, such as `1.149` or `+2`.
_ECHOED = re.compile(r"[+-]?[1-9][0-9]{0,14}(?:\.[0-9]{3})?(?<!000)[mkMGTPE]?")


class Notation(Enum):
    DECIMAL = auto()
    BINARY = auto()
    EXPONENT = auto()


@dataclass(frozen=True, order=True, slots=True, repr=False)
class Quantity:
    nanos: int
    notation: Notation = field(default=Notation.DECIMAL, compare=False)
    spelling: str = field(default="", compare=False)

    def __add__(self, other: Quantity) -> Quantity:
        return Quantity(self.nanos + other.nanos, self.notation) if self.nanos else other

    def __sub__(self, other: Quantity) -> Quantity:
        return Quantity(self.nanos - other.nanos, (self or other).notation)

    def __mul__(self, times: int) -> Quantity:
        return Quantity(self.nanos * times, self.notation)

    def __bool__(self) -> bool:
        return self.nanos != 0

    @property
    def is_whole(self) -> bool:
        return self.nanos % UNIT == 0

    @property
    def is_past_64_bits(self) -> bool:
        return self.nanos > LARGEST_INT64 * UNIT

    @property
    def is_past_64_bits_in_thousandths(self) -> bool:
        return self.nanos > LARGEST_INT64 * MILLI

    @property
    def is_past_largest_suffix(self) -> bool:
        """Whether its shortest text would need the suffix after `E`, as 1000E does."""
        return self.notation is Notation.DECIMAL and bool(self) and self.nanos % 10**30 == 0

    def rounded_up(self, step: int) -> Quantity:
        """The nearest multiple of `step` nano-units, away from zero."""
        if self.nanos % step == 0:
            return self
        size = -(-abs(self.nanos) // step) * step
        return Quantity(size if self.nanos > 0 else -size, self.notation)

    def __str__(self) -> str:
        return self.spelling or _text(self.nanos, self.notation)

    __repr__ = __str__

    def engineering(self) -> tuple[int, int]:
        """The fewest whole digits, and their power of ten as a multiple of three."""
        digits, power = self.nanos, -9
        while digits and digits % 1000 == 0:
            digits, power = digits // 1000, power + 3
        return digits, power


ZERO = Quantity(0)
ONE = Quantity(UNIT)


def quantity(value: object) -> Quantity:
    """Read a JSON value as the API server does: a string, a number, or null for zero."""
    return ZERO if value is None else _parse(str(value).strip())


@lru_cache(maxsize=4096)
def _parse(text: str) -> Quantity:
    if len(text) > LONGEST_TEXT:
        raise NotModelled(f"a quantity longer than {LONGEST_TEXT} characters")
    match = _GRAMMAR.fullmatch(text)
    if not text or not match:
        raise MalformedQuantity(text)
    decimals = match["decimals"] or ""
    size = Fraction(int(match["whole"] + decimals or "0"), 10 ** len(decimals))
    suffix = match["suffix"]
    if match["exponent"]:
        if abs(int(match["exponent"])) > LARGEST_EXPONENT:
            raise NotModelled(f"the quantity {text}: its exponent is beyond {LARGEST_EXPONENT}")
        size, notation = size * Fraction(10) ** int(match["exponent"]), Notation.EXPONENT
    elif suffix in _DECIMAL:
        size, notation = size * Fraction(10) ** _DECIMAL[suffix], Notation.DECIMAL
    else:
        size, notation = min(size * 2 ** _BINARY[suffix], Fraction(LARGEST_INT64)), Notation.BINARY
    nanos = ceil(size * UNIT)
    spelling = text if _ECHOED.fullmatch(text) else ""
    return Quantity(-nanos if match["sign"] == "-" else nanos, notation, spelling)


@lru_cache(maxsize=4096)
def _text(nanos: int, notation: Notation) -> str:
    if not nanos:
        return "0"
    if notation is Notation.BINARY and nanos % UNIT == 0 and abs(nanos) >= 1024 * UNIT:
        units = nanos // UNIT
        suffix = next(s for s in reversed(_BINARY) if units % 2 ** _BINARY[s] == 0)
        return f"{units >> _BINARY[suffix]}{suffix}"
    if notation is Notation.EXPONENT:
        digits, power = Quantity(nanos).engineering()
        return f"{digits}e{power}" if power else str(digits)
    suffix = next(s for s in reversed(_DECIMAL) if nanos % 10 ** (_DECIMAL[s] + 9) == 0)
    return f"{nanos // 10 ** (_DECIMAL[suffix] + 9)}{suffix}"
