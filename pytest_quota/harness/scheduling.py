"""Keeping our pods from being scheduled, and telling whether a pod provably is. No I/O.

A pod that is not to run names a scheduler that does not exist. Admission may overwrite that name,
so the pod also gets a scheduling gate of the same name. The API server itself refuses to bind a pod
that has a gate, whichever scheduler asks, and quota charges it like any other.
"""

from collections.abc import Iterable, Iterator

from ..manifests import UNSCHEDULABLE
from ..model import pods
from ..model.kinds import POD
from ..model.manifest import Manifest, dig, group_kind_of, items, merged, name_of
from ..model.validation.workload import TEMPLATE_PATHS
from ..model.workloads import WORKLOADS, pod_of
from ..standins.node import SCHEDULER

SCHEDULER_NAME, GATE, ABSENT_NODE = "scheduler name", "scheduling gate", "absent node"
_OURS = (UNSCHEDULABLE["schedulerName"], SCHEDULER)
_ABSENT_NODES = "pytest-quota-absent-"
_HOST_NAMESPACES = ("hostNetwork", "hostPID", "hostIPC")


def pod_in(manifest: Manifest) -> Manifest | None:
    """The pod itself, or the one that a workload's controller sends."""
    kind = group_kind_of(manifest)
    return manifest if kind == POD else pod_of(manifest) if kind in WORKLOADS else None


def gated(manifest: Manifest) -> Manifest:
    """With a gate, if this is a pod or a workload that names one of our schedulers."""
    pod = pod_in(manifest)
    if not pod or holds_on(pod) != {SCHEDULER_NAME}:
        return manifest
    gates = [*items(pod, "spec", "schedulingGates"), {"name": pod["spec"]["schedulerName"]}]
    patch: Manifest = {"spec": {"schedulingGates": gates}}
    for field in reversed(TEMPLATE_PATHS.get(group_kind_of(manifest), ())):
        patch = {field: patch}
    return merged(manifest, patch)


def holds_on(pod: Manifest) -> frozenset[str]:
    """The means of ours that keep a pod off every node. Any one of them is enough."""
    if node := dig(pod, "spec", "nodeName"):  # it is past any scheduler
        return frozenset([ABSENT_NODE] if str(node).startswith(_ABSENT_NODES) else [])
    holds = {
        SCHEDULER_NAME: dig(pod, "spec", "schedulerName") in _OURS,
        GATE: any(dig(gate, "name") in _OURS for gate in items(pod, "spec", "schedulingGates")),
    }
    return frozenset(means for means, present in holds.items() if present)


def privileges_of(pod: Manifest, classes: Iterable[Manifest]) -> Iterator[str]:
    """What would let the pod reach into a node, or preempt others. `classes` are the cluster's."""
    yield from (field for field in _HOST_NAMESPACES if dig(pod, "spec", field))
    if any(dig(volume, "hostPath") for volume in items(pod, "spec", "volumes")):
        yield "a hostPath volume"
    for container in pods.containers(pod):
        context = container.get("securityContext")
        if dig(context, "privileged") or dig(context, "capabilities", "add"):
            yield "a privileged container"
        if any(dig(port, "hostPort") for port in items(container, "ports")):
            yield "a hostPort"
    priority = str(dig(pod, "spec", "priorityClassName") or "")
    if priority.startswith("system-") or any(
        name_of(each) == priority and (each.get("value") or 0) > 0 for each in classes
    ):
        yield f"the priority class {priority}"
