"""The tables in a failure's message."""

from collections.abc import Iterable, Mapping, Sequence

from tabulate import tabulate

from ..labels import RECOUNT
from ..model.quantity import Quantity
from .figures import Difference

_MOST_OBJECTS = 20


def table(rows: Iterable[Sequence[object]], *headers: str) -> str:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    return tabulate(cells, headers, disable_numparse=True)


def worth_showing(found: Sequence[Difference]) -> Sequence[Difference]:
    """The key that forces a recount is ours, and matters only if nothing else differs."""
    return [each for each in found if each.resource != RECOUNT] or found


def difference_table(found: Sequence[Difference]) -> str:
    rows = ((*each, each.gap) for each in worth_showing(found))
    return table(rows, "quota", "status", "resource", "expected", "live", "difference")


def objects_table(charges: Mapping[str, Mapping[str, Quantity]], resources: Sequence[str]) -> str:
    rows = [
        [name, *(charge.get(resource) for resource in resources)]
        for name, charge in charges.items()
        if not charge.keys().isdisjoint(resources)
    ]
    if not rows:
        return "no object"
    more = f"\n... and {len(rows) - _MOST_OBJECTS} more" if len(rows) > _MOST_OBJECTS else ""
    return table(rows[:_MOST_OBJECTS], "object", *resources) + more
