"""Summaries of runs that never happened, for what depends on a summary alone."""

from dataclasses import replace

from pytest_quota.config.options import PROFILES
from pytest_quota.reporting.summary import DefectRef, ResultSummary, Summary
from pytest_quota.reporting.verdict import Circumstances, concluded, profile_verdict

from .conftest import SAMPLE

LEAK = DefectRef("leak", "https://example.com/1", False)


def result(outcome, profile="core", **fields):
    return ResultSummary(
        outcome, profile, defect=LEAK if outcome == "known defect" else None, **fields
    )


def summary_of(*results, code=0, circumstances=None, **fields):
    tests = {f"test_a.py::test_{number}": each for number, each in enumerate(results)}
    profiles = {
        name: profile_verdict([each for each in results if each.profile == name], 0)
        for name in PROFILES
    }
    fields = {"tests": tests, "profiles": profiles, "changes": None, "exit_code": code} | fields
    return concluded(replace(Summary.read(SAMPLE), **fields), circumstances or Circumstances())
