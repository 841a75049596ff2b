import json
import os
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest
import yaml
from junitparser import JUnitXml

from pytest_quota.commands.main import main

from ..model.builders import pod, quota

FILE = "my app, 100%: é.yaml"
NAME = "p\n::error::<b>[x](y){0}%0A\x1b"


@pytest.fixture
def output(files, capsys):
    files({FILE: f"{json.dumps(quota('cpu=1'))}\n{json.dumps(pod('cpu=2', name=NAME))}"})

    def run(format):
        assert main(["check", FILE, "-o", format]) == 1
        return capsys.readouterr().out

    return run


def test_sarif(output):
    (run,) = json.loads(output("sarif"))["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert all(rule["fullDescription"] and rule["help"] for rule in run["tool"]["driver"]["rules"])
    assert r"\[x\](y){{0}}" in result["message"]["text"]
    where = result["locations"][0]["physicalLocation"]
    assert re.fullmatch(r"[\w%.]+", uri := where["artifactLocation"]["uri"], re.ASCII)
    assert (unquote(uri), where["region"]["startLine"]) == (FILE, 2)


def test_sarif_against_its_schema(output):
    if not (schema := os.environ.get("SARIF_SCHEMA")):
        pytest.skip("set SARIF_SCHEMA to the path of OASIS's sarif-schema-2.1.0.json")
    written = json.loads(output("sarif"))
    jsonschema.validate(written, json.loads(Path(schema).read_text()))


def test_junit(output):
    (suite,) = JUnitXml.fromstring(output("junit").encode())
    failed, passed = suite
    assert (suite.tests, suite.failures, passed.is_passed) == (2, 1, True)
    assert "<b>[x](y){0}" in failed.name
    assert "exceeded quota" in failed.result[0].text


def test_github_annotations(output):
    error, *others = output("github").splitlines()
    assert error.startswith("::error file=my app%2C 100%25%3A é.yaml,line=2,title=")
    assert "{0}%250A\\x1b" in error
    assert others and all(line.startswith("::notice ") for line in others)


def test_the_pre_commit_hook_checks_all_that_its_arguments_name(files):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = [*shlex.split(hook["entry"])[1:], "."]
    files({"quota.yaml": quota("cpu=1"), "app/pod.yml": pod("cpu=1")})
    assert re.search(hook["files"], "app/pod.yml") and main(command) == 0
    files({"app/pod.yml": pod("cpu=2")})
    assert main(command) == 1
