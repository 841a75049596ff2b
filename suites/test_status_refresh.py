"""`status.hard` follows an edit of `spec.hard` promptly, not at the five-minute resync."""

import pytest
from kubernetes import client

from pytest_quota.manifests import pod, resource_quota

from .support import cpu, hard, name, refused, reported

pytestmark = [pytest.mark.quota_profile("core"), pytest.mark.bug("status-lag")]

AFTER = {
    "cpu": "50m",
    "memory": "10Gi",
    "persistentvolumeclaims": "5",
    "pods": "15",
    "replicationcontrollers": "15",
    "resourcequotas": "4",
    "secrets": "20",
    "services": "30",
}


@pytest.fixture
def edit(quota_namespace):
    """Edit a quota's limits, and hold the time that status takes to the user's budget."""

    def edit(quota, limits):
        quota_namespace.patch(quota, hard(limits))
        quota_namespace.assert_prompt()

    return edit


def test_the_report(quota_namespace, edit):
    """The report's nine secrets were OpenShift's own, so we count what is there."""
    (quota,) = reported("status-refresh")
    quota_namespace.create(quota)
    edit(quota, AFTER)

    assert quota_namespace.get(quota)["status"]["hard"] == AFTER
    kinds = ("ResourceQuota", "Secret", "Service")
    counts = {f"{kind.lower()}s": quota_namespace.count(kind) for kind in kinds}
    quota_namespace.assert_used(quota, dict.fromkeys(AFTER, 0) | counts)


def test_admission_follows_a_raised_limit(quota_namespace, edit):
    quota = quota_namespace.create(resource_quota({"pods": "0"}))
    with refused("exceeded quota"):
        quota_namespace.create(pod())
    edit(quota, {"pods": "1"})
    quota_namespace.create(pod())


def test_admission_follows_a_lowered_limit(quota_namespace, edit):
    quota = quota_namespace.create(resource_quota({"pods": "5"}))
    quota_namespace.create(pod())
    edit(quota, {"pods": "1"})
    with refused("limited: pods=1"):
        quota_namespace.create(pod())


def test_a_limit_below_usage_removes_nothing(quota_namespace, edit):
    quota = quota_namespace.create(resource_quota({"pods": "2"}))
    quota_namespace.create(pod())
    quota_namespace.create(pod())
    edit(quota, {"pods": "1"})
    quota_namespace.assert_converged()
    quota_namespace.assert_used(quota, {"pods": 2})


def test_an_added_key_counts_what_exists(quota_namespace, edit):
    quota = quota_namespace.create(resource_quota({"pods": "5"}))
    quota_namespace.create(pod(requests=cpu("250m")))
    edit(quota, {"requests.cpu": "1"})
    quota_namespace.assert_used(quota, {"pods": 1, "requests.cpu": "250m"})


def test_a_removed_key_leaves_the_status_and_limits_nothing(quota_namespace, edit):
    quota = quota_namespace.create(resource_quota({"pods": "0", "services": "1"}))
    edit(quota, {"pods": None})
    quota_namespace.create(pod())
    assert quota_namespace.get(quota)["status"]["used"] == {"services": "0"}


def test_the_smallest_edit_shows(quota_namespace, edit):
    quota = quota_namespace.create(resource_quota({"requests.cpu": "100m", "limits.memory": "1Gi"}))
    edit(quota, {"requests.cpu": "101m"})
    edit(quota, {"limits.memory": "1073741825"})


def test_the_last_of_rapid_edits_wins(quota_namespace, quota_api_client, edit):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    patch = client.CoreV1Api(quota_api_client).patch_namespaced_resource_quota
    for limit in range(2, 20):  # without waiting for status
        patch(name(quota), quota_namespace.name, hard({"pods": str(limit)}))
    edit(quota, {"pods": "0"})
    with refused("limited: pods=0"):
        quota_namespace.create(pod())
