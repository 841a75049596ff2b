"""`pytest-quota compare`, the history, and baselines that cover only part of a run."""

import json
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from pytest_quota.commands.main import main
from pytest_quota.reporting.folder import Folder

from .conftest import SAMPLE, summary_in
from .summaries import result, summary_of


@pytest.fixture
def files(tmp_path):
    a = summary_of(*map(result, ("passed", "passed", "known defect", "passed")))
    b = summary_of(*map(result, ("passed", "skipped", "passed")))
    b = replace(
        b, target=replace(b.target, kubernetes="1.33.4", capabilities=(), lacks=("sidecars",))
    )
    (tmp_path / "a.json").write_text(a.as_json())
    (tmp_path / "summary.json").write_text(b.as_json())
    return str(tmp_path / "a.json"), str(tmp_path)


def test_two_runs_stand_side_by_side(files, capsys):
    assert main(["compare", *files]) == 1
    shown = re.sub(" {2,}", " | ", capsys.readouterr().out)
    assert "release | Kubernetes 1.32.3 | Kubernetes 1.33.4\n" in shown
    assert "profile core | conformant with known defects | partial\n" in shown
    assert "capability sidecars | yes | no\n" in shown
    assert shown.endswith(
        "passed | skipped | regression, newly skipped | test_a.py::test_1\n"
        "passed | absent | regression, vanished | test_a.py::test_3\n"
        "known defect | passed | fixed | test_a.py::test_2\n\n"
        "B covers only part of A: 2 tests ran in A alone\n"
        "B has 2 regressions against A\n"
    )


def test_as_json(files, capsys):
    assert main(["compare", *files, "-o", "json"]) == 1
    shown = json.loads(capsys.readouterr().out)
    assert (shown["version"], shown["ok"]) == (1, False)
    assert [test["regression"] for test in shown["tests"]] == [True, True, False]


def test_a_run_of_the_first_release_equals_itself(capsys):
    assert main(["compare", str(SAMPLE), str(SAMPLE)]) == 0
    assert "Every test has the same outcome" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "not valid JSON"), (summary_of().as_json(), "no test ran")],
    ids="ab",
)
def test_what_cannot_be_compared_is_refused(tmp_path, capsys, content, cause):
    (tmp_path / "summary.json").write_text(content)
    assert main(["compare", str(SAMPLE), str(tmp_path)]) == 2
    assert cause in capsys.readouterr().err


def test_the_history_is_bounded_and_leaves_other_files(tmp_path):
    folder, first = Folder(tmp_path), summary_of(result("passed"))
    folder.history.mkdir()
    (theirs := folder.history / "summary-mine.json").write_text("mine")
    runs = [replace(first, started=first.started + timedelta(hours=n)) for n in range(25)]
    for run in runs:
        folder.save(run)
    assert len(list(folder.history.iterdir())) == 20 + 1
    assert theirs.exists()

    assert folder.earlier_than(runs[-1]) == [folder.in_history(run) for run in runs[23:4:-1]]


def test_a_baseline_that_shrinks_says_so_then_and_afterwards(pytester, context):
    module = pytester.makepyfile(
        "def test_a(quota_namespace): ...\ndef test_b(quota_namespace): ..."
    )
    common = ("--kube-context", context)
    gate = (*common, "--quota-baseline=reports/summary.json")
    assert pytester.runpytest(*common).ret == 0

    sliver = pytester.runpytest(*gate, "--deselect", f"{module.name}::test_b")
    assert sliver.ret == 1
    kept = re.search(r"replaces the baseline, but lacks 1 test .* is (\S+)", sliver.stdout.str())[1]
    assert main(["compare", kept, "reports"]) == 1

    whole = pytester.runpytest(*gate)
    whole.stdout.fnmatch_lines(["verdict: passed (*the baseline covers only 1 of the 2 tests*"])
    assert summary_in(pytester.path / "reports")["baseline"]["uncovered"] == 1
