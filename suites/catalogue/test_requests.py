"""Who asks, by which verb, and for which kind: none of the three may escape a quota or a range."""

from typing import NamedTuple

import pytest
from kubernetes import client

from pytest_quota.manifests import (
    NOBODY,
    config_map,
    limit_range,
    manifest,
    merged,
    pod,
    resource_quota,
    secret,
    service,
    volume_claim,
    workload,
)

from ..support import hard, name, refused
from .metadata import MARKS, RELABELLED, owners, patched
from .pods import CPU
from .space import Space
from .steps import charge, full, named, recount, release, roomy

pytestmark = pytest.mark.quota_profile("core")


class Subject(NamedTuple):
    manifest: dict
    keys: tuple[str, ...]
    growth: dict | None = None
    """An edit that costs more."""


SUBJECTS = {
    "pod": Subject(pod(limits={CPU: "30m"}), ("pods", "limits.cpu")),
    "claim": Subject(volume_claim("3Mi"), ("persistentvolumeclaims", "requests.storage")),
    "service": Subject(
        service(), ("services", "services.nodeports"), {"spec": {"type": "NodePort"}}
    ),
    "config-map": Subject(config_map(), ("configmaps",)),
    "secret": Subject(secret(), ("count/secrets",)),
    "replica-set": Subject(workload("ReplicaSet", replicas=0), ("count/replicasets.apps",)),
}
KEYS = [key for subject in SUBJECTS.values() for key in subject.keys]

_OTHERS = {
    "controller": "system:serviceaccount:kube-system:statefulset-controller",
    "tenant-account": "system:serviceaccount:default:default",
    "controller-manager": "system:kube-controller-manager",
    "api-server": "system:apiserver",
    "person": "pytest-quota-person",
}
USERS = {"ourselves": "", **_OTHERS}
VERBS = {"post-and-patch": ("", ""), "post-and-put": ("", "put"), "apply": ("apply", "apply")}

REQUESTS = Space(subject=SUBJECTS, user=USERS, verbs=VERBS, needs={"impersonation": _OTHERS})
RANGED = Space(
    user=USERS,
    verb={"post": "", "apply": "apply"},
    needs={"impersonation": _OTHERS},
)
CUSTOM = Space(marks=MARKS, owner=owners("Gadget"))


@REQUESTS.each()
def test_any_request_is_limited_charged_and_released(quota_namespace, cases):
    def create(case, **how):
        sent = named(case["subject"].manifest, case)
        return quota_namespace.create(sent, via=case["verbs"][0], user=case["user"], **how)

    def grow(case, stored, **how):
        edit = case["subject"].growth
        quota_namespace.patch(stored, edit, via=case["verbs"][1], user=case["user"], **how)

    quota = quota_namespace.create(resource_quota(full(KEYS)))
    for case in cases:
        with refused("exceeded quota"):
            create(case)
    quota_namespace.patch(quota, hard(roomy(KEYS)))
    created = [(case, create(case)) for case in cases]
    growing = [(case, stored) for case, stored in created if case["subject"].growth]
    quota_namespace.patch(quota, hard(full(KEYS)))
    for case, stored in growing:
        with refused("exceeded quota"):
            grow(case, stored)
    quota_namespace.patch(quota, hard(roomy(KEYS)))
    for case, stored in growing:
        create(case, dry_run=True)
        grow(case, stored, dry_run=True)
        grow(case, stored)
    for case, stored in created:
        route = "eviction" if "pod" in case and "apply" in case else ""
        quota_namespace.delete(stored, via=route, user=case["user"])


@pytest.mark.quota_profile("limit-range")
@RANGED.each()
def test_any_request_is_completed_and_bounded(quota_namespace, cases):
    quota_namespace.create(limit_range(max={CPU: "20m"}))
    quota_namespace.create(limit_range("PersistentVolumeClaim", max={"storage": "2Mi"}))
    for case in cases:
        how = {"via": case["verb"], "user": case["user"]}
        quota_namespace.create(named(pod(), case), **how)
        for subject in ("pod", "claim"):
            with refused("maximum"):
                quota_namespace.create(named(SUBJECTS[subject].manifest, case), **how)


