"""The fixtures. They import the harness only when a test asks for one. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .configuration import OwnCluster

if TYPE_CHECKING:
    from ..fixtures.cluster_quota import QuotaNamespaces
    from ..fixtures.namespace import QuotaNamespace
    from ..fixtures.target import QuotaTarget
    from ..harness.session.context import TestContext


@pytest.fixture(scope="session")
def _quota_cluster_of_options() -> None:
    """Collection looks for this name. A test that lacks it has overridden `quota_cluster`."""


@pytest.fixture(scope="session")
def quota_cluster(_quota_cluster_of_options: None) -> OwnCluster:
    """Override it to bring a cluster: return a kubeconfig's path, or that and a context's name."""
    return None


@pytest.fixture
def _quota_test(request: pytest.FixtureRequest, quota_cluster: OwnCluster) -> Iterator[TestContext]:
    from .run import ClusterRun

    with ClusterRun.of(request.config).test(request, quota_cluster) as test:
        yield test


@pytest.fixture
def make_quota_namespace(_quota_test: TestContext) -> Callable[[], QuotaNamespace]:
    """Each call gives one more fresh namespace."""
    from ..fixtures.namespace import QuotaNamespace

    return lambda: QuotaNamespace(_quota_test.namespace())


@pytest.fixture
def quota_namespace(make_quota_namespace: Callable[[], QuotaNamespace]) -> QuotaNamespace:
    """A fresh namespace that does each action to the model and the cluster, and compares."""
    return make_quota_namespace()


@pytest.fixture
def quota_namespaces(_quota_test: TestContext) -> QuotaNamespaces:
    """Several such namespaces, and the ClusterResourceQuotas that span them."""
    from ..fixtures.cluster_quota import QuotaNamespaces

    return QuotaNamespaces(_quota_test.cluster_quotas())


@pytest.fixture
def quota_api_client(_quota_test: TestContext) -> Iterator[Any]:
    """A `kubernetes.client.ApiClient` for the cluster. The model does not judge its requests."""
    _quota_test.record.has_own_client, worker = True, _quota_test.worker
    with worker.target.cluster.connection.api_client(worker.client.transport) as client:
        send = client.rest_client.request

        def request(method: str, url: str, *rest: Any, **named: Any) -> Any:
            _quota_test.record.has_secret |= "/secrets" in url
            return send(method, url, *rest, **named)

        client.rest_client.request = request
        yield client


@pytest.fixture
def quota_target(_quota_test: TestContext) -> QuotaTarget:
    """The cluster's version and capabilities."""
    from ..fixtures.target import QuotaTarget

    target, settings = _quota_test.worker.target, _quota_test.worker.settings
    capabilities = frozenset(filter(target.has, target.capabilities))
    return QuotaTarget(target.version, capabilities, target.stand_ins, settings.init_image or "")
