"""The README's test, again and again."""

import os

import pytest

from pytest_quota.manifests import pod, resource_quota


@pytest.mark.parametrize("_", range(int(os.environ["REPEATS"])))
def test_status_follows_an_edit_and_a_deletion(quota_namespace, _):
    quota = quota_namespace.create(resource_quota({"pods": "2"}))
    stored = quota_namespace.create(pod())
    quota_namespace.patch(quota, {"spec": {"hard": {"pods": "5"}}})
    quota_namespace.delete(stored)
    quota_namespace.assert_used(quota, {"pods": 0})
