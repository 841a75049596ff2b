"""The ways in which a real cluster may depart from "one request at a time", each with its bound.

A relaxation lets the figure by which admission judged a request lie some way below or above the
usage of the stored objects. How far follows from the requests that had been sent by then.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import pairwise
from math import inf
from typing import NamedTuple

from ...harness.writes.responses import is_quota_conflict
from ...model.defects import Defect
from ...model.request import Create
from ...model.resources import Resources
from ...model.state import NamespaceState
from .effects import Effect
from .figures import Figures, figures_of


class Lag(Enum):
    """What Kubernetes does by design."""

    CONTROLLER_LAG = "the controller counts a release some time after the write"
    RESIZE_LAG = "a resize is counted once the node reports other resources"
    ADMISSION_CACHE_LAG = "one of several API servers refuses by figures that another has raised"
    QUOTA_CONFLICT = "admission gives up with 409 when others keep writing a quota's status"

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


Relaxation = Lag | Defect
Revisions = Mapping[str, Sequence[Resources]]
"""By quota, each `status.used` that a watch showed from before the first request until rest."""


class Slack(NamedTuple):
    """How far one operation may move a quota's status away from the stored objects."""

    effect: Effect
    below: Figures
    above: Figures


@dataclass(frozen=True)
class Evidence:
    before: NamespaceState
    effects: Sequence[Effect]
    revisions: Revisions
    one_api_server: bool

    @cached_property
    def recounted_away(self) -> Figures:
        """The most that recounts can have lost. Only a recount lowers `status.used`.

        Each edit or delete prompts one at most, and one more may have been due anyway.
        """
        lost = Figures()
        for quota, revisions in self.revisions.items():
            falls = defaultdict(list)
            for earlier, later in pairwise(figures_of({quota: used}) for used in revisions):
                for key, fall in (earlier - later).items():
                    falls[key].append(fall)
            for key, found in falls.items():
                lost[key] = sum(sorted(found, reverse=True)[: self._prompts(quota) + 1])
        return lost

    @cached_property
    def is_contended(self) -> bool:
        """Whether admission can have met a conflict: something else wrote a quota's status."""
        prompted = any(map(self._prompts, self.revisions))
        return prompted or bool(self.recounted_away) or not self.one_api_server

    @cached_property
    def retried(self) -> Mapping[Effect, set[str]]:
        """For each request, the quotas by which admission may have judged it a second time.

        Admission takes overlapping requests as one batch. After a conflict on a quota that the
        batch charges, it judges the whole batch again, by that quota alone. These are the
        quotas that the request's neighbours charge.
        """
        found: dict[Effect, set[str]] = {effect: set() for effect in self.effects}
        for index, first in enumerate(self.effects if self.is_contended else ()):
            for second in self.effects[index + 1 :]:
                if not first.operation.overlaps(second.operation):
                    break
                found[first] |= _charged(second)
                found[second] |= _charged(first)
        return found

    def passed_over(self, effect: Effect) -> set[str]:
        """Those of them to which the request adds nothing, so that they admit it."""
        return self.retried[effect] - _charged(effect)

    def last_charge_deleted(self, quota: str) -> Iterator[tuple[Effect, Figures]]:
        """A quota's last revision as a charge, shared among the deletes that should release it.

        That revision may charge a batch of objects, or only the `count/pods` of a pod that a
        recount met while it was being deleted. There is none unless the controller was seen to
        release something from that quota.
        """
        if not _of_quota(self.recounted_away, quota):
            return
        earlier, last = (figures_of({quota: used}) for used in self.revisions[quota][-2:])
        charges = [each.operation for each in self.effects if quota in _charged(each)]
        sent = max((each.sent for each in charges), default=inf)
        answered = max((each.answered for each in charges), default=inf)
        rise = last - earlier
        for effect in reversed(self.effects):
            if effect.operation.sent > sent or effect.operation.answered > answered:
                share = rise & -effect.change
                rise -= share
                yield effect, share

    def _prompts(self, quota: str) -> int:
        return sum(
            each.operation.is_stored
            and not isinstance(each.operation.request, Create)
            and each.operation.ref.group_kind in self.before.usages[quota].quota.kinds
            for each in self.effects
        )


def _charged(effect: Effect) -> set[str]:
    return set() if effect.operation.dry_run else {quota for quota, _ in effect.charge}


