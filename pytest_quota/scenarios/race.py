"""Writes that are sent at the same moment."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, NamedTuple

from ..errors import Category, ClusterError, Disagreement, KnownDefect, Lacking, Refused
from ..harness.record import Step, without_values
from ..harness.writes.cache_sync import CONNECTIONS
from ..harness.writes.controls import REPEATS, is_beyond_chance
from ..harness.writes.driver import NamespaceDriver
from ..harness.writes.request import ApiRequest, Route
from ..harness.writes.sending import send
from ..judge.answers import Answer
from ..judge.causes import Tolerance
from ..manifests import resource_quota
from ..model.kinds import SECRET
from ..model.manifest import Manifest, group_kind_of, merged, ref_of
from ..model.quantity import ZERO
from ..model.resources import as_text
from ..model.state import NamespaceState
from ..model.step import step as model_step
from ..model.verdict import Admitted

Placed = tuple[NamespaceDriver, Mapping[str, Any]]
Edit = tuple[NamespaceDriver, Mapping[str, Any], Mapping[str, Any], str]
"""An object, a merge patch and a subresource."""


class RacingWrite(NamedTuple):
    driver: NamespaceDriver
    request: ApiRequest

    def send(self) -> Answer:
        return send(self.driver.observer, self.driver.client, self.request)


def _has_lost_a_charge(driver: NamespaceDriver, since: int) -> bool:
    return any(f.excuse.cause is Tolerance.LOST_CHARGE for f in driver.settler.forgiven[since:])


class Race:
    """In one namespace, or in several under cluster quotas. The judge holds it to its rules."""

    def __init__(
        self,
        creates: Sequence[Placed],
        deletes: Sequence[Placed] = (),
        patches: Sequence[Edit] = (),
        dry_runs: Sequence[Placed] = (),
        via: Route = "",
    ) -> None:
        self._creates, self._dry_runs = (
            [RacingWrite(d, d.create_request(d.addressed(each), dry_run, via)) for d, each in new]
            for new, dry_run in ((creates, False), (dry_runs, True))
        )
        self._deletes = [(driver, driver.here(obj)) for driver, obj in deletes]
        self._patches = [
            RacingWrite(driver, driver.patch_request(driver.latest(obj), patch, part, via=via))
            for driver, obj, patch, part in patches
        ]
        self._writes, self._via = [*self._creates, *self._patches, *self._dry_runs], via
        self._subjects = [*((w.driver, w.request.new) for w in self._writes), *self._deletes]
        self._drivers = list(dict.fromkeys(driver for driver, _ in self._subjects))

    def run(self) -> list[Manifest]:
        """The objects that were created: those that would fit one by one, in some order."""
        if not self._drivers:
            return []
        driver = self._drivers[0]
        state, before = driver.state, len(driver.settler.forgiven)
        try:
            return self.run_once()
        finally:
            is_repeatable = self._creates and not (self._deletes or driver.settler.cluster)
            if is_repeatable and _has_lost_a_charge(driver, before):
                with suppress(Lacking):  # a run in one namespace has no other
                    self._control(driver, state)

    def _control(self, driver: NamespaceDriver, state: NamespaceState) -> None:
        """Only the periodic recount can lose a charge with no release, and seldom each time."""
        test, creates = driver.test, [each.request.new for each in self._creates]
        test.record.note("a charge was lost, so the same race follows elsewhere as a control")

        def recurs() -> bool:
            other = NamespaceDriver(test, test.worker.namespaces.take())
            for name, (quota, used) in state.usages.items():
                if driver.observer.can_recount(name):
                    room = {key: max(ZERO, quota.hard[key] - used[key]) for key in used}
                    copy = resource_quota(as_text(room), name=name)
                    other.create(merged(state.get(ref_of(copy)), copy))
            with suppress(KnownDefect):
                Race([(other, each) for each in creates]).run_once()
            return _has_lost_a_charge(other, 0)

        if is_beyond_chance(test, Tolerance.LOST_CHARGE, recurs):
            headline = f"racing creates lost a charge {REPEATS + 1} times in a row"
            raise Disagreement(Category.ACCOUNTING, f"{headline}, which is no longer chance")

    def run_once(self) -> list[Manifest]:
        record, settler = self._drivers[0].test.record, self._drivers[0].settler
        with record.step(step := self._step()):
            self._prepare()
            fewest, most = (sum(self._in_turn(done, {})) for done in ((), self._deletes))
            step.outcome, before = {"fewest": fewest, "most": most}, len(settler.forgiven)
            answers = self._send_all()
            admitted = [each for each in answers[: len(self._creates)] if isinstance(each, dict)]
            step.answer = f"{len(admitted)} admitted"
            refused = [
                (w, a)
                for w, a in zip(self._writes, answers, strict=True)
                if not isinstance(a, dict)
            ]
            for write, answer in refused:
                write.driver.interference.check_error(answer)
            try:
                step.latency = settler.settle()
            except KnownDefect as known:
                known.observed = admitted
                raise
            except Disagreement:
                for write, answer in refused:
                    write.driver.interference.check_refuser(answer)
                raise
            causes = {each.excuse.cause for each in settler.forgiven[before:]}
            if Tolerance.WATCH_GAP in causes and len(admitted) > most:
                raise ClusterError(
                    f"too many creates were admitted, and {Tolerance.WATCH_GAP.value}"
                )
        if len(admitted) < fewest and not self._patches:
            # The judge has found that repeats took this room. Now that status agrees, it is there.
            for write in (write for write, _ in refused if not write.request.dry_run):
                with suppress(Refused):
                    admitted.append(write.driver.create(write.request.new, via=self._via))
        return admitted

    def _step(self) -> Step:
        def shown(manifest: Manifest, body: Manifest | None = None) -> Manifest:
            body = manifest if body is None else body
            return without_values(body) if group_kind_of(manifest) == SECRET else body

        title = f"race {len(self._creates)} creates and {len(self._deletes)} deletes"
        title += f" and {len(self._patches)} patches" if self._patches else ""
        title += f" and {len(self._dry_runs)} dry runs" if self._dry_runs else ""
        edits = (each.request for each in self._patches)
        return Step(
            title + (self._via and f" via {self._via}"),
            "race",
            self._drivers[0].name,
            via=self._via,
            creates=[shown(each.request.new) for each in self._creates],
            deletes=[shown(each) for _, each in self._deletes],
            patches=[(shown(e.new), shown(e.new, e.patch), e.subresource) for e in edits],
        )

    def _prepare(self) -> None:
        for driver, subject in self._subjects:
            driver.begin_write(subject)
        for driver, request in self._writes:
            driver.interference.check_request(request, driver.cluster_usages())
        for driver in self._drivers:
            kinds = {group_kind_of(subject) for place, subject in self._subjects if place is driver}
            driver.begin_race(kinds, releases=bool(self._deletes or self._patches))
            driver.interference.skip_if_decisive(partial(self._in_turn_at, driver))
        for driver, request in self._patches:
            driver.admission.sync_object(request.old or {})

    def _in_turn_at(self, driver: NamespaceDriver, state: NamespaceState) -> list[bool]:
        return self._in_turn(self._deletes, {driver: state})

    def _in_turn(
        self,
        deletes: Sequence[tuple[NamespaceDriver, Manifest]],
        supposed: Mapping[NamespaceDriver, NamespaceState],
    ) -> list[bool]:
        """Whether each create fits, if they come one by one after these deletes."""
        states = {driver: supposed.get(driver, driver.state) for driver in self._drivers}
        shared = {driver: driver.cluster_usages() for driver in self._drivers}
        totals = {usage.quota.name: usage for each in shared.values() for usage in each}

        def charge(driver: NamespaceDriver, stored: Manifest, times: int) -> None:
            for quota, _ in shared[driver]:
                cost = quota.charge(stored, states[driver].context)
                totals[quota.name] = totals[quota.name].plus(cost, times)

        def fits(driver: NamespaceDriver, request: ApiRequest) -> bool:
            create, _, usages = request.review([totals[q.name] for q, _ in shared[driver]])
            verdict = model_step(states[driver], create, usages)[0].verdict
            if isinstance(verdict, Admitted):
                states[driver] = states[driver].put(verdict.manifest)
                charge(driver, verdict.manifest, 1)
            return isinstance(verdict, Admitted)

        for driver, obj in deletes:
            if known := states[driver].get(ref_of(obj)):
                states[driver] = states[driver].without(ref_of(obj))
                charge(driver, known, -1)
        return [fits(*each) for each in self._creates]

    def _send_all(self) -> list[Answer]:
        """The answers to the creates, then to the patches, and then to the dry runs."""
        jobs: list[Callable[[], Any]] = [
            *(each.send for each in self._writes),
            *(partial(driver.client.delete, obj) for driver, obj in self._deletes),
        ]
        order = Random(0).sample(range(len(jobs)), len(jobs))
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            futures = {index: pool.submit(jobs[index]) for index in order}
        results = iter([futures[index].result() for index in range(len(jobs))])
        answers = [next(results) for _ in self._writes]
        for (driver, request), answer in zip(self._writes, answers, strict=True):
            driver.take(request, answer)
        for driver, obj in self._deletes:
            driver.observe(obj, next(results), deleted=True)
        return answers
