"""The values that YAML and JSON both give, and how many. Input past a limit is refused."""

import re
from decimal import Decimal
from math import isfinite
from typing import Any

Scalar = str | int | float | bool | None

MOST_BYTES = 256 * 2**20
DEEPEST = 100
TOO_DEEP = f"nested more than {DEEPEST} levels deep"
LISTS_OF_OBJECTS = ("items", "objects")
"""The fields in which a List and an OpenShift Template hold other objects."""

_WORDS = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null ", None))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]*")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


class Unreadable(Exception):
    def __init__(self, line: int, why: str) -> None:
        super().__init__(f"line {line}: {why}")


def is_too_deep(document: Any) -> bool:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(DEEPEST):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def plain(text: str) -> Scalar:
    """What an unquoted scalar means to Kubernetes, whose YAML is neither quite 1.1 nor 1.2.

    `y` and `off` are booleans, `010` is 8 and `1e3` is 1000, but dates and `1:30` are text.
    """
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("infinity and NaN cannot be sent as JSON: quote the value")
    digits = text.replace("_", "")
    base = 8 if _OCTAL.fullmatch(digits) else 0
    if (base or _INTEGER.fullmatch(digits)) and -(2**63) <= int(digits, base) < 2**64:
        return int(digits, base)
    return number(digits) if _FLOAT.fullmatch(digits) and isfinite(float(digits)) else text


def number(text: str) -> int | float:
    """A float as it reaches the server: Go writes a whole one below 1e21 as an integer."""
    value = float(text)
    if not isfinite(value):
        raise ValueError("a number is too large, or is none")
    return int(Decimal(repr(value))) if value.is_integer() and abs(value) < 1e21 else value
