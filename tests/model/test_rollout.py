import pytest

from pytest_quota.model.defects import Defect
from pytest_quota.model.errors import NotModelled
from pytest_quota.model.rollout import Rollout
from pytest_quota.model.rules import Rules

from .builders import rolling, workload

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
