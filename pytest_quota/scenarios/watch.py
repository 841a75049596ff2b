"""Watching a workload's pods, and the ReplicaSets or ReplicationControllers that make them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from threading import Event
from time import time

from ..errors import ApiError, ClusterError
from ..harness.writes.addressing import workload_label
from ..harness.writes.driver import NamespaceDriver
from ..kube.informer import Informer, Listener
from ..kube.waiting import Wait
from ..labels import WOKEN, WORKLOAD
from ..model.kinds import (
    DEPLOYMENT,
    DEPLOYMENT_CONFIG,
    EVENT,
    POD,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
)
from ..model.manifest import GroupKind, Manifest, dig, group_kind_of, items, name_of, ref_of
from ..model.workloads import owner_of

_POD_START = 180
"""Seconds for a real node to pull an image and start a pod. That is not quota's business."""
_THROUGH = {DEPLOYMENT: REPLICA_SET, DEPLOYMENT_CONFIG: REPLICATION_CONTROLLER}


class WorkloadWatch(ExitStack):
    """A bare pod counts as a workload of one."""

    def __init__(self, driver: NamespaceDriver, workload: Manifest) -> None:
        super().__init__()
        self.changed = Event()
        self.listeners: list[Listener] = []
        self.waited = ""
        """How long the last `until_stuck` that ran out had waited."""
        self._driver, self._workload, self._kind = driver, workload, group_kind_of(workload)
        driver.observer.follow([POD])  # so that each write of the test's waits for this watch
        self._pods = self._watch(POD)
        self._controllers = self._watch(_THROUGH.get(self._kind, self._kind))

    def pods(self) -> list[Manifest]:
        """Those that a controller counts: neither finished nor being deleted."""
        return [pod for pod in self._pods.current() if self.owns(pod) and _is_active(pod)]

    def owns(self, manifest: Manifest) -> bool:
        if self._kind == POD:
            return ref_of(manifest) == ref_of(self._workload)
        return bool(dig(manifest, "metadata", "labels", WORKLOAD) == workload_label(self._workload))

    def controllers(self) -> list[Manifest]:
        """The objects that make its pods. For most kinds that is the workload itself."""
        identify = owner_of if self._kind in _THROUGH else ref_of
        return [
            each for each in self._controllers.current() if identify(each) == ref_of(self._workload)
        ]

    def refusals(self, *, events: bool = False) -> list[str]:
        """What its controllers were told. Only some kinds keep that in a condition."""
        controllers = self.controllers()
        said = [failure["message"] for each in controllers for failure in failures(each)]
        if events:
            uids = {each["metadata"]["uid"] for each in controllers}
            if self._kind == DEPLOYMENT_CONFIG:  # which itself hears of a refused deployer pod
                uids.add(self._driver.get(self._workload)["metadata"]["uid"])
            said += [
                event["message"]
                for event in self._driver.client.list(EVENT, self._driver.name)
                if event.get("reason") == "FailedCreate"
                and event["involvedObject"].get("uid") in uids
            ]
        for message in said:
            self._driver.interference.check_policies(message)
        return said

    def end_back_off(self, controller: Manifest) -> None:
        """Freed quota does not end a controller's back-off, which reaches 1,000 s. An edit does."""
        self._driver.test.record.note(f"annotated {ref_of(controller)} to end its back-off")
        with suppress(ApiError):  # it has gone meanwhile
            edit = {"metadata": {"annotations": {WOKEN: str(time())}}}
            self._driver.client.patch(controller, edit)

    def until_stuck(
        self, progress: Callable[[], object], *, running: bool = True
    ) -> Iterator[bool]:
        """Yield at each change and each pause, until `progress` has stood still for the timeout.

        Time in which pods are starting is not counted.
        """
        timeouts = self._driver.test.worker.timeouts
        wait, last = timeouts.wait(self.changed, pause=0.05), None
        starting = Wait(self._driver.client.transport, _POD_START)
        for quiet in wait:
            yield quiet
            unready = [pod for pod in self.pods() if running and not is_ready(pod)]
            if (now := progress()) != last:
                last = now
                wait.restart()
                starting.restart()
            elif unready and starting.remaining > 0:
                wait.restart()
            elif unready:
                pod = unready[0]
                raise ClusterError(f"the pod {name_of(pod)} never got ready: {_why_unready(pod)}")
        self.waited = wait.waited

    def readiness(self) -> tuple[int, int]:
        """How many pods there are, and how many of them are ready."""
        pods = self.pods()
        return len(pods), sum(map(is_ready, pods))

    def _watch(self, kind: GroupKind) -> Informer:
        informer = self._driver.observer.informer(kind)
        self.enter_context(informer.subscribed(self._on_change))
        return informer

    def _on_change(self, change: str, found: Manifest) -> None:
        for listener in self.listeners:
            listener(change, found)
        self.changed.set()


def is_ready(pod: Manifest) -> bool:
    conditions = {each["type"]: each["status"] for each in items(pod, "status", "conditions")}
    return conditions.get("Ready") == "True"


def failures(controller: Manifest) -> list[Manifest]:
    conditions = items(controller, "status", "conditions")
    return [each for each in conditions if each["type"] == "ReplicaFailure"]


def _is_active(pod: Manifest) -> bool:
    finished = dig(pod, "status", "phase") in ("Succeeded", "Failed")
    return not (finished or dig(pod, "metadata", "deletionTimestamp"))


def _why_unready(pod: Manifest) -> str:
    statuses = [
        *items(pod, "status", "initContainerStatuses"),
        *items(pod, "status", "containerStatuses"),
    ]
    reasons = [*(dig(s, "state", "waiting") for s in statuses), *items(pod, "status", "conditions")]
    return next((each["message"] for each in reasons if dig(each, "message")), "it gives no reason")
