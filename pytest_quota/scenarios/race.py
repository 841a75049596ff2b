"""Writes that are sent at the same moment."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, NamedTuple

from ..errors import Category, ClusterError, Disagreement, KnownDefect, Lacking, Refused
from ..harness.record import Step, without_values
from ..harness.writes.cache_sync import CONNECTIONS
from ..harness.writes.controls import REPEATS
from ..harness.writes.driver import NamespaceDriver
from ..harness.writes.request import ApiRequest, Route
from ..harness.writes.safety import check_patch
from ..harness.writes.sending import send
from ..judge.answers import Answer
from ..judge.causes import Tolerance
from ..judge.question import Question
from ..manifests import resource_quota
from ..model.kinds import SECRET
from ..model.manifest import Manifest, group_kind_of, merged, ref_of
from ..model.quantity import ZERO
from ..model.resources import as_text
from ..model.state import NamespaceState
from .replay import Replay

Placed = tuple[NamespaceDriver, Mapping[str, Any]]
Edit = tuple[NamespaceDriver, Mapping[str, Any], Mapping[str, Any], str]
"""An object, a merge patch and a subresource."""


class RacingWrite(NamedTuple):
    driver: NamespaceDriver
    request: ApiRequest
    question: Question

    @staticmethod
    def create(
        driver: NamespaceDriver,
        manifest: Mapping[str, Any],
        *,
        dry_run: bool = False,
        via: Route = "",
    ) -> RacingWrite:
        request = ApiRequest(sent := driver.addressed(manifest), dry_run=dry_run, via=via)
        return RacingWrite(
            driver, request, Question(request.modelled(driver.effective(sent)), None)
        )

    @staticmethod
    def patch(
        driver: NamespaceDriver,
        old: Manifest,
        patch: Manifest,
        part: str,
        *,
        dry_run: bool = False,
        via: Route = "",
    ) -> RacingWrite:
        check_patch(old, patch, part := driver.route_for(old, part), driver.test)
        request = ApiRequest(merged(old, patch), patch, part, dry_run, via)
        return RacingWrite(driver, request, Question(request.modelled(request.new), old))

    def send(self) -> Answer:
        driver, request, question = self
        return send(driver.observer, driver.client, request, question)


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
        self._creates = [RacingWrite.create(*each, via=via) for each in creates]
        self._dry_runs = [RacingWrite.create(*each, dry_run=True, via=via) for each in dry_runs]
        self._deletes = [(driver, driver.here(obj)) for driver, obj in deletes]
        self._patches = [
            RacingWrite.patch(driver, driver.latest(obj), dict(patch), part, via=via)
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
            if _has_lost_a_charge(driver, before) and not (self._deletes or driver.settler.cluster):
                with suppress(Lacking):  # a run in one namespace has no other
                    self._control(driver, state)

    def _control(self, driver: NamespaceDriver, state: NamespaceState) -> None:
        """Only the periodic recount can lose a charge with no release, and not every time."""
        test, creates = driver.test, [each.request.new for each in self._creates]
        test.record.note("a charge was lost, so the same race follows elsewhere as a control")
        for _ in range(REPEATS):
            other = NamespaceDriver(test, test.worker.namespaces.take())
            for name, (quota, used) in state.usages.items():
                if driver.observer.can_recount(name):
                    room = {key: max(ZERO, quota.hard[key] - used[key]) for key in used}
                    copy = resource_quota(as_text(room), name=name)
                    other.create(merged(state.get(ref_of(copy)), copy))
            with suppress(KnownDefect):
                Race([(other, each) for each in creates]).run_once()
            if not _has_lost_a_charge(other, 0):
                return
        headline = f"racing creates lost a charge {REPEATS + 1} times in a row"
        raise Disagreement(Category.ACCOUNTING, f"{headline}, which is no longer chance")

    def run_once(self) -> list[Manifest]:
        record, settler = self._drivers[0].test.record, self._drivers[0].settler
        with record.step(step := self._step()):
            self._prepare()
            fewest, most = (self._fitting(deletes_done) for deletes_done in (False, True))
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
                write.driver.obstacles.insist_on_verdict(answer)
            try:
                step.latency = settler.settle()
            except KnownDefect as known:
                known.observed = admitted
                raise
            except Disagreement:
                for write, answer in refused:
                    write.driver.obstacles.insist_on_own_quota(answer)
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
        for driver, request, question in self._writes:
            usages = driver.cluster_usages()
            driver.obstacles.check_premise(request, question._replace(cluster_quotas=usages))
        for driver in self._drivers:
            kinds = {group_kind_of(subject) for place, subject in self._subjects if place is driver}
            driver.begin_race(kinds, releases=bool(self._deletes or self._patches))
            driver.obstacles.insist_on_premise(partial(self._fitting_in, driver))

    def _fitting_in(self, driver: NamespaceDriver, state: NamespaceState) -> list[bool]:
        replay = Replay({driver.name: state}, {})
        replay.remove(obj for place, obj in self._deletes if place is driver)
        own = (each.question.request for each in self._creates if each.driver is driver)
        return [replay.create(each.manifest) for each in own]

    def _fitting(self, deletes_done: bool) -> int:
        states = {driver.name: driver.state for driver in self._drivers}
        replay = Replay(states, {driver.name: driver.cluster_usages() for driver in self._drivers})
        replay.remove(obj for _, obj in self._deletes if deletes_done)
        return sum(replay.create(each.question.request.manifest) for each in self._creates)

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
        for (driver, request, _), answer in zip(self._writes, answers, strict=True):
            driver.take(request, answer)
        for driver, obj in self._deletes:
            driver.observe(obj, next(results), deleted=True)
        return answers
