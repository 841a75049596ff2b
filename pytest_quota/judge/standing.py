"""What a history amounts to so far, and so what the harness does next."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..errors import Category
from ..model.defects import Defect
from ..model.quantity import Quantity
from ..model.quota import Status
from ..model.resources import as_pairs
from .answers import quota_named_in
from .causes import BY_CHANCE, Excuse, Patience, Tolerance, Violation
from .figures import Difference, Figures, differences
from .judgement import Judgement
from .progress import excuses_for_waiting, overrun, unprompted_losses
from .recounts import count_of
from .revisions import Revisions
from .verdicts import judge_answer
from .writes import Fate, Write

DIFFERS = "status differs from the model"
_MISCOUNTS = (
    Defect.STUCK_POD_HOLDS_QUOTA,
    Defect.PRIORITY_SCOPE_MISCOUNTED,
    Defect.OVERHEAD_NOT_CHARGED,
)
"""The known defects that are in the count itself, so that a recount mends nothing."""


class Standing(NamedTuple):
    """With nothing in it, model and cluster agree."""

    violations: tuple[Violation, ...] = ()
    awaited: tuple[Difference, ...] = ()
    """What the controller has yet to mend by itself."""
    stale: tuple[Difference, ...] = ()
    """What only a forced recount will mend."""
    miscounted: tuple[Difference, ...] = ()
    """What nothing will mend."""
    excuses: tuple[Excuse, ...] = ()
    """For the last two, and for whatever happened on the way."""
    needs_bookmark: bool = False
    """Whether a revision that the watch has yet to deliver could change all this."""

    @staticmethod
    def of_all(parts: Iterable[Standing]) -> Standing:
        whole = Standing()
        for part in parts:
            whole = Standing(*(a + b for a, b in zip(whole, part, strict=True)))  # type: ignore[operator]
        return whole


def standing(so_far: Judgement) -> Standing:
    quotas = [Revisions(so_far, name) for name in so_far.settlements]
    statuses = Standing.of_all(map(_of_quota, quotas))
    # A late cache is no excuse for an answer if the revisions tell another story.
    may_be_late = not (so_far.servers.alone or statuses.violations)
    answers = [judge_answer(so_far, quotas, each, may_be_late) for each in so_far.episode.attempts]
    of_answers = Standing(
        violations=tuple(each for each in answers if isinstance(each, Violation)),
        excuses=tuple(each for each in answers if isinstance(each, Excuse)),
    )
    whole = Standing.of_all([of_answers, statuses])
    if so_far.episode.has_gap:  # only the present figures can be judged
        found = [each for quota in quotas for each in _differences(quota)]
        return Standing(stale=tuple(found), excuses=(Excuse(Tolerance.WATCH_GAP, Patience.BRIEF),))
    if so_far.now < so_far.reconnected:
        whole = whole._replace(excuses=tuple(map(_after_a_restart, whole.excuses)))
    times = [each.attempt.answered for each in so_far.episode.attempts]
    writes = (write for each in so_far.episode.attempts for write in each.writes)
    is_open = any(_may_leave_a_charge(each, so_far) for each in writes)
    is_sure = not (whole.excuses or is_open) and all(q.charges.is_exact for q in quotas)
    times += (each.answered for each in so_far.recent_changes)
    is_due = bool(quotas) and any(so_far.bookmark < each for each in times)
    return whole._replace(needs_bookmark=is_due and not (is_sure or whole.violations))


def _after_a_restart(excuse: Excuse) -> Excuse:
    """A cache that has yet to reconnect is late every time, and not by chance."""
    return excuse._replace(cause=Tolerance.SERVER_RESTART) if excuse.cause in BY_CHANCE else excuse


def _may_leave_a_charge(write: Write, so_far: Judgement) -> bool:
    """Whether a named cause could explain one. Any other breaks rule 1 whenever it arrives."""
    if write.fate is Fate.REFUSED:
        has_shared = any(each.revision.is_shared for each in so_far.settlements.values())
        is_by_one = len(so_far.objects.usages) == 1 and not has_shared
        refuser = quota_named_in(str(write.attempt and write.attempt.answer))
        return write.racing or not is_by_one or refuser not in ("", *so_far.objects.usages)
    return write.fate not in (Fate.STORED, Fate.DRY_RUN)


def _expected(revisions: Revisions) -> Status:
    return Status(revisions.quota.hard, count_of(revisions.quota, revisions.so_far.state))


def _differences(revisions: Revisions) -> list[Difference]:
    (hard, used), settlement = _expected(revisions), revisions.settlement
    expected = Status(hard, settlement.excused.added_to(used))
    return differences({revisions.name: expected}, {revisions.name: settlement.revision.status})


def _of_quota(revisions: Revisions) -> Standing:
    found = tuple(_differences(revisions))
    if found and (defect := _miscount(revisions)):
        return Standing(miscounted=found, excuses=(Excuse(defect, Patience.BRIEF),))
    missing, free = revisions.charges.missing
    left_over, charged = revisions.charges.left_over
    if revisions.settlement.is_known and (revisions.unexplained or missing or left_over):
        return Standing(violations=(_violation(revisions, found, missing, left_over),))
    restart = Excuse(Tolerance.SERVER_RESTART, Patience.BRIEF)
    lost = [restart] if revisions.has_mixture else unprompted_losses(revisions)
    excuses = [*free, *charged, *lost]
    if not free and (how := overrun(revisions)):
        excuses.append(Excuse(Defect.CREATE_DELETE_RACE, verdict=how))
    if revisions.has_mixture:
        return Standing(stale=found, excuses=tuple(excuses))
    if not found:
        return Standing(excuses=tuple(excuses))
    live = revisions.settlement.revision.status
    gap = Figures.of(live.used) - Figures.of(_expected(revisions).used)
    further = excuses_for_waiting(revisions, gap, [*free, *charged])
    if further is None:
        return Standing(awaited=found)
    return Standing(stale=found, excuses=(*excuses, *further))


def _miscount(revisions: Revisions) -> Defect | None:
    so_far, (hard, used) = revisions.so_far, revisions.settlement.revision.status
    quota, rules = revisions.quota, so_far.objects.context.rules
    for defect in (each for each in _MISCOUNTS if each in rules.known_defects):
        if defect is not Defect.STUCK_POD_HOLDS_QUOTA:
            counts = [so_far.state.under(rules.with_defects(defect)).count(quota)]
        elif so_far.objects.terminating:
            stuck = so_far.state.under(rules.with_defects(defect))
            counts = [stuck.count(quota), count_of(quota, so_far.objects)]
        else:
            continue
        if hard == quota.hard and used in counts:
            return defect
    return None


def _violation(
    revisions: Revisions, found: tuple[Difference, ...], missing: Figures, left_over: Figures
) -> Violation:
    so_far, name = revisions.so_far, revisions.name
    is_idle = not (so_far.episode.attempts or so_far.recent_changes)
    headline = "status agreed, and then moved by itself" if is_idle else DIFFERS
    if revisions.unexplained:
        revision, (why, final) = revisions.unexplained
        # A later recount may have mended the figures, but the revision stays wrong.
        shown = found or differences({name: _expected(revisions)}, {name: revision.status})
        final |= bool(missing)
        return Violation(Category.ACCOUNTING, headline, why, shown, revision.at, final)
    if missing:
        why = f"Admission did not charge {name} {_text(missing)} for writes that were stored."
    else:
        why = f"Admission charged {name} {_text(left_over)} for writes that were not stored."
    return Violation(Category.ACCOUNTING, headline, why, found, final=bool(missing))


def _text(figures: Figures) -> str:
    return as_pairs({key: Quantity(amount) for key, amount in figures.amounts})
