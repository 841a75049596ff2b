"""Concurrent clients in one of the harness's namespaces, which starts and ends at rest."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from ...errors import KnownDefect, Lacking, Refused
from ...harness.record import Step
from ...harness.writes.driver import NamespaceDriver
from ...harness.writes.responses import is_quota_conflict
from ...model.defects import Defect
from ...model.kinds import POD, SERVICE
from ...model.manifest import group_kind_of
from ...text import counted
from ..case import Concurrently
from ..completion import completed
from .checker import HistoryChecker
from .clients import record_history
from .history import Operation
from .relaxations import OVER_AT_REST, Relaxation
from .rest import StatusWatch


class HistoryResult(NamedTuple):
    """What concurrent clients were answered, and the relaxations that it took to explain that."""

    operations: Sequence[Operation]
    needed: Sequence[Relaxation]


def run_clients(
    driver: NamespaceDriver, clients: Concurrently, without: Collection[Defect]
) -> HistoryResult:
    __tracebackhide__ = True
    worker = driver.test.worker
    _prepare(driver, clients)
    before, one = driver.state, worker.target.cluster.api_servers == 1
    watch = StatusWatch(driver.client, driver.name, driver.quotas.judged(), worker.timeouts)
    with (
        closing(watch),
        driver.test.record.step(Step(f"run {clients}", "race", driver.name)) as step,
    ):
        try:
            operations = record_history(driver, clients.groups)
            refused = sum(bool(each.error) for each in operations)
            step.answer = f"{counted(len(operations), 'request')}, {refused} refused"
            for each in operations:
                if each.error and not is_quota_conflict(each.error):
                    driver.judge.insist_on_verdict(each.error)
            needed = watch.judge(HistoryChecker(before, operations, one_api_server=one), without)
        finally:
            driver.refresh()  # whatever came of it, the clients' objects must be cleaned up
        step.notes += [f"explained with {each.id}" for each in needed]
        if lasting := [each.id for each in needed if each not in OVER_AT_REST]:
            driver.quotas.recount(f"to go on after {', '.join(lasting)}")
        else:
            driver.settle()
    return HistoryResult(operations, needed)


def _prepare(driver: NamespaceDriver, clients: Concurrently) -> None:
    """The harness's dry run of each object returns once admission's caches are up to date."""
    __tracebackhide__ = True
    target = driver.test.worker.target
    for action in (action for group in clients.groups for action in group.steps):
        if action.subresource == "status":
            target.require("status-writes")
        if action.verb == "create":
            kind = group_kind_of(action.body)
            if kind == POD and target.webhooks.change_pods:
                raise Lacking("unchanged-pods", "concurrent clients do not ask what webhooks add")
            driver.expected.follow([kind])
            driver.busy |= kind == SERVICE  # so many would use up the cluster's addresses
            with suppress(Refused, KnownDefect):
                driver.create(completed(action.body), dry_run=True)
