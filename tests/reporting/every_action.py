"""A project whose tests do each kind of thing that a reproducer must repeat, and do not pass."""

import json
import os

import pytest

from pytest_quota import Refused
from pytest_quota.manifests import manifest, pod, resource_quota, workload

AWKWARD = {
    "shell": '\'; touch owned; echo "$(touch owned)" `touch owned` \\$HOME ${run} \\',
    "lines": "one\nEOF\ntouch owned\n",
    "y": "n",
    "number": "1e3",
    "octal": "0o17",
    "unicode": "ünï \x1b[31m",
}


def test_writes(quota_namespace):
    ns = quota_namespace
    quota = ns.create(resource_quota({"requests.cpu": "1"}, name="compute"))
    ns.create(pod(requests={"cpu": "400m"}), via="apply", user="$(touch owned)")
    with pytest.raises(Refused):
        ns.create(pod(requests={"cpu": "0.7"}), dry_run=True)
    notes = ns.create(manifest("v1", "ConfigMap", "notes") | {"data": AWKWARD})
    ns.patch(notes, {"metadata": {"annotations": AWKWARD}})
    credentials = {".dockerconfigjson": json.dumps({"key": os.environ["A_SECRET"]})}
    pull = {"type": "kubernetes.io/dockerconfigjson", "stringData": credentials}
    ns.create(manifest("v1", "Secret", "pull") | pull)
    ns.patch(quota, {"spec": {"hard": {"requests.cpu": "2"}}}, via="put")
    ns.patch(quota, {"spec": {"hard": {"pods": "3."}}}, via="apply")
    evicted, finished = (ns.create(pod(requests={"cpu": "100m"})) for _ in range(2))
    ns.delete(evicted, via="eviction")
    ns.patch(finished, {"status": {"phase": "Succeeded"}}, subresource="status")
    ns.assert_used(quota, {"requests.cpu": "999m"})


def test_stuck_pod(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "1"}, name="stuck"))
    stuck = quota_namespace.create(pod(nodeName=f"absent-{quota_namespace.name}"))
    quota_namespace.delete(stuck, grace_seconds=3600)
    quota_namespace.assert_stable(seconds=1)
    quota_namespace.assert_used(quota, {"pods": 0})


def test_own_assertion(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "2"}))
    made = quota_namespace.create(workload("ReplicaSet", pod(), replicas=3))
    blocked = quota_namespace.wait_for_pods(made).blocked
    quota_namespace.assert_stable(seconds=0.2)
    assert not blocked


def test_api_client(quota_namespace, quota_api_client):
    quota_namespace.assert_used(quota_namespace.create(resource_quota({"pods": "2"})), {"pods": 1})
