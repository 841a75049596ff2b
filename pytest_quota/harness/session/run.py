"""One run's hold on a cluster, from reaching it to leaving nothing behind."""

import secrets
import shlex
import signal
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from ...clusters.choice import chosen_cluster
from ...clusters.cluster import Cluster
from ...config.settings import Settings
from ...kube.client import Client
from ...kube.discovery import discover
from ...kube.transport import RETRY_FOR, Transport
from ...labels import RUN
from ...model.kinds import Kinds
from ...standins.install import install_stand_ins
from ...text import lines
from ..probe.permissions import check_permissions
from ..probe.probe import probe
from ..probe.target import Target
from .anchor import create_anchor, heartbeat
from .cleanup import reach, sweep


@contextmanager
def open_run(
    settings: Settings,
    needs: Collection[str] = (),
    *,
    suites: bool = False,
    cluster: Cluster | None = None,
) -> Iterator[Target]:
    """`needs` are the capabilities that will be asked for, so that only their stand-ins start."""
    run_id = secrets.token_hex(4)
    with termination_as_interrupt(), ExitStack() as stack:
        cluster = cluster or stack.enter_context(chosen_cluster(settings, run_id))
        connection = cluster.connection
        transport = Transport(connection) if cluster.ours else reach(connection, RETRY_FOR)
        stack.callback(transport.close)
        unavailable = install_stand_ins(stack, cluster, needs, settings) if cluster.ours else {}
        discovery = discover(transport)
        client = Client(transport, discovery.kinds)
        missing = check_permissions(client, settings.namespace, for_suites=suites)
        if not cluster.ours or settings.keep_cluster:
            stack.callback(_sweep, cluster, discovery.kinds, run_id, settings.namespace)
        anchor = create_anchor(client, run_id, settings)
        if not cluster.ours:
            stack.enter_context(heartbeat(client, anchor))
        yield probe(client, cluster, discovery, anchor, settings, needs, unavailable, missing)


def _sweep(cluster: Cluster, kinds: Kinds, run_id: str, namespace: str) -> None:
    command = ["pytest-quota", "run", "--quota-cleanup"]
    command += cluster.connection.options("--kube-context")
    command += ["--quota-namespace", namespace] if namespace else []
    where = f" in {namespace}" if namespace else ""
    headline = f"pytest-quota: run {run_id} may have left these{where}, labelled {RUN}={run_id}:"
    left = ["anything: the cleanup was interrupted"]
    try:
        left = sweep(cluster.connection, kinds, run_id, namespace)
    finally:
        if left:
            remedy = f"To remove them: {shlex.join(command)}"
            report = lines([headline, *(f"  {each}" for each in left), remedy])
            with suppress(OSError):  # the terminal may have gone, or the disk be full
                print(report, file=sys.stderr, flush=True)


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind the stack, as Ctrl-C does.

    Only the first one does: a closing terminal sends two, and the second would end the cleanup.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        for number in previous:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    endings = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    heeded = [each for each in endings if signal.getsignal(each) != signal.SIG_IGN]  # as by nohup
    previous = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
