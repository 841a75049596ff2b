"""One verdict for the terminal, the summary and the exit code, with its reason."""

import signal

import pytest

from pytest_quota.reporting.summary import BaselineChange
from pytest_quota.reporting.terminal import closing_lines, verdict_lines
from pytest_quota.reporting.verdict import Circumstances, read_concluded
from tests.rigs.runs import finish, read_until, start

from .conftest import SAMPLE, results_in, summary_in
from .summaries import result, summary_of

PASSED, FAILED, ERROR = map(result, ("passed", "failed", "error"))
LACKING = result("skipped", "openshift", reason="no such API")
REGRESSED = (BaselineChange("a", "vanished", True, ""),)


@pytest.mark.parametrize(
    ("summary", "conclusion", "code", "reason"),
    [
        (summary_of(PASSED), "conformant", 0, "core is conformant; no other profile was selected"),
        (summary_of(result("known defect")), "conformant with known defects", 0, "core is"),
        (summary_of(PASSED, LACKING), "partial", 0, "openshift is partial, with 1 test skipped"),
        (summary_of(PASSED, LACKING, required=("core",)), "conformant", 0, "openshift is partial"),
        (summary_of(LACKING, required=("openshift",)), "failed", 1, "openshift is required"),
        (summary_of(result("passed", None)), "passed", 0, "1 of your 1 test passed"),
        (summary_of(result("skipped", None)), "partial", 0, "0 of your 1 test passed"),
        (summary_of(result("passed", None), result("not run", None)), "partial", 0, "did not run"),
        (summary_of(PASSED, FAILED, ERROR, code=1), "failed", 1, "1 of 3 tests failed; 1 of 3"),
        (summary_of(PASSED, ERROR, code=1), "could not find out", 3, "ended in an error"),
        (summary_of(PASSED, changes=REGRESSED), "failed", 1, "1 regression"),
        (summary_of(PASSED, code=2), "interrupted", 2, "exit code 2"),
        (summary_of(PASSED, code=7), "failed", 7, "pytest ended with exit code 7"),
        (summary_of(code=5), "no test ran", 5, "none was selected"),
        (
            summary_of(ERROR, code=1, circumstances=Circumstances(others_failed=True)),
            *("failed", 1, "a test that uses no cluster failed"),
        ),
        (summary_of(PASSED, tolerances={"a": 2, "b": 1}), "conformant", 0, "needed 3 tolerances"),
    ],
)
def test_conclusions(summary, conclusion, code, reason):
    assert (summary.verdict.conclusion, summary.exit_code) == (conclusion, code)
    assert reason in summary.verdict.reason


@pytest.mark.parametrize(
    ("summary", "headline"),
    [
        (summary_of(PASSED, LACKING, unselected=543), "No failures. 1 of 545 tests ran."),
        (summary_of(FAILED, ERROR, code=1), "1 test failed. 1 test ended in an error. 2 of 2"),
        (summary_of(ERROR, code=1), "The run could not find out. 1 test ended in an error."),
        (summary_of(PASSED, changes=REGRESSED), "1 regression against the baseline. 1 of 1"),
        (summary_of(LACKING, required=("openshift",)), "The required profile openshift does not"),
        (summary_of(PASSED, code=2), "The run was interrupted."),
        (summary_of(PASSED, code=7), "The run failed."),
        (summary_of(code=5), "Nothing was tested."),
    ],
)
def test_the_headline_begins_with_the_result(summary, headline):
    assert summary.headline.startswith(headline)


def test_your_own_tests_never_pass_plainly_with_a_defect_or_a_stand_in():
    summary = summary_of(result("known defect", None), result("passed", None, stand_ins=("dc",)))
    assert summary.verdict.conclusion == "passed"
    verdict, headline = verdict_lines(summary)
    assert verdict.text.startswith("verdict: passed with 1 known defect on a stand-in (1 of your 2")
    assert headline.text.endswith("2 of 2 tests ran. 1 of them used a stand-in.")
    assert headline.style == "yellow"


def test_a_summary_of_the_first_release_gets_a_verdict():
    assert str(read_concluded(SAMPLE).verdict).startswith("failed (1 of 3 tests failed; 1 regr")


def test_a_cause_that_skips_many_tests_is_named_once():
    skipped = [result("skipped", name, reason="policy P") for name in ["core", "rollout"] * 20]
    lines = [line.text for line in closing_lines(summary_of(*skipped), whole=True)]
    assert [each for each in lines if "policy P" in each] == [
        "core, rollout: 40 tests skipped: policy P"
    ]


