"""`pytest-quota up`: an embedded control plane that stays until it is interrupted."""

import shlex
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from threading import Event

from ..clusters.choice import embedded_cluster
from ..harness.session.run import termination_as_interrupt
from ..kube.transport import Transport
from ..standins.install import install_stand_ins
from .common import EMBEDDED, add_options, settings_in

_STAND_INS = ("cluster-quota", "deployment-configs", "node")


def configure(parser: ArgumentParser) -> None:
    add_options(parser, *EMBEDDED)
    parser.add_argument("--no-stand-ins", action="store_true", help="run Kubernetes alone")


def run(arguments: Namespace) -> int:
    settings = settings_in(arguments)
    wanted = () if arguments.no_stand_ins else _STAND_INS
    with suppress(KeyboardInterrupt), termination_as_interrupt(), ExitStack() as stack:
        cluster = stack.enter_context(embedded_cluster(settings))
        unavailable = install_stand_ins(stack, cluster, wanted, settings, everywhere=True)
        running = [name for name in wanted if name not in unavailable]
        transport = Transport(cluster.connection)
        version = transport.request("GET", "/version")["gitVersion"]
        print(
            f"Kubernetes {version} is running at {transport.server}.",
            f"Stand-ins: {', '.join(running) or 'none'}.",
            *(f"No {name}: {why}" for name, why in unavailable.items()),
            "Ctrl-C stops it. From another terminal:\n",
            f"  export KUBECONFIG={shlex.quote(cluster.connection.kubeconfig)}",
            f"  pytest-quota run {shlex.join(cluster.connection.options('--kube-context'))}",
            sep="\n",
            flush=True,
        )
        Event().wait()
    return 0
