"""Short builders for the objects that tests send. The names in `__all__` are public.

All are harmless on a shared cluster: pods meet the restricted Pod Security level and are never
scheduled, and no claim or load balancer is ever provisioned. An argument that could not
take effect raises ValueError, since a test would otherwise pass without testing it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from .config.settings import PAUSE_IMAGE
from .documents import read_documents
from .errors import BadInput
from .labels import HOLD
from .model.kinds import POD, SERVICE, VOLUME_CLAIM, Kind
from .model.manifest import Manifest, items, merged
from .model.pods import CONTAINER_LISTS
from .model.unmet import fields_of

__all__ = [
    "NOBODY",
    "PAUSE_IMAGE",
    "cluster_quota",
    "config_map",
    "container",
    "device_claim",
    "harmless",
    "limit_range",
    "load",
    "manifest",
    "merged",
    "pod",
    "ports",
    "priority_class",
    "resized",
    "resource_quota",
    "runtime_class",
    "scope",
    "secret",
    "service",
    "sidecar",
    "storage_class",
    "volume_claim",
    "with_finalizer",
    "with_resources",
    "workload",
]

Amounts = Mapping[str, Any] | None

NOBODY = "pytest-quota.io/nobody"
"""Names a load balancer class, a provisioner and a volume label that no cluster has."""
UNSCHEDULABLE = {"schedulerName": "pytest-quota-nobody"}
_HARMLESS = {
    **UNSCHEDULABLE,
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "automountServiceAccountToken": False,
    "terminationGracePeriodSeconds": 0,
}
_CONTAINER_SECURITY = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_STORAGE_CLASS_FIELDS = (
    "allowVolumeExpansion allowedTopologies metadata mountOptions parameters reclaimPolicy "
    "volumeBindingMode"
)
# Beside the selector and the template, which the builder sets.
_WORKLOAD_FIELDS = {
    "ReplicationController": "minReadySeconds replicas",
    "ReplicaSet": "minReadySeconds replicas",
    "Deployment": "minReadySeconds paused progressDeadlineSeconds replicas revisionHistoryLimit "
    "strategy",
    "DeploymentConfig": "minReadySeconds paused replicas revisionHistoryLimit strategy test "
    "triggers",
    "StatefulSet": "minReadySeconds ordinals persistentVolumeClaimRetentionPolicy replicas "
    "podManagementPolicy revisionHistoryLimit serviceName updateStrategy volumeClaimTemplates",
    "DaemonSet": "minReadySeconds revisionHistoryLimit updateStrategy",
    "Job": "activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions "
    "managedBy manualSelector maxFailedIndexes parallelism podFailurePolicy podReplacementPolicy "
    "scheduling selector successPolicy suspend ttlSecondsAfterFinished",
}


def load(path: str | PathLike[str]) -> list[Manifest]:
    """The objects of a YAML or JSON file, as they are written. A `List` gives its items."""
    found = []
    for number, document in enumerate(read_documents(Path(path)), 1):
        is_list = isinstance(document, dict) and document.get("kind") == "List"
        for each in items(document, "items") if is_list else [document]:
            if not (isinstance(each, dict) and each.get("apiVersion") and each.get("kind")):
                raise BadInput(f"{path}: document {number} lacks an apiVersion or a kind")
            found.append(deepcopy(each))  # aliases share their anchor's value
    return found


def manifest(api_version: str, kind: str, name: str = "", **fields: Any) -> Manifest:
    """Without a name, the harness numbers it."""
    _check_not_both(name=name, metadata=fields.get("metadata"))
    metadata = {"name": name} if name else {"generateName": f"{kind.lower()}-"}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def resource_quota(
    hard: Amounts, *scopes: str, name: str = "", selector: Sequence[Manifest] = ()
) -> Manifest:
    chosen = {"matchExpressions": list(selector)} if selector else None
    spec = _given(hard=hard, scopes=list(scopes) or None, scopeSelector=chosen)
    return manifest("v1", "ResourceQuota", name, spec=spec)


def scope(name: str, operator: str = "Exists", *values: str) -> Manifest:
    return _given(scopeName=name, operator=operator, values=list(values) or None)


def limit_range(type: str = "Container", name: str = "", **bounds: Amounts) -> Manifest:
    _check_known("field of a LimitRange's item", bounds, fields_of("limit"))
    return manifest("v1", "LimitRange", name, spec={"limits": [{"type": type, **bounds}]})


def container(requests: Amounts = None, limits: Amounts = None, **fields: Any) -> Manifest:
    _check_known("field of a container", fields, fields_of("container"))
    _check_not_both(requests=requests, resources=fields.get("resources"))
    _check_not_both(limits=limits, resources=fields.get("resources"))
    return {"image": PAUSE_IMAGE, "resources": _given(requests=requests, limits=limits), **fields}


def sidecar(requests: Amounts = None, limits: Amounts = None) -> Manifest:
    return container(requests, limits, restartPolicy="Always")


def pod(
    *containers: Manifest,
    init: Sequence[Manifest] = (),
    requests: Amounts = None,
    limits: Amounts = None,
    name: str = "",
    **spec: Any,
) -> Manifest:
    """`requests` and `limits` are short for one container that has them."""
    _check_known("field for pod()", spec, fields_of(POD) - {"containers"})
    _check_not_both(containers=containers, requests=requests)
    _check_not_both(containers=containers, limits=limits)
    _check_not_both(init=init, initContainers=spec.get("initContainers"))
    apps = containers or [container(requests, limits)]
    spec["containers"] = [{"name": f"app-{n}", **each} for n, each in enumerate(apps)]
    if init:
        spec["initContainers"] = [{"name": f"init-{n}", **each} for n, each in enumerate(init)]
    return harmless(manifest("v1", "Pod", name, spec=spec))


def harmless(pod: Manifest) -> Manifest:
    """A pod or a template that is restricted and unschedulable, where it does not say otherwise."""
    lists = {
        key: [{"securityContext": _CONTAINER_SECURITY, **each} for each in items(pod, "spec", key)]
        for key in CONTAINER_LISTS
        if items(pod, "spec", key)
    }
    return {**pod, "spec": _HARMLESS | (pod.get("spec") or {}) | lists}


def resized(pod: Manifest, container: str, requests: Amounts, limits: Amounts = None) -> Manifest:
    """The patch that gives one container other resources. A merge patch replaces whole lists."""
    lists = {key: pod["spec"][key] for key in CONTAINER_LISTS if key in pod["spec"]}
    names = [each["name"] for containers in lists.values() for each in containers]
    _check_known("container of this pod", [container], names)
    resources = {"resources": _given(requests=requests, limits=limits)}
    return {
        "spec": {
            key: [each | resources if each["name"] == container else each for each in containers]
            for key, containers in lists.items()
        }
    }


def with_resources(
    workload: Manifest, requests: Amounts = None, limits: Amounts = None
) -> Manifest:
    """The patch that gives each container of a workload's pods these amounts, beside its others."""
    resources = {"resources": _given(requests=requests, limits=limits)}
    if not (containers := items(workload, "spec", "template", "spec", "containers")):
        raise ValueError("with_resources() needs a workload with containers in spec.template")
    if not (requests or limits):
        raise ValueError("with_resources() needs requests or limits")
    changed = [merged(each, resources) for each in containers]
    return {"spec": {"template": {"spec": {"containers": changed}}}}


