"""Waiting until the judge is satisfied, and forcing the recounts that it allows."""

from collections.abc import Sequence
from itertools import count
from threading import Event
from time import time
from typing import NamedTuple

from ...errors import Category, ClusterError, Disagreement, KnownDefect, Lacking
from ...judge.causes import Cause, Excuse, Patience, Tolerance, Violation
from ...judge.figures import Difference
from ...judge.history import Bookmark, Settled
from ...judge.standing import DIFFERS, Standing, standing
from ...judge.tables import difference_table, objects_table, worth_showing
from ...kube.waiting import Wait
from ...model.defects import Defect
from ...model.quota import Quota
from ...model.workloads import WORKLOADS
from ..record import Step
from ..session.resources import TestResources
from .cluster_quota import ClusterQuotaObserver
from .namespace import NamespaceObserver

_CONTROLLER = "quota controller"
Observer = NamespaceObserver | ClusterQuotaObserver


class Forgiven(NamedTuple):
    excuse: Excuse
    step: Step | None
    """The one during which it was needed."""
    differences: Sequence[Difference]

    @property
    def is_deferred(self) -> bool:
        """A defect that takes chance proves nothing in a lone write, until a control has passed."""
        cause, step = self.excuse.cause, self.step
        is_lone = step and step.is_write and step.group_kind not in WORKLOADS
        return bool(is_lone and isinstance(cause, Defect) and cause.value.intermittent)

    def as_known_defect(self) -> KnownDefect:
        cause, _, _, verdict = self.excuse
        assert isinstance(cause, Defect)
        if verdict or not self.differences:
            return KnownDefect(cause, Category.ADMISSION, verdict)
        table = difference_table(self.differences)
        return KnownDefect(cause, Category.ACCOUNTING, table, differences=self.differences)


