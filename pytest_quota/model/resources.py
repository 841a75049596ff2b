"""Resource lists, and the families that resource names fall into."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from .manifest import dig
from .quantity import MILLI, ZERO, Quantity, quantity

Resources = dict[str, Quantity]

CPU_AND_MEMORY = ("cpu", "memory")
COMPUTE = (*CPU_AND_MEMORY, "ephemeral-storage")
SIDES = ("requests", "limits")

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_QUALIFIED = re.compile(
    rf"(?:(?=[^/]{{1,253}}/){_LABEL}(?:\.{_LABEL})*/)?"
    r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
)


def resources(value: Any, *path: str) -> Resources:
    """The resource list at `path` as the server stores it: each value rounded up to 1m."""
    found = dig(value, *path)
    return _stored(*found.items()).copy() if found else {}


@lru_cache(maxsize=4096)
def _stored(*written: tuple[str, object]) -> Resources:
    return {name: quantity(amount).rounded_up(MILLI) for name, amount in written}


def as_text(amounts: Mapping[str, Quantity]) -> dict[str, str]:
    return {name: str(amount) for name, amount in sorted(amounts.items())}


def as_pairs(amounts: Mapping[str, Quantity]) -> str:
    return ",".join(f"{name}={amount}" for name, amount in sorted(amounts.items()))


def total(*lists: Mapping[str, Quantity]) -> Resources:
    result: Resources = {}
    for amounts in lists:
        if not result:
            result.update(amounts)
            continue
        for name, amount in amounts.items():
            result[name] = result[name] + amount if name in result else amount
    return result


def largest(*lists: Mapping[str, Quantity]) -> Resources:
    """The largest value of each resource, whichever list it comes from."""
    result: Resources = {}
    for amounts in lists:
        for name, amount in amounts.items():
            result[name] = max(result.get(name, amount), amount)
    return result


def increase(old: Mapping[str, Quantity], new: Mapping[str, Quantity]) -> Resources:
    return {
        name: amount - old[name] if name in old else amount
        for name, amount in new.items()
        if amount > old.get(name, ZERO)
    }


@lru_cache(maxsize=1024)
def is_qualified(name: str) -> bool:
    return bool(_QUALIFIED.fullmatch(name))


def is_native(name: str) -> bool:
    return "/" not in name or "kubernetes.io/" in name


def is_hugepages(name: str) -> bool:
    return name.startswith("hugepages-")


def is_extended(name: str) -> bool:
    is_reserved = is_native(name) or name.startswith("requests.")
    return not is_reserved and is_qualified(f"requests.{name}")


def can_overcommit(name: str) -> bool:
    """Whether a request may be lower than its limit."""
    return is_native(name) and not is_hugepages(name)
