"""`pytest-quota audit -A` against `kubectl get pods -A -o json`, on a large cluster.

It fills an embedded control plane, which takes some minutes. Before that it audits dumps with ever
more ClusterResourceQuotas, which `python -m benchmarks.audit` does alone.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from rich.progress import track
from tabulate import tabulate

from pytest_quota import audit_cluster
from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import CONTROLLERS, control_plane
from pytest_quota.kube.client import Client
from pytest_quota.kube.transport import Transport
from pytest_quota.kube.waiting import Wait
from pytest_quota.model.kinds import RESOURCE_QUOTA
from pytest_quota.model.manifest import Manifest, dig

from .measure import kubectl, show

NAMESPACES, PODS_EACH = 1000, 20
_RESOURCES = {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}}
_POD = {"containers": [{"name": "app", "image": "example.com/app:1", "resources": _RESOURCES}]}
_HARD = {"pods": "50", "requests.cpu": "9", "requests.memory": "9Gi", "limits.memory": "9Gi"}


def _object(kind: str, name: str, namespace: str = "", **fields: object) -> Manifest:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def fill(client: Client, namespace: str) -> None:
    client.create(_object("Namespace", namespace))
    client.create(_object("ServiceAccount", "default", namespace))
    for index in range(PODS_EACH):
        client.create(_object("Pod", f"app-{index}", namespace, spec=_POD))
    client.create(_object("ResourceQuota", "compute", namespace, spec={"hard": _HARD}))


def measure(command: list[str], kubeconfig: str) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    started, environment = perf_counter(), os.environ | {"KUBECONFIG": kubeconfig}
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} exited with {os.waitstatus_to_exitcode(status)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return perf_counter() - started, usage.ru_maxrss * unit / 1e6


def tenant(name: str) -> list[Manifest]:
    """A namespace with one pod, and a ClusterResourceQuota that selects it alone."""
    status = {"hard": {"pods": "9"}, "used": {"pods": "1"}}
    labels = {"tenant": name, "stage": "prod"}
    quota = _object(
        "ClusterResourceQuota",
        name,
        apiVersion="quota.openshift.io/v1",
        spec={"quota": {"hard": status["hard"]}, "selector": {"labels": {"matchLabels": labels}}},
        status={"total": status, "namespaces": [{"namespace": name, "status": status}]},
    )
    namespace = _object("Namespace", name, metadata={"name": name, "labels": labels})
    return [quota, namespace, _object("Pod", "app", name, spec=_POD)]


def cluster_quotas() -> None:
    rows = []
    with TemporaryDirectory() as folder:
        for count in (100, 1000, 10_000):
            items = [each for index in range(count) for each in tenant(f"team-{index}")]
            dump = Path(folder, "dump.json")
            dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
            started = process_time()
            result = audit_cluster(dump=dump)
            seconds = process_time() - started
            if not result.ok or result.checked != count:
                sys.exit(repr(result))
            each = f"{seconds:.2f} s of CPU, {seconds / count * 1000:.2f} ms each"
            rows.append((f"{count:,}", each, "the same for each"))
    show("cluster quotas audited", rows)


def main() -> None:
    cluster_quotas()
    names = [f"team-{index}" for index in range(NAMESPACES)]
    with control_plane(
        control_plane_programs(), controllers=["--controllers=resourcequota"]
    ) as plane:
        connection = plane.cluster.connection
        client = Client(Transport(connection))
        plane.stop(CONTROLLERS)  # so that it counts once, when everything is there
        # As in any real cluster. Without it, the server holds each dry run of a pod for a second.
        client.create(_object("ServiceAccount", "default", "default"))
        with ThreadPoolExecutor(4) as pool:
            filled = pool.map(lambda name: fill(client, name), names)
            list(track(filled, "filling the cluster", len(names), transient=True))
        plane.start(CONTROLLERS)
        for _ in Wait(client.transport, 300, pause=1):
            if all(dig(each, "status", "used") for each in client.list(RESOURCE_QUOTA)):
                break
        ours = [str(Path(sys.executable).with_name("pytest-quota")), "audit", "-A"]
        theirs = [str(kubectl()), "get", "pods", "-A", "-o", "json"]
        theirs += ["--cache-dir", str(plane.folder / "cache")]
        rows = [
            (
                "pytest-quota audit -A",
                *measure([*ours, "--kube-context", connection.context], connection.kubeconfig),
                "no slower than kubectl, under 300 MB",
            ),
            ("kubectl get pods -A -o json", *measure(theirs, connection.kubeconfig), ""),
        ]
    title = f"{len(names):,} namespaces, {len(names) * PODS_EACH:,} pods"
    print(tabulate(rows, (title, "seconds", "MB", "target"), floatfmt=".1f"))


if __name__ == "__main__":
    cluster_quotas()
