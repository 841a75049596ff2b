"""Waiting until live status agrees with the model, and forcing the recounts that are allowed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from threading import Event
from time import time

from ...errors import Category, Disagreement, KnownDefect
from ...kube.waiting import Wait
from ...model.defects import Defect
from ...model.manifest import Manifest, Ref, ref_of
from ...model.resources import Resources
from ..record import Statuses
from ..session.resources import TestResources
from ..tolerances import Allowance, Tolerance, tolerated
from .charges_shown import ChargesShown
from .convergence import Decision, decide, diagnose
from .diff import Difference, difference_table, differences, objects_table
from .expected import ExpectedState

_CONTROLLER = "quota controller"


class StatusTracker(ABC):
    """Quotas whose status should follow some objects: those of a namespace, or cluster quotas."""

    def __init__(self, test: TestResources) -> None:
        self.changed = Event()
        self.was_prompt = False
        """Whether status last agreed by itself, before the objects were listed again."""
        self.lost_objects: set[Ref] = set()
        """Those whose charges may have been lost, and forgiven."""
        self._worker, self._record = test.worker, test.record
        self._shown = ChargesShown()
        # How many of each namespace's allowances had been made at the last agreement, and recount.
        self._at_agreement: dict[str, int] = {}
        self._at_recount: dict[str, int] = {}
        self._own_allowances: list[Allowance] = []
        self._marks = count(1)
        self._marked = False

    @abstractmethod
    def expected(self) -> Statuses:
        """What the model makes of the objects."""

    @abstractmethod
    def _namespaces(self) -> Iterable[ExpectedState]:
        """Where those objects are."""

    @abstractmethod
    def _watched(self) -> Statuses:
        """What the watch has shown so far."""

    @abstractmethod
    def _live(self, *, ask: bool) -> Statuses:
        """The present: from the server, or unless `ask`, from a watch that is past the action."""

    @abstractmethod
    def _mark(self, value: str | None, differing: Collection[str] = ()) -> None:
        """Set or remove the recount key in the `spec.hard` of the test's own quotas."""

    @abstractmethod
    def _charge(self, quota: str, manifest: Manifest) -> Resources:
        """What one object adds to a quota."""

    @abstractmethod
    def _charges(self, quota: str) -> dict[str, Resources]:
        """The objects behind a quota's expected usage."""

    def _symptom(self, live: Statuses) -> tuple[Defect, bool] | None:
        """The known defect that gives exactly these figures, and whether a recount mends it."""
        return None

    def allow(self, allowance: Allowance) -> None:
        """For these quotas alone, until they next agree."""
        self._own_allowances.append(allowance)

    def refresh(self) -> None:
        for namespace in self._namespaces():
            namespace.refresh()

    def settle(self, *, ask: bool = False) -> float:
        """Wait until status agrees, and return how long that took.

        After admission has made a charge, `ask`: only the server can show that it made just one.
        """
        latency, known = self._await(ask=ask)
        self._unmark()
        if known:
            raise known
        return latency

    def recount(self, why: str = "", *, restore: bool = True) -> None:
        """Force a recount, which the figures must survive."""
        self._force(why)
        _, known = self._await()
        self._at_recount = dict(self._at_agreement)
        if restore:
            self._unmark()
        if known:
            raise known

    def wrong_usage(self, headline: str, found: Sequence[Difference]) -> Disagreement:
        by_quota: dict[str, list[str]] = {}
        for each in found:
            by_quota.setdefault(each.quota, []).append(each.resource)
        behind = (
            f"behind the expected figures of {quota}:\n{objects_table(self._charges(quota), keys)}"
            for quota, keys in by_quota.items()
        )
        table = difference_table(found)
        return Disagreement(Category.ACCOUNTING, headline, table, *behind, differences=found)

    def _saw(self, statuses: Statuses) -> None:
        """Take note of a revision from a watch."""
        self._shown.watched(statuses)
        self._record.saw("live", statuses)
        self.changed.set()

    def _force(self, why: str, found: Sequence[Difference] = ()) -> None:
        if why:
            self._record.note(f"forced a recount: {why}")
        self._record.recounts.append(time())
        self._marked = True
        self._mark(str(next(self._marks)), {each.quota for each in found})

    def _unmark(self) -> None:
        while self._marked:
            self._marked = False
            self._mark(None)
            self._await()

    def _await(self, *, ask: bool = False) -> tuple[float, KnownDefect | None]:
        """How long agreement took, and the known defect that a recount had to mend on the way."""
        timeouts = self._worker.timeouts
        wait, known = timeouts.wait(self.changed), None
        earlier: list[Difference] = []
        for quiet in wait:
            if quiet:
                self.refresh()
            elif self._watched() != self.expected():
                continue  # no need to ask yet
            self._record.saw("model", expected := self.expected())  # first: reading may fail
            live = self._live(ask=ask or quiet)
            self._shown.read(live)
            if not (found := differences(expected, live)):
                self._agreed(live, promptly=not earlier and not quiet)
                timeouts.succeeded(wait, _CONTROLLER if live else "")
                return wait.elapsed, known
            if quiet and wait.remaining > 0:
                lasting = wait.elapsed >= timeouts.brief
                mended = self._act_on(found, live, repeated=found == earlier, lasting=lasting)
                known, earlier = known or mended, found
        self._record.saw("live", live)
        raise self._timed_out(found, live, wait)

    def _agreed(self, live: Statuses, *, promptly: bool) -> None:
        self._record.saw("live", live)
        self._shown.agreed(live)
        self._at_agreement = {each.namespace: len(each.allowances) for each in self._namespaces()}
        self._own_allowances = []
        self.was_prompt = promptly

    def _act_on(
        self, found: list[Difference], live: Statuses, *, repeated: bool, lasting: bool
    ) -> KnownDefect | None:
        if lasting and (symptom := self._symptom(live)):
            defect, recount_mends = symptom
            known = self._known(defect, found, live)
            if not recount_mends:
                raise known
            self._force(f"to tell {defect.id} from a wrong count", found)
            return known
        causes = tolerated(found, self._allowances(), self._charge, self._shown.figures)
        strict = self._worker.settings.strict
        decision = decide(causes, repeated=repeated, lasting=lasting, strict=strict)
        if decision is Decision.WAIT:
            return None
        self._record.saw("live", live)
        names = ", ".join(cause.id for cause in causes)
        if decision is Decision.REFUSE:
            raise self.wrong_usage(f"status differs, and --quota-strict refuses {names}", found)
        defects = [self._known(c, found, live) for c in causes if isinstance(c, Defect)]
        tolerances = [cause for cause in causes if isinstance(cause, Tolerance)]
        self._record.tolerances.update(each.id for each in tolerances)
        if Tolerance.LOST_CHARGE in tolerances:
            self.lost_objects.update(
                ref_of(each)
                for allowance in self._allowances()
                for each in allowance.uncharged
                if any(lost.resource in self._charge(lost.quota, each) for lost in found)
            )
        self._force("; ".join(each.value for each in tolerances) or names, found)
        return defects[0] if defects else None

    def _allowances(self) -> list[Allowance]:
        """A charge can be lost until it has survived a recount. The others end at an agreement."""
        valid = list(self._own_allowances)
        for each in self._namespaces():
            recounted, agreed = (
                marks.get(each.namespace, 0) for marks in (self._at_recount, self._at_agreement)
            )
            older = each.allowances[recounted:agreed]
            valid += [old for old in older if old.cause is Tolerance.LOST_CHARGE]
            valid += each.allowances[agreed:]
        return valid

    def _known(self, defect: Defect, found: list[Difference], live: Statuses) -> KnownDefect:
        self._record.saw("live", live)
        return KnownDefect(defect, Category.ACCOUNTING, difference_table(found), differences=found)

    def _timed_out(self, found: list[Difference], live: Statuses, wait: Wait) -> Disagreement:
        timeouts = self._worker.timeouts
        category, headline, no_status = diagnose(found, self.expected(), live)
        headline += f" ({timeouts.ran_out(wait)})"
        if category is Category.ACCOUNTING:
            return self.wrong_usage(headline, found)
        return Disagreement(
            category,
            headline + (f". Is the {_CONTROLLER} running?" if no_status else ""),
            difference_table(found),
            differences=found,
            fatal=no_status and timeouts.is_dead(_CONTROLLER),
        )
