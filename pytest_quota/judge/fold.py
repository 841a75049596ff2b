"""Folding a history into a judgement."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from math import inf

from ..model.kinds import CLASSES, CUSTOM_RESOURCE_DEFINITION, Kind, Kinds
from ..model.manifest import ref_of
from ..model.quota import Status
from ..model.state import NamespaceState
from ..model.workloads import WORKLOADS
from . import RECONNECTION
from .figures import Figures
from .history import (
    Attempt,
    Bookmark,
    Change,
    Event,
    FailedCreate,
    Gap,
    History,
    Restart,
    Revision,
    Settled,
)
from .judgement import Answered, Episode, Judgement, Places, Settlement
from .recounts import count_of
from .revisions import Revisions
from .writes import Author, Fate, Priced, Write, writes_of


def advance(so_far: Judgement, events: Iterable[Event]) -> Judgement:
    """An attempt is known only once it is answered, so the events are first put in order."""
    return reduce(_after, sorted(events, key=lambda each: each.at), so_far)


def replayed(history: History) -> Iterator[Judgement]:
    """The judgement at the end of each episode, which is when the harness has acted on it."""
    so_far = Judgement(NamespaceState(history.context), history.servers)
    batch: list[Event] = []
    for event in history.events:
        if isinstance(event, Settled):
            yield (so_far := advance(so_far, batch))
            so_far, batch = _settled(so_far), []
        else:
            batch.append(event)
    yield advance(so_far, batch)


def _after(so_far: Judgement, event: Event) -> Judgement:
    so_far = replace(so_far, now=max(so_far.now, event.at))
    match event:
        case Attempt():
            return _attempted(so_far, event)
        case Change():
            return _changed(so_far, event)
        case Revision():
            return _revised(so_far, event)
        case FailedCreate():
            return replace(so_far, has_failed_create=True)
        case Bookmark():
            return replace(so_far, bookmark=event.at)
        case Gap():
            return replace(so_far, episode=replace(so_far.episode, has_gap=True))
        case Restart():
            return replace(so_far, reconnected=event.at + RECONNECTION)
    return _settled(so_far)


def _attempted(so_far: Judgement, attempt: Attempt) -> Judgement:
    answered = Answered(attempt, so_far.state, writes_of(attempt, so_far.state))
    ref, episode = ref_of(attempt.request.manifest), so_far.episode
    attempts, written = (*episode.attempts, answered), episode.written.insert(ref)
    return replace(
        so_far,
        episode=replace(episode, attempts=attempts, written=written),
        workload_written=attempt.at if ref.group_kind in WORKLOADS else so_far.workload_written,
    )


def _changed(so_far: Judgement, change: Change) -> Judgement:
    (at, ref, stored), before = change, so_far.objects
    context = before.context
    if stored and ref.group_kind in CLASSES:
        return replace(so_far, objects=replace(before, context=context.with_classes(stored)))
    if stored and ref.group_kind == CUSTOM_RESOURCE_DEFINITION:
        kinds = Kinds([*context.kinds, Kind.defined_by(stored)])
        return replace(so_far, objects=NamespaceState.of(replace(context, kinds=kinds), before))
    after = before.put(stored) if stored else before.without(ref)
    old, new = Priced.of(before.get(ref), context), Priced.of(stored, after.context)
    is_own = ref in so_far.episode.written
    author = Author.TEST if is_own else Author.of_unsent(ref, stored or before.get(ref))
    write = Write(ref, old, new, author, Fate.UNCHECKED if old else Fate.STORED, at)
    return replace(so_far, objects=after, changes=(*so_far.changes, write))


def _revised(so_far: Judgement, revision: Revision) -> Judgement:
    name, episode = revision.name, so_far.episode
    settlements, revisions = dict(so_far.settlements), dict(episode.revisions)
    if revision.quota is None:
        settlements.pop(name, None)
        revisions.pop(name, None)
    else:
        if name not in settlements:
            blank = revision._replace(status=Status({}, {}))
            counted = {} if revision.is_shared else so_far.counted
            is_new = not any(revision.status)
            settlements[name] = Settlement(blank, counted, inf, is_known=is_new)
        revisions[name] = (*revisions.get(name, ()), revision)
    return replace(so_far, settlements=settlements, episode=replace(episode, revisions=revisions))


def _settled(so_far: Judgement) -> Judgement:
    quotas = [Revisions(so_far, name) for name in so_far.settlements]
    # One controller counts all of the namespace's own quotas, from one cache.
    own = [each for each in quotas if not each.settlement.revision.is_shared]
    counted = reduce(_furthest, (each.settlement.counted for each in own), so_far.counted)
    settlements = {}
    for each in quotas:
        live, settlement = each.settlement.revision.status.used, each.settlement
        settlements[each.name] = settlement._replace(
            counted=counted if each in own else settlement.counted,
            excused=Figures.of(live) - Figures.of(count_of(each.quota, so_far.state)),
            is_known=True,
        )
    sent = [write for each in so_far.episode.attempts for write in each.writes]
    made = [each for each in so_far.recent_changes if each.author is Author.WORKLOAD]
    unseen = [each for each in sent if each.fate is Fate.LOST]
    unseen += (each._replace(fate=Fate.LOST) for each in made if not each.old)
    were_charged = any(each.charges.left_over[1] for each in quotas)
    return replace(
        so_far,
        settlements=settlements,
        counted=counted,
        episode=Episode(start=len(so_far.changes)),
        unseen=() if were_charged else (*so_far.unseen, *unseen),
        earlier=() if so_far.servers.alone else (*so_far.earlier, so_far.state),
    )


def _furthest(first: Places, second: Places) -> Places:
    return {kind: max(first.get(kind, 0), second.get(kind, 0)) for kind in {*first, *second}}
