"""Rules 1 and 3: each rise in usage is the cost of some writes, and no stored write is free.

Admission charges overlapping writes as one batch, and a watch is late by an unknown time. So
nothing tells which write a charge was for. It is enough that each rise is exactly a sum of costs,
that the charges never get ahead of what was sent, and that in the end they add up to what was
stored. Whatever is left over or missing then needs a cause, from the two tables at the end.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from math import inf
from typing import NamedTuple

from ..model.admission import quotas_apply
from ..model.defects import Defect
from ..model.manifest import dig, items
from ..model.quota import Quota, unspecified
from ..model.resources import as_pairs, largest, total
from .answers import quota_named_in
from .causes import Cause, Excuse, Patience, Tolerance
from .figures import Figures
from .history import Revision
from .judgement import Judgement, Settlement
from .writes import Author, Fate, Write


class Cost(NamedTuple):
    write: Write
    figures: Figures
    is_owed: bool
    """Whether admission must have charged it, and not only may have."""


class Objection(NamedTuple):
    why: str
    final: bool = True
    """Whether it stands whatever someone else's write, which we have yet to see, may cost."""


class Charges:
    """Those of one quota in one episode. `take` each, before asking what they add up to."""

    def __init__(self, so_far: Judgement, quota: Quota, settlement: Settlement) -> None:
        self._so_far, self._quota, self._settlement = so_far, quota, settlement
        self._rules = so_far.objects.context.rules
        self._is_shared = settlement.revision.is_shared
        self.costs = sorted(self._costs(), key=lambda each: each.write.sent)
        self.total = Figures()
        self.sent_before = _sizes((each.write.sent, each.figures) for each in self.costs)
        """The size of all that could have been charged by a time, and of all that must have."""
        owed = (each for each in self.costs if each.is_owed)
        self.stored_before = _sizes((each.write.answered, each.figures) for each in owed)
        self._sent: Counter[Figures] = Counter()
        self._sent_in_all, self._next = Figures(), 0

    def check(self, before: Revision, after: Revision) -> Objection | None:
        """Rule 1."""
        (hard, used), was = after.status, before.status.used
        rise = Figures.of(used) - Figures.of(was)
        if hard != before.status.hard or used.keys() != was.keys() or rise != rise.positive:
            return Objection("admission only adds to the usage")
        while self._next < len(self.costs) and self.costs[self._next].write.sent < after.at:
            self._sent[figures := self.costs[self._next].figures] += 1
            self._sent_in_all, self._next = self._sent_in_all + figures, self._next + 1
        excess = (Figures.of(total(used, after.elsewhere)) - Figures.of(hard)).positive
        # A cluster quota's entry has no limits if admission writes it before the controller does.
        over = excess.keys & rise.keys & hard.keys()
        if over and not any(each.write.fate is Fate.UNCHECKED for each in self.costs):
            limits = as_pairs({key: hard[key] for key in over})
            return Objection(f"that passes the limit of {limits}")
        if not (self.total + rise <= self._sent_in_all and rise.is_sum_of(self._sent)):
            return Objection("no writes that were still to be charged cost exactly that", False)
        return None

    def take(self, before: Revision, after: Revision) -> None:
        self.total += (Figures.of(after.status.used) - Figures.of(before.status.used)).positive

    @property
    def is_exact(self) -> bool:
        """Whether every write has been charged once, so that no further charge can be coming."""
        made = [each for each in self.costs if each.is_owed or each.write.fate is not Fate.LOST]
        return self.total == Figures.sum(each.figures for each in made)

    @cached_property
    def missing(self) -> tuple[Figures, list[Excuse]]:
        """What stored writes were not charged, beyond the excuses that come with it."""
        owed = [each for each in self.costs if each.is_owed]
        gap = (Figures.sum(each.figures for each in owed) - self.total).positive
        return _cover(gap, [(each, self._why_free(each)) for each in owed] if gap else [])

    @cached_property
    def left_over(self) -> tuple[Figures, list[Excuse]]:
        """What was charged for no stored write, beyond the excuses that come with it."""
        stored = (Fate.STORED, Fate.UNCHECKED)
        due = Figures.sum(each.figures for each in self.costs if each.write.fate in stored)
        gap = (self.total - due).positive
        failed = (each for each in self.costs if each.write.fate not in stored)
        return _cover(gap, [(each, self._why_charged(each)) for each in failed] if gap else [])

    def may_be_overwritten(self, write: Write) -> bool:
        """After a conflict, admission judges the batch again by the conflicting quotas alone.

        One that the write adds nothing to then admits it, whatever another has said.
        """
        charged, quotas = self._quotas_charged(write)
        is_exposed = charged < quotas or (write.fate is Fate.DRY_RUN and quotas > 1)
        is_exposed &= write.racing and self._so_far.is_contended
        return is_exposed and self._may_be_refused(write)

    def _may_be_refused(self, write: Write) -> bool:
        """By any quota, since a refused write is charged to none."""
        for quota, room in self._least_room:
            cost = write.effect(quota, self._rules).positive
            if write.new and unspecified([quota], write.new.manifest, self._rules):
                return True
            if not cost <= room.only(cost.keys):
                return True
        return False

    @cached_property
    def _least_room(self) -> list[tuple[Quota, Figures]]:
        """That each quota can have had, even within a batch."""
        so_far, found = self._so_far, []
        for name, settlement in so_far.settlements.items():
            shown = (settlement.revision, *so_far.episode.revisions.get(name, ()))
            quota = Quota.read(shown[-1].quota or {}, so_far.objects.context)
            peak = largest(*(total(each.status.used, each.elsewhere) for each in shown))
            costs = (each.write.effect(quota, self._rules).positive for each in self.costs)
            found.append((quota, Figures.of(quota.hard) - Figures.of(peak) - Figures.sum(costs)))
        return found

    def _costs(self) -> Iterator[Cost]:
        so_far, since = self._so_far, self._settlement.since
        sent = [write for each in so_far.episode.attempts for write in each.writes]
        others = [each for each in so_far.recent_changes if each.author is not Author.TEST]
        unseen = (each._replace(fate=Fate.LOST) for each in others)
        for write in (*sent, *others, *unseen, *so_far.unseen):
            if write.fate is not Fate.DRY_RUN and (
                figures := write.effect(self._quota, self._rules).positive
            ):
                # Admission may not know of a quota yet when someone else's write arrives.
                begun = {Author.TEST: write.sent, Author.WORKLOAD: so_far.workload_written}
                is_owed = write.fate is Fate.STORED and begun.get(write.author, -inf) > since
                yield Cost(write, figures, is_owed)

    def _quotas_charged(self, write: Write) -> tuple[int, int]:
        """How many of the quotas that admission judges together it adds to, and of how many."""
        so_far = self._so_far
        quotas = [usage.quota for usage in so_far.objects.usages.values()]
        if self._is_shared:
            shared = (
                each.revision for each in so_far.settlements.values() if each.revision.is_shared
            )
            quotas = [Quota.read(each.quota or {}, so_far.objects.context) for each in shared]
        return sum(bool(write.effect(each, self._rules).positive) for each in quotas), len(quotas)

    def _why_free(self, cost: Cost) -> Cause | None:
        """The exceptions to rule 3."""
        write, servers, rules = cost.write, self._so_far.servers, self._rules
        old, new = (each.manifest if each else None for each in (write.old, write.new))
        unchecked = rules.with_defects(Defect.DEADLINE_MOVE_UNCHECKED)
        exceptions: dict[Cause, bool] = {
            Tolerance.NO_ADMISSION: self._is_shared and not servers.enforce_cluster_quotas,
            Defect.RESIZE_ESCAPES_CLUSTER_QUOTA: self._is_shared and write.subresource == "resize",
            Defect.DEADLINE_MOVE_UNCHECKED: not quotas_apply(
                old, new or {}, write.subresource, unchecked
            ),
            Defect.REFUSAL_OVERWRITTEN: self.may_be_overwritten(write),
            # A server that has yet to hear of a new quota charges it nothing.
            Tolerance.STALE_VERDICT: not (servers.alone or self._settlement.has_charged),
        }
        return self._first(exceptions)

    def _why_charged(self, cost: Cost) -> Cause | None:
        """How a write can be charged although it is not stored."""
        write, is_contended = cost.write, self._so_far.is_contended
        # Admission writes each quota by itself, and takes no charge back after a conflict.
        in_part = is_contended and self._quotas_charged(write)[0] > 1
        if write.author is Author.OTHER:
            return Tolerance.FOREIGN_OBJECT
        if write.author is Author.WORKLOAD:
            exceptions: dict[Cause, bool] = {
                Tolerance.REPEATED_WRITE: in_part or _has_a_fixed_name(write),
                Defect.REFUSAL_CHARGED_ON_RETRY: is_contended and self._so_far.has_failed_create,
            }
            return self._first(exceptions)
        refused = write.fate is Fate.REFUSED
        refuser = quota_named_in(str(write.attempt.answer)) if write.attempt and refused else ""
        # Cluster quotas have their say after the namespace's own have been charged.
        by_a_later_plugin = bool(refuser) and refuser not in self._so_far.objects.usages
        exceptions = {
            Tolerance.REPEATED_WRITE: write.fate is Fate.LOST
            or (write.fate is Fate.CONFLICT and in_part),
            Defect.FAILED_CREATE_CHARGED: write.fate is Fate.FAILED
            or (by_a_later_plugin and not self._is_shared),
            Defect.REFUSED_CREATE_CHARGED: refused and in_part,
            Defect.REFUSAL_CHARGED_ON_RETRY: refused and is_contended and write.racing,
        }
        return self._first(exceptions)

    def _first(self, exceptions: dict[Cause, bool]) -> Cause | None:
        possible = (*Tolerance, *self._rules.known_defects)
        return next((c for c, applies in exceptions.items() if applies and c in possible), None)