def with_finalizer(manifest: Manifest) -> Manifest:
    """An object that stays after its delete, until a patch or the test's end removes this."""
    return merged(manifest, {"metadata": {"finalizers": [HOLD]}})


def ports(count: int) -> list[Manifest]:
    return [{"name": f"port-{n}", "port": 8000 + n} for n in range(count)]


def service(type: str = "ClusterIP", port_count: int = 1, name: str = "", **spec: Any) -> Manifest:
    _check_known("field of a Service", spec, fields_of(SERVICE))
    _check_not_both(port_count=port_count != 1, ports="ports" in spec)
    balancer = {"loadBalancerClass": NOBODY} if type == "LoadBalancer" else {}
    spec = {"type": type, "ports": ports(port_count), **balancer, **spec}
    return manifest("v1", "Service", name, spec=spec)


def volume_claim(
    size: Any, storage_class: str | None = "", name: str = "", **spec: Any
) -> Manifest:
    set_here = {"resources", "selector", *_given(storageClassName=storage_class)}
    _check_known("field for volume_claim()", spec, fields_of(VOLUME_CLAIM) - set_here)
    spec.setdefault("accessModes", ["ReadWriteOnce"])
    spec |= _given(
        resources={"requests": {"storage": size}},
        storageClassName=storage_class,
        selector={"matchLabels": {NOBODY: "true"}},  # binds no volume, and stops provisioners
    )
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec)


