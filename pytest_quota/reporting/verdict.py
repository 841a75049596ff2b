"""Each profile's verdict and the run's, from which the headline and the exit code come."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest import ExitCode

from ..text import counted, listed
from .summary import (
    STATES,
    Conclusion,
    Conformance,
    ProfileSummary,
    ResultSummary,
    RunVerdict,
    Summary,
)

NOT_SELECTED = "not selected"
_MOSTLY_ABSENT = "skipped, which is most of the profile"
_TROUBLES = {"failed": "failed", "error": "ended in an error", "not run": "did not run"}
_WORST_FIRST = ("failed", "partial", "conformant with known defects", "conformant")
_UNREMARKABLE = (ExitCode.OK, ExitCode.NO_TESTS_COLLECTED)
_ENDINGS = {
    "failed": "the run failed",
    "interrupted": "the run was interrupted",
    "could not find out": "the run could not find out",
    "no test ran": "nothing was tested",
}


class Circumstances(NamedTuple):
    """What bears on the verdict, and no test's outcome tells."""

    others_failed: bool = False
    """A test failed that uses no cluster."""
    stopped: str = ""
    """Why pytest-quota ended the run early."""
    unwritten: str = ""
    """Why the reports could not be written."""


def profile_verdict(tests: Sequence[ResultSummary], unselected: int) -> ProfileSummary:
    """Only a test that ran against the real thing counts towards conformance."""
    causes = Counter(_TROUBLES[test.outcome] for test in tests if test.outcome in _TROUBLES)
    causes += Counter({NOT_SELECTED: unselected})
    causes += Counter(sorted(gap for test in tests for gap in gaps(test)))
    possible = [test for test in tests if not test.is_for_embedded_only] or tests
    if 2 * (absent := sum(not test.applies for test in possible)) > len(possible):
        causes[_MOSTLY_ABSENT] = absent
    defects = sorted({test.defect.id for test in tests if test.defect})

    verdict: Conformance = "conformant with known defects" if defects else "conformant"
    if causes or not tests:
        verdict = "failed" if causes["failed"] else "partial"
    reasons = [f"{counted(count, 'test')} {cause}" for cause, count in causes.items()]
    return ProfileSummary(
        verdict,
        tuple(reasons) if tests else ("no test selected",),
        tuple(defects),
        tuple(sorted({name for test in tests for name in test.stand_ins})),
        unselected,
    )


def gaps(test: ResultSummary) -> Iterator[str]:
    """Why a test says nothing about the real cluster, though nothing went wrong with it."""
    if test.outcome == "skipped" and test.applies:
        yield f"skipped: {test.reason}"
    for name in test.tested_stand_ins:
        yield f"used the stand-in for {name}"


def concluded(summary: Summary, circumstances: Circumstances) -> Summary:
    """Takes a summary that has pytest's exit code, and gives one with the verdict and its code."""
    conclusion, code = _conclusion(summary, circumstances)
    troubles = [*_troubles(summary, circumstances)]
    reasons = [reason for reason, _ in troubles]
    if code == ExitCode.OK:
        reasons = [*_achievements(summary), *reasons]
    elif code == ExitCode.NO_TESTS_COLLECTED:
        reasons = ["none was selected"]
    elif not reasons:
        reasons = [f"no quota test failed, but pytest ended with exit code {code}"]
    verdict = RunVerdict(conclusion, "; ".join([*reasons, *_caveats(summary)]))
    results = [brief for _, brief in troubles if brief]
    if code == ExitCode.OK:
        results = ["no failures"]
    elif not (results and conclusion == "failed"):
        results.insert(0, _ENDINGS[conclusion])
    return replace(
        summary, verdict=verdict, exit_code=int(code), headline=_headline(summary, results)
    )


def read_concluded(path: Path) -> Summary:
    """With a verdict and a headline, which the first releases did not store."""
    stored = Summary.read(path)
    again = concluded(stored, Circumstances())
    return replace(
        stored, verdict=stored.verdict or again.verdict, headline=stored.headline or again.headline
    )


def _headline(summary: Summary, results: Sequence[str]) -> str:
    """The result, then the bugs, and then how much was tested."""
    tests, sentences = summary.tests.values(), [*results]
    if present := sum(bug.state == "present" for bug in summary.bugs.values()):
        verb = "are" if present > 1 else "is"
        sentences.append(f"{counted(present, 'known bug')} {verb} present")
    sentences += (
        f"Bug {name} is {STATES[bug.state]}"
        for name, bug in summary.bugs.items()
        if bug.asked and bug.state != "present"
    )
    unselected = summary.unselected or sum(each.unselected for each in summary.profiles.values())
    ran, total = sum(test.ran for test in tests), len(tests) + unselected
    sentences.append(f"{ran:,} of {counted(total, 'test')} ran")
    if imitated := sum(test.ran and bool(test.tested_stand_ins) for test in tests):
        sentences.append(f"{imitated:,} of them used a stand-in")
    return " ".join(f"{each[0].upper()}{each[1:]}." for each in sentences)


