"""A real etcd, API servers and a controller manager, as child processes on loopback."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from ..errors import ClusterError, ClusterLost
from ..kube.connection import Connection
from ..kube.transport import Transport
from ..kube.waiting import Wait
from .balancer import LOOPBACK, balancer
from .cluster import Cluster
from .configuration import API_SERVER, CONTEXT, CONTROLLERS, ETCD, Credentials, flags_of
from .watchdog import watchdog

__all__ = ["API_SERVER", "CONTROLLERS", "ETCD", "ControlPlane", "control_plane"]

_START_SECONDS = 120
_ENVIRONMENT = {
    "GOGC": "400",  # memory for speed
    # Without this, a watch that names no resourceVersion fails on etcd 3.4. It is no flag, because
    # etcd 3.7 refuses a flag of that name, and only warns of a variable.
    "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL": "1s",
}


class _PortTaken(ClusterError):
    pass


class ApiServer(NamedTuple):
    port: int
    connection: Connection
    """Reaches this server alone."""


class ControlPlane:
    """A process has its program's name. Further API servers are `kube-apiserver-2` and so on."""

    def __init__(self, programs: Path, folder: Path, group: int) -> None:
        self.folder = folder
        self.credentials = Credentials(folder)
        self.api_servers: dict[str, ApiServer] = {}
        self._programs, self._group = programs, group
        self._commands: dict[str, list[str]] = {}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    @property
    def cluster(self) -> Cluster:
        connection = Connection(str(self.folder / "kubeconfig"), CONTEXT)
        return Cluster("embedded", connection, LOOPBACK, len(self.api_servers))

    def add(self, program: str, flags: Sequence[str], name: str = "") -> None:
        self._commands[name or program] = [str(self._programs / program), *flags_of(program, flags)]
        self.start(name or program)

    # Another program can take the port between our choosing it and the server's binding it.
    @retry(retry=retry_if_exception_type(_PortTaken), stop=stop_after_attempt(3), reraise=True)
    def add_api_server(self, flags: Sequence[str], number: int) -> None:
        name = f"{API_SERVER}-{number}" if number > 1 else API_SERVER
        with socket.create_server((LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
        connection = self.credentials.kubeconfig(f"{name}.kubeconfig", port)
        self.api_servers[name] = ApiServer(port, connection)
        self.add(API_SERVER, [f"--secure-port={port}", *flags], name)

    def start(self, name: str) -> None:
        """Start one process, or start it again. For an API server, return once it is ready."""
        command = self._commands[name]
        with (self.folder / f"{name}.log").open("wb") as log:
            try:
                self._processes[name] = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=_ENVIRONMENT,  # and no stray ETCD_* or proxy variable
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    process_group=self._group,
                )
            except OSError as error:
                raise ClusterError(f"cannot start {command[0]}: {error.strerror}") from None
        if name in self.api_servers:
            self._await_readiness(name)

    def stop(self, name: str) -> None:
        """There is nothing to save, so there is no need to wait for a graceful shutdown."""
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()

    def close(self) -> None:
        for name in reversed(list(self._processes)):
            self.stop(name)

    def _await_readiness(self, server: str) -> None:
        with closing(Transport(self.api_servers[server].connection)) as transport:
            for _ in Wait(transport, _START_SECONDS, pause=0.05, longest_pause=0.05):
                self._raise_if_any_exited()
                with suppress(ClusterLost):
                    if transport.is_ready():
                        return
        log = self._end_of_log(server)
        raise ClusterError(f"{server} was not ready after {_START_SECONDS} s:\n{log}")

    def _raise_if_any_exited(self) -> None:
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = self._end_of_log(name)
                problem = _PortTaken if "address already in use" in log else ClusterError
                raise problem(f"{name} stopped with code {process.returncode}:\n{log}")

    def _end_of_log(self, name: str) -> str:
        log = (self.folder / f"{name}.log").read_text(errors="replace")
        return "\n".join(log.strip().splitlines()[-5:])


@contextmanager
def control_plane(
    programs: Path,
    api_server: Sequence[str] = (),
    controllers: Sequence[str] = (),
    api_servers: int = 1,
) -> Iterator[ControlPlane]:
    """A running control plane, with further flags for the two Kubernetes programs."""
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="pytest-quota-"))
        group = stack.enter_context(watchdog('rm -rf -- "$1"; kill -KILL 0', str(folder)))
        plane = stack.enter_context(closing(ControlPlane(programs, folder, group)))
        plane.add(ETCD, ())
        for number in range(1, api_servers + 1):
            plane.add_api_server(api_server, number)
        plane.add(CONTROLLERS, controllers)
        ports = [server.port for server in plane.api_servers.values()]
        front = stack.enter_context(balancer(ports)).port if api_servers > 1 else ports[0]
        plane.credentials.kubeconfig("kubeconfig", front)
        yield plane
