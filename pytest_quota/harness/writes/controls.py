"""Telling what a healthy cluster does now and then from what a broken one does every time.

A cluster that loses every charge breaks no rule, since each loss is a stale recount. Two things
catch it. A test whose write needed such an excuse ends with a *control*, which does the same again
to new objects. And the run as a whole may need it for only a small share of each sort of write.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ...errors import ApiError, Category, Disagreement, KnownDefect, Refused
from ...judge.causes import BY_CHANCE, Cause, Tolerance
from ...judge.tables import difference_table
from ...model.kinds import RESOURCE_QUOTA
from ...model.manifest import Manifest, Ref, merged, name_of
from ...model.quantity import ZERO
from ...model.resources import as_text
from ...model.workloads import WORKLOADS
from ..record import Statuses, Step
from ..session.finalizers import release
from ..session.resources import TestResources
from ..status.settler import Forgiven, Settler
from .cluster_quota import ClusterQuotaDriver
from .driver import NamespaceDriver

REPEATS = 3
"""Under load, a healthy cluster needs such an excuse for one or two writes in a hundred."""
_COPY = "control-"


def run_controls(
    test: TestResources,
    settler: Settler,
    drivers: Mapping[str, NamespaceDriver],
    cluster: ClusterQuotaDriver | None = None,
) -> None:
    """Also raises the known defect that had to wait for them."""
    record = test.record
    forgiven, steps, controlled = settler.forgiven[:], record.steps[:], set()
    for each in forgiven:
        is_by_chance = each.excuse.cause in BY_CHANCE or each.is_deferred
        if not (is_by_chance and (step := _step_behind(each, steps))):
            continue
        record.excused[step.sort] += 1
        if step.is_write and step.group_kind not in WORKLOADS and step.sort not in controlled:
            controlled.add(step.sort)
            if step.namespace in drivers:
                repeat = partial(_repeat_writes, drivers[step.namespace], steps, step)
                _control(test, settler, each, step, repeat)
            elif cluster:
                _control(test, settler, each, step, partial(_repeat_cluster_quotas, cluster))
    for each in forgiven:
        if each.is_deferred:
            raise each.as_known_defect()


def is_beyond_chance(test: TestResources, cause: Cause, recurs: Callable[[], bool]) -> bool:
    """Run a control. `recurs` does the same once more, and says whether that needed `cause` too."""
    worker, started = test.worker, test.worker.clock()
    if not all(recurs() for _ in range(REPEATS)):
        return False
    is_periodic = cause is Tolerance.LOST_CHARGE
    if is_periodic and worker.admission.is_recounted_twice(worker.clock() - started):
        test.record.note("the periodic recount comes so often that it can have met each repeat")
        return False
    return True


def latencies_again(driver: NamespaceDriver, step: Step) -> Iterator[float]:
    """How long status takes to follow the same write to other objects. The test can go on after."""
    driver.settler.restore()
    steps, quotas = driver.test.record.steps, driver.state.all_of(RESOURCE_QUOTA)
    earlier = steps[:]
    if not step.is_write or step.group_kind in WORKLOADS:
        return
    for _ in range(REPEATS - 1):
        before = len(steps)
        _repeat_writes(driver, earlier, step)
        own = (s for s in steps[before:] if s.sort == step.sort and s.name.startswith(_COPY))
        yield max((each.latency or 0 for each in own), default=step.latency or 0)
    for quota in quotas:
        if driver.get(quota)["spec"] != quota["spec"]:
            driver.patch(quota, {"spec": quota["spec"]})


def _step_behind(forgiven: Forgiven, steps: Sequence[Step]) -> Step | None:
    """A recount that the harness forces too early is nobody's fault, and has no such step."""
    step, subject = forgiven.step, forgiven.excuse.subject
    if not step:
        return None
    if subject:  # the revision may have come a step or two after the write
        earlier = (each for each in reversed(steps) if each.started <= step.started)
        sent = [each for each in earlier if each.verb in ("create", "patch") and not each.dry_run]
        step = next((each for each in sent if (each.group_kind, each.name) == subject), step)
        if isinstance(step.error, Refused):
            # It got in on an earlier write's lost charge, and was undone. A refusal loses nothing.
            stored = (each for each in sent if not isinstance(each.error, Refused))
            step = next((each for each in stored if each.group_kind == subject.group_kind), step)
    return step if step.is_write or step.verb == "race" else None


