"""How long `pytest-quota check` takes on 10,000 manifests, and how that grows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
from time import perf_counter

from tabulate import tabulate

TARGET = "under 5 s"
SIZES = (5_000, 10_000, 20_000)
PER_NAMESPACE = 1_000

_HEAD = "apiVersion: {}\nkind: {}\nmetadata:\n  name: {{name}}\n  namespace: {{namespace}}\n"
_CONTAINERS = """\
containers:
- name: app
  image: example.com/{name}:1
  resources:
    requests: {{cpu: {cpu}m, memory: 64Mi}}
    limits: {{cpu: 1}}
"""
QUOTA = _HEAD.format("v1", "ResourceQuota") + (
    "spec:\n  hard: {{pods: 1M, cpu: 1M, memory: 1Pi, limits.cpu: 1M, limits.memory: 1Pi, "
    "services: 1M, configmaps: 1M, requests.storage: 1Pi}}\n"
)
RANGE = _HEAD.format("v1", "LimitRange") + (
    "spec:\n  limits:\n  - {{type: Container, max: {{cpu: 2, memory: 1Gi}}}}\n"
)
POD = _HEAD.format("v1", "Pod") + "spec:\n" + indent(_CONTAINERS, "  ")
DEPLOYMENT = (
    _HEAD.format("apps/v1", "Deployment")
    + "spec:\n  replicas: 3\n  selector:\n    matchLabels: {{app: {name}}}\n"
    + "  template:\n    metadata:\n      labels: {{app: {name}}}\n    spec:\n"
    + indent(_CONTAINERS, " " * 6)
)
SERVICE = (
    _HEAD.format("v1", "Service") + "spec:\n  selector: {{app: {name}}}\n  ports:\n  - port: 80\n"
)
CONFIG_MAP = _HEAD.format("v1", "ConfigMap") + "data:\n  level: debug\n"
CLAIM = _HEAD.format("v1", "PersistentVolumeClaim") + (
    "spec:\n  accessModes: [ReadWriteOnce]\n  resources:\n    requests: {{storage: 1Gi}}\n"
)
MIXES = {
    "applications": (DEPLOYMENT, SERVICE, CONFIG_MAP, CLAIM),
    "pods": (POD,),
    "deployments": (DEPLOYMENT,),
}


def manifests(mix: tuple[str, ...], size: int) -> Iterator[str]:
    """Each namespace has a quota and a LimitRange, and no two pods in it are alike."""
    for index in range(size):
        namespace, place = divmod(index, PER_NAMESPACE)
        template = (QUOTA, RANGE)[place] if place < 2 else mix[place % len(mix)]
        yield template.format(name=f"app-{index}", namespace=f"team-{namespace}", cpu=place)


def seconds(mix: tuple[str, ...], size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "all.yaml")
        path.write_text("---\n".join(manifests(mix, size)))
        command = [str(Path(sys.executable).with_name("pytest-quota")), "check", str(path)]
        started = perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return perf_counter() - started


def main() -> None:
    rows = [(name, *(seconds(mix, size) for size in SIZES), TARGET) for name, mix in MIXES.items()]
    headers = ("seconds for", *(f"{size:,}" for size in SIZES), "target for 10,000")
    print(tabulate(rows, headers, floatfmt=".2f"))
