"""A sample of the suites under each condition of users' clusters. `make soak` runs them whole."""

import json

import pytest

from tests.rigs import tenancy
from tests.rigs.conditions import under
from tests.rigs.runs import SAMPLE, assert_green, run

NEEDS_A_BARE_POD = "test_must_specify.py::test_a_quota_demands_nothing_outside_its_scope"
NEEDS_ROOM = "test_admission.py::test_racing_creates_under_two_quotas_stop_at_the_tighter"
NEEDS_NO_RANGE = "test_limit_range_admission.py::test_an_edit_and_a_deletion_take_effect"
NEEDS_ONE_DEFAULT = "test_limit_range_admission.py::test_only_what_is_missing_is_filled_in"
NEEDS_ITS_OWN_CPU = "test_admission.py::test_racing_creates_stop_exactly_at_the_limit[cpu]"
STALLS = "test_rolling_update.py::test_with_no_unavailability_it_stalls_until_the_quota_is_raised"
FEW = (SAMPLE[0], "test_status_refresh.py::test_admission_follows_a_raised_limit", NEEDS_ROOM)

# A quick run can end before a late template has come, and then rightly skips nothing.
AWAITS_TEMPLATE = "test_awaits_template.py"
_AWAITS_TEMPLATE = """
from kubernetes import client, watch

def test_the_runs_oldest_namespace_gets_its_range(quota_namespace, quota_api_client):
    oldest = quota_namespace.name.rsplit("-", 2)[0]
    ranges = client.CoreV1Api(quota_api_client).list_namespaced_limit_range
    assert next(watch.Watch().stream(ranges, oldest, resource_version="0", timeout_seconds=60))
"""

# Conditions share a run where none hides another. Each has the tests that it skips, and why.
SAMPLES = {
    "template+namespace-label+node-selectors+idle-autoscaler+least-memory": (
        (*SAMPLE, NEEDS_A_BARE_POD, NEEDS_ONE_DEFAULT),
        dict.fromkeys(
            (NEEDS_A_BARE_POD, NEEDS_ONE_DEFAULT, NEEDS_ROOM, NEEDS_NO_RANGE, STALLS),
            "the platform's",
        ),
    ),
    "limits-422+unlistable-kinds": (
        (*SAMPLE, NEEDS_A_BARE_POD),
        {NEEDS_A_BARE_POD: "ValidatingAdmissionPolicy 'limits'"},
    ),
    "limits-403+template-late-once": ((AWAITS_TEMPLATE, *FEW), {NEEDS_ROOM: "the platform's"}),
    "late-template": ((AWAITS_TEMPLATE, *FEW), {NEEDS_ROOM: "the platform's"}),
    "filled-in-requests+overwritten-statuses": (
        (*FEW, NEEDS_A_BARE_POD, STALLS),
        {NEEDS_A_BARE_POD: "webhooks change"},
    ),
    "sidecar+late-objects": (
        (*FEW, STALLS, SAMPLE[7], NEEDS_ITS_OWN_CPU),
        {NEEDS_ITS_OWN_CPU: "webhooks change"},
    ),
}


def skip_reasons(folder):
    tests = json.loads((folder / "reports" / "summary.json").read_text())["tests"]
    skipped = {name: test for name, test in tests.items() if test["outcome"] == "skipped"}
    return {name.removeprefix("suites/"): test["reason"] for name, test in skipped.items()}


def test_each_condition_has_a_sample():
    sampled = {name for conditions in SAMPLES for name in conditions.split("+")}
    # test_tenancy.py has the first, and test_scheduling.py the others.
    elsewhere = {"rewritten-requests", "overwritten-scheduler", "released-pods"}
    assert tenancy.CONDITIONS.keys() - sampled == elsewhere


@pytest.mark.parametrize("conditions", SAMPLES)
def test_only_the_tests_whose_premise_is_broken_are_skipped(lone_server, tmp_path, conditions):
    tests, skips = SAMPLES[conditions]
    (tmp_path / AWAITS_TEMPLATE).write_text(_AWAITS_TEMPLATE)
    with under(lone_server, tmp_path, *conditions.split("+")) as (connection, options):
        result = run(tmp_path, *tests, *options, connection=connection)
    assert_green(result, skips=True)
    reasons = skip_reasons(tmp_path)
    assert reasons.keys() == skips.keys(), result.output
    assert all(words in reasons[test] for test, words in skips.items()), result.output
    assert "conformant" not in result.output
