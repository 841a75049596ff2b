"""Exit codes and the reports folder, as a pipeline sees them."""

import shutil
import sys

import pytest
from pytest import ExitCode

from pytest_quota.reporting.allure_run import results_of
from pytest_quota.reporting.folder import PAGE_MARK
from pytest_quota.reporting.summary import Summary
from pytest_quota.shipped import shipped

from .conftest import SAMPLE, results_in, summary_in

DEADLINE = "suites/test_known_defects.py::test_a_deadline_"
SUITE = """
import pytest

@pytest.mark.quota_profile("{0}")
@pytest.mark.parametrize("case", {1})
def test_it(quota_namespace, case):
    assert quota_namespace.name
"""


@pytest.fixture
def reports(pytester):
    return pytester.path / "reports"


@pytest.fixture
def earlier(mixed, reports):
    """The folder as an earlier run left it, with some files of the user's."""
    shutil.copytree(mixed.reports, reports)
    (reports / "index.html").write_text(PAGE_MARK)
    (reports / "allure-results" / "notes.txt").write_text("mine")
    return summary_in(reports)


def files_in(folder):
    return {file.name for file in folder.rglob("[!.]*") if file.is_file()}


@pytest.mark.slow
def test_the_deadline_defect_regresses_on_a_downgrade(pytester, reports, context):
    """One run is from the checkout and one as from a wheel, so their ids must match too."""
    file, _, test = DEADLINE.partition("::")
    common = [str(shipped("suites").parent / file), "-k", test, f"--quota-reports={reports}"]
    old = pytester.runpytest_subprocess(*common, "--kube-context", context)
    assert old.ret == ExitCode.OK

    command = (sys.executable, "-c", "from pytest_quota.commands.main import main; exit(main())")
    gate = ("--quota-kube-version=1.32", "--quota-baseline=reports/summary.json")
    new = pytester.run(*command, "run", *common, *gate)
    assert new.ret == ExitCode.TESTS_FAILED
    new.stdout.fnmatch_lines(
        ["regression, new known defect:", f"  {DEADLINE}*", "    deadline-move-unchecked: *"],
        consecutive=True,
    )
    assert {each["change"] for each in summary_in(reports)["changes"]} == {"new known defect"}


def test_a_profile_conforms_only_if_all_of_it_was_named(pytester, reports, context):
    pytester.makepyfile(
        test_whole=SUITE.format("core", [1]),
        test_half=SUITE.format("rollout", [1, 2]),
        test_named=SUITE.format("extended", [1]),
        test_unnamed=SUITE.format("extended", [1, 2]),
    )
    named = ("test_whole.py", "test_half.py::test_it[1]", "test_named.py")
    gate = ("--quota-require=core", "--quota-require=rollout")
    run = pytester.runpytest("--kube-context", context, "-n2", *named, *gate)
    run.assert_outcomes(passed=3)
    assert run.ret == ExitCode.TESTS_FAILED
    run.stdout.fnmatch_lines(
        ["verdict: failed (rollout is required, * partial, with 1 test not selected)"]
    )
    assert {name: each["reasons"] for name, each in summary_in(reports)["profiles"].items()} == {
        "core": [],
        "rollout": ["1 test not selected"],
        "extended": ["2 tests not selected"],
        "limit-range": ["no test selected"],
        "openshift": ["no test selected"],
    }


def test_an_error_exits_3_and_an_alluredir_is_added_to(pytester, reports, context, earlier):
    pytester.makepyfile("def test_a(quota_namespace): {}['key']\ndef test_b(quota_namespace): ...")
    theirs = shutil.copytree(reports / "allure-results", pytester.path / "theirs")
    before = files_in(theirs)
    run = pytester.runpytest("--kube-context", context, "-x", "--alluredir=theirs")
    assert run.ret == ExitCode.INTERNAL_ERROR
    summary = Summary.read(reports / "summary.json")
    assert [(test.outcome, test.reason) for test in summary.tests.values()] == [
        ("error", "KeyError: 'key'"),
        ("not run", "the run ended first"),
    ]
    assert files_in(theirs) > before
    assert results_in(reports / "allure-results") == []
    fresh = results_of(reports / summary.allure_results, summary).values()
    assert {each["name"]: each["status"] for each in fresh} == {"A": "broken", "B": "unknown"}


def test_an_empty_profile_does_not_meet_the_gate(pytester):
    run = pytester.runpytest("--quota-require=core")
    assert run.ret == ExitCode.TESTS_FAILED
    run.stdout.fnmatch_lines(["core: no test selected"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--quota-baseline=gone.json", "*--quota-baseline: cannot read gone.json: No such file*"),
        ("--quota-kube-version=newest", "*'newest' is not a version*"),
        ("--verbose", "*1 error during collection*"),
    ],
)
def test_a_run_that_dies_early_leaves_nothing_stale(pytester, reports, earlier, option, message):
    pytester.makepyfile(SUITE.format("core", [1]), test_b="(" if option == "--verbose" else "")
    run = pytester.runpytest(option)
    assert run.ret in (ExitCode.USAGE_ERROR, ExitCode.INTERRUPTED)
    run.stdout.fnmatch_lines([message])
    run.stdout.no_fnmatch_line("quota target*")
    left = files_in(reports) - files_in(reports / "history")
    assert left == {"summary.previous.json", "j.xml", "notes.txt"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"mine": 1}', [], "*summary.json was not written by pytest-quota*"),
        (SAMPLE.read_text()[:300], ["--quota-baseline=reports/summary.json"], "*not valid JSON*"),
    ],
    ids=["someone else's", "a damaged baseline"],
)
def test_files_that_we_cannot_use_are_left_alone(pytester, reports, content, options, message):
    (reports / "allure-results").mkdir(parents=True)
    theirs = [reports / n for n in ("summary.json", "index.html", "allure-results/a-result.json")]
    for file in theirs:
        file.write_text(content)
    run = pytester.runpytest("--quota-require=core", *options)
    assert run.ret == ExitCode.USAGE_ERROR
    run.stdout.fnmatch_lines([message])
    assert [file.read_text() for file in theirs] == [content] * 3


def test_an_unrelated_project_is_left_alone(pytester, reports):
    pytester.makepyfile(
        "import sys\n"
        "def test_it(): assert not {'kubernetes', 'pytest_quota.reporting'} & sys.modules.keys()"
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
    assert not reports.exists()