class Settler:
    """For one namespace, or for several and the cluster quotas that can select them.

    It forgives nothing itself: it only counts the judge's excuses, or refuses them if strict.
    """

    def __init__(self, test: TestResources, unique: str = "") -> None:
        """`unique` labels the cluster quotas, if there are to be any."""
        self.changed = Event()
        self.namespaces: dict[str, NamespaceObserver] = {}
        self.cluster = (
            ClusterQuotaObserver(test, unique, self.namespaces, self.changed) if unique else None
        )
        self.forgiven: list[Forgiven] = []
        self._worker, self._record = test.worker, test.record
        self._marks = count(1)
        self._marked: set[Observer] = set()

    def refresh(self, *, quotas_only: bool = False) -> None:
        """Bring the history up to the present."""
        bookmark = Bookmark(self._worker.clock())
        for each in self._observers():
            each.list_again(quotas_only=quotas_only)
        for _ in range(2):
            wait = self._worker.timeouts.wait(self.changed)
            if any(self._advance() for _ in wait):
                return self._add(bookmark)
            for informer in (
                informer for each in self._observers() for informer in each.subscribed
            ):
                informer.restart()
        raise ClusterError(f"a watch has fallen behind the API server ({wait.waited})")

    def has_news(self) -> bool:
        """Whether anything has happened since the namespaces last settled."""
        is_current = self._advance() and not self._marked
        judgements = [each.judgement for each in self.namespaces.values()]
        return not is_current or any(j.episode.revisions or j.recent_changes for j in judgements)

    def settle(self, *, restore: bool = True) -> float:
        """Wait until status agrees, and return how long that took.

        With `restore`, the key that has forced a recount is then taken out of `spec.hard` again.
        """
        before = len(self.forgiven)
        latency = self._await()
        while restore and self._marked:
            self._marked.pop().mark(None)
            self._await()
        for each in self.forgiven[before:]:
            if isinstance(each.excuse.cause, Defect) and not each.is_deferred:
                raise each.as_known_defect()
        return latency

    def restore(self) -> None:
        """Before the test gets to see a quota."""
        if self._marked:
            self.settle()

    def recount(self, observer: Observer, *, restore: bool = True) -> None:
        """Force a recount, which the figures must survive."""
        self._force([observer])
        self.settle(restore=restore)

    def hold(self, observer: NamespaceObserver, seconds: float) -> None:
        """Every revision for this long must be explained, however briefly it stands."""
        self.recount(observer)
        before = len(self.forgiven)
        for _ in Wait(self._worker.client.transport, seconds, self.changed, is_timeout=False):
            if self.has_news():
                self.settle()
        self.refresh()
        self.settle()
        self.skip_after_a_gap(before)

    def skip_after_a_gap(self, since: int = 0) -> None:
        """For tests that are about every revision, and not only about the last."""
        if any(each.excuse.cause is Tolerance.WATCH_GAP for each in self.forgiven[since:]):
            raise Lacking("the figures are right, but a watch lost revisions that this test checks")

    def _await(self) -> float:
        timeouts, accepted = self._worker.timeouts, set[Cause]()
        wait, found = timeouts.wait(self.changed), Standing()
        for quiet in wait:
            if quiet:
                self.refresh()
            elif not self._advance():
                continue
            if (found := self._standing()).needs_bookmark:
                self.refresh(quotas_only=True)
                found = self._standing()
            # With nothing since the bookmark, no watch still holds part of the explanation.
            judgements = [each.judgement for each in self.namespaces.values()]
            is_still = quiet and all(each.now <= each.bookmark for each in judgements)
            if is_still and any(each.final for each in found.violations):
                raise self._failure(found, "")
            if found.violations or found.awaited or found.needs_bookmark:
                continue
            new = [each for each in found.excuses if each.cause not in accepted]
            patience = max(map(self._patience_for, new), default=Patience.NONE)
            is_due = {
                Patience.NONE: is_still or not found.stale,
                Patience.BRIEF: is_still and wait.elapsed >= timeouts.brief,
                Patience.TIMEOUT: False,
            }
            if not (is_due[patience] or wait.remaining <= 0):
                continue
            accepted |= self._forgive(new, found)
            if not (stale := self._to_recount(found.stale)):
                self._add(None)
                if any(each.judged() for each in self.namespaces.values()):
                    timeouts.answered(_CONTROLLER)
                return wait.elapsed
            if new and wait.remaining <= 0:
                wait.restart()
            self._force(stale)
        if not (found.violations or found.awaited or found.stale):
            raise ClusterError(f"the namespace never came to rest ({wait.waited})")
        raise self._failure(found, f" ({wait.waited})")

    def _observers(self) -> list[Observer]:
        return [*filter(None, [self.cluster]), *self.namespaces.values()]

    def _advance(self) -> bool:
        return all([each.advance() for each in self._observers()])  # noqa: C419  # all must advance

    def _add(self, bookmark: Bookmark | None) -> None:
        """A bookmark, or else the end of the episode. Whatever is queued comes after either."""
        for each in self.namespaces.values():
            each.conclude(bookmark or Settled(each.judgement.now))

    def _standing(self) -> Standing:
        for each in self._observers():
            self._record.saw("model", each.expected())
        found = Standing.of_all(standing(each.judgement) for each in self.namespaces.values())
        return self.cluster.completed(found) if self.cluster else found

    def _is_refused(self, cause: Cause) -> bool:
        # These only interrupt the test, and say nothing against the cluster's accounting.
        is_allowed = cause in (Tolerance.QUOTA_CONFLICT, Tolerance.SERVER_RESTART)
        return self._worker.settings.strict and isinstance(cause, Tolerance) and not is_allowed

    def _patience_for(self, excuse: Excuse) -> Patience:
        if not self._is_refused(excuse.cause):
            return excuse.patience
        ends_by_itself = excuse.cause is Tolerance.CONTROLLER_BACK_OFF
        return Patience.TIMEOUT if ends_by_itself else max(excuse.patience, Patience.BRIEF)

    def _forgive(self, excuses: Sequence[Excuse], found: Standing) -> set[Cause]:
        record, differences = self._record, (*found.stale, *found.miscounted)
        if refused := [each for each in excuses if self._is_refused(each.cause)]:
            cause, _, _, verdict = refused[0]
            if cause is Tolerance.WATCH_GAP:
                raise ClusterError(str(cause.value))
            category = Category.ADMISSION if verdict else Category.ACCOUNTING
            headline = f"the {'verdict' if verdict else 'status'} differs, and --quota-strict"
            why = verdict or f"{cause.id}: {cause.value}"
            violation = Violation(category, f"{headline} refuses {cause.id}", why, differences)
            raise self._failure(Standing(violations=(violation,)), "")
        step = record.steps[-1] if record.steps else None
        for excuse in {each.cause: each for each in reversed(excuses)}.values():
            self.forgiven.append(Forgiven(excuse, step, differences))
            if isinstance(cause := excuse.cause, Tolerance):
                # Each conflict has reached a client. Any other cause is counted once for the step.
                is_conflict = cause is Tolerance.QUOTA_CONFLICT
                record.tolerances[cause.id] += excuses.count(excuse) if is_conflict else 1
                record.note(f"{cause.id}: {cause.value}")
        return {each.cause for each in excuses}

    def _to_recount(self, stale: Sequence[Difference]) -> list[Observer]:
        found = []
        for quota in dict.fromkeys(each.quota for each in stale):
            able = [each for each in self._observers() if each.can_recount(quota)]
            found += able
            if not able:
                self._record.note(f"{quota} is the platform's, so it stays wrong until its recount")
        return list(dict.fromkeys(found))

    def _force(self, observers: Sequence[Observer]) -> None:
        if self._record.steps and self._record.steps[-1].verb != "recount":
            self._record.note("forced a recount")
        self._record.recounts.append(time())
        for each in observers:
            self._marked.add(each)
            each.mark(str(next(self._marks)))

    def _failure(self, found: Standing, waited: str) -> Disagreement:
        if found.violations:
            violation = min(found.violations, key=lambda each: not each.final)
        else:
            violation = _diagnosis((*found.awaited, *found.stale))
        category, headline, why, differences, at, _ = violation
        if self.cluster and differences:
            differences = self.cluster.with_totals(differences)
        is_dead = headline.endswith(_NO_STATUS) and self._worker.timeouts.is_dead(_CONTROLLER)
        return Disagreement(
            category,
            headline + waited,
            difference_table(differences) if differences else "",
            why,
            *(self._objects_behind(differences) if category is Category.ACCOUNTING else ()),
            differences=worth_showing(differences),
            at=at and at - self._worker.clock() + time(),
            fatal=is_dead,
        )

    def _objects_behind(self, differences: Sequence[Difference]) -> list[str]:
        tables = []
        for observer in self.namespaces.values():
            for name, settlement in observer.judgement.settlements.items():
                if keys := [each.resource for each in differences if each.quota == name]:
                    quota = Quota.read(settlement.revision.quota or {}, observer.state.context)
                    charges = {str(ref): c for ref, c in observer.state.charges(quota).items()}
                    table = objects_table(charges, keys)
                    tables.append(f"behind the expected figures of {name}:\n{table}")
        return tables


_NO_STATUS = "never got a status"


def _diagnosis(found: Sequence[Difference]) -> Violation:
    """What to call a difference that has outlasted the timeout."""
    limits = [each for each in found if each.part == "hard"]
    for quota in dict.fromkeys(each.quota for each in limits):
        rows = [each for each in found if each.quota == quota]
        if all(each.live is None for each in rows) and any(each.part == "used" for each in rows):
            why = f"The controller manager answers. Is the {_CONTROLLER} running?"
            return Violation(Category.SLOW, f"{quota} {_NO_STATUS}", why, found)
        if any(each.expected is not None for each in rows):
            return Violation(Category.SLOW, "status did not follow an edit of spec.hard", "", found)
    return Violation(Category.ACCOUNTING, DIFFERS, "", found)
