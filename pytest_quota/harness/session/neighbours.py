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
from ...model.kinds import BUILT_IN, JOB, POD
from ...model.manifest import GroupKind, Manifest, dig, group_kind_of, items, ref_of
from ...model.workloads import WORKLOADS
from ..probe.default_objects import foreign

OVERRIDE = "Use an empty namespace, or accept that with --quota-allow-running-pods"
_BETWEEN_LOOKS = 1.0
_MOST_NAMED = 5
# OpenShift's deployer pod gets no label from its DeploymentConfig, which speaks for it.
_DEPLOYER = "openshift.io/deployer-pod-for.name"


def insist_on_no_neighbours(client: Client, namespace: str) -> None:
    if found := [*_built_in(client, namespace), *_custom(client, namespace)]:
        raise BadInput(
            f"the namespace {namespace} has pods, or what can create them: {named(found)}. The "
            f"tests' quotas and LimitRanges would bind those pods. {OVERRIDE}"
        )


def named(found: Sequence[Manifest]) -> str:
    """Those that none of the others owns."""
    uids = {each["metadata"]["uid"] for each in found}
    owners = ({o["uid"] for o in items(each, "metadata", "ownerReferences")} for each in found)
    roots = [each for each, own in zip(found, owners, strict=True) if uids.isdisjoint(own)]
    names = sorted(str(ref_of(each)) for each in roots or found)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


class NeighbourWatch:
    """Calls `on_arrival` once, from a thread of its own, when a neighbour comes.

    Pods are watched. Workloads are listed every second, since few roles may watch them all.
    """

    def __init__(
        self, client: Client, namespace: str, on_arrival: Callable[[Sequence[Manifest]], None]
    ) -> None:
        self._client, self._namespace, self._on_arrival = client, namespace, on_arrival
        self._found: list[Manifest] = []
        self._woken, self._closed = Event(), False
        self._pods = Informer(client, POD, namespace, self._on_pod)
        Thread(target=self._watch, name="neighbours", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        self._woken.set()
        self._pods.close()

    def _on_pod(self, change: str, pod: Manifest) -> None:
        if change != "DELETED" and _neighbours([pod]):
            self._found.append(pod)
            self._woken.set()

    def _watch(self) -> None:
        while not (self._found or self._closed):
            with suppress(BadInput, ClusterError):  # the tests will meet it too, and report it
                self._found.extend(_built_in(self._client, self._namespace))
            if not self._found:
                self._woken.wait(_BETWEEN_LOOKS)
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

    return _neighbours(_listed(of_kind, [k for k in (POD, *WORKLOADS) if k in client.kinds]))


def _custom(client: Client, namespace: str) -> list[Manifest]:
    """An operator's objects that ask for replicas or images, as far as we may list them."""

    def of_kind(kind: GroupKind) -> list[Manifest]:
        with suppress(ApiError):
            return [
                each for each in client.list(kind, namespace) if _asks_for_pods(each.get("spec"))
            ]
        return []

    stored = (kind.group_kind for kind in client.kinds if kind.namespaced and kind.stored)
    return foreign(
        _listed(of_kind, [k for k in stored if k not in BUILT_IN and k not in WORKLOADS])
    )


def _listed(
    of_kind: Callable[[GroupKind], list[Manifest]], kinds: Iterable[GroupKind]
) -> list[Manifest]:
    with ThreadPoolExecutor(8) as pool:
        return [each for found in pool.map(of_kind, kinds) for each in found]


def _asks_for_pods(content: object) -> bool:
    if isinstance(content, dict):
        return bool(
            {"replicas", "instances", "containers", "image"} & content.keys()
        ) or _asks_for_pods([*content.values()])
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
