"""`--quota-bug`, and the table that says whether each bug is present."""

import re
import shlex
from pathlib import Path

import pytest

from pytest_quota.model.defects import Defect
from pytest_quota.reporting.bug_states import bug_states
from pytest_quota.reporting.bugs import REPORTED, bug_of
from pytest_quota.reporting.summary import DefectRef, ResultSummary
from tests.mutants import MUTANTS
from tests.mutants.rig import Rig
from tests.rigs.runs import run

from .conftest import summary_in

MANUAL = (Path(__file__).parents[2] / "docs" / "bugs.md").read_text()
REPLAY, OTHER = "test_a.py::test_the_report", "test_a.py::test_the_report_too"
PASSED, FAILED, SKIPPED = map(ResultSummary, ("passed", "failed", "skipped"))
RACE = Defect.CREATE_DELETE_RACE
RACED = ResultSummary("known defect", defect=DefectRef(RACE.id, RACE.value.link, True))
WAIVED = ResultSummary("known defect", defect=DefectRef("OPS-1", "https://example.com/1", False))


@pytest.mark.parametrize(
    ("replay", "other", "state", "reason"),
    [
        (PASSED, PASSED, "absent", "2 passed, 0 skipped"),
        (PASSED, SKIPPED, "absent", "1 passed, 1 skipped"),
        (PASSED, None, "absent", "1 not run"),
        (PASSED, RACED, "absent", "1 met another defect"),
        (FAILED, PASSED, "present", "test_the_report failed"),
        (PASSED, FAILED, "present", "test_the_report_too failed"),
        (SKIPPED, FAILED, "present", "test_the_report_too failed"),
        (WAIVED, PASSED, "present", "test_the_report failed"),
        (SKIPPED, PASSED, "not testable", "gave no answer"),
        (ResultSummary("error"), PASSED, "not testable", "gave no answer"),
        (None, PASSED, "not testable", "it was not selected"),
        (RACED, PASSED, "not testable", "gave no answer"),
        (ResultSummary("passed", reruns=1), PASSED, "not testable", "when it was rerun"),
    ],
)
def test_states(replay, other, state, reason):
    tests = {name: test for name, test in {REPLAY: replay, OTHER: other}.items() if test}
    bug = bug_states(dict.fromkeys((REPLAY, OTHER), (bug_of("1359699"),)), tests, ())["1359699"]
    assert bug.state == state
    assert reason in bug.reason


def test_a_pass_does_not_clear_a_defect_that_shows_by_chance():
    marks = {OTHER: [bug_of(RACE.value.link)]}
    assert bug_states(marks, {OTHER: PASSED}, ())[RACE.id].state == "not testable"
    assert bug_states(marks, {OTHER: RACED}, ["123434"])["123434"].state == "present"


def test_two_trackers_may_share_a_number():
    marks = {REPLAY: [bug_of("https://a.example/7")], OTHER: [bug_of("https://b.example/7")]}
    bugs = bug_states(marks, {REPLAY: PASSED, OTHER: FAILED}, ["7"])
    states = {name: bug.state for name, bug in bugs.items()}
    assert states == {"7": "absent", "https://b.example/7": "present"}


def test_the_manual_tells_each_reported_bug():
    assert [bug.id for bug in REPORTED if bug.story not in MANUAL] == []


def test_the_manuals_example(tmp_path):
    command = re.search(r"^\$ pytest-quota run (.*)", MANUAL, re.M)[1]
    result = run(tmp_path, *shlex.split(command))
    assert result.code == 0, result.output
    summary = summary_in(tmp_path / "reports")
    assert {name: (bug["state"], bug["stand_ins"]) for name, bug in summary["bugs"].items()} == {
        "1359699": ("absent", []),
        "node-ports-not-released": ("present", []),
    }
    said = "No failures. 1 known bug is present. Bug 1359699 is absent. "
    assert summary["headline"].startswith(said)
    assert said in result.output and said in MANUAL


def test_a_planted_bug_is_present_and_a_missing_api_is_no_answer(plane, tmp_path):
    with Rig(plane) as rig:
        MUTANTS["limit-range-compares-whole-cpus"].plant(rig)
        asked = ("--quota-bug=1260384", "--quota-bug=1400200", "--quota-bug=status-lag")
        result = run(tmp_path, *asked, "-k", "the_report", connection=rig.connect(tmp_path))
    assert result.code == 1, result.output
    bugs = summary_in(tmp_path / "reports")["bugs"]
    states = {name: bug["state"] for name, bug in bugs.items()}
    assert states == {"1260384": "present", "1400200": "not testable", "status-lag": "absent"}
    assert "120m" in bugs["1260384"]["reason"]
    assert re.search(r"\n1400200 +not testable here ", result.output)


OWN = """
import pytest

@pytest.mark.bug("https://example.com/browse/OPS-7", title="Pods are miscounted")
def test_marked(quota_namespace): ...

def test_waived(quota_namespace): assert False, "it leaks"

def test_other(quota_namespace): ...
"""
WAIVERS = """
version: 1
defects: [{id: LEAK, link: "https://example.com/leak", tests: test_waived, symptom: it leaks}]
"""


@pytest.mark.parametrize("workers", ["0", pytest.param("1", marks=pytest.mark.slow)])
def test_your_own_markers_and_waivers(pytester, context, workers):
    pytester.makepyfile(OWN)
    pytester.makefile(".yaml", waivers=WAIVERS)
    options = ("--kube-context", context, "--quota-known-defects=waivers.yaml", "-n", workers)
    result = pytester.runpytest_subprocess(*options, "--quota-bug=OPS-7", "--quota-bug=LEAK")
    result.stdout.re_match_lines(
        [
            "OPS-7 +absent +Pods are miscounted",
            "verdict: passed with 1 known defect ",
            "No failures. 1 known bug is present. Bug OPS-7 is absent. 2 of 3 tests ran.",
        ]
    )
    unknown = pytester.runpytest_subprocess(*options, "--quota-bug=8")
    assert unknown.ret == pytest.ExitCode.USAGE_ERROR
    assert re.search(r"no bug is called '8'.*1359699.*OPS-7", unknown.stdout.str(), re.S)


def test_a_known_bug_without_tests_is_never_absent(pytester):
    assert pytester.runpytest("--quota-bug=1359699").ret == pytest.ExitCode.NO_TESTS_COLLECTED
    assert summary_in(pytester.path / "reports")["bugs"]["1359699"]["state"] == "not testable"


def test_a_defect_is_found_by_number_and_its_slow_test_runs(tmp_path):
    found = run(tmp_path, "--collect-only", "-q", "--quota-bug=113292", "--quota-bug=141348").output
    assert re.findall(r"::(\w+)", found) == [
        "test_a_stuck_pod_is_released_when_its_grace_period_ends",
        "test_a_limit_past_64_bits_exceeds_a_max",
    ]