def _control(
    test: TestResources, settler: Settler, first: Forgiven, step: Step, repeat: Callable[[], None]
) -> None:
    cause, record, again = first.excuse.cause, test.record, list[Forgiven]()
    record.note(f"{step.title} needed {cause.id}, so the same follows as a control")

    def recurs() -> bool:
        before = len(settler.forgiven)
        with suppress(ApiError, KnownDefect):  # such as a node port that is taken
            repeat()
        again[:] = [each for each in settler.forgiven[before:] if each.excuse.cause is cause]
        return any(_step_behind(each, record.steps) for each in again)

    if not is_beyond_chance(test, cause, recurs):
        return
    excuse, _, differences = max((*again, first), key=lambda each: bool(each.differences))
    raise Disagreement(
        Category.ADMISSION if excuse.verdict else Category.ACCOUNTING,
        f"'{step.sort}' needed {cause.id} {REPEATS + 1} times in a row, which is no longer chance",
        excuse.verdict or (difference_table(differences) if differences else ""),
        differences=differences,
    )


def _repeat_writes(driver: NamespaceDriver, steps: Sequence[Step], last: Step) -> None:
    """All of the test's writes to one object, on a copy, each with the room that it had."""
    stored: Manifest | None = None
    for step, statuses in _life_of(last, steps):
        _restore_room(driver, statuses)
        driver.recount()  # after which the controller has no late cache to blame
        body, dry_run, via, user = step.body or {}, step.dry_run, step.via, step.user
        with suppress(Refused):
            if step.verb == "create":
                copy = merged(body, {"metadata": {"name": None, "generateName": _COPY}})
                created = driver.create(copy, dry_run=dry_run, via=via, user=user)
                stored = stored if dry_run else created
            elif stored and step.verb == "patch":
                part = step.subresource
                driver.patch(stored, body, subresource=part, dry_run=dry_run, via=via, user=user)
            elif stored:
                grace = body.get("gracePeriodSeconds")
                driver.delete(stored, grace_seconds=grace, via=via, user=user)
        driver.settle(refresh=True)
    if stored and (left := driver.client.read(stored)):
        release(driver.client, left)
        driver.delete(left, grace_seconds=0)


def _life_of(last: Step, steps: Sequence[Step]) -> Iterator[tuple[Step, Statuses]]:
    """Each write to its object up to this one, with the statuses before it."""
    statuses: Statuses = {}
    for step in (each for each in steps if each.namespace == last.namespace):
        if step.is_write and (step.group_kind, step.name) == (last.group_kind, last.name):
            yield step, statuses
        if step is last:
            return
        statuses = statuses | step.expected


def _restore_room(driver: NamespaceDriver, then: Statuses) -> None:
    for quota in driver.state.all_of(RESOURCE_QUOTA):
        name = name_of(quota)
        if name in then and Ref(RESOURCE_QUOTA, name) in driver.observer.own:
            (hard, used), now = then[name], driver.state.usages[name]
            keys = used.keys() & now.used.keys()
            limits = {key: max(ZERO, now.used[key] + hard[key] - used[key]) for key in keys}
            if not limits.items() <= now.quota.hard.items():
                driver.patch(quota, {"spec": {"hard": as_text(limits)}})


def _repeat_cluster_quotas(cluster: ClusterQuotaDriver) -> None:
    for quota in list(cluster.quotas.quotas.values()):
        written = {key: quota[key] for key in ("apiVersion", "kind", "spec")}
        cluster.delete(cluster.create(written))
