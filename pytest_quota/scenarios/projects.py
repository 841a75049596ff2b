"""Projects, and their view of cluster quotas: what OpenShift's own API server adds."""

from ..errors import Category, Disagreement
from ..harness.probe.capabilities import as_ordinary_user
from ..harness.record import Step
from ..harness.status.cluster_quota import statuses_of
from ..harness.writes.cluster_quota import ClusterQuotaDriver
from ..harness.writes.driver import NamespaceDriver
from ..judge.figures import differences
from ..judge.tables import difference_table
from ..kube.client import path
from ..labels import CLUSTER_QUOTA as TEST_LABEL
from ..labels import RUN
from ..manifests import manifest
from ..model.kinds import APPLIED_CLUSTER_QUOTA, PROJECT_REQUEST
from ..model.manifest import Manifest, name_of

_REQUESTER = "openshift.io/requester"


def request_project(cluster: ClusterQuotaDriver, user: str) -> NamespaceDriver:
    """A project as an ordinary user gets one, or else a namespace annotated as if it were."""
    worker = cluster.test.worker
    if not worker.target.has("project-requests"):
        return cluster.namespace(annotations={_REQUESTER: user})
    name, kind = worker.unique(), worker.client.kinds[PROJECT_REQUEST]
    request = manifest(kind.api_version, kind.name, name)
    worker.client.transport.request("POST", path(kind), request, headers=as_ordinary_user(user))
    # A request cannot carry labels.
    labels = {"metadata": {"labels": {RUN: worker.target.run_id, TEST_LABEL: cluster.unique}}}
    stored = worker.client.patch(manifest("v1", "Namespace", name), labels)
    return cluster.adopt(worker.namespaces.ready(stored), user)


def applied_quotas(cluster: ClusterQuotaDriver, namespace: str) -> list[Manifest]:
    """The test's quotas that a namespace sees, once that view, which lags, matches the model."""
    worker = cluster.test.worker
    worker.target.require("applied-cluster-quota")
    expected = cluster.quotas.expected(cluster.quotas.selecting(namespace))
    own = cluster.quotas.quotas
    with cluster.test.record.step(Step(f"read the cluster quotas applied to {namespace}")):
        for _ in (wait := worker.timeouts.wait(pause=0.02)):  # the view cannot be watched
            listed = worker.client.list(APPLIED_CLUSTER_QUOTA, namespace)
            applied = [quota for quota in listed if name_of(quota) in own]
            if not (found := differences(expected, statuses_of(applied))):
                return applied
        headline = f"the applied cluster quotas differ ({wait.waited})"
        raise Disagreement(
            Category.ACCOUNTING, headline, difference_table(found), differences=found
        )
