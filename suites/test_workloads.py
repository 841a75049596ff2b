"""A workload is admitted whatever its size. It is its pods that quota refuses."""

import pytest

from pytest_quota.harness.blocking import await_fill
from pytest_quota.manifests import container, pod, resource_quota, workload

from .support import cpu, hard

pytestmark = pytest.mark.quota_profile("rollout")

THREE_PODS = {
    "ReplicationController": {"replicas": 3},
    "ReplicaSet": {"replicas": 3},
    "StatefulSet": {"replicas": 3, "podManagementPolicy": "Parallel"},
    "Job": {"parallelism": 3},
}


def has_failure(stored):
    return any(each["type"] == "ReplicaFailure" for each in stored["status"].get("conditions", []))


@pytest.mark.parametrize("kind", THREE_PODS)
def test_a_controller_stops_at_the_quota(quota_namespace, stage, kind):
    quota_namespace.create(resource_quota({"pods": "2"}))
    stored = quota_namespace.create(workload(kind, **THREE_PODS[kind]))
    assert await_fill(stage, stored, wanted=3) == 2


def test_a_controllers_pods_are_charged_like_any_other(quota_namespace, stage):
    quota = quota_namespace.create(resource_quota({"requests.cpu": "1"}))
    template = pod(requests=cpu("100m"), init=[container(cpu("400m"))])
    await_fill(
        stage, quota_namespace.create(workload("ReplicaSet", template, replicas=3)), wanted=3
    )
    quota_namespace.assert_used(quota, {"requests.cpu": "800m"})


@pytest.mark.parametrize("kind", ["ReplicationController", "ReplicaSet"])
def test_the_failure_condition_clears_after_scaling_down(quota_namespace, stage, kind):
    quota_namespace.create(resource_quota({"pods": "2"}))
    stored = quota_namespace.create(workload(kind, replicas=3))
    await_fill(stage, stored, wanted=3)
    stage.eventually(lambda: has_failure(quota_namespace.get(stored)), "it reports ReplicaFailure")
    quota_namespace.patch(stored, {"spec": {"replicas": 2}})
    stage.eventually(lambda: not has_failure(quota_namespace.get(stored)), "ReplicaFailure clears")


def test_a_blocked_replica_set_goes_on_once_the_quota_is_raised(quota_namespace, stage):
    quota = quota_namespace.create(resource_quota({"pods": "0"}))
    stored = quota_namespace.create(workload("ReplicaSet", replicas=2))
    assert await_fill(stage, stored, wanted=2) == 0
    stage.edit(quota, hard({"pods": "2"}))
    assert await_fill(stage, stored, wanted=2) == 2


def test_a_controller_fills_a_roomy_quota_exactly(quota_namespace, stage):
    quota = quota_namespace.create(resource_quota({"pods": "1000"}))
    stored = quota_namespace.create(workload("ReplicationController", replicas=20))
    await_fill(stage, stored, wanted=20)
    quota_namespace.assert_used(quota, {"pods": 20})


@pytest.mark.slow
def test_a_blocked_job_goes_on_after_its_back_off(quota_namespace, stage):
    quota = quota_namespace.create(resource_quota({"pods": "0"}))
    stored = quota_namespace.create(workload("Job"))
    assert await_fill(stage, stored, wanted=1) == 0
    stage.edit(quota, hard({"pods": "1"}))
    assert await_fill(stage, stored, wanted=1) == 1
