"""One quota's revisions since it last settled, each taken as a charge or as a recount."""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

from ..model.quota import Quota
from ..model.resources import as_pairs
from .charges import Charges
from .figures import Figures
from .history import Revision
from .judgement import Judgement
from .recounts import Counts, Moments

_WRITERS = {"admission": "Admission", "controller": "The controller", "unknown": "A revision"}


class Shown(NamedTuple):
    revision: Revision
    quota: Quota
    """As admission goes by it: with the limits and keys of the status, and not of the spec."""
    charged: int
    """The size of the episode's charges up to here."""


class Recount(NamedTuple):
    before: Revision
    after: Revision
    moments: Moments


class Unexplained(NamedTuple):
    revision: Revision
    why: str
    final: bool


class Revisions:
    def __init__(self, so_far: Judgement, name: str) -> None:
        self.so_far, self.name = so_far, name
        self.settlement = so_far.settlements[name]
        """Brought up to the last revision."""
        self.quota = self._spec_of(self.settlement.revision)
        self.shown = [self._as_shown(self.settlement.revision, 0)]
        self.charges = Charges(so_far, self.shown[0].quota, self.settlement)
        self.recounts: list[Recount] = []
        self.unexplained: Unexplained | None = None
        """The first that breaks a rule."""
        self._counts: Counts | None = None
        for revision in so_far.episode.revisions.get(name, ()):
            self._take(revision)

    @property
    def counts(self) -> Counts:
        if self._counts is None or self._counts.quota != self.quota:
            counted = self.so_far.settlements[self.name].counted
            self._counts = Counts(self.so_far, self.quota, counted)
        return self._counts

    def _take(self, after: Revision) -> None:
        before, was, _ = self.shown[-1]
        if after.quota != before.quota:
            self.quota = self._spec_of(after)
        if after.status != before.status:
            self._explain(before, after)
        self.shown.append(shown := self._as_shown(after, self.charges.total.size))
        self.settlement = self.settlement._replace(revision=after)
        if (set(shown.quota.tracked), shown.quota.scopes) != (set(was.tracked), was.scopes):
            self.settlement = self.settlement._replace(since=after.at, has_charged=False)
            self.charges = Charges(self.so_far, shown.quota, self.settlement)

    def _explain(self, before: Revision, after: Revision) -> None:
        """The server says who wrote it. Where it does not, either rule will do."""
        was, used = Figures.of(before.status.used), Figures.of(after.status.used)
        no_charge = self.charges.objection(before, after)
        if after.writer != "admission" and (no_charge or after.writer == "controller"):
            if moments := self._moments_of(after):
                self.recounts.append(Recount(before, after, moments))
                # A rise that nobody signed may be a charge after all, and proves nothing.
                is_sure = after.writer == "controller" or not no_charge or no_charge[1]
                counted = moments.earliest if is_sure else self.settlement.counted
                self.settlement = self.settlement._replace(
                    counted=counted, copies=(was, used), excused=Figures()
                )
                return
            if after.writer == "controller" or not no_charge or no_charge[1]:
                no_charge = "the objects have not had that usage since the last recount", True
        if no_charge and after.writer == "client":
            return
        if no_charge and not self.unexplained:
            why, final = no_charge
            old, new = (
                dict(a.items() - b.items())
                for a, b in permutations((before.status.used, after.status.used))
            )
            change = f"from {as_pairs(old) or 'nothing'} to {as_pairs(new) or 'nothing'}"
            change = change if old or new else f"to be {as_pairs(after.status.used)} still"
            text = f"{_WRITERS[after.writer]} took the usage of {self.name} {change}, but {why}."
            self.unexplained = Unexplained(after, text, final)
        if after.writer != "controller":
            self.charges.take(before, after)
        copies = (*self.settlement.copies, used)
        self.settlement = self.settlement._replace(copies=copies, has_charged=True)

    def _moments_of(self, revision: Revision) -> Moments | None:
        hard, used = revision.status
        if hard != self.quota.hard or used.keys() != set(self.quota.tracked):
            return None
        return self.counts.moments(Figures.of(used), self.settlement.counted)

    def _spec_of(self, revision: Revision) -> Quota:
        return Quota.read(revision.quota or {}, self.so_far.objects.context)

    def _as_shown(self, revision: Revision, charged: int) -> Shown:
        hard, used = revision.status
        tracked = tuple(key for key in used if key in hard)
        return Shown(revision, replace(self.quota, hard=hard, tracked=tracked), charged)
