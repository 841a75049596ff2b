"""Real control planes for the project's own tests."""

import pytest
from platformdirs import user_cache_path

from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport


@pytest.fixture(scope="session", autouse=True)
def one_cache():
    """pytester moves HOME, and each of its runs would then fetch the programs again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(user_cache_path()))
        yield


@pytest.fixture(scope="session")
def plane():
    """One bare control plane, shared: use namespaces of your own and leave it healthy."""
    with control_plane(control_plane_programs()) as started:
        yield started


@pytest.fixture(scope="session")
def admin(plane):
    transport = Transport(plane.cluster.connection)
    yield Client(transport, discover(transport).kinds)
    transport.close()


@pytest.fixture
def context(plane, monkeypatch):
    """The name by which `--kube-context` reaches that control plane."""
    monkeypatch.setenv("KUBECONFIG", plane.cluster.connection.kubeconfig)
    return plane.cluster.connection.context
