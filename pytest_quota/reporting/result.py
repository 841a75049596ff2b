"""One test's result, as it travels on pytest's report from a worker to the controller."""

from __future__ import annotations

from typing import Literal, NamedTuple

import pytest

from ..harness.trial import Trial

Outcome = Literal["passed", "failed", "error", "skipped", "known defect"]

TRIAL = pytest.StashKey[Trial]()
"""On an item, in the process that ran it: its record and its target."""


class Excuse(NamedTuple):
    """A known defect, built in or a user's own."""

    id: str
    link: str
    intermittent: bool


class Result(NamedTuple):
    outcome: Outcome
    reason: str
    profile: str | None
    slow: bool
    bugs: tuple[str, ...]
    category: str
    """For a disagreement: wrong accounting, wrong admission or slow convergence."""
    defect: Excuse | None
    """Set under --quota-strict too, where the outcome is `failed`."""
    latencies: tuple[float, ...]
    stand_ins: tuple[str, ...]
    fatal: bool

    @property
    def uses_stand_in(self) -> bool:
        """Whether the thing under test was a stand-in. The node is only scenery."""
        return any(name != "node" for name in self.stand_ins)

    def attach(self, report: pytest.TestReport) -> None:
        """xdist forwards a report's extra attributes, if they are of plain types."""
        vars(report)["quota"] = self._asdict() | {"defect": self.defect and tuple(self.defect)}

    @staticmethod
    def of(report: pytest.TestReport) -> Result | None:
        if not (plain := vars(report).get("quota")):
            return None
        return Result(**plain | {"defect": plain["defect"] and Excuse(*plain["defect"])})
