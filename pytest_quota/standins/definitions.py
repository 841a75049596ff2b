"""The CRDs through which stand-ins serve OpenShift's kinds."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..errors import ClusterError
from ..kube.client import Client
from ..kube.discovery import discover
from ..kube.waiting import Wait
from ..labels import STAND_IN
from ..manifests import custom_resource_definition
from ..model.kinds import Kind, Kinds


@contextmanager
def served(client: Client, kind: Kind) -> Iterator[Client]:
    """A client that knows the kind. Its category tells any reader of discovery what it is."""
    definition = client.create(custom_resource_definition(kind, categories=[STAND_IN]))
    try:
        if not any(
            kind.group_kind in discover(client.transport).kinds
            for _ in Wait(client.transport, 60, pause=0.02)
        ):
            raise ClusterError(f"the stand-in's {kind.name} never appeared in discovery")
        yield Client(client.transport, Kinds([*client.kinds, kind]))
    finally:
        with suppress(ClusterError):  # it only matters on a kind cluster that is kept
            client.delete(definition)
