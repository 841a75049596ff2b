"""Whole applications, written as their owners would."""

from copy import deepcopy
from functools import reduce
from operator import getitem

from pytest_quota.model.manifest import merged, name_of
from pytest_quota.model.workloads import pod_of, wanted_pods

from ..model.builders import (
    claim,
    container,
    limit_range,
    pod,
    quota,
    rolling,
    selector,
    service,
    sidecar,
    thing,
    workload,
)


def autoscaler(target, most, kind="Deployment", **spec):
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": target}
    spec = {"scaleTargetRef": reference, "maxReplicas": most, **spec}
    return thing("HorizontalPodAutoscaler", target, "autoscaling/v2", spec=spec)


def database(replicas, size="1Gi", **spec):
    templates = [claim(size, "data")]
    return workload(
        "StatefulSet",
        "cpu=200m",
        name="db",
        replicas=replicas,
        volumeClaimTemplates=templates,
        **spec,
    )


def annotated(manifest, **annotations):
    return merged(manifest, {"metadata": {"annotations": annotations}})


def hook(manifest, events, weight=0, policy=None):
    annotations = {"hook": events, "hook-weight": str(weight), "hook-delete-policy": policy}
    return annotated(manifest, **{f"helm.sh/{key}": value for key, value in annotations.items()})


def argo(manifest, wave=None, phase=None, policy=None):
    annotations = {"sync-wave": wave, "hook": phase, "hook-delete-policy": policy}
    return annotated(manifest, **{f"argocd.argoproj.io/{k}": v for k, v in annotations.items()})


def generated_name(manifest):
    return merged(manifest, {"metadata": {"name": None, "generateName": f"{name_of(manifest)}-"}})


def with_sidecar(held, cpu):
    """What a cluster holds, if a webhook adds a container to every pod."""
    for each in held:
        containers = [*each["spec"].get("containers", ()), container(f"cpu={cpu}", name="proxy")]
        yield merged(each, {"spec": {"containers": containers}}) if each["kind"] == "Pod" else each


def headlines(result):
    return [f"{each.name} {each.headline}" for each in result.problems()]


def owned(manifest, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": name_of(owner)}
    return merged(manifest, {"metadata": {"ownerReferences": [reference | {"controller": True}]}})


def running(*workloads, cpu=None):
    """As a cluster holds them, with their pods. `cpu` is the default request that they got."""
    between = {"Deployment": "ReplicaSet", "DeploymentConfig": "ReplicationController"}
    for each in workloads:
        if each["kind"] not in (*between, "StatefulSet"):
            continue
        yield (owner := each)
        if kind := between.get(each["kind"]):
            made = workload(kind, name=f"{name_of(each)}-1", replicas=wanted_pods(each))
            owner = owned(merged(made, {"spec": {"template": each["spec"]["template"]}}), each)
            yield owner
        stored = pod_of(each)
        if cpu and not stored["spec"]["containers"][0]["resources"]:
            stored = merged(stored, {"spec": {"containers": [container(f"cpu={cpu}")]}})
        for number in range(wanted_pods(each)):
            yield owned(merged(stored, {"metadata": {"name": f"{name_of(owner)}-{number}"}}), owner)


def counts(*resources):
    return " ".join(f"count/{resource}=20" for resource in resources)


_SCRATCH = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim("500Mi")["spec"]}}}
_STARTUP = [sidecar("cpu=50m"), container("cpu=400m", name="migrate")]
_OBJECTS = counts(
    *("replicasets.apps", "controllerrevisions.apps", "jobs.batch", "endpoints"),
    *("endpointslices.discovery.k8s.io", "serviceaccounts", "configmaps", "secrets"),
)

SHOP = (
    limit_range(default="cpu=500m memory=256Mi", defaultRequest="cpu=100m memory=64Mi"),
    quota("pods=20 cpu=8 memory=8Gi limits.cpu=20 limits.memory=16Gi requests.storage=9Gi"),
    quota(f"{_OBJECTS} services.nodeports=2 persistentvolumeclaims=9", "objects"),
    quota("pods=2", "batch", scopeSelector=selector("Terminating", "Exists")),
    thing("ConfigMap", "settings"),
    thing("Secret", "password"),
    service("NodePort", 2, "web", selector={"app": "web"}),
    service("NodePort", 1, "admin"),
    workload(
        "Deployment", pod_spec={"initContainers": _STARTUP}, replicas=3, strategy=rolling(1, 0)
    ),
    database(2, podManagementPolicy="Parallel"),
    workload("ReplicationController", limits="cpu=1", name="legacy", replicas=2),
    workload(
        "Job", name="import", parallelism=3, completions=2, pod_spec={"activeDeadlineSeconds": 900}
    ),
    workload("CronJob", name="report"),
    workload("DaemonSet", name="agent"),
    pod(name="debug", volumes=[_SCRATCH]),
    pod("cpu=600m", name="above-the-default-limit"),
)

CROWDED = (
    quota("requests.cpu=2 requests.storage=20Gi count/replicasets.apps=3"),
    quota("pods=9", "other"),
    workload("Deployment", name="unspecified", replicas=2),
    database(3, podManagementPolicy="Parallel"),
    workload("Deployment", "cpu=300m", replicas=6),
    workload("ReplicaSet", "cpu=50m", name="small", replicas=1),
    workload("Deployment", "cpu=1m", name="no-replica-set"),
    pod("cpu=200m", name="too-late"),
)

CROWDED_DATABASE = (
    quota("pods=4 persistentvolumeclaims=20"),
    database(9, podManagementPolicy="Parallel"),
)


def fixed(manifests, subject, fix):
    """With a fix applied, which was offered for a subject such as `Deployment/web`."""
    for each in map(deepcopy, manifests):
        if f"{each['kind']}/{name_of(each)}" == (fix.target or subject):
            for operation in fix.operations:
                _, *steps, last = (
                    int(s) if s.isdigit() else s for s in operation["path"].split("/")
                )
                reduce(getitem, steps, each)[last] = operation["value"]
            each = merged(each, fix.patch)
        yield each
