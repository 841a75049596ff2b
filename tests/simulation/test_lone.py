from itertools import product

import pytest

from pytest_quota.model.defects import Defect
from pytest_quota.model.rollout import PodCounts, Rollout, RolloutOutcome
from pytest_quota.model.rules import Rules
from pytest_quota.model.workloads import pod_of
from pytest_quota.simulation.lone import pods_that_fit, rollout_of

from ..check.applications import database
from ..model.builders import claim, pod, quota, rolling, state_of, used, workload

RULES = Rules.of().with_defects(Defect.DEPLOYMENT_CONFIG_STALLS)


@pytest.mark.parametrize("kind", ["Deployment", "Job", "StatefulSet"])
def test_old_pods_stay_and_what_is_undone_frees_its_room(kind):
    owner, held = workload(kind, "cpu=2"), [pod("cpu=3", name="old"), pod("cpu=2", name="new")]
    state = state_of(quota("cpu=8"), *held)
    assert pods_that_fit(state, (), owner, pod_of(owner), PodCounts(1, 5), held[1:]) == 3


def test_a_stateful_sets_pods_need_their_claims():
    owner, state = database(5), state_of(quota("requests.storage=3Gi"), claim("2Gi", "data-db-1"))
    assert pods_that_fit(state, (), owner, pod_of(owner), PodCounts(0, 5), ()) == 2


def eight_replicas(kind, surge, unavailable="25%"):
    key = "rollingParams" if kind == "DeploymentConfig" else "rollingUpdate"
    return Rollout.read(
        workload(kind, replicas=8, strategy=rolling(surge, unavailable, key)), RULES
    )


def at_the_limit(pace, new="cpu=490m memory=251Mi"):
    """The figures of bug 1415196."""
    state = state_of(quota("limits.cpu=4 limits.memory=2Gi"))
    return rollout_of(state, pace, pod(limits="cpu=488m memory=250Mi"), pod(limits=new))


def test_a_deployment_config_stalls_at_its_first_surge():
    outcome, (asked, state) = at_the_limit(eight_replicas("DeploymentConfig", "25%"))
    assert (outcome, asked, used(state)["limits.cpu"]) == (RolloutOutcome.STALLS, (8, 2), "3904m")


def test_without_surge_it_completes():
    assert at_the_limit(eight_replicas("DeploymentConfig", 0)).outcome is RolloutOutcome.COMPLETES


def test_with_new_pods_that_fit_beside_the_old_it_completes():
    pace = eight_replicas("DeploymentConfig", "25%")
    assert at_the_limit(pace, "cpu=40m memory=20Mi").outcome is RolloutOutcome.COMPLETES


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
    assert at_the_limit(rollout).outcome is outcome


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
    outcomes, states = set(), [state_of(quota(f"cpu={room}")) for room in range(18)]
    for replicas, surge, old, new in product((1, 2, 5), range(3), range(3), (1, 3)):
        for unavailable, room in product(range(not surge, replicas + 1), range(18)):
            pace = replicas, surge, unavailable
            finishes = simulate(*pace, lambda o, n: o * old + n * new <= room)  # noqa: B023
            pods = pod(f"cpu={old}"), pod(f"cpu={new}")
            outcome = rollout_of(states[room], Rollout(*pace, surges_first), *pods).outcome
            assert finishes == (outcome is not RolloutOutcome.STALLS), (pace, room, old, new)
            outcomes.add(outcome)
    assert outcomes >= {RolloutOutcome.STALLS, RolloutOutcome.COMPLETES}