def _sizes(timed: Iterable[tuple[float, Figures]]) -> Callable[[float], int]:
    ordered = sorted((at, figures.size) for at, figures in timed)
    totals = [0, *accumulate(size for _, size in ordered)]
    return lambda until: totals[bisect_left(ordered, (until,))]


def _has_a_fixed_name(write: Write) -> bool:
    """A controller whose cache is late creates such an object twice, and is charged twice."""
    metadata = dig(write.new and write.new.manifest, "metadata") or {}
    owners = {owner["kind"] for owner in items(metadata, "ownerReferences")}
    return not metadata.get("generateName") or "StatefulSet" in owners


def _cover(
    gap: Figures, reasons: Sequence[tuple[Cost, Cause | None]]
) -> tuple[Figures, list[Excuse]]:
    """Each cause explains the costs of its writes and no more. Defects are blamed last."""
    excuses = []
    causes = dict.fromkeys(cause for _, cause in reasons if cause)
    for cause in sorted(causes, key=lambda each: isinstance(each, Defect)):
        costs = [cost for cost, why in reasons if why is cause]
        if (rest := (gap - Figures.sum(each.figures for each in costs)).positive) != gap:
            # Someone else's write is charged before we see it.
            is_sure = all(each.write.author is Author.TEST for each in costs)
            excuses.append(Excuse(cause, Patience.NONE if is_sure else Patience.BRIEF))
            gap = rest
    return gap, excuses
