"""A kind cluster made for one run, through pytest-kind."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from ..errors import BadInput, ClusterError
from ..kube.connection import Connection
from . import conda
from .cluster import Cluster
from .watchdog import watchdog

# pytest-kind would download 0.17, whose default node is Kubernetes 1.25.
_VERSION = "0.31"
_ENGINES = ("docker", "nerdctl", "podman")
"""In the order in which kind looks for them."""
_DELETE = '"$2" delete cluster --name "$3" --kubeconfig "$1/kubeconfig"; rm -rf -- "$1"'


@contextmanager
def kind_cluster(
    run_id: str, image: str | None, program: str | None, keep: bool
) -> Iterator[Cluster]:
    try:
        from pytest_kind import KindCluster
    except ImportError:
        raise BadInput("--quota-cluster kind needs pytest-kind: install the [kind] extra") from None
    kind = _program(program)
    # pytest-kind adopts, and then deletes, any cluster that has the name. No other has this one.
    name = f"pytest-quota-{run_id}"
    folder = Path(tempfile.mkdtemp(prefix="pytest-quota-"))
    kubeconfig = folder / "kubeconfig"
    with watchdog(":" if keep else _DELETE, str(folder), str(kind), name):
        with chdir(folder):  # its constructor makes a folder in the current one
            made = KindCluster(name, kubeconfig, image=image, kind_path=kind)
        try:
            made.create()
        except subprocess.CalledProcessError:
            why = "kind could not create a cluster. Is Docker or Podman running?"
            raise ClusterError(why) from None
        if keep:
            print(f"pytest-quota: keeping {name}, KUBECONFIG={kubeconfig}", file=sys.stderr)
        yield Cluster("kind", Connection(str(kubeconfig), f"kind-{name}"), _gateway(name), 1)


def _program(chosen: str | None) -> Path:
    found = shutil.which(chosen or "kind")
    if chosen and not found:
        raise BadInput(f"--kind-bin: {chosen} is not an executable")
    return Path(found).absolute() if found else conda.programs("kubernetes-kind", _VERSION) / "kind"


def _gateway(name: str) -> str:
    """This machine's address on the node's network, or nothing if no engine has that node.

    The node's own routes tell, since each engine describes a network in another way.
    """
    chosen = os.environ.get("KIND_EXPERIMENTAL_PROVIDER")
    for engine in filter(shutil.which, [chosen] if chosen else _ENGINES):
        command = [engine, "exec", f"{name}-control-plane", "ip", "-4", "route", "show", "default"]
        routes = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        if gateway := re.search(r"default via (\S+)", routes):
            return gateway[1]
    return ""
