"""One quota's revisions since it last settled, each taken as a charge or as a recount."""

from dataclasses import replace
from typing import NamedTuple

from ..model.quota import Quota
from ..model.resources import as_pairs
from .charges import Charges, Objection
from .figures import Figures
from .history import Revision
from .judgement import Judgement, Places
from .recounts import Counts, Moments

_WRITERS = {"admission": "Admission", "controller": "The controller", "unknown": "A revision"}
_NO_MOMENT = Objection("the objects have not had that usage since the last recount")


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


class Revisions:
    def __init__(self, so_far: Judgement, name: str) -> None:
        self.so_far, self.name = so_far, name
        self.settlement = so_far.settlements[name]
        """Brought up to the last revision."""
        self.quota = self._spec_of(self.settlement.revision)
        self.shown = [self._as_shown(self.settlement.revision, 0)]
        self.charges = Charges(so_far, self.shown[0].quota, self.settlement)
        self.recounts: list[Recount] = []
        self.unexplained: tuple[Revision, Objection] | None = None
        """The first that breaks a rule."""
        self.has_mixture = False
        """After a restart, a cache lists again, and takes in what it has missed in no order."""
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
        objection = (
            _NO_MOMENT if after.writer == "controller" else self.charges.check(before, after)
        )
        if objection and after.writer != "admission":
            if moments := self._moments_of(after):
                # If someone else's charge could explain it too, it says nothing of the cache.
                counted = moments.earliest if objection.final else self.settlement.counted
                self._take_recount(Recount(before, after, moments), counted)
                return
            if after.writer == "client":
                return
            objection = _NO_MOMENT if objection.final else objection
        if objection and not self.unexplained:
            text = f"{_WRITERS[after.writer]} {_change(before, after)}, but {objection.why}."
            self.unexplained = after, objection._replace(why=text)
        if after.writer != "controller":
            self.charges.take(before, after)
        copies = (*self.settlement.copies, Figures.of(after.status.used))
        self.settlement = self.settlement._replace(copies=copies, has_charged=True)

    def _take_recount(self, recount: Recount, counted: Places) -> None:
        self.recounts.append(recount)
        copies = (Figures.of(recount.before.status.used), Figures.of(recount.after.status.used))
        self.settlement = self.settlement._replace(
            counted=counted, copies=copies, excused=Figures()
        )

    def _moments_of(self, revision: Revision) -> Moments | None:
        hard, used = revision.status
        if hard != self.quota.hard or used.keys() != set(self.quota.tracked):
            return None
        figures, counted = Figures.of(used), self.settlement.counted
        if moments := self.counts.moments(figures, counted):
            return moments
        if revision.at < self.so_far.reconnected and self.counts.is_mixture(figures, counted):
            self.has_mixture = True
            return Moments(counted, counted)
        return None

    def _spec_of(self, revision: Revision) -> Quota:
        return Quota.read(revision.quota or {}, self.so_far.objects.context)

    def _as_shown(self, revision: Revision, charged: int) -> Shown:
        hard, used = revision.status
        tracked = tuple(key for key in used if key in hard)
        return Shown(revision, replace(self.quota, hard=hard, tracked=tracked), charged)


def _change(before: Revision, after: Revision) -> str:
    was, used = before.status.used.items(), after.status.used.items()
    if was == used:
        return f"left the usage of {after.name} as it was"
    old, new = (as_pairs(dict(each)) or "nothing" for each in (was - used, used - was))
    return f"took the usage of {after.name} from {old} to {new}"
