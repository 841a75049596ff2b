"""The mutants that run among the tests. `python -m tests.mutants` runs them all."""

import re
from collections import defaultdict

import pytest

from pytest_quota.model.kinds import POD

from . import MUTANTS
from .hunt import Case, Hunt, hunt
from .rig import FIRST_COUNT, RELEASE

REPORTS = {
    "init-containers-not-charged": "test_init_containers::test_the_report",
    "status-ignores-an-edit": "test_status_refresh::test_the_report",
    "limit-range-compares-whole-cpus": "test_limit_range_defaults::test_the_report",
    "rollout-waits-for-its-surge": "test_rolling_update::test_the_report_as_a_deployment",
    "cluster-total-drifts": "test_cluster_quota_totals::test_the_report",
    "cluster-total-wrong-for-one-revision": "test_cluster_quota_totals::test_the_report",
    "cluster-quota-keeps-a-deleted-namespace": "test_cluster_quota_totals::test_the_report",
}


def caught(name, plane):
    found = hunt(MUTANTS[name], plane)
    assert found.verdict == "caught", found.output
    return found


@pytest.mark.parametrize("name", REPORTS)
@pytest.mark.slow
def test_a_founding_bug_fails_the_replay_of_its_report(plane, name):
    assert [case.test for case in caught(name, plane).having("failure")] == [REPORTS[name]]


@pytest.mark.parametrize("name", [n for n, m in MUTANTS.items() if m.kind == "inside a tolerance"])
def test_no_tolerance_hides_a_defect(plane, name):
    caught(name, plane)


def test_a_first_count_that_misses_the_last_object_once_is_tolerated(plane):
    def plant(rig):
        missed = iter([1])
        rig.miscount("services", [FIRST_COUNT], lambda _, new: new - next(missed, 0))

    found = hunt(MUTANTS["first-count-always-misses-the-last-object"]._replace(plant=plant), plane)
    assert found.verdict == "survived", found.output
    assert "late-first-count (1)" in found.output, found.output


def test_a_charge_that_is_lost_while_a_controller_makes_more_pods_is_tolerated(plane):
    """As when the recount of every five minutes falls among them. No revision shows all 20."""

    def plant(rig):
        # For each namespace, since controllers that earlier tests left blocked keep creating too.
        once = defaultdict(lambda: iter([True]))

        def lose_one(_, request):
            namespace = request["namespace"]
            if len(rig.client.list(POD, namespace)) >= 3 and next(once[namespace], False):
                rig.shift_usage(namespace, "pods", -1)

        rig.mutate("pods", "CREATE", lose_one)

    found = hunt(MUTANTS["controllers-pods-charged-twice"]._replace(plant=plant), plane)
    assert found.verdict == "survived", found.output
    assert "lost-charge (1)" in found.output, found.output


def test_racing_deletes_that_only_a_recount_releases_are_tolerated(plane):
    def plant(rig):
        rig.miscount("configmaps", [RELEASE], max)

    found = hunt(MUTANTS["racing-deletes-never-released"]._replace(plant=plant), plane)
    assert not found.having("failure"), found.output
    assert "controller-back-off (1)" in found.output, found.output


@pytest.mark.parametrize("name", ["quota-admission-off", "quota-controller-off"])
@pytest.mark.slow
def test_dead_quota_ends_the_default_run_after_two_timeouts(name):
    found = caught(name, plane=None)
    assert "pytest-quota stopped the run" in found.output
    assert len(found.having("failure")) == 2


def test_admission_that_quotes_old_figures_is_called_late(plane):
    def stale(status):
        return {"message": re.sub(r"(used: count/podtemplates)=\d+", r"\1=1", status["message"])}

    mutant = MUTANTS["every-config-map-charge-lost"]._replace(
        plant=lambda rig: rig.reword("pytest-quota-sentinel", stale),
        symptom="an API server's cache is late",
    )
    found = hunt(mutant, plane)
    assert found.verdict == "caught", found.output


def test_a_cluster_without_the_limit_ranger_is_red():
    caught("limit-ranger-off", plane=None)


@pytest.mark.parametrize(
    ("exit_code", "outcome", "message", "verdict"),
    [
        (1, "failure", "Is the LimitRanger admission plugin on?", "caught"),
        (1, "failure", "status differs from the model", "other symptom"),
        (1, "error", "Is the LimitRanger admission plugin on?", "error"),
        (3, "passed", "", "error"),
        (0, "skipped", "Is the LimitRanger admission plugin on?", "skipped"),
        (0, "passed", "", "survived"),
    ],
)
def test_only_a_failure_with_the_symptom_is_a_catch(exit_code, outcome, message, verdict):
    cases = [Case("a test", outcome, message)]
    assert Hunt(MUTANTS["limit-ranger-off"], exit_code, cases, 0, "").verdict == verdict