def device_claim(*requests: Manifest, name: str = "") -> Manifest:
    named = [{"name": f"request-{n}", **each} for n, each in enumerate(requests)]
    spec = {"devices": {"requests": named}}
    return manifest("resource.k8s.io/v1", "ResourceClaim", name, spec=spec)


def config_map(name: str = "") -> Manifest:
    return manifest("v1", "ConfigMap", name)


def secret(name: str = "") -> Manifest:
    return manifest("v1", "Secret", name)


def priority_class(name: str = "") -> Manifest:
    fields: Manifest = {"value": 0, "preemptionPolicy": "Never"}
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, **fields)


def runtime_class(overhead: Amounts, name: str = "") -> Manifest:
    fields = {"handler": "nobody", "overhead": {"podFixed": overhead}}
    return manifest("node.k8s.io/v1", "RuntimeClass", name, **fields)


def storage_class(name: str = "", **fields: Any) -> Manifest:
    _check_known("field for storage_class()", fields, _STORAGE_CLASS_FIELDS.split())
    return manifest("storage.k8s.io/v1", "StorageClass", name, provisioner=NOBODY, **fields)


def workload(
    kind: str, template: Manifest | None = None, name: str = "work", **spec: Any
) -> Manifest:
    """A ReplicationController, a Job, a DeploymentConfig or an `apps` kind, made of this pod."""
    _check_known("kind for workload()", [kind], _WORKLOAD_FIELDS)
    _check_known(f"field for workload({kind!r})", spec, _WORKLOAD_FIELDS[kind].split())
    labels = {"app": name}
    spec["template"] = {"metadata": {"labels": labels}, "spec": (template or pod())["spec"]}
    if kind == "Job":
        spec = merged(spec, {"template": {"spec": {"restartPolicy": "Never"}}})
        return manifest("batch/v1", kind, name, spec=spec)
    older = {"ReplicationController": "v1", "DeploymentConfig": "apps.openshift.io/v1"}
    spec["selector"] = labels if kind in older else {"matchLabels": labels}
    return manifest(older.get(kind, "apps/v1"), kind, name, spec=spec)


def cluster_quota(hard: Amounts, selector: Manifest, *scopes: str) -> Manifest:
    spec = {"selector": selector, "quota": resource_quota(hard, *scopes)["spec"]}
    return manifest("quota.openshift.io/v1", "ClusterResourceQuota", spec=spec)


def custom_resource_definition(kind: Kind, **names: Any) -> Manifest:
    """For a kind that takes any fields."""
    group, _, version = kind.api_version.partition("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": group,
        "scope": "Namespaced" if kind.namespaced else "Cluster",
        "names": {"kind": kind.name, "plural": kind.plural, **names},
        "versions": [{"name": version, "schema": schema, **served}],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", kind.resource, spec=spec)


def _check_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            choices = get_close_matches(name, known) or sorted(known)
            raise ValueError(f"{name!r} is not a {what}. Try {' or '.join(choices)}")


def _check_not_both(**arguments: object) -> None:
    if all(arguments.values()):
        raise ValueError(f"{' and '.join(arguments)} cannot both take effect: give only one")


def _given(**fields: Any) -> Manifest:
    return {key: value for key, value in fields.items() if value is not None}
