"""How long to wait for a cluster. Time in which it does not answer at all is not counted."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from time import monotonic
from uuid import uuid4

from ..errors import ApiError, ClusterLost
from ..judge.causes import Tolerance
from ..kube.client import Client
from ..kube.waiting import Wait
from ..labels import RECOUNT
from ..manifests import resource_quota
from ..model.manifest import Manifest, dig, merged

_PAUSE = 1.0
"""Seconds. A wait that is older checks that the controller manager is there."""
_LONGEST_PAUSE = 60
"""Enough for a change of leader or a restart."""


class Timeouts:
    def __init__(self, client: Client, timeout: float, place: Callable[[Manifest], Manifest]):
        """`place` names a sentinel, and puts it into a namespace that outlasts the tests."""
        self.timeout = timeout
        self.brief = min(0.5, timeout / 2)
        """How long the symptom of a known defect must last."""
        self.tolerances: Counter[str] = Counter()
        """How often a wait was prolonged, by the id of the cause."""
        self._client, self._place = client, place
        self._missed: Counter[str] = Counter()

    def wait(self, changed: Event | None = None, pause: float = 0.1) -> Wait:
        is_prolonged = False

        def on_quiet() -> None:
            nonlocal is_prolonged
            if wait.elapsed >= _PAUSE:
                self._await_controller_manager()
            if wait.remaining > 0 and wait.elapsed > self.timeout and not is_prolonged:
                is_prolonged = True
                self.tolerances[Tolerance.SERVER_RESTART.id] += 1

        wait = Wait(self._client.transport, self.timeout, changed, pause, on_quiet=on_quiet)
        return wait

    def answered(self, component: str) -> None:
        self._missed.pop(component, None)

    def is_dead(self, component: str) -> bool:
        """Count a miss by a component that every test needs. Two in a row is no accident."""
        self._missed[component] += 1
        return self._missed[component] >= 2

    def _await_controller_manager(self) -> None:
        """Until it counts a new quota or, since that has an owner who does not exist, deletes it.

        Either controller will do, so a quota controller that does nothing is still a failure.
        """
        client, started = self._client, monotonic()
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": str(uuid4())}
        orphan = merged(resource_quota({RECOUNT: "0"}), {"metadata": {"ownerReferences": [owner]}})
        with suppress(ApiError):  # if it is refused we cannot tell, and the time counts
            stored = client.create(self._place(orphan))
            polls = Wait(client.transport, _LONGEST_PAUSE, pause=0.005, longest_pause=0.2)
            found = (client.read(stored) for _ in polls)
            is_there = any(each is None or dig(each, "status", "hard") for each in found)
            client.delete(stored)
            if not is_there:
                raise ClusterLost(f"the controller manager has done nothing for {_LONGEST_PAUSE} s")
        if monotonic() - started > _PAUSE:
            self.tolerances[Tolerance.CONTROLLER_PAUSE.id] += 1
            client.transport.lose(started)
            # Behind a balancer, this is all that shows when the controllers' own server restarts.
            client.transport.note_outage()
