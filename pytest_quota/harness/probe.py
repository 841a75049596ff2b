"""Finding out, once for each run, what a cluster is and what it can do."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ..clusters.cluster import Cluster
from ..errors import ClusterError
from ..kube.client import Client
from ..kube.discovery import Discovery
from ..kube.transport import ApiError
from ..kube.waiting import Wait
from ..labels import STAND_IN
from ..manifests import container, pod
from ..model.kinds import (
    CLUSTER_QUOTA,
    DEPLOYMENT_CONFIG,
    DEVICE_CLAIM,
    LIMIT_RANGE,
    RESOURCE_QUOTA,
    SERVICE_ACCOUNT,
)
from ..model.manifest import GroupKind, Manifest, dig, merged, name_of
from ..model.release import Release
from ..model.rules import Feature, Rules
from ..settings import Settings
from .cluster_quota_probe import probe_cluster_quota
from .furniture import census
from .gates import probe_rules
from .permissions import may
from .target import Target
from .webhooks import PodWebhooks

APPLIED_CLUSTER_QUOTA = GroupKind("quota.openshift.io", "AppliedClusterResourceQuota")
PROJECT_REQUEST = GroupKind("project.openshift.io", "ProjectRequest")
_CLUSTER_VERSION = GroupKind("config.openshift.io", "ClusterVersion")
_APIS = {
    "cluster-quota": CLUSTER_QUOTA,
    "applied-cluster-quota": APPLIED_CLUSTER_QUOTA,
    "deployment-configs": DEPLOYMENT_CONFIG,
    "image-streams": GroupKind("image.openshift.io", "ImageStream"),
    "project-requests": PROJECT_REQUEST,
    "security-context-constraints": GroupKind(
        "security.openshift.io", "SecurityContextConstraints"
    ),
}
# How long a stranger's cluster must have added nothing to a new namespace before we count.
_QUIET = 2.0
_CANARY = {"cpu": "100m", "memory": "64Mi"}


def probe(
    client: Client,
    cluster: Cluster,
    discovery: Discovery,
    home: Manifest,
    settings: Settings,
    needs: Collection[str],
    unavailable: Mapping[str, str],
) -> Target:
    """`needs` are the capabilities that tests ask for; `unavailable` says why a stand-in is not."""
    # Timestamps are rounded down to the second. Erring late makes "delete now" be in the past.
    created = datetime.fromisoformat(home["metadata"]["creationTimestamp"]) + timedelta(seconds=2)
    offset = created - datetime.now(UTC)
    name, run_id = name_of(home), name_of(home).removeprefix("quota-")
    patient = 120 if cluster.ours else settings.timeout
    furniture = census(client, name, patient, quiet=0 if cluster.ours else _QUIET)
    for kind in furniture.keys() & {RESOURCE_QUOTA, LIMIT_RANGE}:
        client.delete_all(kind, name, "")  # they would distort every dry run made here
    rules = probe_rules(client, Release.parse(discovery.version), name)

    lacks = {feature.id: _why_not(feature, rules) for feature in Feature}
    lacks |= {
        capability: "" if kind in client.kinds else f"it does not serve {kind.kind}"
        for capability, kind in _APIS.items()
    }
    stand_ins = {c for c, kind in _APIS.items() if STAND_IN in discovery.categories.get(kind, ())}
    has_nodes = (
        cluster.provider == "kind"
        or next(client.pages(GroupKind("", "Node"), metadata=True))["items"]
    )
    stand_ins |= set() if has_nodes else {"node"}
    lacks["finishing-init-containers"] = (
        ""
        if settings.init_image or not has_nodes
        else "give --quota-init-image an image that exits"
    )
    lacks["private-control-plane"] = "" if cluster.provider == "embedded" else "it is not embedded"
    if (
        not lacks["device-claims"]
        and client.kinds[DEVICE_CLAIM].api_version != "resource.k8s.io/v1"
    ):
        lacks["device-claims"] = lacks["device-alternatives"] = "it serves no resource.k8s.io/v1"
    if not lacks["project-requests"] and not may(client, "impersonate", "", "users"):
        lacks["project-requests"] = "these credentials may not impersonate users"

    lacks["cluster-quota-enforcement"] = lacks["cluster-quota"]
    # On OpenShift both halves must work, so there a missing one is a failure and not a skip.
    trusted = "cluster-quota" in stand_ins or not lacks["applied-cluster-quota"]
    if "cluster-quota" in needs and not lacks["cluster-quota"] and not trusted:
        lacks |= probe_cluster_quota(client, home, settings.timeout)

    return Target(
        run_id=run_id,
        cluster=cluster,
        version=discovery.version,
        openshift_version=_openshift_version(client),
        rules=rules,
        kinds=client.kinds,
        capabilities=lacks | dict(unavailable),
        stand_ins=frozenset(stand_ins),
        webhooks=_webhooks(client, name, settings)
        if SERVICE_ACCOUNT in furniture
        else PodWebhooks(),
        furniture=furniture,
        clock_offset=offset,
    )


def _why_not(feature: Feature, rules: Rules) -> str:
    _, releases, gate = feature.value
    if gate and gate not in rules.gates:
        return f"the feature gate {gate.value.flag} is off"
    return "" if feature in rules else f"the releases that have it are {releases}"


def _webhooks(client: Client, namespace: str, settings: Settings) -> PodWebhooks:
    canary = pod(container(_CANARY, _CANARY, image=settings.pause_image), name="canary")
    canary = merged(canary, {"metadata": {"namespace": namespace}})
    # Admission may go on applying a quota that the cluster had put here for a moment.
    for _ in Wait(client.transport, 3, pause=0.05):
        try:
            stored = client.post(canary, dry_run=True)
        except ApiError as error:
            refusal = error
        else:
            return PodWebhooks.seen_in(canary, stored)
    raise ClusterError(f"the cluster refuses even a plain, restricted pod: {refusal.message}")


def _openshift_version(client: Client) -> str:
    if _CLUSTER_VERSION not in client.kinds:
        return ""
    with suppress(ApiError):
        if version := dig(client.get(_CLUSTER_VERSION, "version"), "status", "desired", "version"):
            return str(version)
    return "of unknown version"
