"""A run's target and one worker, in the test's own process."""

import secrets
from contextlib import closing, contextmanager

from pytest_quota.clusters.cluster import Cluster
from pytest_quota.config.settings import Settings
from pytest_quota.harness.session.run import run_on
from pytest_quota.harness.session.worker import Worker


@contextmanager
def probed(connection, **given):
    settings = Settings(kube_context=connection.context, **given)
    with (
        run_on(Cluster("context", connection), secrets.token_hex(4), settings) as target,
        closing(Worker(target, settings)) as worker,
    ):
        yield target, worker
