"""A run's target and one worker, in the test's own process."""

from contextlib import closing, contextmanager

from pytest_quota.clusters.cluster import Cluster
from pytest_quota.config.settings import Settings
from pytest_quota.harness.session.run import open_run
from pytest_quota.harness.session.worker import Worker


@contextmanager
def probed(connection, **given):
    settings = Settings(kube_context=connection.context, **given)
    with (
        open_run(settings, cluster=Cluster("context", connection)) as target,
        closing(Worker(target, settings)) as worker,
    ):
        yield target, worker
