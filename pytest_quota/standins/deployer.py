"""OpenShift's real deployer, which is `oc` under another name, on a plain control plane."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ..clusters import cache, conda
from ..clusters.watchdog import watchdog
from ..config.settings import Settings
from ..errors import ClusterError
from ..kube.connection import Connection

_OC = conda.Package("openshift-cli", "4.20", programs=("oc",))
# It takes only in-pod credentials, so it gets a private mount namespace that has them.
_SANDBOX = ("unshare", "--user", "--map-root-user", "--mount", "/bin/sh", "-ec")
_AS_IN_A_POD = """
    exec 3<"$2"
    mount -t tmpfs tmpfs /var/run
    folder=/var/run/secrets/kubernetes.io/serviceaccount
    mkdir -p $folder
    cat >$folder/token
    cat <&3 >$folder/ca.crt
    ln -s "$1" /var/run/openshift-deploy
    exec /var/run/openshift-deploy
"""


class Deployer(NamedTuple):
    program: Path
    connection: Connection

    def roll_out(self, namespace: str, controller: str) -> bool:
        """Roll out to this ReplicationController, and say whether that succeeded."""
        configuration = self.connection.configuration()
        server = urlsplit(configuration.host)
        (authorization,) = configuration.auth_settings().values()
        with watchdog("kill -KILL 0") as group:
            finished = subprocess.run(
                [*_SANDBOX, _AS_IN_A_POD, "deployer", self.program, configuration.ssl_ca_cert],
                input=authorization["value"].removeprefix("Bearer ").encode(),
                env={
                    "PATH": os.environ.get("PATH", os.defpath),
                    "KUBERNETES_SERVICE_HOST": str(server.hostname),
                    "KUBERNETES_SERVICE_PORT": str(server.port),
                    "OPENSHIFT_DEPLOYMENT_NAMESPACE": namespace,
                    "OPENSHIFT_DEPLOYMENT_NAME": controller,
                },
                capture_output=True,
                process_group=group,
                check=False,
            )
        return finished.returncode == 0


def find_deployer(connection: Connection, settings: Settings) -> Deployer:
    if not shutil.which(_SANDBOX[0]):
        raise ClusterError("there is no `unshare` to give it a user namespace")
    trial = subprocess.run(
        [*_SANDBOX, "mount -t tmpfs tmpfs /var/run"], capture_output=True, text=True, check=False
    )
    if trial.returncode:
        raise ClusterError(f"there are no user namespaces ({trial.stderr.strip()})")
    return Deployer(deployer_program(settings.binaries, settings.mirror), connection)


def deployer_program(binaries: Path | None, mirror: str | None) -> Path:
    if binaries and (binaries / "oc").exists():
        return (binaries / "oc").resolve()
    if folder := cache.cached(_OC) if mirror else cache.fetched(_OC):
        return folder / "oc"
    raise ClusterError("`oc` is not in the cache, and a mirror does not have it")
