from itertools import product

import pytest

from pytest_quota.model.defects import Defect
from pytest_quota.model.errors import NotModelled
from pytest_quota.model.quantity import ONE
from pytest_quota.model.rollout import Budget, Mix, Rollout, RolloutOutcome, budgets
from pytest_quota.model.rules import Rules
from pytest_quota.simulation.lone import course

from .builders import pod, quota, rolling, state_of, workload

RULES = Rules.of().with_defects(Defect.DEPLOYMENT_CONFIG_STALLS)


@pytest.mark.parametrize(
    ("replicas", "strategy", "surge", "unavailable"),
    [
        (None, {}, 1, 0),
        (3, {}, 1, 0),
        (4, {}, 1, 1),
        (10, {}, 3, 2),
        (2, rolling(0, "10%"), 0, 1),
        (2, rolling(5, 7), 5, 2),
        (6, {"type": "Recreate"}, 0, 6),
    ],
)
def test_surge_rounds_up_and_unavailability_down(replicas, strategy, surge, unavailable):
    read = Rollout.read(workload("Deployment", replicas=replicas, strategy=strategy), RULES)
    assert (read.surge, read.unavailable) == (surge, unavailable)


@pytest.mark.parametrize(
    ("pace", "surge", "unavailable"),
    [
        ({}, 2, 2),
        ({"maxSurge": 1}, 1, 0),
        ({"maxUnavailable": 1}, 0, 1),
        ({"maxSurge": "0%"}, 0, 2),
        ({"maxUnavailable": 0}, 2, 0),
    ],
)
def test_a_deployment_configs_pace_is_what_openshift_stores(pace, surge, unavailable):
    config = workload("DeploymentConfig", replicas=8, strategy={"rollingParams": pace})
    read = Rollout.read(config, RULES)
    assert (read.surge, read.unavailable) == (surge, unavailable)


def test_a_custom_strategy_is_not_modelled():
    with pytest.raises(NotModelled):
        Rollout.read(workload("DeploymentConfig", strategy={"type": "Custom"}), RULES)


def eight_replicas(kind, surge, unavailable="25%"):
    key = "rollingParams" if kind == "DeploymentConfig" else "rollingUpdate"
    return Rollout.read(
        workload(kind, replicas=8, strategy=rolling(surge, unavailable, key)), RULES
    )


def at_the_limit(new="cpu=490m memory=251Mi"):
    """The figures of bug 1415196."""
    old = [pod(limits="cpu=488m memory=250Mi", name=str(index)) for index in range(8)]
    return budgets(
        state_of(quota("limits.cpu=4 limits.memory=2Gi"), *old), old[0], pod(limits=new), 8
    )


def test_a_deployment_config_stalls_at_its_first_surge():
    rollout = eight_replicas("DeploymentConfig", "25%")
    assert course(rollout, at_the_limit()) == (RolloutOutcome.STALLS, [Mix(8, 2)])


def test_without_surge_it_completes():
    rollout = eight_replicas("DeploymentConfig", 0)
    assert course(rollout).asked == [(6, 2), (4, 4), (2, 6), (0, 8)]
    assert course(rollout, at_the_limit()).outcome is RolloutOutcome.COMPLETES


def test_with_new_pods_that_fit_beside_the_old_it_completes():
    rollout = eight_replicas("DeploymentConfig", "25%")
    assert course(rollout).asked == [(8, 2), (4, 6), (0, 8)]
    assert course(rollout, at_the_limit("cpu=40m memory=20Mi")).outcome is RolloutOutcome.COMPLETES


@pytest.mark.parametrize(
    ("surge", "unavailable", "outcome"),
    [
        ("25%", "25%", RolloutOutcome.SLOWED),
        (0, "25%", RolloutOutcome.COMPLETES),
        ("25%", 0, RolloutOutcome.STALLS),
    ],
)
def test_a_deployment_with_the_same_figures(surge, unavailable, outcome):
    rollout = eight_replicas("Deployment", surge, unavailable)
    assert course(rollout, at_the_limit()).outcome is outcome


def simulate_deployment(replicas, surge, unavailable, fits):
    """The controller plans on desired counts; its ReplicaSet makes the pods that fit."""
    old, desired, new = replicas, 0, 0
    while True:
        before = old, desired, new
        desired = max(desired, min(replicas, replicas + surge - old))
        while new < desired and fits(old, new + 1):
            new += 1
        if old and old + new > replicas - unavailable:
            old -= 1
        if (old, desired, new) == before:
            return new == replicas


def simulate_deployer(replicas, surge, unavailable, fits):
    """Each round scales up, waits for every new pod, and only then scales down."""
    old, new = replicas, 0
    while new < replicas:
        while new < replicas and old + new < replicas + surge:
            if not fits(old, new + 1):
                return False
            new += 1
        while old and old + new > replicas - unavailable:
            old -= 1
    return True


@pytest.mark.parametrize(
    ("surges_first", "simulate"), [(False, simulate_deployment), (True, simulate_deployer)]
)
def test_the_controller_stalls_exactly_when_a_plain_loop_does(surges_first, simulate):
    outcomes = set()
    for replicas, surge, old, new in product(range(1, 6), range(3), range(3), range(1, 4)):
        for unavailable, room in product(range(not surge, replicas + 1), range(18)):
            pace = replicas, surge, unavailable
            finishes = simulate(*pace, lambda o, n: o * old + n * new <= room)  # noqa: B023
            budget = Budget("q", "cpu", ONE * room, ONE * old, ONE * new)
            outcome = course(Rollout(*pace, surges_first), [budget]).outcome
            assert finishes == (outcome is not RolloutOutcome.STALLS), (pace, budget)
            outcomes.add(outcome)
    assert outcomes >= {RolloutOutcome.STALLS, RolloutOutcome.COMPLETES}
