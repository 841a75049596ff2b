from dataclasses import replace
from datetime import datetime

import pytest

from pytest_quota.model import pods
from pytest_quota.model.context import Context
from pytest_quota.model.defects import Defect
from pytest_quota.model.resources import as_text
from pytest_quota.model.rules import Gate

from .builders import amounts, container, demand, pod, rules, sidecar


def requests(manifest, under=None):
    return as_text(pods.demand(manifest, under or rules()).requests)


def limits(manifest, under=None):
    return as_text(pods.demand(manifest, under or rules()).limits)


def test_an_init_container_that_needs_more_than_the_app_containers_sets_the_charge():
    app = container("cpu=100m memory=100Mi", "cpu=150m memory=120Mi")
    init = container("cpu=400m memory=300Mi", "cpu=500m memory=400Mi")
    subject = pod(containers=[app, app], initContainers=[init])
    assert requests(subject) == amounts("cpu=400m memory=300Mi")
    assert limits(subject) == amounts("cpu=500m memory=400Mi")


def test_each_resource_has_its_own_winner():
    inits = [container("cpu=2 memory=1Mi"), container("cpu=1 ephemeral-storage=1Gi")]
    subject = pod("cpu=500m memory=1Gi", initContainers=inits)
    assert requests(subject) == amounts("cpu=2 memory=1Gi ephemeral-storage=1Gi")


def test_an_init_container_runs_beside_the_sidecars_before_it():
    inits = [sidecar("cpu=100m"), container("cpu=200m")]
    assert requests(pod("cpu=100m", initContainers=inits)) == {"cpu": "300m"}
    assert requests(pod("cpu=100m", initContainers=inits[::-1])) == {"cpu": "200m"}


def test_a_container_without_a_limit_adds_nothing():
    assert limits(pod(containers=[container(limits="cpu=1"), container()])) == {"cpu": "1"}


def test_overhead_is_added_to_every_request_but_only_to_limits_that_are_set():
    subject = pod("cpu=1", "cpu=2 memory=0", overhead=amounts("cpu=250m memory=1Mi"))
    assert requests(subject) == amounts("cpu=1250m memory=1Mi")
    assert limits(subject) == amounts("cpu=2250m memory=0")
    assert limits(subject, rules("1.25")) == amounts("cpu=2250m memory=1Mi")
    assert requests(subject, rules("1.20", Defect.OVERHEAD_NOT_CHARGED)) == {"cpu": "1"}


def test_a_pod_level_value_replaces_the_containers_total_of_that_resource_alone():
    subject = pod("cpu=1 memory=1Gi", resources=demand("cpu=3"))
    assert requests(subject) == amounts("cpu=3 memory=1Gi")
    assert requests(subject, rules("1.33")) == amounts("cpu=1 memory=1Gi")


def resizing(desired, allocated, actual, **status):
    reported = {"name": "app", "allocatedResources": {"cpu": allocated}}
    reported["resources"] = demand(f"cpu={actual}")
    return pod(f"cpu={desired}", status={"containerStatuses": [reported], **status})


def with_resize(release):
    return replace(rules(release), gates=rules(release).gates | {Gate.RESIZE})


@pytest.mark.parametrize(
    ("under", "allocated_wins", "actual_wins"),
    [
        (rules("1.32"), "1", "1"),
        (with_resize("1.31"), "3", "2"),
        (with_resize("1.32"), "2", "3"),
        (rules("1.33"), "3", "3"),
    ],
)
def test_what_a_resize_under_way_costs_depends_on_the_release(under, allocated_wins, actual_wins):
    assert requests(resizing(1, allocated=3, actual=2), under) == {"cpu": allocated_wins}
    assert requests(resizing(1, allocated=2, actual=3), under) == {"cpu": actual_wins}


def test_an_infeasible_resize_is_not_charged():
    infeasible = [{"type": "PodResizePending", "reason": "Infeasible"}]
    assert requests(resizing(9, 1, 1)) == {"cpu": "9"}
    assert requests(resizing(9, 1, 1, conditions=infeasible)) == {"cpu": "1"}


def test_moving_cpu_between_containers_costs_less_once_totals_are_compared():
    statuses = [{"name": n, "resources": demand(f"cpu={cpu}")} for n, cpu in (("a", 3), ("b", 1))]
    containers = [container("cpu=1", name="a"), container("cpu=3", name="b")]
    subject = pod(containers=containers, status={"containerStatuses": statuses})
    assert requests(subject, rules("1.36")) == {"cpu": "6"}
    assert requests(subject, rules("1.37")) == {"cpu": "4"}


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (pod(), "BestEffort"),
        (pod("cpu=0 ephemeral-storage=1Gi", overhead={"cpu": "1"}), "BestEffort"),
        (pod(initContainers=[container("memory=1")]), "Burstable"),
        (pod("cpu=1", "cpu=1"), "Burstable"),
        (pod("cpu=1 memory=1Gi", "cpu=1000m memory=1Gi"), "Guaranteed"),
    ],
)
def test_quality_of_service(subject, expected):
    assert pods.qos_class(subject, rules()) == expected


@pytest.mark.parametrize(
    ("second", "correct", "released"), [(10, True, True), (11, False, True), (19, False, False)]
)
def test_a_stuck_pod_is_held_for_a_second_grace_period(second, correct, released):
    stuck = pod()
    stuck["metadata"] |= {"deletionTimestamp": "2025-01-01T00:00:10Z"}
    stuck["metadata"] |= {"deletionGracePeriodSeconds": 8}
    now = datetime.fromisoformat(f"2025-01-01T00:00:{second}Z")
    defective = rules("1.34", Defect.STUCK_POD_HOLDS_QUOTA)
    assert pods.is_live(stuck, Context(rules(), now=now)) is correct
    assert pods.is_live(stuck, Context(defective, now=now)) is released
