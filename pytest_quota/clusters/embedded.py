"""A real etcd, API server and controller manager, as child processes on loopback."""

from __future__ import annotations

import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from ..errors import ClusterError, ClusterLost
from ..kube.connection import Connection
from ..kube.transport import Transport
from ..kube.waiting import Wait
from .cluster import Cluster
from .credentials import CONTEXT, write_credentials
from .watchdog import watchdog

ETCD, API_SERVER, CONTROLLERS = "etcd", "kube-apiserver", "kube-controller-manager"
_START_SECONDS = 120

# Paths are relative to the private folder. etcd has no authentication, so it listens on sockets in
# that folder rather than on a port.
_FLAGS = {
    ETCD: (
        "--data-dir=etcd",
        "--listen-client-urls=unix://etcd:1",
        "--advertise-client-urls=unix://etcd:1",
        "--listen-peer-urls=unix://etcd:2",
        "--initial-advertise-peer-urls=unix://etcd:2",
        "--initial-cluster=default=unix://etcd:2",
        "--unsafe-no-fsync",
        "--heartbeat-interval=10",
        "--election-timeout=100",
        # Without it, a watch that names no resourceVersion fails on etcd 3.4.
        "--experimental-watch-progress-notify-interval=1s",
    ),
    API_SERVER: (
        "--etcd-servers=unix://etcd:1",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=serving.pem",
        "--tls-private-key-file=serving.pem",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
    ),
    CONTROLLERS: (
        "--kubeconfig=kubeconfig",
        "--root-ca-file=ca.crt",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=2000",
        "--kube-api-burst=4000",
    ),
}


class _PortTaken(ClusterError):
    pass


class ControlPlane:
    def __init__(self, programs: Path, folder: Path, group: int, flags: dict[str, Sequence[str]]):
        self.folder = folder
        self.cluster = Cluster(
            "embedded", Connection(str(folder / "kubeconfig"), CONTEXT), "127.0.0.1"
        )
        self._programs, self._group, self._flags = programs, group, flags
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._port = 0

    def boot(self) -> None:
        self.start(ETCD)
        # Another program can take the port between our choosing it and the server's binding it.
        taken = retry_if_exception_type(_PortTaken)
        for attempt in Retrying(retry=taken, stop=stop_after_attempt(3), reraise=True):
            with attempt:
                with socket.create_server(("127.0.0.1", 0)) as probe:
                    self._port = probe.getsockname()[1]
                write_credentials(self.folder, self._port)
                self.start(API_SERVER)
        self.start(CONTROLLERS)

    def start(self, program: str) -> None:
        """Start one program. For the API server, return once it is ready."""
        port = [f"--secure-port={self._port}"] if program == API_SERVER else []
        command = [
            str(self._programs / program),
            *_FLAGS[program],
            *port,
            *self._flags.get(program, ()),
        ]
        with (self.folder / f"{program}.log").open("wb") as log:
            try:
                self._processes[program] = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env={"GOGC": "400"},  # memory for speed; and no stray ETCD_* or proxy variable
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=self._group,
                )
            except OSError as error:
                raise ClusterError(f"cannot start {command[0]}: {error.strerror}") from None
        if program == API_SERVER:
            self._await_readiness()

    def stop(self, program: str) -> None:
        """There is nothing to save, so there is no need to wait for a graceful shutdown."""
        if process := self._processes.pop(program, None):
            process.kill()
            process.wait()

    def _await_readiness(self) -> None:
        transport = Transport(self.cluster.connection)
        for _ in Wait(transport, _START_SECONDS, pause=0.05, longest_pause=0.05):
            for program, process in self._processes.items():
                if process.poll() is not None:
                    log = self._last_words(program)
                    problem = _PortTaken if "address already in use" in log else ClusterError
                    raise problem(f"{program} stopped with code {process.returncode}:\n{log}")
            with suppress(ClusterLost):
                if transport.is_ready():
                    return transport.close()
        log = self._last_words(API_SERVER)
        raise ClusterError(f"{API_SERVER} was not ready after {_START_SECONDS} s:\n{log}")

    def _last_words(self, program: str) -> str:
        log = (self.folder / f"{program}.log").read_text(errors="replace")
        return "\n".join(log.strip().splitlines()[-5:])


@contextmanager
def control_plane(
    programs: Path, api_server: Sequence[str] = (), controllers: Sequence[str] = ()
) -> Iterator[ControlPlane]:
    """A running control plane, with further flags for the two Kubernetes programs."""
    folder = Path(tempfile.mkdtemp(prefix="pytest-quota-"))
    with watchdog('rm -rf -- "$1"; kill -KILL 0', str(folder)) as group:
        plane = ControlPlane(
            programs, folder, group, {API_SERVER: api_server, CONTROLLERS: controllers}
        )
        try:
            plane.boot()
            yield plane
        finally:
            for program in (CONTROLLERS, API_SERVER, ETCD):
                plane.stop(program)
