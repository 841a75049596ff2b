"""Writes that are sent at the same moment."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, NamedTuple

from ..errors import Category, Disagreement, KnownDefect, Refused
from ..harness.record import Step, without_values
from ..harness.status.diff import table
from ..harness.tolerances import Allowance, Tolerance
from ..harness.writes import responses
from ..harness.writes.cache_sync import CONNECTIONS
from ..harness.writes.driver import NamespaceDriver
from ..harness.writes.request import ApiRequest
from ..harness.writes.responses import Answer
from ..harness.writes.safety import check_patch
from ..kube.transport import ApiError
from ..model.defects import Defect
from ..model.kinds import SECRET
from ..model.manifest import Manifest, Ref, group_kind_of, name_of, ref_of
from ..model.state import NamespaceState
from ..model.verdict import Admitted, Cause, Refusal
from .race_bounds import (
    RaceTally,
    may_underrun,
    may_underrun_unseen,
    overrun_defect,
    refused_but_charged,
)
from .replay import Replay

_MOST_SENDS = 200
"""A late API server answers with a conflict for as long as it lags."""
_MISSED_THE_LIMIT = "racing creates did not stop at the limit"
Placed = tuple[NamespaceDriver, Mapping[str, Any]]


class _Create(NamedTuple):
    driver: NamespaceDriver
    sent: Manifest
    effective: Manifest


class Race:
    """In one namespace or several. Patches must not change what anything costs."""

    def __init__(
        self,
        creates: Sequence[Placed],
        deletes: Sequence[Placed] = (),
        patches: Sequence[tuple[NamespaceDriver, Mapping[str, Any], Mapping[str, Any]]] = (),
    ) -> None:
        addressed = ((driver, driver.addressed(manifest)) for driver, manifest in creates)
        self._creates = [_Create(driver, m, driver.effective(m)) for driver, m in addressed]
        self._deletes = [(driver, driver.here(obj)) for driver, obj in deletes]
        self._patches = [(driver, driver.here(obj), dict(edit)) for driver, obj, edit in patches]
        for driver, obj, edit in self._patches:
            check_patch(obj, edit, "", driver.test)
        patched = [(driver, obj) for driver, obj, _ in self._patches]
        self._subjects = [*((c.driver, c.sent) for c in self._creates), *self._deletes, *patched]
        self._drivers = list(dict.fromkeys(driver for driver, _ in self._subjects))
        self._repeated: list[_Create] = []
        self._lost: set[tuple[str, Ref]] = set()

    def run(self) -> list[Manifest]:
        """The objects that were admitted: those that would fit one by one, in some order."""
        if not self._drivers:
            return []
        record = self._drivers[0].test.record
        with record.step(step := self._step()):
            self._prepare()
            before = {driver.name: driver.state for driver in self._drivers}
            totals = {driver.name: driver.cluster_usages() for driver in self._drivers}
            fewest, most = (self._fitting(Replay(before, totals), done) for done in (False, True))
            step.outcome = {"fewest": fewest, "most": most}
            answers = self._send_all()
            admitted = [each for each in answers if not isinstance(each, ApiError)]
            step.answer = f"{len(admitted)} admitted"
            tally = self._tally(answers, partial(Replay, before, totals))
            expected = most if fewest == most else f"{fewest} to {most}"
            figures = table([("creates admitted", expected, len(admitted))], "", "expected", "live")
            defect = overrun_defect(tally) if tally.overrun else None
            if tally.underrun and not tally.overrun:
                for create, answer in zip(self._creates, answers, strict=True):
                    create.driver.judge.insist_on_judged_quota(answer)
            if (tally.overrun and not defect) or (tally.underrun and not may_underrun(tally)):
                raise Disagreement(Category.ADMISSION, _MISSED_THE_LIMIT, figures)
            self._allow(answers, tally)
            recounts = len(record.recounts)
            try:
                step.latency = max(driver.settle(ask=True) for driver in self._drivers)
            except KnownDefect as known:
                known.observed = admitted
                if not defect:
                    raise
            # Only a delete or our recount takes a charge back, so status must have shown them.
            if tally.underrun and not self._deletes and len(record.recounts) == recounts:
                if self._drivers[0].test.worker.settings.strict or not may_underrun_unseen(tally):
                    raise Disagreement(Category.ADMISSION, _MISSED_THE_LIMIT, figures)
                record.tolerances[Tolerance.REPEATED_WRITE.id] += 1
                record.note(f"{tally.underrun} were kept out: {Tolerance.REPEATED_WRITE.value}")
            if tally.underrun and not self._repeated:
                defect = defect or refused_but_charged(tally.quotas)
            if defect:
                raise KnownDefect(defect, Category.ADMISSION, figures, observed=admitted)
        return admitted + (self._create_what_fits(answers) if tally.underrun else [])

    def _create_what_fits(self, answers: Sequence[Answer]) -> list[Manifest]:
        """Our repeats had taken this room. Now that status agrees, it must be there."""
        stored = []
        for (driver, sent, _), answer in zip(self._creates, answers, strict=True):
            if isinstance(answer, ApiError):
                with suppress(Refused):
                    stored.append(driver.create(sent))
        return stored

    def _step(self) -> Step:
        def shown(manifest: Manifest, body: Manifest) -> Manifest:
            return without_values(body) if group_kind_of(manifest) == SECRET else body

        title = f"race {len(self._creates)} creates and {len(self._deletes)} deletes"
        return Step(
            title + (f" and {len(self._patches)} patches" if self._patches else ""),
            "race",
            self._drivers[0].name,
            creates=[shown(each.sent, each.sent) for each in self._creates],
            deletes=[shown(each, each) for _, each in self._deletes],
            patches=[(shown(obj, obj), shown(obj, edit)) for _, obj, edit in self._patches],
        )

    def _prepare(self) -> None:
        for driver, subject in self._subjects:
            driver.begin_write(subject)
        for driver, sent, effective in self._creates:
            driver.check_premise_of_create(sent, effective)
        for driver in self._drivers:
            driver.expected.begin_write()
            driver.sync_admission(
                *(group_kind_of(c.sent) for c in self._creates if c.driver is driver)
            )
            driver.judge.insist_on_premise(partial(self._fitting_in, driver))

    def _fitting_in(self, driver: NamespaceDriver, state: NamespaceState) -> list[bool]:
        replay = Replay({driver.name: state}, {})
        replay.remove(obj for place, obj in self._deletes if place is driver)
        return [replay.create(each.effective) for each in self._creates if each.driver is driver]

    def _fitting(self, replay: Replay, deletes_done: bool) -> int:
        replay.remove(obj for _, obj in self._deletes if deletes_done)
        return sum(replay.create(each.effective) for each in self._creates)

    def _send_all(self) -> list[Answer]:
        def create(each: _Create) -> Answer:
            def before_repeat(lost: bool) -> None:
                self._repeated.append(each)
                if lost:
                    self._lost.add((each.driver.name, ref_of(each.sent)))

            return ApiRequest(each.sent).answer(each.driver.client, before_repeat, _MOST_SENDS)

        jobs: list[Callable[[], Any]] = [
            *(partial(create, each) for each in self._creates),
            *(partial(driver.client.delete, obj) for driver, obj in self._deletes),
            *(partial(driver.client.patch, obj, edit) for driver, obj, edit in self._patches),
        ]
        order = Random(0).sample(range(len(jobs)), len(jobs))
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            futures = {index: pool.submit(jobs[index]) for index in order}
        results = iter([futures[index].result() for index in range(len(jobs))])

        answers = [next(results) for _ in self._creates]
        for (driver, sent, _), answer in zip(self._creates, answers, strict=True):
            if not isinstance(answer, ApiError):
                driver.take_created(sent, answer)
        for driver, obj in self._deletes:
            driver.observe(obj, next(results), deleted=True)
        for driver, obj, _ in self._patches:
            driver.observe(obj, driver.get(obj))
        return answers

    def _tally(self, answers: Sequence[Answer], start: Callable[[], Replay]) -> RaceTally:
        pairs = list(zip(self._creates, answers, strict=True))
        stored = [(each, answer) for each, answer in pairs if not isinstance(answer, ApiError)]
        refused = [(each, answer) for each, answer in pairs if isinstance(answer, ApiError)]
        roomiest, fullest, over = start(), start(), []
        roomiest.remove(obj for _, obj in self._deletes)
        for each, answer in stored:
            verdicts = roomiest.verdicts(each.effective)
            if any(_lacks_room(verdict) for verdict in verdicts):
                over.append(each)
            else:
                _insist_on_agreement(each, answer, verdicts)
                roomiest.put(answer)
            fullest.put(answer)
        underrun = 0
        for each, error in refused:
            verdicts = fullest.verdicts(each.effective)
            each.driver.judge.insist_on_verdict(error)
            if error.code != 403 or "exceeded quota" not in error.message:
                _insist_on_agreement(each, error, verdicts)
            underrun += fullest.create(each.effective)
        several = self._drivers[0].test.worker.admission.several_servers
        return RaceTally(
            overrun=len(over),
            underrun=underrun,
            admitted=len(stored),
            refused=len(refused),
            deletes=sum(_counted_together(driver, obj, over) for driver, obj in self._deletes),
            conflicts=bool(self._deletes or self._patches or several),
            quotas=max(len(d.state.usages) + len(d.cluster_usages()) for d in self._drivers),
            repeats=len(self._repeated),
            lost=len(self._lost),
        )

    def _allow(self, answers: Sequence[Answer], tally: RaceTally) -> None:
        for driver in self._drivers:
            own = [
                (c, a) for c, a in zip(self._creates, answers, strict=True) if c.driver is driver
            ]
            stored = [answer for _, answer in own if not isinstance(answer, ApiError)]
            refused = [driver.as_admitted(c.effective) for c, a in own if isinstance(a, ApiError)]
            deleted = [obj for place, obj in self._deletes if place is driver]
            repeated = [
                driver.as_admitted(c.effective) for c in self._repeated if c.driver is driver
            ]
            # A conflict is a refusal too, and only a second quota can keep the charge for it.
            leaks = tally.conflicts and tally.quotas > 1
            cause = Defect.REFUSED_CREATE_CHARGED if leaks else Tolerance.REPEATED_WRITE
            driver.expected.allow(Allowance(cause, overcharged=repeated))
            if tally.conflicts:
                driver.expected.allow(
                    Allowance(refused_but_charged(tally.quotas), overcharged=refused)
                )
            if stored and deleted:
                was = driver.expected.before_last_write
                gone = [known for obj in deleted if (known := was.get(ref_of(obj)))]
                driver.expected.allow(Allowance(Defect.CREATE_DELETE_RACE, stored, gone[:1]))
                if len(gone) > 1:  # each delete is one attempt, and one conflict delays little
                    driver.expected.allow(Allowance(Tolerance.CONTROLLER_BACK_OFF, (), gone))
            driver.allow_without_cluster_admission(stored)


def _lacks_room(verdict: Admitted | Refusal) -> bool:
    return isinstance(verdict, Refusal) and verdict.cause is Cause.EXCEEDED


def _counted_together(driver: NamespaceDriver, deleted: Manifest, over: Sequence[_Create]) -> bool:
    """Whether this delete makes the controller recount a quota that one of those overran."""
    kinds = {group_kind_of(each.sent) for each in over if each.driver is driver}
    quotas = (usage.quota for usage in (*driver.state.usages.values(), *driver.cluster_usages()))
    return any(group_kind_of(deleted) in quota.kinds and kinds & quota.kinds for quota in quotas)


def _insist_on_agreement(
    create: _Create, answer: Answer, verdicts: Sequence[Admitted | Refusal]
) -> None:
    if not any(responses.agrees(answer, verdict) for verdict in verdicts):
        kind, name = create.driver.client.kinds.of(create.sent), name_of(create.sent)
        raise Disagreement(
            Category.ADMISSION,
            f"the verdict on the racing {kind.name}/{name} differs from the model",
            responses.contrast(answer, verdicts, kind, name),
        )
