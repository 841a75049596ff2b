"""The API server's forms of complaint, and the checks that several kinds share."""

import json
from collections.abc import Iterator

from ..defects import Defect
from ..kinds import COUNT_ALIASES
from ..quantity import MILLI, UNIT, ZERO, Notation, Quantity
from ..resources import COMPUTE, is_extended, is_hugepages, is_native, is_qualified
from ..rules import Rules
from ..usage import COMPUTE_KEYS
from ..verdict import Reason

_BARE_ALIASES = {key for key in COUNT_ALIASES.values() if "/" not in key}
_COUNT_KEYS = {*_BARE_ALIASES, "pods", "services.loadbalancers", "services.nodeports"}
_ENDS = "and must start and end with an alphanumeric character"
# The server goes on to give examples and a regular expression.
_WELL_FORMED = {
    "prefix": "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, "
    f"'-' or '.', {_ENDS}",
    "name": f"must consist of alphanumeric characters, '-', '_' or '.', {_ENDS}",
}


def invalid(field: str, value: object, why: str) -> Reason:
    shown = json.dumps(value, default=str, separators=(",", ":"))
    return Reason(f"Invalid value: {shown}: {why}", field)


def forbidden(field: str, why: str) -> Reason:
    return Reason(f"Forbidden: {why}", field)


def required(field: str, why: str = "") -> Reason:
    return Reason(f"Required value: {why}" if why else "Required value", field)


def is_quota_name(name: str) -> bool:
    """Whether a quota may hold this key without a slash."""
    known = name in COMPUTE_KEYS or name in _COUNT_KEYS or name == "requests.storage"
    return known or is_hugepages(name.removeprefix("requests."))


def name_problems(field: str, name: str) -> Iterator[Reason]:
    if not is_qualified(name):
        prefix, slash, _ = name.rpartition("/")
        part = "prefix" if slash and not is_qualified(f"{prefix}/x") else "name"
        yield invalid(field, name, f"{part} part {_WELL_FORMED[part]}")
    elif "/" not in name and name != "storage" and not is_quota_name(name):
        yield invalid(field, name, "must be a standard resource type or fully qualified")


def container_name_problems(field: str, name: str) -> Iterator[Reason]:
    yield from name_problems(field, name)
    if "/" not in name and name not in COMPUTE and not is_hugepages(name):
        yield invalid(field, name, "must be a standard resource for containers")
    elif not is_native(name) and not is_extended(name):
        yield invalid(field, name, "doesn't follow extended resource name standard")


def amount_problems(field: str, name: str, amount: Quantity, rules: Rules) -> Iterator[Reason]:
    if amount < ZERO:
        yield invalid(field, amount, "must be greater than or equal to 0")
    if (name in _COUNT_KEYS or is_extended(name)) and not _passes_for_whole(amount, rules):
        yield invalid(field, amount, "must be an integer")


def _passes_for_whole(amount: Quantity, rules: Rules) -> bool:
    if not (amount.is_past_64_bits_in_thousandths and Defect.HUGE_INTEGER_REFUSED in rules):
        return amount.is_whole
    # Its thousandths overflow: to zero if it is written with G or a larger suffix, else around.
    if amount.notation is not Notation.BINARY and amount.nanos % (10**9 * UNIT) == 0:
        return True
    return ((amount.nanos // MILLI + 2**63) % 2**64 - 2**63) % 1000 == 0
