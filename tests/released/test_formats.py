"""A stored sample of each version 1 format."""

import json

import pytest

from pytest_quota.commands.main import main
from pytest_quota.explorer.case_file import read_case
from pytest_quota.model.release import Release
from pytest_quota.reporting.summary import Summary
from pytest_quota.waivers import read_waivers

from . import STORED

# Advice and guesses may get better. They must still be there, and be of the same type.
MAY_IMPROVE = {"notes", "reason", "remedy", "message", "fixes", "causes", "used_at_most"}


def lost(then, now, path="", free=()):
    """The paths of the stored values that are missing or different now."""
    if type(then) is not type(now):
        return [path]
    if path.rpartition("/")[2] in free:
        return []
    if isinstance(then, list):
        return lost(dict(enumerate(then)), dict(enumerate(now)), path, free)
    if not isinstance(then, dict):
        return [] if then == now else [path]
    return [
        found
        for key, value in then.items()
        for found in lost(value, now.get(key, ...), f"{path}/{key}", free)
    ]


def test_a_summary_opens_whole():
    stored = json.loads((STORED / "summary.json").read_text())
    read = json.loads(Summary.read(STORED / "summary.json").as_json())
    assert lost(stored, read, free={"version"}) == []


def test_a_case_file_opens_whole():
    text = (STORED / "case.yaml").read_text()
    assert len(read_case(STORED / "case.yaml").steps) == text.count("\n- ")


def test_waivers_open_whole():
    first, second = read_waivers(STORED / "waivers.yaml")
    test, symptom = "suites/test_services.py::x[LoadBalancer]", "used services.loadbalancers 1 0"
    covered = [minor for minor in range(30, 34) if first.covers(test, Release(1, minor), symptom)]
    assert covered == [31, 32]
    assert (first.id, first.intermittent) == ("OPS-1234", True)
    assert (second.id, second.link) == ("77", "https://tracker.example.com/77")


@pytest.mark.parametrize("command", ["check check-input.yaml", "audit --from audit-input.yaml"])
def test_the_json_of_a_command_keeps_its_fields(command, capsys, monkeypatch):
    monkeypatch.chdir(STORED)
    assert main([*command.split(), "--kube-version", "1.34", "-o", "json"]) == 1
    stored = json.loads((STORED / f"{command.split()[0]}.json").read_text())
    assert lost(stored, json.loads(capsys.readouterr().out), free=MAY_IMPROVE) == []
