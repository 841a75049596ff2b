"""Other people's workloads in the namespace of `--quota-namespace`.

A test's quotas would refuse their pods, and its LimitRanges would give them defaults for good.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Thread

from ...errors import ApiError, BadInput, ClusterError
from ...kube.client import Client
from ...kube.informer import Informer
from ...model.kinds import BUILT_IN, JOB, POD, Kinds
from ...model.manifest import GroupKind, Manifest, dig, group_kind_of, items, ref_of
from ...model.workloads import WORKLOADS
from ..probe.default_objects import foreign

OVERRIDE = "Use an empty namespace, or accept that with --quota-allow-running-pods"
_POLL_SECONDS = 1.0
_POD_FIELDS = {"replicas", "instances", "containers", "image"}
_MOST_NAMED = 5
# OpenShift's deployer pod gets no label from its DeploymentConfig, which speaks for it.
_DEPLOYER = "openshift.io/deployer-pod-for.name"


def refuse_neighbours(client: Client, namespace: str) -> None:
    if found := [*_built_in(client, namespace), *_custom(client, namespace)]:
        raise BadInput(
            f"the namespace {namespace} has pods, or what can create them: {named(found)}. The "
            f"tests' quotas and LimitRanges would bind those pods. {OVERRIDE}"
        )


def named(found: Sequence[Manifest]) -> str:
    names = sorted(str(ref_of(each)) for each in unowned(found) or found)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def unowned(found: Sequence[Manifest]) -> list[Manifest]:
    """Those that none of the others owns."""
    uids = {each["metadata"]["uid"] for each in found}
    owners = ({o["uid"] for o in items(each, "metadata", "ownerReferences")} for each in found)
    return [each for each, own in zip(found, owners, strict=True) if uids.isdisjoint(own)]


def namespaced(kinds: Kinds) -> list[GroupKind]:
    return [kind.group_kind for kind in kinds if kind.namespaced and kind.stored]


def of_kinds(
    client: Client, kinds: Iterable[GroupKind], list_one: Callable[[GroupKind], list[Manifest]]
) -> list[Manifest]:
    """The objects of each of these kinds that the cluster serves."""
    with ThreadPoolExecutor(8) as pool:
        lists = pool.map(list_one, [kind for kind in kinds if kind in client.kinds])
        return [each for found in lists for each in found]


class NeighbourWatch:
    """Calls `on_arrival` once, from a thread of its own, when a neighbour comes.

    Pods are watched. Workloads are listed every second, since few roles may watch them all.
    """

    def __init__(
        self, client: Client, namespace: str, on_arrival: Callable[[Sequence[Manifest]], None]
    ) -> None:
        self._client, self._namespace, self._on_arrival = client, namespace, on_arrival
        self._found: list[Manifest] = []
        self._changed, self._closed = Event(), False
        self._pods = Informer(client, POD, namespace, self._on_pod)
        Thread(target=self._watch, name="neighbours", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        self._changed.set()
        self._pods.close()

    def _on_pod(self, change: str, pod: Manifest) -> None:
        if change != "DELETED" and _neighbours([pod]):
            self._found.append(pod)
            self._changed.set()

    def _watch(self) -> None:
        while not (self._found or self._closed):
            with suppress(BadInput, ClusterError):  # the tests will meet it too, and report it
                self._found.extend(_built_in(self._client, self._namespace))
            if not self._found:
                self._changed.wait(_POLL_SECONDS)
        if not self._closed:
            self._on_arrival(self._found[:])


def _built_in(client: Client, namespace: str) -> list[Manifest]:
    def of_kind(kind: GroupKind) -> list[Manifest]:
        try:
            return client.list(kind, namespace, metadata=kind not in (POD, JOB))
        except ApiError as error:
            if error.code != 403:
                raise
            raise BadInput(
                f"these credentials may not list {client.kinds[kind].resource} in {namespace}, so "
                "the tests' quotas and LimitRanges might bind somebody's pods unnoticed. Grant "
                "that right, or accept the risk with --quota-allow-running-pods"
            ) from None

    return _neighbours(of_kinds(client, (POD, *WORKLOADS), of_kind))


def _custom(client: Client, namespace: str) -> list[Manifest]:
    """An operator's objects that ask for replicas or images, as far as we may list them."""

    def of_kind(kind: GroupKind) -> list[Manifest]:
        with suppress(ApiError):
            return [] if kind in BUILT_IN or kind in WORKLOADS else client.list(kind, namespace)
        return []

    found = foreign(of_kinds(client, namespaced(client.kinds), of_kind))
    return [each for each in found if _asks_for_pods(each.get("spec"))]


def _asks_for_pods(content: object) -> bool:
    if isinstance(content, dict):
        return not _POD_FIELDS.isdisjoint(content) or _asks_for_pods([*content.values()])
    return isinstance(content, list) and any(map(_asks_for_pods, content))


def _neighbours(objects: Iterable[Manifest]) -> list[Manifest]:
    return [
        each
        for each in foreign(objects)
        if not (_has_finished(each) or dig(each, "metadata", "labels", _DEPLOYER))
    ]


def _has_finished(found: Manifest) -> bool:
    if group_kind_of(found) == POD:
        return dig(found, "status", "phase") in ("Succeeded", "Failed")
    conditions = items(found, "status", "conditions")
    return any(c["type"] in ("Complete", "Failed") and c["status"] == "True" for c in conditions)
