"""The Allure results of a run with every outcome, and the page that is made of them."""

import base64
import json
import os
import re
import shutil
import subprocess
from html import escape
from xml.etree import ElementTree

import pytest

from pytest_quota.commands.main import main

from .conftest import SECRET, results_in

MARKUP = "<img src=x onerror="


@pytest.fixture(scope="module")
def results(mixed):
    return {result["name"]: result for result in results_in(mixed.reports / "allure-results")}


@pytest.fixture(scope="module")
def page(mixed, tmp_path_factory):
    if not (shutil.which("npx") or shutil.which("allure")):
        pytest.skip("needs Node.js or Allure")
    reports = shutil.copytree(mixed.reports, tmp_path_factory.mktemp("page") / "reports")
    assert main(["report", "--quota-reports", str(reports)]) == 0
    return reports / "index.html"


def labels(result):
    return {label["name"]: label["value"] for label in result["labels"]}


def embedded(page):
    files = re.findall(r"""d\(["']([^"']+)["'],["']([^"']*)["']\)""", page.read_text())
    return {name: base64.b64decode(content).decode() for name, content in files}


def test_titles_and_statuses(results):
    assert {name: result["status"] for name, result in results.items()} == {
        "Miscounted": "failed",
        "Refused as predicted": "passed",
        "Duplicate": "skipped",
        "Lacking": "skipped",
        "Crash": "broken",
        "On a stand in (stand-in)": "passed",
        "Teardown": "broken",
        "Failure and teardown": "failed",
        "Hostile [<i>case</i>]": "broken",
    }


def test_groups_severity_and_links(results):
    wanted = {"parentSuite": "core", "suite": "Every outcome", "severity": "critical"}
    assert wanted.items() <= labels(results["Miscounted"]).items()
    assert "host" not in labels(results["Miscounted"])
    assert labels(results["Teardown"])["parentSuite"] == "your tests"
    assert [link["url"][-11:] for link in results["Miscounted"]["links"]] == ["?id=1359699"]
    assert results["Duplicate"]["links"][0]["url"].endswith("/issues/106842")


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
    failure = results["Miscounted"]
    assert re.search(r"requests.cpu +400m +700m +\+300m", failure["statusDetails"]["message"])
    assert failure["steps"][-1]["status"] == "failed"
    evidence = {
        each["name"]: (mixed.reports / "allure-results" / each["source"]).read_text()
        for each in failure["attachments"]
    }
    chart = list(ElementTree.fromstring(evidence["Status timeline"]).itertext())
    assert chart[:3] == ["compute: used requests.cpu", "expected 400m", "live 700m"]
    assert "kind: Secret" in evidence["Manifests"]
    assert f"Pod/web Noticed: {MARKUP}" in evidence["Events"]
    assert "describe resourcequota" in evidence["Reproduce with kubectl"]


def test_no_secret_is_in_any_file(mixed):
    written = [file.read_text() for file in mixed.reports.rglob("*") if file.is_file()]
    assert len(written) > 10
    for secret in (SECRET, base64.b64encode(SECRET.encode()).decode()):
        assert not any(secret in text for text in written)


def test_the_page_has_the_categories_and_the_environment(page):
    files = embedded(page)
    categories = json.loads(files["widgets/categories.json"])["items"]
    assert {each["name"]: each["statistic"]["total"] for each in categories} == {
        "Wrong accounting": 1,
        "Known defects": 1,
        "Infrastructure errors": 3,
        "Other failures": 1,
        "Skipped": 1,
    }
    environment = {e["name"]: e["values"] for e in json.loads(files["widgets/environment.json"])}
    assert environment["Profiles"][0].startswith("core: failed; limit-range: conformant with")
    assert environment["Cluster"] == ["embedded control plane"]
    assert environment["Stand-ins"] == ["cluster-quota, node"]


def test_the_page_stands_alone(page):
    html = page.read_text()
    assert "Content-Security-Policy" in html
    assert "googletagmanager" not in html
    assert not re.search(r"""(src|href)=["'](?!data:)""", html)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_hostile_names_stay_text(page, tmp_path):
    cases = (json.loads(text) for name, text in embedded(page).items() if "test-" in name)
    uid = next(case["uid"] for case in cases if case["name"].startswith("Hostile"))
    flags = "headless disable-gpu disable-background-networking disable-component-update dump-dom"
    command = [
        *("chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--virtual-time-budget=10000", f"{page.as_uri()}#testresult/{uid}"),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    assert escape("Hostile [<i>case</i>]") in shown
    assert escape(f"Could not find out: {MARKUP}") in shown
    assert "<title>Quota: failed</title>" in shown


def test_without_node_it_says_how_to_get_the_page(mixed, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["report", "--quota-reports", str(mixed.reports)]) == 0
    assert "it takes Node.js" in capsys.readouterr().out


def test_without_a_run_there_is_no_page(tmp_path, capsys):
    assert main(["report", "--quota-reports", str(tmp_path)]) == 2
    assert "has no summary.json" in capsys.readouterr().err


def test_no_page_replaces_a_strangers_or_hides_lost_results(page, tmp_path, capsys):
    reports = shutil.copytree(page.parent, tmp_path / "reports")
    next((reports / "allure-results").glob("*-result.json")).unlink()
    assert main(["report", "--quota-reports", str(reports)]) == 2
    assert "lacks the results of 1 test" in capsys.readouterr().err

    (reports / "index.html").write_text("mine")
    assert main(["report", "--quota-reports", str(reports)]) == 2
    assert "was not written by pytest-quota" in capsys.readouterr().err
    assert (reports / "index.html").read_text() == "mine"