def _of_quota(figures: Figures, quota: str) -> Figures:
    return Figures({key: amount for key, amount in figures.items() if key[0] == quota and amount})


def _uncounted(effect: Effect) -> Slack:
    """Admission never refunds, and does not see a write to status."""
    unseen = +effect.change if effect.operation.subresource == "status" else Figures()
    return Slack(effect, unseen, -effect.change)


def _controller_lag(evidence: Evidence) -> Iterator[Slack]:
    return (_uncounted(each) for each in evidence.effects if each.operation.is_stored)


def _resize_lag(evidence: Evidence) -> Iterator[Slack]:
    return (_uncounted(each) for each in evidence.effects if each.waits_for_recount)


def _admission_cache_lag(evidence: Evidence) -> Iterator[Slack]:
    lagging = () if evidence.one_api_server else evidence.effects
    return (Slack(each, +each.change, Figures()) for each in lagging)


def _missed_by_recounts(evidence: Evidence) -> Iterator[Slack]:
    """A recount overwrites the charges of objects that its cache does not have yet.

    And if its copy of the status lacks the last charge, it sees nothing to release.
    """
    left, kept = evidence.recounted_away, defaultdict[Effect, Figures](Figures)
    for quota in evidence.revisions:
        for effect, charge in evidence.last_charge_deleted(quota):
            kept[effect] += charge
    for effect in evidence.effects:
        lost = effect.change & left
        left = left - lost
        yield Slack(effect, lost, kept[effect])


def _never_charged(evidence: Evidence) -> Iterator[Slack]:
    """An object whose refusal was overwritten is stored without its charge."""
    exposed = (each for each in evidence.effects if evidence.passed_over(each))
    return (Slack(each, +each.change, Figures()) for each in exposed)


def _charged_in_part(evidence: Evidence) -> Iterator[Slack]:
    """One quota is charged, the next meets a conflict, and the retry refuses or gives up."""
    for effect in evidence.effects:
        error = effect.operation.error
        failed = error and (error.code == 403 or is_quota_conflict(error))
        if failed and evidence.is_contended and len(_charged(effect)) > 1:
            yield Slack(effect, Figures(), effect.charge)


def _charged_on_retry(evidence: Evidence) -> Iterator[Slack]:
    """Another write of the batch meets a conflict, and the retry charges what stays refused."""
    for effect in evidence.effects:
        error, quotas = effect.operation.error, evidence.retried[effect] & _charged(effect)
        if error and error.code == 403:
            kept = {key: amount for key, amount in effect.charge.items() if key[0] in quotas}
            yield Slack(effect, Figures(), Figures(kept))


def _left_stale(defect: Defect) -> Callable[[Evidence], Iterator[Slack]]:
    def slacks(evidence: Evidence) -> Iterator[Slack]:
        for effect in (each for each in evidence.effects if each.left_stale_by is defect):
            if effect.operation.is_stored:
                yield Slack(effect, +effect.change, -effect.change)
            elif effect.operation.error and effect.operation.error.code == 409:
                yield Slack(effect, Figures(), effect.charge)

    return slacks


_BOUNDS: Mapping[Relaxation, Callable[[Evidence], Iterator[Slack]]] = {
    Lag.CONTROLLER_LAG: _controller_lag,
    Lag.RESIZE_LAG: _resize_lag,
    Lag.ADMISSION_CACHE_LAG: _admission_cache_lag,
    Defect.CREATE_DELETE_RACE: _missed_by_recounts,
    Defect.REFUSED_CREATE_CHARGED: _charged_in_part,
    Defect.REFUSAL_CHARGED_ON_RETRY: _charged_on_retry,
    Defect.REFUSAL_OVERWRITTEN: _never_charged,
}
OVER_AT_REST = frozenset({Lag.CONTROLLER_LAG, Lag.ADMISSION_CACHE_LAG})
"""These end by themselves. Any other may last until the next recount."""


def slacks(relaxation: Relaxation, evidence: Evidence) -> list[Slack]:
    """In the order in which their operations were sent."""
    if relaxation in _BOUNDS:
        found = _BOUNDS[relaxation](evidence)
    else:
        found = _left_stale(relaxation)(evidence) if isinstance(relaxation, Defect) else iter(())
    return [each for each in found if each.below or each.above]
