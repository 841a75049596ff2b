"""Filling one namespace through the fixture, so that every create is judged and settled."""

import pytest

from pytest_quota.manifests import pod, resource_quota


@pytest.mark.parametrize("size", [500, 5000])
def test_scenario(quota_namespace, size):
    quota = quota_namespace.create(resource_quota({"pods": size, "requests.cpu": "1000"}))
    for _ in range(size):
        quota_namespace.create(pod(requests={"cpu": "100m"}))
    quota_namespace.assert_used(quota, {"pods": size})
