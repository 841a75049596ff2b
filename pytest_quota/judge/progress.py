"""Rule 5: the controller counts each release and each edit of a quota without our help.

Once every revision is explained, a status that still differs from the model is either waiting for
such a recount, or has a cause that only a forced one can mend. Forcing one while another is due
would do the controller's work and hide a missing release, so the two are kept strictly apart.
"""

from collections.abc import Iterator, Sequence

from ..model import recounts
from ..model.defects import Defect
from ..model.kinds import POD
from ..model.quantity import Quantity
from ..model.resources import largest
from .causes import Cause, Excuse, Patience, Tolerance
from .figures import Figures
from .judgement import Places
from .recounts import Effect, count_of
from .revisions import Recount, Revisions
from .writes import Author


def excuses_for_waiting(
    revisions: Revisions, gap: Figures, for_charges: Sequence[Excuse]
) -> list[Excuse] | None:
    """Further causes of `gap`, live less expected. None while the controller has work to do."""
    quota, (hard, used) = revisions.quota, revisions.settlement.revision.status
    if hard != quota.hard or used.keys() != set(quota.tracked):
        return None
    known = revisions.so_far.objects.context.rules.known_defects
    if quota.scopes != revisions.shown[0].quota.scopes:
        defect = Defect.SELECTOR_EDIT_NOT_RECOUNTED
        return [Excuse(defect, Patience.BRIEF)] if defect in known else None
    last = revisions.recounts[-1] if revisions.recounts else None
    excuses = _for_releases(revisions, last.moments.latest if last else {})
    if excuses is None:
        return None
    if lost := _left_out(revisions, (-gap).positive, last):
        excuses.append(Excuse(_why_lost(revisions, lost, last)))
    if excuses or for_charges:
        return excuses
    # The last recount's figures may have been those of an earlier moment too.
    return (_for_releases(revisions, last.moments.earliest) or None) if last else None


def unprompted_losses(revisions: Revisions) -> Iterator[Excuse]:
    """Charges that the periodic recount overwrote. They count even if the next one mends them."""
    changes = revisions.so_far.recent_changes
    if any(each.old for each in changes if each.ref.group_kind in revisions.quota.kinds):
        return
    for recount in revisions.recounts:
        before, after = recount.before.status, recount.after.status
        fall = (Figures.of(before.used) - Figures.of(after.used)).positive
        lost = before.hard == after.hard and _left_out(revisions, fall, recount)
        if lost and lost.place >= recount.moments.latest[lost.kind]:
            yield Excuse(_why_lost(revisions, lost, recount), subject=lost.change.ref)


def overrun(revisions: Revisions) -> str:
    """How racing writes took the objects past a limit, if they did.

    Rules 1 to 3 leave one way for that: they were admitted on the figures of a stale recount.
    """
    so_far, settlement = revisions.so_far, revisions.settlement
    limits = largest(*(each.quota.hard for each in revisions.shown))
    is_covered = {
        Author.TEST: so_far.is_racing,
        Author.WORKLOAD: so_far.workload_written > settlement.since,
    }
    if not any(is_covered.get(each.author) for each in so_far.recent_changes):
        return ""
    # What a cluster quota's other namespaces used is known only for the end.
    used = Figures.of(count_of(revisions.quota, so_far.state))
    elsewhere = Figures.of(settlement.revision.elsewhere)
    for effect in reversed(_recent(revisions)):
        past = (used + elsewhere - Figures.of(limits)).positive.only(effect.figures.positive.keys)
        if past and is_covered.get(effect.change.author) and effect.change.subresource != "status":
            key, amount = min(past.amounts)
            reached = f"{key}={limits[key] + Quantity(amount)}"
            return (
                f"the objects reached {reached} in {revisions.name}, whose limit is {limits[key]}"
            )
        used, elsewhere = used - effect.figures, Figures()
    return ""


def _recent(revisions: Revisions) -> list[Effect]:
    start = revisions.so_far.episode.start
    return [each for each in revisions.counts.effects if each.place >= start]


