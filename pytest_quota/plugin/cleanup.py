"""`--quota-cleanup`."""

import sys

import pytest

from ..errors import BadInput, ClusterError
from ..harness.session.cleanup import SILENCE, reach, sweep_dead_runs
from ..kube.client import Client
from ..kube.connection import Connection
from ..kube.discovery import discover
from .configuration import settings_of


def clean_up(config: pytest.Config) -> int:
    try:
        settings = settings_of(config)
        connection = Connection.of_user(settings.kube_context or "", settings.kubeconfig)
        transport = reach(connection, SILENCE)
        client = Client(transport, discover(transport).kinds)
        print(
            f"A run counts as dead once its heartbeat has stood still for {SILENCE:.0f} s.",
            flush=True,
        )
        swept = sweep_dead_runs(client, settings.namespace)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    except ClusterError as error:
        print(f"pytest-quota: {error}", file=sys.stderr)
        return pytest.ExitCode.INTERNAL_ERROR
    what = "objects" if settings.namespace else "namespaces and cluster-scoped objects"
    for run_id, count in swept.items():
        print(
            f"run {run_id}: {f'deleted {count} {what}' if count else 'what it left has now gone'}"
        )
    if not swept:
        print("No dead run has left anything.")
    return pytest.ExitCode.OK
