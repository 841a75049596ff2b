"""`--quota-baseline`: what changed since an earlier run. Chance must never show as a change."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ..errors import BadInput
from .folder import Folder
from .summary import BaselineChange, Latency, ResultSummary, Summary

SLOWER_RATIO = 5
SLOWER_FLOOR = 1.0
"""Seconds. A busy machine alone can turn milliseconds into many times as many."""
_ENOUGH_FOR_P95 = 100
WHOLE_RUN = "(whole run)"

_ABSENT = ResultSummary("not run")
_RAN = {"passed", "known defect", "intermittent", "failed", "error"}
_ANY = {*_RAN, "skipped", "not run"}
# What it was, what it is, what we call that, and whether it is a regression.
_CHANGES = (
    (_ANY - {"failed"}, "failed", "newly failing", True),
    (_ANY - {"error"}, "error", "new error", True),
    ({"passed"}, "known defect", "new known defect", True),
    (_RAN, "skipped", "newly skipped", True),
    (_ANY - {"not run"}, "not run", "vanished", True),
    ({"known defect", "failed", "error"}, "passed", "fixed", False),
)


def read_baseline(path: Path) -> Summary:
    try:
        baseline = Summary.read(path)
    except BadInput as error:
        previous = Folder(path.parent).previous_summary
        moved = path.name == "summary.json" and not path.exists() and previous.exists()
        hint = f". A run that never reached its cluster moved it to {previous}" if moved else ""
        raise BadInput(f"--quota-baseline: {error}{hint}") from None
    if not any(test.ran for test in baseline.tests.values()):
        raise BadInput(f"--quota-baseline: no test ran in {path}, so nothing could regress")
    return baseline


def uncovered(tests: Mapping[str, ResultSummary], by: Mapping[str, ResultSummary]) -> int:
    """How many tests ran in the one run and not in the other."""
    return sum(test.ran and not by.get(name, _ABSENT).ran for name, test in tests.items())


def compare(
    baseline: Summary, tests: Mapping[str, ResultSummary], latency: Latency | None, *, slow: bool
) -> tuple[BaselineChange, ...]:
    """Regressions come first. `slow` says whether this run asked for the slow tests."""
    changes: list[BaselineChange] = []
    for name in sorted({*baseline.tests, *tests}):
        before = baseline.tests.get(name, _ABSENT)
        if name in tests or slow or not (before.slow and before.profile):
            changes += _changes(name, before, tests.get(name, _ABSENT))
    old, new = baseline.latency, latency
    if old and new and min(old.count, new.count) >= _ENOUGH_FOR_P95:
        changes += _slower(WHOLE_RUN, "95th percentile", old.p95, new.p95)
    return tuple(sorted(changes, key=lambda each: (not each.regression, each.change)))


def _changes(name: str, before: ResultSummary, now: ResultSummary) -> Iterator[BaselineChange]:
    for was, state, change, regression in _CHANGES:
        if _state(before) in was and _state(now) == state:
            yield BaselineChange(
                name, change, regression, now.reason if regression else before.reason
            )
    if before.outcome == now.outcome == "passed" and before.latency and now.latency:
        yield from _slower(name, "median", before.latency.median, now.latency.median)


def _state(test: ResultSummary) -> str:
    """The outcome, whether or not --quota-strict turned a known defect into a failure."""
    if defect := test.shown_defect:
        return "intermittent" if defect.intermittent else "known defect"
    return test.outcome


def _slower(name: str, figure: str, old: float, new: float) -> Iterator[BaselineChange]:
    if new >= old * SLOWER_RATIO and new - old >= SLOWER_FLOOR:
        yield BaselineChange(
            name, "much slower", False, f"{figure} latency {old:.3f} s, now {new:.3f} s"
        )
