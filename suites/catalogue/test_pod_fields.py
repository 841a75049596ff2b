"""The fields of a pod that must make no difference, under each rule that could read them."""

import pytest

from pytest_quota.errors import ClusterError, Lacking
from pytest_quota.manifests import NOBODY, limit_range, merged, resource_quota, scope

from ..support import refused
from .metadata import MARKS, owners, patched
from .pods import (
    BOUND,
    CPU,
    DEADLINES,
    MEMORY,
    OBLIGING,
    POD_KEYS,
    QOS,
    RESTART_POLICIES,
    containers_of,
    keys_for,
    pod_of,
)
from .space import Space
from .steps import charge, grouped, named, recount, release, roomy


def spec(**fields):
    return {"spec": fields}


_SPREAD = {"maxSkew": 1, "topologyKey": NOBODY, "whenUnsatisfiable": "DoNotSchedule"}
_SCRATCH = [
    {"name": "disk", "emptyDir": {"sizeLimit": "3Mi"}},
    {"name": "memory", "emptyDir": {"sizeLimit": "5Mi", "medium": "Memory"}},
    {"name": "claimed", "persistentVolumeClaim": {"claimName": "nobody"}},
]

ORDINARY = Space(
    owner=owners("ReplicaSet", "DaemonSet", "StatefulSet", "Job"),
    marks=MARKS,
    placement={
        "unscheduled": {},
        "bound": BOUND,
        "gated": spec(schedulingGates=[{"name": NOBODY}]),
        "tolerant": spec(tolerations=[{"operator": "Exists"}], topologySpreadConstraints=[_SPREAD]),
    },
    extras={
        "no-extras": {},
        "volumes": spec(volumes=_SCRATCH),
        "graceful": spec(terminationGracePeriodSeconds=30, readinessGates=[{"conditionType": "a"}]),
        "hostname": spec(hostname="a", subdomain="b", shareProcessNamespace=True),
        "device-claim": spec(resourceClaims=[{"name": "a", "resourceClaimName": "nobody"}]),
    },
    each_container={
        "simple": {},
        "serving": {"ports": [{"containerPort": 8000}], "env": [{"name": "A", "value": "b"}]},
        "interactive": {"stdin": True, "tty": True, "command": ["sh"], "imagePullPolicy": "Never"},
    },
    restart=RESTART_POLICIES,
    deadline=DEADLINES,
    qos=QOS,
    needs={"device-claims": ["device-claim"]},
)

# Pod Security or a policy may forbid these. The harness stores none that could be scheduled.
PRIVILEGED = Space(
    privilege={
        "host-network": spec(hostNetwork=True),
        "host-processes": spec(hostPID=True, hostIPC=True),
        "host-path": spec(volumes=[{"name": "host", "hostPath": {"path": "/nonexistent"}}]),
        "mirror": merged(
            BOUND, {"metadata": {"annotations": {"kubernetes.io/config.mirror": "a"}}}
        ),
        "node-critical": spec(priorityClassName="system-node-critical"),
        "cluster-critical": spec(priorityClassName="system-cluster-critical"),
        "windows": spec(os={"name": "windows"}, securityContext={"seccompProfile": None}),
    },
    qos={label: QOS[label] for label in ("burstable", "best-effort")},
)


def ordinary(case, demand):
    manifest = pod_of(("init", "app"), [demand] * 2)
    for each in containers_of(manifest):
        each |= case["each_container"]
    fields = ("owner", "marks", "placement", "extras", "restart", "deadline")
    return named(patched(manifest, case, *fields), case)


def privileged(case, demand):
    manifest = pod_of(("app",), [demand])
    if "windows" in case:
        del manifest["spec"]["containers"][0]["securityContext"]
    return named(patched(manifest, case, "privilege"), case)


def hold_to_quota(namespace, cases, build):
    obliging = namespace.create(resource_quota(roomy(OBLIGING)))
    for case in cases:
        with refused("must specify"):
            namespace.create(build(case, QOS["best-effort"]), dry_run=True)
    namespace.delete(obliging)

    objects = []
    for keys, alike in grouped((build(case, case["qos"]) for case in cases), keys_for):
        quota, stored = charge(namespace, keys, alike)
        namespace.delete(quota)
        objects += stored
    recount(namespace, POD_KEYS)
    release(namespace, objects)


def hold_to_range(namespace, cases, build):
    namespace.create(limit_range(min={CPU: "5m"}, max={CPU: "10m", MEMORY: "1Mi"}))
    for case in cases:
        namespace.create(build(case, QOS["best-effort"]), dry_run=True)
        with refused("maximum cpu usage per Container"):
            namespace.create(build(case, QOS["guaranteed"]), dry_run=True)


@pytest.mark.quota_profile("core")
@ORDINARY.each()
def test_no_field_escapes_a_quota(quota_namespace, cases):
    hold_to_quota(quota_namespace, cases, ordinary)


@pytest.mark.quota_profile("limit-range")
@ORDINARY.each()
def test_no_field_escapes_a_range(quota_namespace, cases):
    hold_to_range(quota_namespace, cases, ordinary)


@pytest.mark.quota_profile("extended")
@PRIVILEGED.each()
def test_no_privilege_escapes(quota_namespace, cases):
    # An API server with `limitedResources`, such as GKE's, admits no critical pod without this.
    critical = scope("PriorityClass", "In", "system-node-critical", "system-cluster-critical")
    quota_namespace.create(resource_quota(roomy(["pods"]), selector=[critical]))
    for case in cases:
        try:
            quota_namespace.create(privileged(case, case["qos"]), dry_run=True)
        except ClusterError as error:
            if "forbidden" not in str(error).lower() and "denied" not in str(error):
                raise
            raise Lacking(f"a policy refuses the privileged pod {case.id}: {error}") from None
    hold_to_quota(quota_namespace, cases, privileged)
    hold_to_range(quota_namespace, cases, privileged)
