"""Removing what runs leave: our own at the end, and dead runs' on request."""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from ...errors import ApiError, BadInput, ClusterError
from ...kube.client import Client
from ...kube.connection import Connection
from ...kube.transport import Transport
from ...kube.waiting import Wait
from ...labels import HEARTBEAT, KEPT, RUN
from ...model.kinds import (
    BUILT_IN,
    CLASSES,
    CLUSTER_QUOTA,
    CUSTOM_RESOURCE_DEFINITION,
    LEASE,
    NAMESPACE,
    Kinds,
)
from ...model.manifest import GroupKind, Manifest, dig, group_kind_of, items, name_of, ref_of
from ...text import lines
from ..probe.default_objects import TEMPLATE_KINDS
from .anchor import anchor_of, run_of
from .finalizers import release
from .neighbours import namespaced, of_kinds, unowned

SILENCE = 45.0
"""A run whose heartbeat stands still for this long is dead. It outlasts an API server's restart."""
_FIRST_CONTACT = 5.0
_REMOVAL = 120.0
_CLUSTER_SCOPED = (NAMESPACE, *CLASSES, CLUSTER_QUOTA, CUSTOM_RESOURCE_DEFINITION)
_OF_EVERY_RUN = (NAMESPACE, *TEMPLATE_KINDS)
_FINALIZERS_REMAIN = "NamespaceFinalizersRemaining"


def reach(connection: Connection, retry_for: float) -> Transport:
    """A server that does not give its version at once is taken to be gone."""
    transport = Transport(connection, _FIRST_CONTACT)
    transport.request("GET", "/version")
    transport.retry_for = retry_for
    return transport


def sweep(connection: Connection, kinds: Kinds, run_id: str, namespace: str) -> list[str]:
    """Delete all that carries the run's label, except namespaces that the user wants kept.

    Returns what may be left, each with the reason. `namespace` is that of `--quota-namespace`.
    """
    steps: dict[str, Collection[GroupKind]]
    if namespace:
        # What binds the namespace's own workloads goes first, whatever becomes of the rest.
        steps = {"quotas and LimitRanges": TEMPLATE_KINDS, "objects": namespaced(kinds)}
    else:
        steps = {kinds[kind].plural: [kind] for kind in _CLUSTER_SCOPED if kind in kinds}
    step = partial(sweep_kinds, connection, kinds, run_id, namespace)
    with ThreadPoolExecutor(len(steps)) as pool:
        troubles = dict(zip(steps, pool.map(step, steps.values()), strict=True))
    return [
        f"{', '.join(what for what in troubles if troubles[what] == why)}: {why}"
        for why in dict.fromkeys(filter(None, troubles.values()))
    ]


def sweep_kinds(
    connection: Connection, kinds: Kinds, run_id: str, namespace: str, only: Collection[GroupKind]
) -> str:
    """Returns what went wrong, if anything.

    It has a connection of its own, so that a step which hangs takes no other with it. That also has
    the kubeconfig's present credentials, which outlive the run's if the user has logged in.
    """
    try:
        with closing(reach(connection, SILENCE)) as transport:
            _sweep(Client(transport, kinds), only, run_id, namespace)
    except (BadInput, ClusterError, OSError) as error:
        return str(error)
    return ""


def sweep_dead_runs(
    client: Client, namespace: str = "", silence: float = SILENCE, patience: float = _REMOVAL
) -> dict[str, int]:
    """Delete what dead runs left, kept namespaces too. Returns the number of objects by run.

    It waits until all is gone, and raises ClusterError for what stays. A run whose objects were all
    being deleted already has the number 0.

    Clocks differ between machines, so a heartbeat is judged only by whether it moves.
    """
    kinds = namespaced(client.kinds) if namespace else _CLUSTER_SCOPED
    by_run: dict[str, list[Manifest]] = {}
    for found in _labelled(client, kinds, namespace, RUN):
        by_run.setdefault(found["metadata"]["labels"][RUN], []).append(found)

    def pulse(run_id: str) -> str | None:
        anchor = client.read(anchor_of(run_id, namespace)) or {}
        ended = run_of(anchor) != run_id or _is_going(anchor)
        return None if ended else dig(anchor, "metadata", "annotations", HEARTBEAT) or ""

    silent = {run_id: pulse(run_id) for run_id in by_run}
    for _ in Wait(client.transport, silence, pause=0.5):
        silent = {run_id: last for run_id, last in silent.items() if pulse(run_id) == last}
        if all(last is None for last in silent.values()):
            break
    for run_id in silent:
        if namespace:
            _sweep(client, kinds, run_id, namespace)
        else:
            _delete(client, by_run[run_id], inside=None)
    if silent and not namespace:
        _await_removal(client, silent, patience)
    return {run_id: sum(not _is_going(m) for m in by_run[run_id]) for run_id in silent}


