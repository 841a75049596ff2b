"""A control plane of one's own, with an administrator's client."""

from contextlib import contextmanager

from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport


@contextmanager
def own_plane(**flags):
    with control_plane(control_plane_programs(), **flags) as plane:
        transport = Transport(plane.cluster.connection)
        yield plane, Client(transport, discover(transport).kinds)
