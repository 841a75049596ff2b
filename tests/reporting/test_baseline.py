"""Which differences between two runs count, and which baselines are refused."""

import json
from dataclasses import replace
from itertools import product

import pytest

from pytest_quota.errors import BadInput
from pytest_quota.reporting.baseline import compare, read_baseline
from pytest_quota.reporting.summary import DefectRef, Latency, ResultSummary, Summary

from .conftest import SAMPLE

STEADY, RACY = DefectRef("steady", "", False), DefectRef("racy", "", True)
ENTRIES = {
    **{
        outcome: ResultSummary(outcome)
        for outcome in ("passed", "failed", "error", "skipped", "not run")
    },
    "known": ResultSummary("known defect", defect=STEADY),
    "known, strict": ResultSummary("failed", defect=STEADY),
    "racy": ResultSummary("known defect", defect=RACY),
    "racy, strict": ResultSummary("failed", defect=RACY),
    "absent": None,
}


def changes(before, now, *, slow=False, latencies=(None, None)):
    old, new = ({"test": entry} if entry else {} for entry in (before, now))
    baseline = replace(Summary.read(SAMPLE), tests=old, latency=latencies[0])
    return [(c.change, c.regression) for c in compare(baseline, new, latencies[1], slow=slow)]


@pytest.mark.parametrize(
    ("before", "now", "change"),
    [
        ("passed", "failed", "newly failing"),
        ("absent", "failed", "newly failing"),
        ("known", "failed", "newly failing"),
        ("racy", "failed", "newly failing"),
        ("passed", "error", "new error"),
        ("failed", "error", "new error"),
        ("passed", "known", "new known defect"),
        ("passed", "known, strict", "new known defect"),
        ("passed", "skipped", "newly skipped"),
        ("failed", "skipped", "newly skipped"),
        ("passed", "absent", "vanished"),
        ("racy", "absent", "vanished"),
        ("passed", "not run", "vanished"),
    ],
)
def test_regressions(before, now, change):
    assert changes(ENTRIES[before], ENTRIES[now]) == [(change, True)]


@pytest.mark.parametrize("before", ["failed", "error", "known", "known, strict"])
def test_fixes(before):
    assert changes(ENTRIES[before], ENTRIES["passed"]) == [("fixed", False)]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        *((same, same) for same in ENTRIES),
        *product(["racy", "racy, strict"], ["passed", "known"]),
        *product(["passed", "known"], ["racy", "racy, strict"]),
        *product(["absent", "skipped"], ["passed", "known"]),
        ("absent", "skipped"),
        ("known", "known, strict"),
    ],
)
def test_no_change(before, now):
    assert changes(ENTRIES[before], ENTRIES[now]) == []


def test_a_slow_test_vanishes_only_if_it_was_asked_for():
    slow = ResultSummary("passed", "extended", slow=True)
    assert changes(slow, None) == []
    assert changes(slow, None, slow=True) == [("vanished", True)]
    assert changes(replace(slow, profile=None), None) == [("vanished", True)]


@pytest.mark.parametrize(
    ("old", "new", "slower"),
    [([0.01], [1.5], True), ([0.01], [0.9], False), ([2], [9], False), ([0, 0], [0, 14], False)],
)
def test_much_slower_takes_both_a_ratio_and_a_floor(old, new, slower):
    before, now = (ResultSummary("passed", latency=Latency.of(seconds)) for seconds in (old, new))
    assert changes(before, now) == [("much slower", False)] * slower


@pytest.mark.parametrize(("actions", "slower"), [(100, True), (10, False)])
def test_a_whole_run_is_much_slower_only_on_enough_actions(actions, slower):
    latencies = Latency(actions, 0.01, 0.02, 0.1), Latency(actions, 0.01, 3, 3)
    assert changes(None, None, latencies=latencies) == [("much slower", False)] * slower


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_on_windows_is_the_same(tmp_path, encoding):
    (saved := tmp_path / "saved.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    assert read_baseline(saved) == read_baseline(SAMPLE)


def edited(**fields):
    return json.dumps(json.loads(SAMPLE.read_text()) | fields)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is not valid JSON"),
        (SAMPLE.read_text()[:500], "is not valid JSON: .* line "),
        ("[" * 100_000, "is not valid JSON"),
        ("[]", "is not a summary.json"),
        (edited(version=2), "version 2 needs a newer pytest-quota"),
        (edited(tests=[]), "damaged at tests"),
        (edited(tests={"a": {"outcome": "fine"}}), "damaged at tests > a > outcome"),
        (edited(tests={"a": {"outcome": "not run"}}), "no test ran"),
    ],
    ids=range(8),
)
def test_a_damaged_baseline_is_refused_with_the_cause(tmp_path, content, cause):
    (damaged := tmp_path / "damaged.json").write_text(content)
    with pytest.raises(BadInput, match=f"--quota-baseline: .*{cause}"):
        read_baseline(damaged)