def _conclusion(summary: Summary, circumstances: Circumstances) -> tuple[Conclusion, int]:
    code, outcomes = summary.exit_code, summary.outcomes
    if code == ExitCode.INTERRUPTED:
        return "interrupted", code
    if code in (ExitCode.INTERNAL_ERROR, ExitCode.USAGE_ERROR):
        return "could not find out", code
    if outcomes["failed"] or circumstances.others_failed or summary.too_often:
        return "failed", ExitCode.TESTS_FAILED
    if outcomes["error"]:
        return "could not find out", ExitCode.INTERNAL_ERROR
    if code not in _UNREMARKABLE:  # another plugin has a gate of its own
        return "failed", code
    if _unmet(summary) or summary.regressions:
        return "failed", ExitCode.TESTS_FAILED
    if circumstances.unwritten:
        return "could not find out", ExitCode.INTERNAL_ERROR
    if code == ExitCode.NO_TESTS_COLLECTED:
        return "no test ran", code
    if judged := summary.required or summary.profiles_in_play:
        return min((summary.profiles[name].verdict for name in judged), key=_WORST_FIRST.index), 0
    whole = summary.tests and all(test.ran for test in summary.tests.values())
    return "passed" if whole else "partial", 0


def _unmet(summary: Summary) -> list[str]:
    return [name for name in summary.required if not summary.profiles[name].conforms]


def _troubles(summary: Summary, circumstances: Circumstances) -> Iterator[tuple[str, str]]:
    """Each as the verdict's reason says it and, if it belongs there, as the headline does."""
    for outcome, words in _TROUBLES.items():
        if count := summary.outcomes[outcome]:
            brief = "" if outcome == "not run" else f"{counted(count, 'test')} {words}"
            yield f"{count:,} of {counted(len(summary.tests), 'test')} {words}", brief
    for sort, (excused, made) in summary.too_often.items():
        text = f"'{sort}' needed a tolerance {excused:,} times in {made:,}, too often for chance"
        yield text, text
    if circumstances.others_failed:
        yield "a test that uses no cluster failed", ""
    if summary.regressions:
        text = f"{counted(len(summary.regressions), 'regression')} against the baseline"
        yield text, text
    for name in _unmet(summary):
        verdict = summary.profiles[name].verdict
        why = _shortfalls(summary, [name]) if verdict == "partial" else ""
        brief = f"the required profile {name} does not conform"
        yield f"{name} is required, and its verdict is {verdict}{why}", brief
    if circumstances.stopped:
        yield f"the run was stopped: {circumstances.stopped}", ""
    if circumstances.unwritten:
        yield circumstances.unwritten, ""


def _achievements(summary: Summary) -> Iterator[str]:
    profiles = summary.profiles_in_play
    for verdict in reversed(_WORST_FIRST):
        if names := [name for name, profile in profiles.items() if profile.verdict == verdict]:
            why = _shortfalls(summary, names) if verdict == "partial" else ""
            yield f"{listed(names)} {'is' if len(names) == 1 else 'are'} {verdict}{why}"
    if summary.required:
        yield f"the run required {listed(summary.required)}"
    if profiles and profiles != summary.profiles:
        yield "no other profile was selected"
    if own := [test for test in summary.tests.values() if not test.profile]:
        passed = sum(test.outcome == "passed" for test in own)
        yield f"{passed:,} of your {counted(len(own), 'test')} passed"
    if not summary.tests:
        yield "no test used a cluster"


def _shortfalls(summary: Summary, profiles: Sequence[str]) -> str:
    """Why these are partial, in a few words. The remarks give each cause."""
    tests = [test for test in summary.tests.values() if test.profile in profiles]
    counts = {
        NOT_SELECTED: sum(summary.profiles[name].unselected for name in profiles),
        "skipped": sum(test.outcome == "skipped" for test in tests),
        "on a stand-in": sum(bool(test.tested_stand_ins) for test in tests),
    }
    found = [f"{counted(count, 'test')} {what}" for what, count in counts.items() if count]
    return f", with {listed(found)}" if found else ""


def _caveats(summary: Summary) -> Iterator[str]:
    tests = summary.tests.values()
    if summary.baseline and summary.baseline.uncovered:
        ran = sum(test.ran for test in tests)
        covered = ran - summary.baseline.uncovered
        yield f"the baseline covers only {covered:,} of the {counted(ran, 'test')} that ran"
    if rerun := sum(test.reruns > 0 for test in tests):
        yield f"{counted(rerun, 'test')} needed a rerun"
    if tolerated := sum(summary.tolerances.values()):
        yield f"the run needed {counted(tolerated, 'tolerance')}"
