"""What a cluster can do. Each capability maps to why the cluster lacks it, or to nothing."""

from ... import labels
from ...clusters.cluster import Cluster
from ...config.settings import Settings
from ...kube.client import Client
from ...kube.discovery import Discovery
from ...kube.transport import NotPermitted
from ...kube.waiting import Wait
from ...manifests import cluster_quota
from ...model.kinds import (
    APPLIED_CLUSTER_QUOTA,
    CLUSTER_QUOTA,
    CUSTOM_RESOURCE_DEFINITION,
    DEPLOYMENT_CONFIG,
    DEVICE_CLAIM,
    NODE,
    PROJECT_REQUEST,
)
from ...model.manifest import GroupKind, Manifest, dig, merged, name_of
from ...model.rules import Feature, Rules
from ..writes.cache_sync import PROBE_KEY, quota_probe, refusal_of
from .permissions import Right, may

_LONGEST_WAIT = 5
_CONSTRAINTS = GroupKind("security.openshift.io", "SecurityContextConstraints")
_APIS = {
    "cluster-quota": CLUSTER_QUOTA,
    "cluster-quota-enforcement": CLUSTER_QUOTA,
    "applied-cluster-quota": APPLIED_CLUSTER_QUOTA,
    "deployment-configs": DEPLOYMENT_CONFIG,
    "image-streams": GroupKind("image.openshift.io", "ImageStream"),
    "project-requests": PROJECT_REQUEST,
    "security-context-constraints": _CONSTRAINTS,
}
_BEYOND_ONE_NAMESPACE = {
    "new-namespaces": "create namespaces",
    "new-classes": "create priorityclasses and runtimeclasses",
    "project-requests": "create projectrequests",
    "custom-resources": "create customresourcedefinitions",
    "cluster-quota": "create clusterresourcequotas",
    "cluster-quota-enforcement": "create clusterresourcequotas",
}


def stand_ins_of(client: Client, cluster: Cluster, discovery: Discovery) -> frozenset[str]:
    ours = {kind for kind, found in discovery.categories.items() if labels.STAND_IN in found}
    marked = {capability for capability, kind in _APIS.items() if kind in ours}
    try:
        nodes = next(client.pages(NODE, metadata=True))["items"]
    except NotPermitted:
        nodes = []
    bare = not nodes and cluster.provider != "kind"  # whose node may not have registered yet
    return frozenset(marked - {"cluster-quota-enforcement"} | ({"node"} if bare else set()))


def capabilities_of(
    client: Client, cluster: Cluster, rules: Rules, stand_ins: frozenset[str], settings: Settings
) -> dict[str, str]:
    lacks = dict.fromkeys(_BEYOND_ONE_NAMESPACE, "")
    lacks |= {feature.id: _why_not(feature, rules) for feature in Feature}
    for capability, kind in _APIS.items():
        lacks[capability] = "" if kind in client.kinds else f"it does not serve {kind.kind}"

    exits = settings.init_image or "node" in stand_ins
    lacks["finishing-init-containers"] = "" if exits else "give --quota-init-image one that exits"
    lacks["private-control-plane"] = "" if cluster.provider == "embedded" else "it is not embedded"
    if DEVICE_CLAIM in client.kinds and not client.kinds[DEVICE_CLAIM].api_version.endswith("/v1"):
        lacks["device-claims"] = lacks["device-alternatives"] = "it serves no resource.k8s.io/v1"
    posing = (Right("impersonate", "", kind) for kind in ("users", "groups", "serviceaccounts"))
    allowed = cluster.ours or all(may(client, right) for right in posing)
    lacks["impersonation"] = "" if allowed else "these credentials may not impersonate others"
    defining = Right("create", CUSTOM_RESOURCE_DEFINITION.group, "customresourcedefinitions")
    allowed = cluster.ours or may(client, defining)
    lacks["custom-resources"] = "" if allowed else "these credentials may not define kinds"
    if settings.namespace:
        for capability, right in _BEYOND_ONE_NAMESPACE.items():
            lacks[capability] = lacks[capability] or beyond(settings.namespace, right)
    lacks["project-requests"] = lacks["project-requests"] or _why_no_projects(client)
    return lacks


def probe_cluster_quota(client: Client, home: Manifest, timeout: float) -> dict[str, str]:
    """Discovery lists even a bare CRD. Any status and any refusal will do, right or wrong."""
    name = name_of(home)
    selected = {labels.CLUSTER_QUOTA: name}
    client.patch(home, {"metadata": {"labels": selected}})
    probe = cluster_quota({PROBE_KEY: "0"}, {"labels": {"matchLabels": selected}})
    metadata = {"name": name, "labels": {labels.RUN: home["metadata"]["labels"][labels.RUN]}}
    stored = client.create(probe | {"metadata": metadata})
    request = merged(quota_probe(), {"metadata": {"namespace": name}})
    try:
        if not any(dig(client.read(stored), "status") for _ in Wait(client.transport, timeout)):
            why = "it serves ClusterResourceQuota, but nothing writes their status"
            return {"cluster-quota": why, "cluster-quota-enforcement": why}
        wait = Wait(client.transport, min(timeout, _LONGEST_WAIT))
        if not any(name in refusal_of(client, request) for _ in wait):
            return {"cluster-quota-enforcement": "it counts cluster quotas, but refuses nothing"}
        return {}
    finally:
        client.delete(stored)


def beyond(namespace: str, right: str) -> str:
    return (
        f"the test needs the right to {right}, and --quota-namespace keeps the run in {namespace}"
    )


def _why_no_projects(client: Client) -> str:
    if not may(client, Right("impersonate", "", "users")):
        return "these credentials may not impersonate users"
    request = Right("create", PROJECT_REQUEST.group, "projectrequests")
    try:
        allowed = may(client, request, headers=as_ordinary_user("pytest-quota"))
    except NotPermitted:
        return "these credentials may not impersonate groups"
    return "" if allowed else "self-provisioning is off, so ordinary users may request none"


def as_ordinary_user(name: str) -> dict[str, str]:
    """Only this group may request projects. The server adds `system:authenticated` itself."""
    return {"Impersonate-User": name, "Impersonate-Group": "system:authenticated:oauth"}


def _why_not(feature: Feature, rules: Rules) -> str:
    what, releases, gate = feature.value
    if not releases.covers(rules.release.modelled):
        return f"the releases in which {what} are {releases}"
    return f"the feature gate {gate.value.flag} is off" if gate and feature not in rules else ""