def remove(client: Client, kinds: Collection[GroupKind], namespace: str, selector: str) -> None:
    """Delete what the selector matches in a namespace, and wait until all of it is gone."""
    found: list[Manifest] = []
    for _ in Wait(client.transport, _REMOVAL, pause=0.01, longest_pause=0.25):
        still = _labelled(client, set(map(group_kind_of, found)), namespace, selector)
        if not (found := still or _labelled(client, kinds, namespace, selector)):
            return
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(release, client), found))
            # Owners first, or their controllers would replace what we delete.
            list(pool.map(partial(_delete_with_dependents, client), unowned(found)))
    left = ", ".join(str(ref_of(each)) for each in found)
    raise ClusterError(f"{left} in {namespace} had not gone after {_REMOVAL:.0f} s")


def _labelled(
    client: Client, kinds: Iterable[GroupKind], namespace: str, selector: str, whole: bool = False
) -> list[Manifest]:
    def of_kind(kind: GroupKind) -> list[Manifest]:
        try:
            return client.list(kind, namespace, selector, metadata=not whole)
        except ApiError as error:
            if error.code in (403, 404, 405) and kind not in _OF_EVERY_RUN:
                return []  # we cannot have made one either
            raise

    return of_kinds(client, kinds, of_kind)


def _sweep(client: Client, kinds: Collection[GroupKind], run_id: str, namespace: str) -> None:
    selector = f"{RUN}={run_id},!{KEPT}"
    if namespace:  # the Lease goes last, so that no other run starts among our objects
        remove(client, set(kinds) - {LEASE}, namespace, selector)
        remove(client, set(kinds) & {LEASE}, namespace, selector)
    else:
        found = _labelled(client, kinds, "", selector)
        _delete(client, [each for each in found if not _is_going(each)], BUILT_IN)


def _delete(client: Client, cluster_scoped: Collection[Manifest], inside: Kinds | None) -> None:
    """One that cannot be deleted stops no other. `inside` are the kinds to release in them."""

    def delete(stored: Manifest) -> None:
        if not _is_going(stored):
            client.delete(stored)
        release(client, stored)
        if inside and group_kind_of(stored) == NAMESPACE:
            _release_contents(client, stored, inside)

    with ThreadPoolExecutor(8) as pool:
        deletions = [pool.submit(delete, each) for each in cluster_scoped]
    for deletion in deletions:
        deletion.result()


def _release_contents(client: Client, namespace: Manifest, kinds: Kinds) -> None:
    """A test that was cut short may have left finalizers, which would keep its namespace."""
    for found in _labelled(client, namespaced(kinds), name_of(namespace), ""):
        release(client, found)


def _await_removal(client: Client, runs: Collection[str], patience: float) -> None:
    """Raises ClusterError, with what stays, once nothing has gone for `patience` seconds."""
    selector, wait = f"{RUN} in ({','.join(runs)})", Wait(client.transport, patience, pause=0.25)
    left: list[Manifest] = []
    released: set[str] = set()
    for _ in wait:
        before, left = len(left), _labelled(client, _CLUSTER_SCOPED, "", selector, whole=True)
        if not left:
            return
        if len(left) != before:
            wait.restart()
        # Few namespaces hold a finalizer, and a cluster can have hundreds of kinds to look through.
        for each in left:
            if _FINALIZERS_REMAIN in _obstacles(each) and name_of(each) not in released:
                released.add(name_of(each))
                _release_contents(client, each, client.kinds)
    reasons = (f"  {ref_of(each)}: {'; '.join(_obstacles(each).values())}" for each in left)
    raise ClusterError(
        lines([f"these were deleted, and still stay after {patience:g} s:", *reasons])
    )


def _obstacles(going: Manifest) -> dict[str, str]:
    """Why it stays. A namespace says so in its conditions."""
    conditions = items(going, "status", "conditions") if group_kind_of(going) == NAMESPACE else []
    said = {each["type"]: each["message"] for each in conditions if each["status"] == "True"}
    finalizers = ", ".join(items(going, "metadata", "finalizers"))
    return said or {
        "": f"it has the finalizers {finalizers}" if finalizers else "no reason is given"
    }


def _delete_with_dependents(client: Client, stored: Manifest) -> None:
    """A workload stays until its pods are gone, so no controller can add one behind our back."""
    if not _is_going(stored) or dig(stored, "metadata", "deletionGracePeriodSeconds"):
        kind = group_kind_of(stored)
        makes_pods = kind.group.startswith(("apps", "batch")) or kind.kind.endswith("Controller")
        client.delete(stored, 0, "Foreground" if makes_pods else "Background")


def _is_going(stored: Manifest) -> bool:
    return bool(dig(stored, "metadata", "deletionTimestamp"))
