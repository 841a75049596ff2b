"""The kinds a cluster serves, and the quota keys that count them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from .errors import NotModelled
from .manifest import GroupKind, Manifest, group_kind_of, items

POD = GroupKind("", "Pod")
SERVICE = GroupKind("", "Service")
SECRET = GroupKind("", "Secret")
CONFIG_MAP = GroupKind("", "ConfigMap")
SERVICE_ACCOUNT = GroupKind("", "ServiceAccount")
VOLUME_CLAIM = GroupKind("", "PersistentVolumeClaim")
RESOURCE_QUOTA = GroupKind("", "ResourceQuota")
LIMIT_RANGE = GroupKind("", "LimitRange")
NAMESPACE = GroupKind("", "Namespace")
REPLICATION_CONTROLLER = GroupKind("", "ReplicationController")
DEPLOYMENT = GroupKind("apps", "Deployment")
REPLICA_SET = GroupKind("apps", "ReplicaSet")
DEVICE_CLAIM = GroupKind("resource.k8s.io", "ResourceClaim")
DEVICE_CLASS = GroupKind("resource.k8s.io", "DeviceClass")
PRIORITY_CLASS = GroupKind("scheduling.k8s.io", "PriorityClass")
RUNTIME_CLASS = GroupKind("node.k8s.io", "RuntimeClass")
STORAGE_CLASS = GroupKind("storage.k8s.io", "StorageClass")
CUSTOM_RESOURCE_DEFINITION = GroupKind("apiextensions.k8s.io", "CustomResourceDefinition")
CLUSTER_QUOTA = GroupKind("quota.openshift.io", "ClusterResourceQuota")
DEPLOYMENT_CONFIG = GroupKind("apps.openshift.io", "DeploymentConfig")
STATEFUL_SET = GroupKind("apps", "StatefulSet")
DAEMON_SET = GroupKind("apps", "DaemonSet")
JOB = GroupKind("batch", "Job")
CRON_JOB = GroupKind("batch", "CronJob")
AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")
DEVICE_CLAIM_TEMPLATE = GroupKind("resource.k8s.io", "ResourceClaimTemplate")
APPLIED_CLUSTER_QUOTA = GroupKind("quota.openshift.io", "AppliedClusterResourceQuota")
PROJECT_REQUEST = GroupKind("project.openshift.io", "ProjectRequest")
EVENT = GroupKind("", "Event")
LEASE = GroupKind("coordination.k8s.io", "Lease")
NODE = GroupKind("", "Node")

NAMESPACED_POLICIES = (RESOURCE_QUOTA, LIMIT_RANGE)
CLASSES = (PRIORITY_CLASS, RUNTIME_CLASS, STORAGE_CLASS, DEVICE_CLASS)

COUNT_ALIASES = {
    "configmaps": "configmaps",
    "secrets": "secrets",
    "replicationcontrollers": "replicationcontrollers",
    "resourcequotas": "resourcequotas",
    "services": "services",
    "persistentvolumeclaims": "persistentvolumeclaims",
    "imagestreams.image.openshift.io": "openshift.io/imagestreams",
}
_NEVER_COUNTED = {
    "events",
    "events.events.k8s.io",
    "roles.authorization.openshift.io",
    "rolebindings.authorization.openshift.io",
}


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = True
    stored: bool = True
    """Whether it can be created, listed, watched and deleted; reviews and views cannot."""

    @cached_property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.api_version.rpartition("/")[0], self.name)

    @cached_property
    def resource(self) -> str:
        """The name that messages and `count/` keys use, such as `deployments.apps`."""
        return f"{self.plural}.{self.group_kind.group}".rstrip(".")

    @cached_property
    def count_keys(self) -> tuple[str, ...]:
        if not (self.namespaced and self.stored) or self.resource in _NEVER_COUNTED:
            return ()
        alias = COUNT_ALIASES.get(self.resource)
        return (f"count/{self.resource}", *([alias] if alias else []))

    @staticmethod
    def usual(api_version: str, name: str, namespaced: bool) -> Kind:
        return Kind(api_version, name, plural_of(name), namespaced)

    @staticmethod
    def defined_by(definition: Manifest) -> Kind:
        spec = definition["spec"]
        return Kind(
            f"{spec['group']}/{items(spec, 'versions')[0]['name']}",
            spec["names"]["kind"],
            spec["names"]["plural"],
            namespaced=spec["scope"] == "Namespaced",
        )


class Kinds:
    """A cluster's kinds, from discovery or from the built-in table."""

    def __init__(self, kinds: Iterable[Kind]) -> None:
        self._kinds = {kind.group_kind: kind for kind in kinds}
        self._counted = {key: kind for kind in self for key in kind.count_keys}

    def __iter__(self) -> Iterator[Kind]:
        return iter(self._kinds.values())

    def __contains__(self, group_kind: GroupKind) -> bool:
        return group_kind in self._kinds

    def __getitem__(self, group_kind: GroupKind) -> Kind:
        if group_kind not in self._kinds:
            where = f" in the group {group_kind.group}" if group_kind.group else ""
            raise NotModelled(f"no kind {group_kind.kind} is known{where}")
        return self._kinds[group_kind]

    def of(self, manifest: Manifest) -> Kind:
        return self[group_kind_of(manifest)]

    def counted_by(self, key: str) -> Kind | None:
        return self._counted.get(key)


_NAMESPACED = {
    "v1": "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate "
    "ReplicationController ResourceQuota Secret Service ServiceAccount",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "events.k8s.io/v1": "Event",
    "networking.k8s.io/v1": "Ingress NetworkPolicy",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding",
    "resource.k8s.io/v1": "ResourceClaim ResourceClaimTemplate",
    "storage.k8s.io/v1": "CSIStorageCapacity",
}
_CLUSTER_SCOPED = {
    "v1": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingAdmissionPolicy "
    "ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "certificates.k8s.io/v1": "CertificateSigningRequest",
    "flowcontrol.apiserver.k8s.io/v1": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io/v1": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io/v1": "RuntimeClass",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io/v1": "DeviceClass ResourceSlice",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}


def plural_of(kind: str) -> str:
    """The conventional plural, which every built-in kind follows."""
    word = kind.lower()
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return f"{word[:-1]}ies"
    if word.endswith(("ss", "us", "x", "ch", "sh")):
        return f"{word}es"
    return word if word.endswith("s") else f"{word}s"


BUILT_IN = Kinds(
    Kind.usual(api_version, name, namespaced)
    for table, namespaced in ((_NAMESPACED, True), (_CLUSTER_SCOPED, False))
    for api_version, names in table.items()
    for name in names.split()
)
