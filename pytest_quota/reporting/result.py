"""One test's result, as it travels on pytest's report from a worker to the controller."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace

import pytest

from ..harness.session.context import TestContext
from .summary import DefectRef, ResultSummary

_GRAVITY = ("passed", "skipped", "known defect", "error", "failed")
TEST_CONTEXT = pytest.StashKey[TestContext]()
"""On an item, in the process that ran it: its record and its target."""


@dataclass(frozen=True)
class Result(ResultSummary):
    details: str = ""
    """The rest of the message whose first line is the `reason`."""
    bugs: tuple[str, ...] = ()
    fatal: bool = False
    latencies: tuple[float, ...] = ()
    delays: dict[str, list[float]] = field(default_factory=dict)
    """The latencies of each sort of step, and the waits for admission."""
    rates: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each sort of write, how many needed an excuse that must stay rare, and of how many."""

    def then(self, later: Result) -> Result:
        """One result for a test that reported twice, as one whose teardown breaks does."""
        graver = max(self, later, key=lambda result: _GRAVITY.index(result.outcome))
        if graver is self and later.outcome == "error":
            return replace(self, reason=f"{self.reason}; {later.reason}")
        measured = ("latencies", "tolerances", "delays", "rates")
        return replace(graver, **{name: vars(later)[name] or vars(self)[name] for name in measured})

    def attach(self, report: pytest.TestReport) -> None:
        """xdist forwards a report's extra attributes, if they are of plain types."""
        vars(report)["quota"] = asdict(self)

    @staticmethod
    def of(report: pytest.TestReport) -> Result | None:
        if not (plain := vars(report).get("quota")):
            return None
        return Result(**plain | {"defect": plain["defect"] and DefectRef(**plain["defect"])})
