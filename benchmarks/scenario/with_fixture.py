"""Create a quota and a pod, edit the quota, delete the pod: with our fixture."""

import os

import pytest

from pytest_quota.manifests import pod, resource_quota


@pytest.mark.parametrize("_", range(int(os.environ.get("REPEATS", 100))))
def test_scenario(quota_namespace, _):
    quota = quota_namespace.create(resource_quota({"pods": "2", "requests.cpu": "1"}))
    stored = quota_namespace.create(pod(requests={"cpu": "100m"}))
    quota_namespace.patch(quota, {"spec": {"hard": {"pods": "5"}}})
    quota_namespace.delete(stored)
    quota_namespace.assert_converged()
