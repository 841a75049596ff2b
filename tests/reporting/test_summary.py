"""The summary, the terminal table and JUnit, for a run with every outcome."""

import re
from xml.etree import ElementTree

import pytest

from pytest_quota.reporting.summary import DefectRef, Latency, ResultSummary
from pytest_quota.reporting.verdict import profile_verdict

from .conftest import summary_in

PASSED = ResultSummary("passed")
NEWER = ResultSummary("skipped", applies=False)
KNOWN = ResultSummary("known defect", defect=DefectRef("leak", "https://example.com/1", False))


def of_tests(mixed, field):
    tests = summary_in(mixed.reports)["tests"]
    return {name.partition("::test_")[2]: test[field] for name, test in tests.items()}


def test_each_test_has_its_outcome(mixed):
    assert of_tests(mixed, "outcome") == {
        "miscounted": "failed",
        "refused_as_predicted": "passed",
        "duplicate": "known defect",
        "of_another_release": "skipped",
        "lacking": "skipped",
        "crash": "error",
        "on_a_stand_in": "passed",
        "second_attempt": "passed",
        "tolerated": "passed",
        "teardown": "error",
        "failure_and_teardown": "failed",
        "hostile[<i>case</i>]": "error",
    }
    assert mixed.exit_code == summary_in(mixed.reports)["exit_code"] == 1


def test_crashes_and_broken_teardowns_are_explained(mixed):
    reasons = of_tests(mixed, "reason")
    assert "crashed while running" in reasons["crash"]
    assert reasons["teardown"] == "in teardown: OSError: the teardown broke"
    assert reasons["failure_and_teardown"] == f"my own check; {reasons['teardown']}"


def test_each_profile_has_its_verdict_and_reason(mixed):
    profiles = summary_in(mixed.reports)["profiles"]
    lacks = "the cluster lacks image-streams: it does not serve ImageStream"
    assert {name: [p["verdict"], *p["reasons"]] for name, p in profiles.items()} == {
        "core": ["failed", "1 test failed"],
        "limit-range": ["conformant with known defects"],
        "rollout": ["partial", f"1 test skipped: {lacks}"],
        "extended": ["partial", "1 test ended in an error"],
        "openshift": ["partial", "1 test used the stand-in for cluster-quota"],
    }
    assert profiles["limit-range"]["known_defects"] == ["duplicate-forbidden"]


def test_the_target_and_the_latencies_of_all_workers_are_there(mixed):
    summary = summary_in(mixed.reports)
    assert summary["target"]["cluster"] == "embedded"
    assert summary["target"]["stand_ins"] == ["cluster-quota", "node"]
    assert "image-streams" in summary["target"]["lacks"]
    each = list(filter(None, of_tests(mixed, "latency").values()))
    assert summary["latency"]["count"] == sum(latency["count"] for latency in each) >= 9
    assert summary["latency"]["worst"] == max(latency["worst"] for latency in each)


def test_the_terminal_shows_the_table(mixed):
    assert re.search(r"^limit-range +1 +0 +0 +1 +1 +0 +conformant with known", mixed.output, re.M)
    assert re.search(r"^your tests +2 +1 +2 +0 +0 +1 +failed$", mixed.output, re.M)
    assert re.search(r"\nduplicate-forbidden +present ", mixed.output)
    assert "time until status agreed: median " in mixed.output


def test_a_tolerance_is_counted_for_its_test(mixed):
    assert of_tests(mixed, "tolerances")["tolerated"] == {"lost-charge": 1}
    assert summary_in(mixed.reports)["tolerances"]["lost-charge"] >= 1
    assert "::test_tolerated\n    lost-charge (1)\n" in mixed.output


def test_a_rerun_in_a_worker_is_shown(mixed):
    assert {name for name, count in of_tests(mixed, "reruns").items() if count} == {
        "second_attempt"
    }
    assert "::test_second_attempt\n    passed after 1 rerun\n" in mixed.output


def test_a_stand_in_is_labelled_in_the_terminal_and_in_junit(mixed):
    assert "PASSED (stand-in) test_every_outcome.py::test_on_a_stand_in" in mixed.output
    labelled = {
        case.get("name"): label.get("value")
        for case in ElementTree.parse(mixed.reports / "j.xml").iter("testcase")
        for label in case.iterfind("properties/property[@name='stand-in']")
    }
    assert labelled == {"test_on_a_stand_in": "cluster-quota"}


@pytest.mark.parametrize(
    ("tests", "unselected", "verdict"),
    [
        ([PASSED], 0, "conformant"),
        ([ResultSummary("passed", stand_ins=("node",))], 0, "conformant"),
        ([PASSED, KNOWN], 0, "conformant with known defects"),
        ([PASSED, KNOWN], 1, "partial"),
        ([PASSED, ResultSummary("not run")], 0, "partial"),
        ([PASSED, *[ResultSummary("skipped")] * 9], 0, "partial"),
        ([PASSED, NEWER], 0, "conformant"),
        ([PASSED, NEWER, NEWER], 0, "partial"),
        ([], 0, "partial"),
        ([ResultSummary("failed"), ResultSummary("skipped")], 3, "failed"),
    ],
)
def test_verdicts(tests, unselected, verdict):
    assert profile_verdict(tests, unselected).verdict == verdict


def test_percentiles_are_by_nearest_rank():
    assert Latency.of(range(200, 0, -1)) == Latency(200, 100, 190, 200)
    assert Latency.of([9, 0.01]) == Latency(2, 0.01, 9, 9)
    assert Latency.of([]) is None


def test_tests_that_start_their_own_control_plane_leave_another_cluster_conformant():
    why = "the cluster lacks private-control-plane: it is not embedded"
    private = ResultSummary("skipped", reason=why, applies=False)
    assert profile_verdict([PASSED, private, private], 0).verdict == "conformant"
    assert profile_verdict([private], 0).verdict == "partial"
