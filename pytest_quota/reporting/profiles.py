"""Whether a profile conforms. Only a test that ran against the real thing counts towards that."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..text import counted
from .result import under_test
from .summary import Conformance, ProfileSummary, ResultSummary

NOT_SELECTED = "not selected"
_MOSTLY_ABSENT = "skipped, which is most of the profile"
TROUBLES = {"failed": "failed", "error": "ended in an error", "not run": "did not run"}


def judge_profile(tests: Sequence[ResultSummary], unselected: int) -> ProfileSummary:
    causes = Counter(TROUBLES[test.outcome] for test in tests if test.outcome in TROUBLES)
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
    for name in under_test(test.stand_ins):
        yield f"used the stand-in for {name}"
