"""The object by which a run shows that it lives: its own namespace, or a Lease in the user's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Event, Thread
from time import time

from ...config.settings import Settings
from ...errors import ApiError, BadInput, ClusterError
from ...kube.client import Client
from ...kube.transport import NotPermitted
from ...labels import HEARTBEAT, RUN
from ...manifests import manifest
from ...model.manifest import Manifest, dig, merged
from .neighbours import refuse_neighbours

BEAT = 2.0
_LEASE = "pytest-quota"


def anchor_of(run_id: str, namespace: str) -> Manifest:
    """`namespace` is that of `--quota-namespace`. All runs there ask for the same Lease."""
    lease = manifest("coordination.k8s.io/v1", "Lease", _LEASE, spec={"holderIdentity": run_id})
    anchor = lease if namespace else manifest("v1", "Namespace", f"quota-{run_id}")
    return merged(anchor, {"metadata": {"namespace": namespace or None, "labels": {RUN: run_id}}})


def run_of(stored: Manifest | None) -> str | None:
    """The id of the run that created an object."""
    run_id: str | None = dig(stored, "metadata", "labels", RUN)
    return run_id


def namespace_metadata(settings: Settings) -> Mapping[str, object]:
    """What the user wants on each namespace that the run makes."""
    given = {"labels": settings.namespace_label, "annotations": settings.namespace_annotation}
    return {key: dict(pairs) for key, pairs in given.items() if pairs}


def create_anchor(client: Client, run_id: str, settings: Settings) -> Manifest:
    wanted = anchor_of(run_id, settings.namespace)
    if settings.namespace:
        return _take_lease(client, wanted, settings)
    try:
        return client.create(merged(wanted, {"metadata": namespace_metadata(settings)}))
    except ApiError as error:
        if isinstance(error, NotPermitted) or error.code not in (400, 403, 422):
            raise
        raise ClusterError(
            f"the cluster refuses a new namespace: {error.message}. Give it what it wants with "
            "--quota-namespace-label or --quota-namespace-annotation, or use --quota-namespace"
        ) from None


def _take_lease(client: Client, wanted: Manifest, settings: Settings) -> Manifest:
    name = settings.namespace
    if not settings.allow_running_pods:
        refuse_neighbours(client, name)
    try:
        lease: Manifest | None = client.create(wanted)
    except ApiError as error:
        if error.code == 404:
            raise BadInput(f"there is no namespace {name}") from None
        if error.code != 409:
            raise
        lease = client.read(wanted)
    if lease and run_of(lease) == run_of(wanted):
        return lease
    raise ClusterError(
        f"the namespace {name} is in use by run {run_of(lease) or 'unknown'}, which holds the "
        f"Lease {_LEASE}. If that run is dead, add --quota-cleanup to remove what it left"
    )


@contextmanager
def heartbeat(client: Client, anchor: Manifest) -> Iterator[None]:
    stopped = Event()

    def beat() -> None:
        while not stopped.wait(BEAT):
            with suppress(ClusterError):  # the tests will meet it too, and report it
                client.patch(anchor, {"metadata": {"annotations": {HEARTBEAT: str(time())}}})

    Thread(target=beat, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
