"""A stand-in for a node: it reports pods as ready, and runs nothing."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from ..clusters.cluster import Cluster
from ..errors import ApiError, ClusterError
from ..kube.client import Client
from ..kube.informer import Informer
from ..manifests import manifest
from ..model.kinds import POD
from ..model.manifest import Manifest, dig, items

SCHEDULER = "pytest-quota-stand-in"
"""No cluster has this scheduler. A gate of this name stays where admission overwrites it."""
_DEFAULT_SCHEDULER = "default-scheduler"


def scheduler_name(cluster: Cluster) -> str | None:
    """What a pod for the stand-in has as its `schedulerName`, if anything.

    Where a node may come, the stand-in takes only pods that no scheduler will ever place.
    """
    return SCHEDULER if cluster.may_run_pods else None


def try_status_write(client: Client, namespace: str) -> None:
    """Raise the refusal that the stand-in would meet in its own thread, where no test sees it."""
    absent = manifest("v1", "Pod", metadata={"name": "probe", "namespace": namespace})
    try:
        client.patch(absent, {}, "status", dry_run=True)
    except ApiError as error:
        if error.code != 404:  # rights are checked before the pod is looked up
            raise


@contextmanager
def node(client: Client, cluster: Cluster, namespace: str = "") -> Iterator[None]:
    schedulers = {SCHEDULER, scheduler_name(cluster) or _DEFAULT_SCHEDULER}

    def on_change(change: str, pod: Manifest) -> None:
        waits = change != "DELETED" and dig(pod, "status", "phase") == "Pending"
        gates = (gate["name"] for gate in items(pod, "spec", "schedulingGates"))
        is_ours = pod["spec"]["schedulerName"] in schedulers or SCHEDULER in gates
        if waits and is_ours and not pod["spec"].get("nodeName"):
            unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
            with suppress(ClusterError):  # it is gone, or it has changed and will come again
                client.patch(pod, {"metadata": unchanged, "status": _running(pod)}, "status")

    with closing(Informer(client, POD, namespace, on_change)):
        yield


def _running(pod: Manifest) -> Manifest:
    since = pod["metadata"]["creationTimestamp"]

    def status(container: Manifest, runs: bool) -> Manifest:
        state = {"running": {"startedAt": since}} if runs else {"terminated": {"exitCode": 0}}
        named = {key: container[key] for key in ("name", "image")}
        return {**named, "ready": True, "state": state}

    return {
        "phase": "Running",
        "conditions": [
            {"type": condition, "status": "True", "lastTransitionTime": since}
            for condition in ("Initialized", "ContainersReady", "Ready")
        ],
        "initContainerStatuses": [
            status(each, runs=each.get("restartPolicy") == "Always")
            for each in items(pod, "spec", "initContainers")
        ],
        "containerStatuses": [status(each, runs=True) for each in pod["spec"]["containers"]],
    }
