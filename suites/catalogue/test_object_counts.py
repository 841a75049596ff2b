"""The built-in kinds that a tenant can create, with whatever could tempt a quota to skip one."""

import pytest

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

from ..support import hard, refused
from .metadata import MARKS, RELABELLED, owners, patched
from .space import Space
from .steps import charge, full, named, recount, release, roomy

pytestmark = pytest.mark.quota_profile("core")

RBAC, NETWORKING = "rbac.authorization.k8s.io", "networking.k8s.io"
_NONE = {"matchLabels": {NOBODY: "true"}}
_JOB = workload("Job", suspend=True)
_BACKEND = {"service": {"name": "nobody", "port": {"number": 80}}}
_TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "nobody"}

# By the name that follows `count/`.
KINDS = {
    "configmaps": config_map(),
    "secrets": secret(),
    "serviceaccounts": manifest("v1", "ServiceAccount"),
    "replicationcontrollers": workload("ReplicationController", replicas=0),
    "podtemplates": manifest("v1", "PodTemplate", template={"spec": pod()["spec"]}),
    "endpoints": manifest("v1", "Endpoints"),
    "limitranges": limit_range("PersistentVolumeClaim", max={"storage": "1Pi"}),
    "resourcequotas": resource_quota({"count/nothing.pytest-quota.io": "1"}),
    "deployments.apps": workload("Deployment", replicas=0, paused=True),
    "replicasets.apps": workload("ReplicaSet", replicas=0),
    "statefulsets.apps": workload("StatefulSet", replicas=0),
    "daemonsets.apps": workload("DaemonSet"),
    "jobs.batch": _JOB,
    "cronjobs.batch": manifest(
        "batch/v1",
        "CronJob",
        spec={"schedule": "@yearly", "suspend": True, "jobTemplate": {"spec": _JOB["spec"]}},
    ),
    "horizontalpodautoscalers.autoscaling": manifest(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        spec={"scaleTargetRef": _TARGET, "maxReplicas": 1},
    ),
    "poddisruptionbudgets.policy": manifest(
        "policy/v1", "PodDisruptionBudget", spec={"selector": _NONE}
    ),
    "leases.coordination.k8s.io": manifest("coordination.k8s.io/v1", "Lease"),
    "endpointslices.discovery.k8s.io": manifest(
        "discovery.k8s.io/v1", "EndpointSlice", addressType="IPv4", endpoints=[]
    ),
    f"ingresses.{NETWORKING}": manifest(
        f"{NETWORKING}/v1",
        "Ingress",
        spec={"ingressClassName": "pytest-quota-nobody", "defaultBackend": _BACKEND},
    ),
    f"networkpolicies.{NETWORKING}": manifest(
        f"{NETWORKING}/v1", "NetworkPolicy", spec={"podSelector": _NONE}
    ),
    f"roles.{RBAC}": manifest(f"{RBAC}/v1", "Role"),
}
ALIASES = ("configmaps", "secrets", "replicationcontrollers", "resourcequotas")
KEYS = (*ALIASES, *(f"count/{name}" for name in KINDS))

OBJECTS = Space(kind={name.partition(".")[0]: each for name, each in KINDS.items()})

CONTENTS = Space(
    content={
        "filled-config": config_map() | {"data": {"a": "b" * 2000}, "binaryData": {"c": "ZA=="}},
        "immutable-config": config_map() | {"immutable": True},
        "immutable-secret": secret() | {"immutable": True, "stringData": {"a": "b"}},
        "tls-secret": secret()
        | {"type": "kubernetes.io/tls", "data": {"tls.crt": "", "tls.key": ""}},
        "pull-secret": secret()
        | {"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "{}"}},
        "helm-secret": secret() | {"type": "helm.sh/release.v1"},
        "replica-set": KINDS["replicasets.apps"],
    },
    metadata=MARKS | {"owned": owners("Deployment")["of-deployment"]},
)


def count(namespace, manifests):
    quota, stored = charge(namespace, KEYS, manifests)
    namespace.delete(recount(namespace, KEYS))
    namespace.patch(quota, hard(full(KEYS)))
    return stored


@OBJECTS.each()
def test_every_kind_is_charged_counted_updated_and_released(quota_namespace, cases):
    stored = count(quota_namespace, [named(case["kind"], case) for case in cases])
    for each in stored:
        quota_namespace.patch(each, RELABELLED)
    release(quota_namespace, stored)


# Apply can create any kind. A PUT to a name that is not there creates these.
_BY_PUT = ("endpoints", "limitranges", "leases.coordination.k8s.io", f"roles.{RBAC}")
CREATED = {
    "apply": KINDS
    | {"pods": pod(), "services": service(), "persistentvolumeclaims": volume_claim("1")},
    "put": {name: KINDS[name] for name in _BY_PUT} | {"services": service("NodePort")},
}


@pytest.mark.parametrize("via", CREATED)
def test_every_verb_that_creates_a_kind_is_limited_and_charged(quota_namespace, via):
    keys = [*(f"count/{name}" for name in CREATED[via]), "services.nodeports"]
    quota = quota_namespace.create(resource_quota(full(keys)))
    for written in CREATED[via].values():
        with refused("exceeded quota"):
            quota_namespace.create(written, via=via)
    quota_namespace.patch(quota, hard(roomy(keys)))
    for written in CREATED[via].values():
        quota_namespace.create(written, via=via, dry_run=True)
        quota_namespace.create(written, via=via)


@CONTENTS.each()
def test_no_content_escapes_the_count(quota_namespace, cases):
    manifests = [named(patched(case["content"], case, "metadata"), case) for case in cases]
    release(quota_namespace, count(quota_namespace, manifests))


def test_a_token_secret_is_refused_like_any_other(quota_namespace):
    annotations = {"kubernetes.io/service-account.name": "default"}
    token = {
        "type": "kubernetes.io/service-account-token",
        "metadata": {"annotations": annotations},
    }
    _, stored = charge(quota_namespace, ["secrets"], [merged(secret(), token)])
    quota_namespace.assert_converged()
    release(quota_namespace, stored)


@pytest.mark.parametrize("api_version", ["v1", "events.k8s.io/v1"])
def test_events_are_never_counted(quota_namespace, api_version):
    about = {"kind": "Pod", "name": "nobody", "namespace": quota_namespace.name}
    fields = {"involvedObject": about}
    if api_version != "v1":
        fields = dict.fromkeys(("action", "reason", "reportingInstance"), "Test") | {
            "regarding": about,
            "type": "Normal",
            "eventTime": "2026-01-01T00:00:00.000000Z",
            "reportingController": "pytest-quota.io/catalogue",
        }
    limits = full(["count/events", "count/events.events.k8s.io"]) | roomy(["pods"])
    quota_namespace.create(resource_quota(limits))
    quota_namespace.create(manifest(api_version, "Event", **fields))
