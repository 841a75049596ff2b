"""The objects that a cluster puts into every new namespace by itself."""

from collections.abc import Iterable
from threading import Event

from ...errors import ClusterError
from ...kube.client import Client
from ...kube.informer import Informer
from ...kube.waiting import Wait
from ...labels import RUN
from ...model import kinds
from ...model.manifest import Manifest, annotation, dig

TEMPLATE_KINDS = (kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE)
_USUAL = (kinds.SERVICE_ACCOUNT, kinds.CONFIG_MAP, kinds.SECRET, *TEMPLATE_KINDS)
_UID_RANGE = "openshift.io/sa.scc.uid-range"


def await_default_objects(client: Client, namespace: str, timeout: float, quiet: float) -> None:
    """Until there is a service account, and nothing has come for `quiet` seconds."""
    arrived, lull = Event(), Wait(client.transport, quiet)

    def on_change(change: str, _: Manifest) -> None:
        if change == "ADDED":
            lull.restart()
            arrived.set()

    informers = {
        kind: Informer(client, kind, namespace, on_change, metadata=True) for kind in _USUAL
    }
    try:
        for _ in Wait(client.transport, timeout + quiet, arrived, longest_pause=0.1):
            if informers[kinds.SERVICE_ACCOUNT].objects and lull.elapsed >= quiet:
                break
    finally:
        for informer in informers.values():
            informer.close()


def await_user_ids(client: Client, namespace: str, wait: Wait) -> None:
    """OpenShift refuses every pod until a controller has given the namespace its range."""
    if not any(annotation(client.get(kinds.NAMESPACE, namespace) or {}, _UID_RANGE) for _ in wait):
        raise ClusterError(f"the namespace {namespace} was never given its range of user ids")


def templates_in(client: Client, namespace: str) -> tuple[Manifest, ...]:
    """The platform's quotas and LimitRanges."""
    return tuple(each for kind in TEMPLATE_KINDS for each in foreign(client.list(kind, namespace)))


def foreign(objects: Iterable[Manifest]) -> list[Manifest]:
    """Those that no run created."""
    return [each for each in objects if not dig(each, "metadata", "labels", RUN)]
