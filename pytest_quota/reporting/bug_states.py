"""Whether each bug is present, absent or not testable, by what its tests did."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from ..model.defects import Defect
from ..text import counted, listed
from .bugs import KNOWN, REPLAY, Bug
from .summary import BugState, BugSummary, ResultSummary

_Tests = dict[str, ResultSummary]
_UNSELECTED = ResultSummary("not run", reason="it was not selected")
_UNDECIDED = {
    "skipped": "skipped",
    "error": "ended in an error",
    "not run": "not run",
    **dict.fromkeys(("known defect", "failed"), "met another defect"),
}
_BUILT_IN = {defect.id for defect in Defect}


def bug_states(
    marks: Mapping[str, Sequence[Bug]], tests: Mapping[str, ResultSummary], asked: Collection[str]
) -> dict[str, BugSummary]:
    """Those that were `asked` for, or else those of the selected `tests`; and any that showed.

    `marks` has the bugs of every test, selected or not.
    """
    bugs = {bug.link or bug.id: bug for bug in KNOWN}
    marked: defaultdict[Bug, _Tests] = defaultdict(dict)
    met: defaultdict[Bug, _Tests] = defaultdict(dict)
    for name in {**marks, **tests}:
        test = tests.get(name, _UNSELECTED)
        for bug in marks.get(name, ()):
            marked[bugs.setdefault(bug.link or bug.id, bug)][name] = test
        if defect := test.shown_defect:
            waived = Bug(defect.id, defect.link, "Your waiver covers it")
            met[bugs.setdefault(defect.link, waived)][name] = test

    found: dict[str, BugSummary] = {}
    for bug in bugs.values():
        key = next((name for name in asked if name in bug.names), "")
        if key or met[bug] or (not asked and marked[bug].keys() & tests.keys()):
            state, reason, witnesses = _state(bug, marked[bug], met[bug])
            stand_ins = sorted(
                {name for test in witnesses.values() for name in test.tested_stand_ins}
            )
            summary = BugSummary(
                state, bug.title, bug.link, reason, (*stand_ins,), (*witnesses,), bool(key)
            )
            key = key or bug.id
            found[bug.link if key in found else key] = summary  # two trackers may share a number
    return found


def _state(bug: Bug, marked: _Tests, met: _Tests) -> tuple[BugState, str, _Tests]:
    """With the reason, and the tests that it rests on."""
    replays = {n: t for n, t in marked.items() if n.partition("[")[0].endswith(f"::{REPLAY}")}
    replays = replays or marked  # a bug that has no such test is replayed by all of its tests
    if showing := {n: t for n, t in marked.items() if _is_unexplained(t)} | met:
        showing = dict(sorted(showing.items(), key=lambda each: each[0] not in replays))
        name = next(iter(showing))
        how = "showed its known symptom" if name in met else f"failed: {showing[name].reason}"
        more = f" and {counted(len(showing) - 1, 'other test')}" if len(showing) > 1 else ""
        return "present", f"{name.rpartition('/')[2]}{more} {how}", showing
    if not replays:
        return "not testable", "no test that was collected replays it", {}
    for test in replays.values():
        if test.outcome != "passed":
            return "not testable", f"the test that replays it gave no answer: {test.reason}", {}
    if any(test.reruns for test in marked.values()):
        return "not testable", "one of its tests failed, and then passed when it was rerun", {}
    if bug.intermittent:
        return "not testable", "it shows only by chance, and did not in this run", {}
    undecided = Counter(_UNDECIDED.get(test.outcome) for test in marked.values())
    passed, skipped = undecided.pop(None), undecided.pop("skipped", 0)
    others = [f"{skipped} skipped", *(f"{count} {what}" for what, count in undecided.items())]
    return "absent", f"its replay passed; of its tests, {passed} passed, {listed(others)}", replays


def _is_unexplained(test: ResultSummary) -> bool:
    """A waiver excuses a failure. Only a built-in defect tells that it was another bug's."""
    failed = test.outcome in ("failed", "known defect")
    return failed and not (test.defect and test.defect.id in _BUILT_IN)
