"""Clients that follow their scripts at the same time. The namespace starts and ends at rest."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import product
from threading import Barrier, Event
from typing import NamedTuple

from ..errors import ApiError, ClusterError, KnownDefect, Lacking, Refused
from ..harness.record import Step
from ..harness.status.settler import Forgiven
from ..harness.writes.driver import NamespaceDriver
from ..harness.writes.sending import send
from ..model.deletion import is_gone
from ..model.kinds import POD, SERVICE
from ..model.manifest import Manifest, group_kind_of, merged, name_of, ref_of
from ..text import counted
from .case import Action, Clients, Concurrently, actions_in
from .completion import completed, completed_patch


class Operation(NamedTuple):
    action: Action
    subject: Manifest
    """As it was stored, or else as it was asked for."""
    error: ApiError | None = None


class ClientsResult(NamedTuple):
    operations: Sequence[Operation]
    forgiven: Sequence[Forgiven]
    """What the judge needed to explain them."""


def run_clients(driver: NamespaceDriver, clients: Concurrently) -> ClientsResult:
    __tracebackhide__ = True
    _prepare(driver, clients)
    with driver.test.record.step(Step(f"run {clients}", "race", driver.name)) as step:
        before = len(driver.settler.forgiven)
        try:
            operations = _run_all(driver, clients.groups)
        finally:
            driver.settler.refresh()  # whatever came of it, the clients' objects must be cleaned up
        errors = [each.error for each in operations if each.error]
        step.answer = f"{counted(len(operations), 'request')}, {len(errors)} refused"
        for error in errors:
            driver.interference.check_error(error)
        with suppress(KnownDefect):  # there may be several, and the caller is given all
            driver.settle()
    return ClientsResult(operations, driver.settler.forgiven[before:])


def _prepare(driver: NamespaceDriver, clients: Concurrently) -> None:
    """The harness's dry run of each object returns once admission's caches are up to date."""
    __tracebackhide__ = True
    creates = [each for each in actions_in((clients,)) if each.verb == "create"]
    kinds = {group_kind_of(each.body) for each in creates}
    if POD in kinds and driver.test.worker.target.webhooks.change_pods:
        raise Lacking("webhooks change the pods, which concurrent clients do not allow for")
    driver.busy |= SERVICE in kinds  # so many would use up the cluster's addresses
    driver.observer.follow(kinds)
    driver.begin_race(kinds, releases=True)
    for action in creates:
        with suppress(Refused, KnownDefect):
            driver.create(completed(action.body), dry_run=True)


def _run_all(driver: NamespaceDriver, groups: Sequence[Clients]) -> list[Operation]:
    scripts = [group for group in groups for _ in range(group.count)]
    start, stop = Barrier(len(scripts)), Event()

    def run(number: int, script: Clients) -> list[Operation]:
        start.wait()
        return list(_run_one(driver, number, script, stop))

    with ThreadPoolExecutor(len(scripts), "client") as pool:
        try:
            done = list(pool.map(run, range(1, len(scripts) + 1), scripts))
        finally:
            stop.set()  # after an error or Ctrl-C, nobody goes on writing
            start.abort()
    return [each for client in done for each in client]


def _run_one(
    driver: NamespaceDriver, number: int, script: Clients, stop: Event
) -> Iterator[Operation]:
    """Each object belongs to one client, which waits for each answer."""
    stored: dict[tuple[int, str], Manifest] = {}
    for turn, action in product(range(1, script.rounds + 1), script.steps):
        key, dry_run = (turn, action.subject), action.dry_run
        if stop.is_set():
            return
        if action.verb == "create":
            name = {"metadata": {"name": f"{name_of(action.body)}-{number}-{turn}"}}
            sent = driver.addressed(merged(completed(action.body), name))
            request = replace(driver.create_request(sent, dry_run), old=stored.get(key))
        elif key not in stored:  # its create was refused, or it is gone
            continue
        elif action.verb == "patch":
            patch = completed_patch(stored[key], action.body)
            request = driver.patch_request(stored[key], patch, action.subresource, dry_run)
            driver.admission.sync_object(stored[key])
        else:
            yield Operation(action, old := stored.pop(key))
            if (left := driver.client.delete(old)) is None:
                raise ClusterError("something else deleted an object of a concurrent client")
            if "deletionTimestamp" in left["metadata"] and not is_gone(left):
                stored[key] = left
            else:
                driver.observer.ended(old)
            continue
        answer = send(driver.observer, driver.client, request)
        if isinstance(answer, ApiError):
            yield Operation(action, request.new, answer)
            continue
        yield Operation(action, answer)
        if not dry_run:
            stored[key] = answer
            driver.observer.stored(ref_of(answer), answer)
            if is_gone(answer):
                driver.observer.ended(stored.pop(key))