def test_tolerances_are_shown_in_total_and_for_each_test():
    summary = summary_of(*[result("passed", tolerances={"lag": 2})] * 17, tolerances={"lag": 34})
    short, whole = ("\n".join(t for t, _ in closing_lines(summary, whole=w)) for w in (False, True))
    assert "tolerances: lag (34)\n  test_a.py::test_0\n    lag (2)\n" in short
    assert "and 2 more" in short
    assert whole.count("lag (2)") == 17


def test_a_terminated_run_is_interrupted_everywhere(plane, tmp_path):
    (tmp_path / "test_four.py").write_text(
        "import pytest, threading\n"
        "@pytest.mark.parametrize('n', range(4))\n"
        "def test_it(quota_namespace, n):\n"
        "    if n == 1: print('waiting'); threading.Event().wait()"
    )
    process = start(tmp_path, "test_four.py", "-s", connection=plane.cluster.connection)
    read_until(process, "waiting")
    process.send_signal(signal.SIGTERM)
    run, summary = finish(process, tmp_path), summary_in(tmp_path / "reports")
    assert run.code == summary["exit_code"] == 2
    assert summary["verdict"] == {"conclusion": "interrupted", "reason": "3 of 4 tests did not run"}
    assert "verdict: interrupted (3 of 4 tests did not run)" in run.output


FLAKY = """
import pytest
attempts = []

def test_second_time(quota_namespace):
    attempts.append(1)
    assert len(attempts) > 1

def test_never(quota_namespace):
    assert False
"""


def test_after_reruns_we_count_as_pytest_does(pytester, context):
    pytester.makepyfile(FLAKY)
    run = pytester.runpytest("--kube-context", context, "--reruns=2")
    assert run.parseoutcomes() == {"passed": 1, "failed": 1, "rerun": 3}
    run.stdout.re_match_lines(
        [
            r"your tests +1 +1 +0 +0 +0 +3 +failed$",
            "    passed after 1 rerun",
            "verdict: .*2 tests needed a",
        ]
    )
    tests = summary_in(pytester.path / "reports")["tests"].values()
    assert [(test["outcome"], test["reruns"]) for test in tests] == [("failed", 2), ("passed", 1)]
    attempts = sorted(
        results_in(pytester.path / "reports/allure-results"), key=lambda r: r["start"]
    )
    assert [each["status"] for each in attempts] == ["failed", "passed", *["failed"] * 3]


def test_a_pass_on_a_rerun_is_a_pass_everywhere(pytester, context):
    pytester.makepyfile(FLAKY)
    run = pytester.runpytest("--kube-context", context, "--reruns=1", "-k", "second_time")
    assert run.ret == summary_in(pytester.path / "reports")["exit_code"] == 0
    assert "verdict: passed (1 of your 1 test passed; 1 test needed a rerun)" in run.outlines


def test_a_timeout_is_counted_as_pytest_does(pytester, context):
    pytester.makepyfile(
        "import pytest, threading\n"
        "@pytest.mark.timeout(0.2, func_only=True)\n"
        "def test_it(quota_namespace): threading.Event().wait()"
    )
    run = pytester.runpytest("--kube-context", context)
    (test,) = summary_in(pytester.path / "reports")["tests"].values()
    assert run.parseoutcomes() == {{"error": "errors"}.get(test["outcome"], test["outcome"]): 1}
    assert "Timeout" in test["reason"]
    assert run.ret != 0


def test_a_folder_that_fills_up_gives_a_message(pytester, context):
    pytester.makepyfile(
        "import pathlib, shutil\n"
        "def test_it(quota_namespace):\n"
        "    shutil.rmtree('reports/allure-results')\n"
        "    pathlib.Path('reports/.summary.json.draft').symlink_to('/dev/full')"
    )
    run = pytester.runpytest("--kube-context", context)
    run.assert_outcomes(passed=1)
    assert run.ret == 3
    run.stdout.fnmatch_lines(
        ["verdict: could not find out (cannot write the reports in *No space*"]
    )


def test_a_folder_that_cannot_be_written_stops_the_run_at_once(pytester):
    pytester.makefile("", reports="a file")
    pytester.makepyfile("def test_it(quota_namespace): ...")
    run = pytester.runpytest()
    assert run.ret == 4
    run.stdout.fnmatch_lines(
        ["*--quota-reports: cannot write the reports in *reports: Not a directory*"]
    )
