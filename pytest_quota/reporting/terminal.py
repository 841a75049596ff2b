"""The summary as the lines that end a run."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from tabulate import tabulate

from ..text import lines, printable
from . import remarks as say
from .summary import Summary

_MOST_LISTED = 15


class TerminalLine(NamedTuple):
    text: str
    style: Literal["", "bold", "red", "yellow", "green"] = ""


def closing_lines(summary: Summary, *, whole: bool) -> Iterator[TerminalLine]:
    """Unless `whole`, a long list of tests is cut short, and says so."""
    yield from map(TerminalLine, _bugs(summary, whole))
    if (table := say.profile_table(summary))[1:]:
        yield from map(TerminalLine, [*tabulate(table, "firstrow").splitlines(), ""])
    yield from map(TerminalLine, say.remarks(summary))

    yield TerminalLine(f"tolerances: {say.counts_text(summary.tolerances) or 'none'}")
    yield from _some(say.tolerated(summary), whole)
    if reruns := say.reruns(summary):
        yield TerminalLine("rerun:", "yellow")
        yield from _some(reruns, whole)

    if summary.baseline:
        yield TerminalLine(f"baseline: {say.baseline_text(summary)}", "bold")
    if warning := say.coverage_warning(summary):
        yield TerminalLine(warning, "yellow")
    by_kind = groupby(summary.changes or (), lambda each: (each.change, each.regression))
    for (change, regression), group in by_kind:
        yield TerminalLine(*(f"regression, {change}:", "red") if regression else (f"{change}:",))
        yield from _some([(each.test, each.detail) for each in group], whole)


def verdict_lines(summary: Summary) -> Iterator[TerminalLine]:
    """The headline comes last, where a reader looks first."""
    yield TerminalLine(f"verdict: {say.verdict_text(summary)}")
    yield TerminalLine(summary.headline, say.colour(summary))


def _bugs(summary: Summary, whole: bool) -> Iterator[str]:
    rows = [
        (
            printable(name),
            say.state_text(bug),
            lines(filter(None, (bug.title, bug.link, bug.reason))),
        )
        for number, (name, bug) in enumerate(say.bugs_in_order(summary))
        if whole or number < _MOST_LISTED or bug.asked
    ]
    if rows:
        headers = ("BUG", "STATE", "TITLE, LINK AND REASON")
        yield from tabulate(rows, headers, "plain", disable_numparse=True).splitlines()
        yield from (*_and_more(len(summary.bugs) - len(rows)), "")


def _some(tests: Sequence[tuple[str, str]], whole: bool) -> Iterator[TerminalLine]:
    shown = tests if whole else tests[:_MOST_LISTED]
    for test, detail in shown:
        yield TerminalLine(f"  {test}")
        if detail:
            yield TerminalLine(f"    {detail}")
    yield from (TerminalLine(f"  {line}") for line in _and_more(len(tests) - len(shown)))


def _and_more(count: int) -> list[str]:
    return [f"... and {count:,} more; -v, the summary and the page list all"] if count else []
