"""What stand-ins add to a cluster, such as the CRDs that serve OpenShift's kinds."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..errors import ClusterError
from ..kube.client import Client
from ..kube.discovery import discover
from ..kube.waiting import Wait
from ..labels import STAND_IN
from ..manifests import custom_resource_definition
from ..model.kinds import Kind, Kinds
from ..model.manifest import Manifest


@contextmanager
def installed(client: Client, manifest: Manifest) -> Iterator[None]:
    stored = client.create(manifest)
    try:
        yield
    finally:
        with suppress(ClusterError):  # it only matters on a kind cluster that is kept
            client.delete(stored)


@contextmanager
def served(client: Client, kind: Kind) -> Iterator[Client]:
    """A client that knows the kind. Its category tells any reader of discovery what it is."""
    with installed(client, custom_resource_definition(kind, categories=[STAND_IN])):
        wait = Wait(client.transport, 60, pause=0.02)
        if not any(kind.group_kind in discover(client.transport).kinds for _ in wait):
            raise ClusterError(f"the stand-in's {kind.name} never appeared in discovery")
        yield Client(client.transport, Kinds([*client.kinds, kind]))
