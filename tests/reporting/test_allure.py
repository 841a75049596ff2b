"""The Allure results of a run with every outcome."""

import base64
import json
import re
from operator import itemgetter
from xml.etree import ElementTree

import pytest

from pytest_quota.commands.main import main
from pytest_quota.reporting.allure_naming import title

from .conftest import MARKUP, SECRET, results_in

BUG = "https://bugzilla.redhat.com/show_bug.cgi?id="
DUPLICATE = "Known defect: Duplicate (duplicate-forbidden)"
MISCOUNTED = "Miscounted (bug 1359699)"


@pytest.fixture(scope="module")
def results(mixed):
    """Of each test's last attempt."""
    return {
        result["name"].removeprefix("Regression: "): result
        for result in sorted(results_in(mixed.reports / "allure-results"), key=itemgetter("start"))
    }


def labels(result):
    return {label["name"]: label["value"] for label in result["labels"]}


def test_titles_and_statuses(results):
    assert {name: result["status"] for name, result in results.items()} == {
        MISCOUNTED: "failed",
        "Refused as predicted": "passed",
        DUPLICATE: "skipped",
        "Of another release": "skipped",
        "Lacking": "skipped",
        "Crash": "broken",
        "On a stand in (stand-in)": "passed",
        "Second attempt": "passed",
        "Tolerated": "passed",
        "Teardown": "broken",
        "Failure and teardown": "failed",
        "Hostile [<i>case</i>]": "broken",
    }


def test_groups_severity_and_links(results):
    wanted = {"parentSuite": "core", "suite": "Every outcome", "severity": "critical"}
    assert wanted.items() <= labels(results[MISCOUNTED]).items()
    assert "host" not in labels(results[MISCOUNTED])
    assert labels(results["Teardown"])["parentSuite"] == "your tests"
    assert [link["url"][-11:] for link in results[MISCOUNTED]["links"]] == ["?id=1359699"]
    assert results[DUPLICATE]["links"][0]["url"].endswith("/issues/106842")


def test_a_pass_has_a_step_for_each_action_and_nothing_bulky(results):
    passed = results["Refused as predicted"]
    assert [(step["name"].partition(" quota-")[0], step["status"]) for step in passed["steps"]] == [
        ("a step of the user's", "passed"),
        ("create ResourceQuota/none", "passed"),
        ("create Pod/one", "passed"),
        ("recount", "passed"),
    ]
    assert "attachments" not in passed


def test_a_failure_has_its_evidence(mixed, results):
    failure = results[MISCOUNTED]
    assert "\n" not in failure["statusDetails"]["message"]
    assert re.search(r"requests.cpu +400m +700m +\+300m", failure["descriptionHtml"])
    assert failure["steps"][-1]["status"] == "failed"
    evidence = {
        each["name"]: (mixed.reports / "allure-results" / each["source"]).read_text()
        for each in failure["attachments"]
    }
    chart = list(ElementTree.fromstring(evidence["Status timeline"]).itertext())
    assert {"compute: used requests.cpu", "at the failure: expected 400m, live 700m"} <= set(chart)
    assert "kind: Secret" in evidence["Manifests"]
    assert f"Pod/web Noticed: {MARKUP}" in evidence["Events"]
    assert "compute used requests.cpu 400m" in evidence["Reproduce with kubectl"]


def test_whatever_did_not_pass_has_a_step_that_says_so(results):
    for name in ("Failure and teardown", "Teardown", DUPLICATE, "Hostile [<i>case</i>]"):
        assert results[name]["status"] in [step["status"] for step in results[name]["steps"]]


def test_each_message_opens_with_its_category(mixed, results):
    categories = json.loads((mixed.reports / "allure-results/categories.json").read_text())

    def category(message):
        return next(each["name"] for each in categories if re.match(each["messageRegex"], message))

    message = results[MISCOUNTED]["statusDetails"]["message"]
    assert category(message) == "Regressions"
    assert category(message.removeprefix("Regression: newly failing. ")) == "Wrong accounting"
    assert category(results[DUPLICATE]["statusDetails"]["message"]) == "Known defects"


def test_markers_that_steer_the_run_are_no_tags(results):
    tags = {
        each["value"] for r in results.values() for each in r["labels"] if each["name"] == "tag"
    }
    assert tags == {"stand-in: cluster-quota"}


@pytest.mark.parametrize(
    ("test", "bugs", "shown"),
    [
        ("test_totals.py::test_the_report", [f"{BUG}2", f"{BUG}1"], "Bug 1, 2. Totals: the report"),
        ("test_status_refresh.py::A::test_the_report", [], "Status refresh: the report"),
        ("test_a.py::test_the_reports_advice", [f"{BUG}1"], "Bug 1. A: the report's advice"),
        ("test_a.py::test_b[x::y]", ["https://example.com/issues/7"], "B [x::y] (bug 7)"),
        ("test_a.py::test_b", ["https://example.com/wiki"], "B"),
        ("test_a.py::test_b", ["duplicate-forbidden"], "B (bug duplicate-forbidden, 106842)"),
    ],
)
def test_titles(test, bugs, shown):
    assert title(test, bugs) == shown


def test_no_secret_is_in_any_file(mixed):
    written = [file.read_text() for file in mixed.reports.rglob("*") if file.is_file()]
    assert len(written) > 10
    for secret in (SECRET, base64.b64encode(SECRET.encode()).decode()):
        assert not any(secret in text for text in written)


def test_without_node_it_says_how_to_get_the_page(mixed, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["report", "--quota-reports", str(mixed.reports)]) == 0
    assert "it takes Node.js" in capsys.readouterr().out


def test_without_a_run_there_is_no_page(tmp_path, capsys):
    assert main(["report", "--quota-reports", str(tmp_path)]) == 2
    assert "has no summary.json" in capsys.readouterr().err
