"""Behind a balancer, a late API server is no reason to go red, and hides no real defect."""

from contextlib import ExitStack
from threading import Event

import pytest

from tests.rigs.conditions import BALANCERS, established_cluster_quotas, restricted_servers, under
from tests.rigs.runs import SAMPLE, assert_green, run

from . import founding

PROMPT, LATE = 0, 2
LOWERED = "test_status_refresh.py::test_admission_follows_a_lowered_limit"
RANGE_EDITED = "test_limit_range_admission.py::test_an_edit_and_a_deletion_take_effect"
RACE = "test_admission.py::test_racing_creates_stop_exactly_at_the_limit[pods]"
SAMPLES = {
    "three-servers": ("test_cluster_quota_totals.py::test_a_deletion_is_released", LOWERED, RACE),
    "late-server": SAMPLE,
    "very-late-server": (LOWERED, RANGE_EDITED),
    "reconnects": (LOWERED, RACE),
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with restricted_servers(tmp_path_factory.mktemp("policy"), several=True) as started:
        yield started


@pytest.mark.parametrize("condition", BALANCERS)
def test_a_sample_passes(servers, tmp_path, condition):
    with ExitStack() as stack:
        if condition == "three-servers":
            stack.enter_context(established_cluster_quotas(servers))
        connection, options = stack.enter_context(under(servers, tmp_path, condition))
        assert_green(run(tmp_path, *SAMPLES[condition], *options, connection=connection))


@pytest.mark.parametrize(
    ("stale_sends", "options", "outcome", "tolerated"),
    [(1, (), "passed", True), (2, (), "failed", True), (1, ("--quota-strict",), "failed", False)],
    ids=["once", "twice", "strict"],
)
def test_a_stale_verdict_is_forgiven_once_and_counted(
    servers, tmp_path, stale_sends, options, outcome, tolerated
):
    """No probe meets the late server. It gets only the create that follows the raised limit."""
    test = "test_status_refresh.py::test_admission_follows_a_raised_limit"
    edited, stale = Event(), [LATE] * stale_sends

    def pick(request):
        if (request.method, request.name) == ("PATCH", "resourcequota-1") and not edited.is_set():
            stack.enter_context(servers.late_by(3))
            edited.set()
        if (request.method, request.plural) == ("POST", "pods") and edited.is_set() and stale:
            return stale.pop()
        return None if request.path == "/api" else PROMPT

    with ExitStack() as stack:
        connection = stack.enter_context(servers.balancer(tmp_path, "request", pick=pick))
        result = run(tmp_path, test, *options, connection=connection)
    assert result.outcomes == {f"suites/{test}": outcome}, result.output
    assert (f"stale-verdict ({stale_sends})" in result.output) == tolerated, result.output


@pytest.mark.parametrize("bug", founding.REPORTS)
def test_a_founding_bug_is_caught_under_three_conditions_at_once(servers, tmp_path, bug):
    conditions = ["late-server", "template", "one-namespace"]
    if not founding.can_show(bug, conditions):
        conditions[-1] = "namespace-label"
    found = founding.replay(bug, servers, tmp_path, conditions)
    assert found.verdict == "caught", found.output
