"""A pod's own requests and limits replace its containers' total."""

import pytest

from pytest_quota.manifests import container, limit_range, pod, resource_quota

from .support import COMPUTE, SMALL, cpu, refused

pytestmark = [pytest.mark.quota_profile("extended"), pytest.mark.quota_needs("pod-level-resources")]


def test_they_are_charged_and_released(quota_namespace):
    quota = quota_namespace.create(resource_quota(COMPUTE))
    own = {
        "requests": {"cpu": "500m", "memory": "256Mi"},
        "limits": {"cpu": "1", "memory": "512Mi"},
    }
    stored = quota_namespace.create(pod(container(SMALL), container(), resources=own))
    quota_namespace.assert_used(quota, {"requests.cpu": "500m", "limits.memory": "512Mi"})
    quota_namespace.assert_converged()
    quota_namespace.delete(stored)


def test_other_resources_still_come_from_the_containers(quota_namespace):
    quota = quota_namespace.create(resource_quota(COMPUTE))
    quota_namespace.create(pod(requests=SMALL, resources={"requests": cpu("500m")}))
    quota_namespace.assert_used(quota, {"requests.cpu": "500m", "requests.memory": "64Mi"})


def test_a_missing_request_is_the_containers_total_or_else_the_limit(quota_namespace):
    quota = quota_namespace.create(resource_quota(COMPUTE))
    quota_namespace.create(
        pod(requests=cpu("50m"), resources={"limits": {"cpu": "700m", "memory": "200Mi"}})
    )
    used = quota_namespace.get(quota)["status"]["used"]
    assert (used["requests.cpu"], used["requests.memory"]) == ("50m", "200Mi")


def test_they_can_exceed_the_quota(quota_namespace):
    quota_namespace.create(resource_quota({"requests.cpu": "1"}))
    with refused("exceeded quota"):
        quota_namespace.create(pod(requests=SMALL, resources={"requests": cpu("1001m")}))


def test_any_one_of_them_lifts_must_specify(quota_namespace):
    """Doubtful, since this pod escapes the limits on cpu, but it is what Kubernetes does."""
    quota = quota_namespace.create(resource_quota(COMPUTE))
    quota_namespace.create(pod(resources={"requests": {"memory": "256Mi"}}))
    quota_namespace.assert_used(quota, {"requests.memory": "256Mi", "limits.cpu": 0})


def test_they_must_cover_the_containers(quota_namespace):
    with refused("aggregate container requests"):
        quota_namespace.create(pod(requests=cpu("200m"), resources={"requests": cpu("199m")}))


def test_a_limit_ranges_pod_item_judges_them(quota_namespace):
    quota_namespace.create(limit_range("Pod", max=cpu("1")))
    quota_namespace.create(pod(resources={"limits": cpu("1")}))
    with refused("maximum cpu usage per Pod"):
        quota_namespace.create(pod(limits=cpu("100m"), resources={"limits": cpu("1001m")}))
