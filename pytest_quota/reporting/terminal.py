"""The summary as the lines that end a run."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from tabulate import tabulate

from ..text import counted, lines, printable
from .remarks import (
    baseline_text,
    bugs_in_order,
    counts_text,
    coverage_warning,
    has_caveats,
    remarks,
    state_text,
    tally,
    verdict_text,
)
from .summary import Summary
from .verdict import headline_of

_Style = Literal["", "bold", "red", "yellow", "green"]
_MOST_LISTED = 15
_ALL = "-v, the summary and the page list all"


class TerminalLine(NamedTuple):
    text: str
    style: _Style = ""


def closing_lines(summary: Summary, *, whole: bool) -> Iterator[TerminalLine]:
    """Unless `whole`, a long list of tests is cut short, and says so."""
    yield from map(TerminalLine, _bugs(summary, whole))
    if (table := tally(summary)).rows:
        yield from map(TerminalLine, [*tabulate(table.rows, table.headers).splitlines(), ""])
    yield from map(TerminalLine, remarks(summary))

    tests = summary.tests.items()
    yield TerminalLine(f"tolerances: {counts_text(summary.tolerances) or 'none'}")
    yield from _some([(n, counts_text(t.tolerances)) for n, t in tests if t.tolerances], whole)
    if rerun := [
        (n, f"{t.outcome} after {counted(t.reruns, 'rerun')}") for n, t in tests if t.reruns
    ]:
        yield TerminalLine("rerun:", "yellow")
        yield from _some(rerun, whole)

    if summary.baseline:
        yield TerminalLine(f"baseline: {baseline_text(summary)}", "bold")
    if warning := coverage_warning(summary):
        yield TerminalLine(warning, "yellow")
    by_kind = groupby(summary.changes or (), lambda each: (each.change, each.regression))
    for (change, regression), group in by_kind:
        yield TerminalLine(*(f"regression, {change}:", "red") if regression else (f"{change}:",))
        yield from _some([(each.test, each.detail) for each in group], whole)


def verdict_lines(summary: Summary) -> Iterator[TerminalLine]:
    """The headline comes last, where a reader looks first."""
    yield TerminalLine(f"verdict: {verdict_text(summary)}")
    colour: _Style = "red" if summary.exit_code else "yellow" if has_caveats(summary) else "green"
    yield TerminalLine(headline_of(summary), colour)


def _bugs(summary: Summary, whole: bool) -> Iterator[str]:
    bugs = bugs_in_order(summary)
    shown = (
        bugs
        if whole
        else [each for n, each in enumerate(bugs) if n < _MOST_LISTED or each[1].asked]
    )
    rows = [
        (printable(name), state_text(bug), lines(filter(None, (bug.title, bug.link, bug.reason))))
        for name, bug in shown
    ]
    if rows:
        headers = ("BUG", "STATE", "TITLE, LINK AND REASON")
        yield from tabulate(rows, headers, "plain", disable_numparse=True).splitlines()
        if left_out := len(bugs) - len(shown):
            yield f"... and {left_out:,} more; {_ALL}"
        yield ""


def _some(tests: Sequence[tuple[str, str]], whole: bool) -> Iterator[TerminalLine]:
    shown = tests if whole else tests[:_MOST_LISTED]
    for test, detail in shown:
        yield TerminalLine(f"  {test}")
        if detail:
            yield TerminalLine(f"    {detail}")
    if left_out := len(tests) - len(shown):
        yield TerminalLine(f"  ... and {left_out:,} more; {_ALL}")
