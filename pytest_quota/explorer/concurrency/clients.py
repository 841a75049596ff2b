"""Clients that send their requests at the same time. They record, and judge nothing."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from threading import Barrier, Event
from time import monotonic

from ...errors import ClusterError
from ...harness.writes.driver import NamespaceDriver
from ...harness.writes.responses import Answer
from ...harness.writes.safety import check_patch
from ...kube.transport import ApiError, NotPermitted
from ...model.deletion import is_gone
from ...model.manifest import Manifest, merged, name_of, ref_of
from ...model.request import Create, Delete, Request, Update
from ..case import Action, Clients
from ..completion import completed, completed_patch
from .history import Operation


def record_history(driver: NamespaceDriver, groups: Sequence[Clients]) -> list[Operation]:
    scripts = [group for group in groups for _ in range(group.count)]
    start, stop = Barrier(len(scripts)), Event()

    def run(number: int, script: Clients) -> list[Operation]:
        start.wait()
        return list(_ScriptedClient(driver, number).operations(script, stop))

    with ThreadPoolExecutor(len(scripts), "client") as pool:
        try:
            recorded = list(pool.map(run, range(1, len(scripts) + 1), scripts))
        finally:
            stop.set()  # after an error or Ctrl-C, nobody goes on writing
            start.abort()
    return sorted((each for client in recorded for each in client), key=lambda each: each.sent)


class _ScriptedClient:
    def __init__(self, driver: NamespaceDriver, number: int) -> None:
        self._api, self._number, self._place = driver.client, number, driver.addressed
        self._test = driver.test
        self._stored: dict[tuple[int, str], Manifest] = {}

    def operations(self, script: Clients, stop: Event) -> Iterator[Operation]:
        for turn, action in product(range(1, script.rounds + 1), script.steps):
            if stop.is_set():
                return
            old = self._stored.get((turn, action.subject))
            if action.verb == "create":
                name = f"{name_of(action.body)}-{self._number}-{turn}"
                new = self._place(merged(completed(action.body), {"metadata": {"name": name}}))
                operation = self._create(new, action)
            elif old is None:  # its create was refused, or it is gone
                continue
            else:
                operation = (self._patch if action.verb == "patch" else self._delete)(old, action)
            if isinstance(answer := operation.answer, dict) and not operation.dry_run:
                self._stored[turn, action.subject] = answer
                if is_gone(answer) or not _is_kept(answer, action):
                    del self._stored[turn, action.subject]
            yield operation

    def _create(self, new: Manifest, action: Action) -> Operation:
        request = Create(new, action.dry_run)
        return self._timed(request, lambda: self._api.post(new, dry_run=action.dry_run))

    def _patch(self, old: Manifest, action: Action) -> Operation:
        patch, part, dry_run = completed_patch(old, action.body), action.subresource, action.dry_run
        check_patch(old, patch, part, self._test)
        request = Update(merged(old, patch), part, dry_run)
        return self._timed(
            request, lambda: self._api.patch(old, patch, part, dry_run=dry_run, once=not dry_run)
        )

    def _delete(self, old: Manifest, _: Action) -> Operation:
        return self._timed(Delete(ref_of(old)), lambda: self._api.delete(old))

    def _timed(self, request: Request, send: Callable[[], Manifest | None]) -> Operation:
        answer: Answer | None
        sent = monotonic()
        try:
            answer = send()
        except NotPermitted:
            raise
        except ApiError as error:
            answer = error
        if answer is None:
            raise ClusterError("something else deleted an object of a concurrent client")
        return Operation(self._number, request, answer, sent, monotonic())


def _is_kept(answer: Manifest, action: Action) -> bool:
    """A delete is answered with the marked object only if the server keeps it for now."""
    return action.verb != "delete" or "deletionTimestamp" in answer["metadata"]
