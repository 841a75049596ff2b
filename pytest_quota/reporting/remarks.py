"""What a reader should know beside the verdict, in the same words on the terminal and the page."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal

from ..text import counted
from .bugs import REPORTED
from .summary import STATES, BugSummary, ClusterSummary, Latency, ResultSummary, Summary
from .verdict import NOT_SELECTED, gaps

OWN_TESTS = "your tests"
_NOT_IN_RELEASE = "skipped for features that this release does not have by default"
_NOT_EMBEDDED = "skipped that only the embedded control plane can run"
_COLUMNS = {
    "passed": "passed",
    "failed": "failed",
    "error": "errors",
    "skipped": "skipped",
    "known defect": "known",
}
# Our own terms, explained for a reader who has only the page.
_TERMS = {
    "model": "The model is pytest-quota's own specification of quota. What it works out is "
    "“expected”, and what the cluster showed is “live”.",
    "known defect": "A known defect is a fault that this release is known to have, or one that you "
    "have waived. It does not fail the run.",
    "stand-in": "A stand-in is pytest-quota's imitation of a part that the cluster lacks, such as "
    "a node or an API of OpenShift. It says nothing about the real part.",
    "tolerance": "A tolerance is a named cause for which a healthy cluster is wrong for a short "
    "while. The run forgives it, and counts it.",
    "baseline": "The baseline is an earlier run, and a regression is a test that is worse now.",
    "profile": "A profile is a group of the shipped tests.",
    "partial": "Partial means that not all of the tests ran on the real cluster, not that any "
    "failed.",
    "conformant": "Conformant means that all of the tests ran and none failed.",
    "recount": "In a recount, the quota controller counts the objects afresh.",
    "settled": "An action has settled once the quota's status agrees with the model.",
}


def profile_table(summary: Summary) -> list[list[str | int]]:
    """The headers, and then each profile's tests counted by outcome."""
    groups: dict[str, list[ResultSummary]] = {name: [] for name in summary.profiles_in_play}
    for test in summary.tests.values():
        groups.setdefault(test.profile or OWN_TESTS, []).append(test)
    columns = _COLUMNS | ({"not run": "not run"} if summary.outcomes["not run"] else {})
    with_reruns = any(test.reruns for test in summary.tests.values())
    rows: list[list[str | int]] = [
        [
            name,
            *(sum(test.outcome == outcome for test in tests) for outcome in columns),
            *[sum(test.reruns for test in tests)] * with_reruns,
            summary.profiles[name].verdict if name in summary.profiles else _own_verdict(tests),
        ]
        for name, tests in groups.items()
    ]
    return [["profile", *columns.values(), *["reruns"] * with_reruns, "verdict"], *rows]


def _own_verdict(tests: Sequence[ResultSummary]) -> str:
    """Never a plain "passed" where that would hide a defect or a stand-in."""
    if any(test.outcome not in ("passed", "known defect") for test in tests):
        return "failed" if any(test.outcome == "failed" for test in tests) else "partial"
    defects = {test.defect.id for test in tests if test.defect}
    known = f" with {counted(len(defects), 'known defect')}" if defects else ""
    return f"passed{known}{' on a stand-in' * any(test.tested_stand_ins for test in tests)}"


def remarks(summary: Summary) -> Iterator[str]:
    """Each cause once, however many tests and profiles it touches."""
    causes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for test in summary.tests.values():
        for gap in gaps(test):
            causes[gap][test.profile or OWN_TESTS] += 1
        if not test.applies:
            why = _NOT_EMBEDDED if test.is_for_embedded_only else _NOT_IN_RELEASE
            causes[why][test.profile or OWN_TESTS] += 1
    selected = {test.profile for test in summary.tests.values()}
    for name, profile in summary.profiles_in_play.items():
        if name not in selected:
            yield f"{name}: no test selected"
        elif profile.unselected:
            causes[NOT_SELECTED][name] = profile.unselected
    for cause, groups in sorted(causes.items()):
        yield f"{', '.join(groups)}: {counted(groups.total(), 'test')} {cause}"
    for defect in summary.absent_defects:
        yield f"the known defect {defect} no longer shows: this release may have fixed it"
    if any("node" in test.stand_ins for test in summary.tests.values()):
        yield "pods ran on the node stand-in"
    if summary.latency:
        yield f"time until status agreed: {latency_text(summary.latency)}"
    if slowest := sorted(summary.delays.items(), key=lambda each: -each[1].median)[:3]:
        medians = (f"{sort} {latency.median * 1000:,.0f} ms" for sort, latency in slowest)
        yield f"slowest actions, by median: {', '.join(medians)}"


def bugs_in_order(summary: Summary) -> list[tuple[str, BugSummary]]:
    """Those that were asked for, the five from reports, and then the rest, the present first."""
    reported = {bug.id for bug in REPORTED}
    return sorted(
        summary.bugs.items(),
        key=lambda each: (not each[1].asked, each[0] not in reported, each[1].state != "present"),
    )


def reruns(summary: Summary) -> list[tuple[str, str]]:
    tests = summary.tests.items()
    return [(n, f"{t.outcome} after {counted(t.reruns, 'rerun')}") for n, t in tests if t.reruns]


def tolerated(summary: Summary) -> list[tuple[str, str]]:
    return [(name, counts_text(t.tolerances)) for name, t in summary.tests.items() if t.tolerances]


def explained(*texts: object) -> list[str]:
    """The explanation of each term that these use."""
    used = str(texts).lower()
    return [meaning for term, meaning in _TERMS.items() if term in used]


def state_text(bug: BugSummary) -> str:
    return STATES[bug.state] + (", on a stand-in" if bug.stand_ins else "")


def colour(summary: Summary) -> Literal["red", "yellow", "green"]:
    """Yellow if a run that nothing failed still leaves a reader something to worry about."""
    bugs, tests = summary.bugs.values(), summary.tests.values()
    unsettled = any(bug.state == "present" or (bug.asked and bug.state != "absent") for bug in bugs)
    has_caveats = unsettled or any(any(gaps(test)) for test in tests)
    return "red" if summary.exit_code else "yellow" if has_caveats else "green"


def verdict_text(summary: Summary) -> str:
    if (verdict := summary.verdict) and verdict.conclusion == "passed":
        return f"{_own_verdict([*summary.tests.values()])} ({verdict.reason})"
    return str(verdict)


def baseline_text(summary: Summary) -> str:
    if not (baseline := summary.baseline):
        return ""
    count = len(summary.regressions)
    return (
        f"{counted(count, 'regression') if count else 'no regression'} against {baseline.path} "
        f"({cluster_text(baseline.target)}, {time_text(baseline.started)})"
    )


def coverage_warning(summary: Summary) -> str:
    if not (summary.baseline and (count := summary.baseline.uncovered)):
        return ""
    return (
        f"the baseline is partial: {counted(count, 'test')} ran now and not then, so a new known "
        "defect there would go unnoticed"
    )


def cluster_text(cluster: ClusterSummary | None) -> str:
    return f"{cluster} on {cluster.place}" if cluster else "no cluster"


def time_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M %Z}"


def counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in sorted(counts.items()))


def latency_text(latency: Latency) -> str:
    figures = {"median": latency.median, "95th percentile": latency.p95, "worst": latency.worst}
    listed = ", ".join(f"{name} {seconds * 1000:,.0f} ms" for name, seconds in figures.items())
    return f"{listed}, over {counted(latency.count, 'action')}"