def _for_releases(revisions: Revisions, counted: Places) -> list[Excuse] | None:
    """For the changes after `counted` that admission cannot show, since it never refunds."""
    uncounted = [
        (each, _why_unprompted(revisions, each))
        for each in _recent(revisions)
        if each.place >= counted.get(each.kind, 0)
        and (each.figures != each.figures.positive or each.change.subresource == "status")
    ]
    excuses = [excuse for _, excuse in uncounted if excuse]
    if due := [each for each, excuse in uncounted if not excuse]:
        missed = _why_missed(revisions, due)
        return [*excuses, missed] if missed else None
    return excuses


def _why_unprompted(revisions: Revisions, effect: Effect) -> Excuse | None:
    """The exceptions to rule 5: changes after which Kubernetes does not recount."""
    change, context = effect.change, revisions.so_far.objects.context
    if not (change.old and change.new):
        return None
    write = recounts.AdmittedWrite(change.old.manifest, change.new.manifest, change.subresource)
    defects = list(recounts.defects_triggered_by(write))
    is_resize = change.subresource and write.updates(POD) and not write.changes("status", "phase")
    if is_resize and revisions.settlement.revision.is_shared:
        defects.append(Defect.RESIZE_ESCAPES_CLUSTER_QUOTA)
    if defect := next((each for each in defects if each in context.rules.known_defects), None):
        return Excuse(defect, Patience.BRIEF)
    return Excuse(Tolerance.PENDING_RESIZE) if recounts.waits_for_recount(write, context) else None


def _why_missed(revisions: Revisions, due: list[Effect]) -> Excuse | None:
    """How a healthy controller can be prompted by these releases, and yet write nothing."""
    so_far, settlement = revisions.so_far, revisions.settlement
    is_busy = bool(revisions.charges.total)
    released = {each.change.ref for each in _recent(revisions) if each.change.old}
    if is_busy and len(released) > 1:  # each release is one try, and one conflict delays little
        patience = Patience.BRIEF if so_far.is_racing else Patience.TIMEOUT
        return Excuse(Tolerance.CONTROLLER_BACK_OFF, patience)
    # It writes only if its count differs from its own copy of the status, which may be late.
    prompted = {**settlement.counted, **{each.kind: each.place + 1 for each in due}}
    if not any(revisions.counts.moments(each, prompted) for each in set(settlement.copies)):
        return None
    if is_busy and not so_far.is_racing and due[-1].change.author is Author.WORKLOAD:
        return Excuse(Tolerance.CONTROLLER_RACE, Patience.BRIEF)
    return Excuse(Defect.CREATE_DELETE_RACE, Patience.BRIEF if is_busy else Patience.TIMEOUT)


def _left_out(revisions: Revisions, low: Figures, recount: Recount | None) -> Effect | None:
    """The newest change that a stale recount, or for others' objects admission, can have missed."""
    effects = revisions.counts.effects if recount else _recent(revisions)
    counted = recount.moments.earliest if recount else {}
    candidates = (
        each
        for each in reversed(effects)
        if each.place >= counted.get(each.kind, 0)
        and each.figures.positive.keys & low.keys
        and (recount or each.change.author is not Author.TEST)
    )
    return next(candidates, None)


def _why_lost(revisions: Revisions, lost: Effect, recount: Recount | None) -> Cause:
    """A stale recount is named after the change that it left out."""
    so_far, author = revisions.so_far, lost.change.author
    is_released = any(each.change.old for each in _recent(revisions))
    is_edited = not recount or recount.before.status.hard != recount.after.status.hard
    causes: dict[Cause, bool] = {
        Tolerance.FOREIGN_OBJECT: author is Author.OTHER,
        Tolerance.LATE_FIRST_COUNT: bool(recount) and not any(revisions.shown[0].revision.status),
        Tolerance.CONTROLLER_RACE: author is Author.WORKLOAD and (is_released or is_edited),
        Defect.CREATE_DELETE_RACE: so_far.is_racing and is_released,
    }
    return next((cause for cause, applies in causes.items() if applies), Tolerance.LOST_CHARGE)