_DEBUGGER = pod()["spec"]["containers"][0] | {"name": "debugger"}
SUBRESOURCES = {
    "scale": (
        SUBJECTS["replica-set"].manifest,
        lambda api: client.AppsV1Api(api).patch_namespaced_replica_set_scale,
        {"spec": {"replicas": 1}},
    ),
    "ephemeral-containers": (
        SUBJECTS["pod"].manifest,
        lambda api: client.CoreV1Api(api).patch_namespaced_pod_ephemeralcontainers,
        {"spec": {"ephemeralContainers": [_DEBUGGER]}},
    ),
    "eviction": (
        SUBJECTS["pod"].manifest,
        lambda api: client.CoreV1Api(api).create_namespaced_pod_eviction,
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "subject"}},
    ),
    "token": (
        manifest("v1", "ServiceAccount"),
        lambda api: client.CoreV1Api(api).create_namespaced_service_account_token,
        {"spec": {"audiences": [NOBODY]}},
    ),
}


@pytest.mark.parametrize("subresource", SUBRESOURCES)
def test_a_subresource_is_not_another_object(quota_namespace, quota_api_client, subresource):
    """These are dry runs, so no token is issued. The model has no rule for them: none applies."""
    written, call, body = SUBRESOURCES[subresource]
    stored = quota_namespace.create(merged(written, {"metadata": {"name": "subject"}}))
    quota_namespace.create(resource_quota(full([*KEYS, "count/pods", "count/serviceaccounts"])))
    with refused("exceeded quota"):  # which also waits until admission knows the quota
        quota_namespace.create(written, dry_run=True)
    try:
        call(quota_api_client)(name(stored), quota_namespace.name, body, dry_run="All")
    except client.ApiException as error:
        assert "exceeded quota" not in str(error.body)
        raise


def test_a_controller_is_refused_the_claims_that_do_not_fit(quota_namespace):
    quota = quota_namespace.create(resource_quota({"requests.storage": "7Mi"}))
    template = {"metadata": {"name": "data"}, "spec": volume_claim("3Mi")["spec"]}
    fields = {"podManagementPolicy": "Parallel", "volumeClaimTemplates": [template]}
    stored = quota_namespace.create(workload("StatefulSet", replicas=3, **fields))
    assert quota_namespace.wait_for_pods(stored).blocked
    quota_namespace.assert_used(quota, {"requests.storage": "6Mi"})


@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("custom-resources")
@CUSTOM.each()
def test_a_custom_resource_is_charged_counted_updated_and_released(quota_namespace, cases):
    api_version, kind, key = quota_namespace.define()
    widget = manifest(api_version, kind, spec={"replicas": 3})
    widgets = [named(patched(widget, case, "marks", "owner"), case) for case in cases]
    quota, stored = charge(quota_namespace, [key], widgets)
    recount(quota_namespace, [key])
    quota_namespace.patch(quota, hard(full([key])))
    quota_namespace.patch(stored[0], merged(RELABELLED, {"spec": {"replicas": 4}}))
    quota_namespace.patch(stored[0], {"status": {"ready": True}}, subresource="status")
    release(quota_namespace, stored)


@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("custom-resources")
def test_a_custom_resource_that_apply_creates_is_limited_and_charged(quota_namespace):
    api_version, kind, key = quota_namespace.define()
    quota_namespace.create(resource_quota({key: "1"}))
    quota_namespace.create(manifest(api_version, kind), via="apply")
    with refused("exceeded quota"):
        quota_namespace.create(manifest(api_version, kind), via="apply")


def define_kind(namespace, kind):
    """A kind in a group of this test's own. The quota controller takes up to 30 s to find it."""
    plural, group = f"{kind.lower()}s", f"{namespace.name}.pytest-quota.io"
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}")
    return namespace.define(manifest(*definition, spec=spec))


@pytest.mark.slow
@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("custom-resources")
@pytest.mark.parametrize("kind", ["Event", "Service"])
def test_a_custom_kind_is_not_taken_for_its_namesake(quota_namespace, kind):
    """Quota ignores the first built-in kind, and has rules of its own for the second."""
    api_version, _, key = define_kind(quota_namespace, kind)
    _, stored = charge(quota_namespace, [key, "services"], [manifest(api_version, kind)])
    release(quota_namespace, stored)


@pytest.mark.slow
@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("custom-resources")
def test_a_kind_that_joins_a_known_group_is_counted(quota_namespace):
    """An operator's upgrade adds a kind, and the cluster's list of groups stays the same."""
    for kind in ("Gadget", "Gizmo"):
        api_version, _, key = define_kind(quota_namespace, kind)
        _, stored = charge(quota_namespace, [key], [manifest(api_version, kind)])
        release(quota_namespace, stored)
