"""One test's result, as it travels on pytest's report from a worker to the controller."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import pytest

from ..text import printable

if TYPE_CHECKING:
    from ..harness.session.context import TestContext

Outcome = Literal["passed", "failed", "error", "skipped", "known defect"]
_GRAVITY = ("passed", "skipped", "known defect", "error", "failed")

TEST_CONTEXT: pytest.StashKey[TestContext] = pytest.StashKey()
"""On an item, in the process that ran it: its record and its target."""


@dataclass(frozen=True)
class DefectRef:
    """A known defect, built in or a user's own."""

    id: str
    link: str
    intermittent: bool


def under_test(stand_ins: Iterable[str]) -> list[str]:
    """The stand-ins that replace the thing under test. The node is only scenery."""
    return sorted(set(stand_ins) - {"node"})


class Result(NamedTuple):
    outcome: Outcome
    reason: str
    profile: str | None = None
    slow: bool = False
    bugs: tuple[str, ...] = ()
    category: str = ""
    """For a disagreement: wrong accounting, wrong admission or slow convergence."""
    defect: DefectRef | None = None
    """Set under --quota-strict too, where the outcome is `failed`."""
    latencies: tuple[float, ...] = ()
    stand_ins: tuple[str, ...] = ()
    fatal: bool = False
    tolerances: dict[str, int] = {}  # noqa: RUF012  # a field, and never changed
    """How often the harness forgave a difference, by the name of the cause."""
    rates: dict[str, tuple[int, int]] = {}  # noqa: RUF012
    """For each sort of write, how many needed an excuse that must stay rare, and of how many."""
    delays: dict[str, list[float]] = {}  # noqa: RUF012
    """The latencies of each sort of step, and the waits for admission."""
    figures: str = ""
    """What was expected and what was live, on one line."""

    @property
    def uses_stand_in(self) -> bool:
        return bool(under_test(self.stand_ins))

    @property
    def headline(self) -> str:
        first = self.reason.strip().partition("\n")[0]
        return printable(f"{first}: {self.figures}" if self.figures else first)

    def then(self, later: Result) -> Result:
        """One result for a test that reported twice, as one whose teardown breaks does."""
        graver = max(self, later, key=lambda result: _GRAVITY.index(result.outcome))
        if graver is self and later.outcome == "error":
            headline, *rest = self.reason.split("\n")
            return self._replace(reason="\n".join([f"{headline}; {later.reason}", *rest]))
        return graver._replace(
            latencies=later.latencies or self.latencies,
            tolerances=later.tolerances or self.tolerances,
            delays=later.delays or self.delays,
            rates=later.rates or self.rates,
        )

    def attach(self, report: pytest.TestReport) -> None:
        """xdist forwards a report's extra attributes, if they are of plain types."""
        vars(report)["quota"] = self._asdict() | {
            "defect": self.defect and astuple(self.defect),
            "tolerances": dict(self.tolerances),
        }

    @staticmethod
    def of(report: pytest.TestReport) -> Result | None:
        if not (plain := vars(report).get("quota")):
            return None
        return Result(**plain | {"defect": plain["defect"] and DefectRef(*plain["defect"])})
