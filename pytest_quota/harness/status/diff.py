"""Holding a status to the figures that a test's author wrote down."""

from collections.abc import Mapping, Sequence
from time import time

from ...judge.figures import Difference, differences
from ...judge.tables import difference_table
from ...model.quantity import quantity
from ...model.quota import Status


def assert_figures(quota: str, written: Mapping[str, object], status: Status) -> None:
    """Hold some keys of a status that model and cluster agree on to a test's own figures."""
    wanted = {key: quantity(value) for key, value in written.items() if value is not None}
    shown = {key: status.used[key] for key in written if key in status.used}
    if found := differences({quota: Status({}, wanted)}, {quota: Status({}, shown)}):
        raise WrongFigures(found)


class WrongFigures(AssertionError):
    def __init__(self, found: Sequence[Difference]) -> None:
        headline = "model and cluster agree, but not with the test's own figures"
        super().__init__(f"{headline}\n\n{difference_table(found)}")
        self.differences, self.at = tuple(found), time()
