"""The evidence that a charge was made, without which it cannot have been lost."""

from ...model.quantity import ZERO, Quantity
from ..record import Statuses
from ..tolerances import Figure


class ChargesShown:
    """The figures that charges have reached since status last agreed."""

    def __init__(self) -> None:
        self.figures: set[Figure] = set()
        self._latest: dict[tuple[str, str], Quantity] = {}
        self._taken_back: dict[tuple[str, str], Quantity] = {}

    def agreed(self, statuses: Statuses) -> None:
        self.figures, self._taken_back = set(_figures(statuses)), {}

    def read(self, statuses: Statuses) -> None:
        self.figures.update(_figures(statuses))

    def watched(self, statuses: Statuses) -> None:
        """Revisions in order. A recount may overwrite one charge before the next is made.

        Usage that goes 2, 3, 2, 3 has then been charged up to 4, though no revision says so.
        """
        self.read(statuses)
        for quota, key, amount in _figures(statuses):
            before = self._latest.get((quota, key), amount)
            taken_back = self._taken_back.get((quota, key), ZERO)
            self._latest[quota, key] = amount
            if amount < before:
                self._taken_back[quota, key] = taken_back + before - amount
            elif amount > before:
                self.figures.add((quota, key, amount + taken_back))


def _figures(statuses: Statuses) -> list[Figure]:
    return [
        (quota, *figure) for quota, status in statuses.items() for figure in status.used.items()
    ]
