"""What is known of a namespace after some of its history."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from math import inf
from typing import NamedTuple

from rpds import HashTrieSet

from ..model.manifest import GroupKind, Ref
from ..model.state import NamespaceState
from .figures import Figures
from .history import Attempt, Revision, Servers
from .writes import Write

Places = Mapping[GroupKind, int]
"""For each kind, a place in the list of changes. The changes before it have been counted."""


class Settlement(NamedTuple):
    """What one quota carries over from the last time that the namespace settled."""

    revision: Revision
    counted: Places
    """How far the controller's cache has certainly got."""
    since: float
    """When status first showed the present keys and scopes. Admission charges by those."""
    copies: tuple[Figures, ...] = ()
    """The usages that the controller's own copy of the quota may still have."""
    excused: Figures = Figures()
    """How far usage is from the model's for a named cause, which no recount has mended."""
    has_charged: bool = False
    is_known: bool = True
    """Whether its history is. A quota that was already there may count objects we never saw."""


class Answered(NamedTuple):
    attempt: Attempt
    state: NamespaceState
    """The objects when it was sent."""
    writes: list[Write]


@dataclass(frozen=True)
class Episode:
    """What has happened since the namespace last settled."""

    start: int = 0
    """The place of its first change."""
    attempts: tuple[Answered, ...] = ()
    written: HashTrieSet[Ref] = field(default_factory=HashTrieSet)
    """The objects that those attempts name."""
    revisions: Mapping[str, tuple[Revision, ...]] = field(default_factory=dict)
    has_gap: bool = False


@dataclass(frozen=True)
class Judgement:
    objects: NamespaceState
    """As if no time passed, so that pods which are being deleted still count. See `state`."""
    servers: Servers = field(default_factory=Servers)
    now: float = 0
    changes: tuple[Write, ...] = ()
    counted: Places = field(default_factory=dict)
    """How far the quota controller's cache has certainly got."""
    settlements: Mapping[str, Settlement] = field(default_factory=dict)
    episode: Episode = field(default_factory=Episode)
    unseen: tuple[Write, ...] = ()
    """Writes of earlier episodes that may yet be charged, since they were never answered."""
    earlier: tuple[NamespaceState, ...] = ()
    """The states in which it has settled, which the cache of another API server may still hold."""
    bookmark: float = -inf
    reconnected: float = -inf
    """By when the controllers' caches have recovered from the last restart."""
    workload_written: float = -inf
    has_failed_create: bool = False

    @cached_property
    def state(self) -> NamespaceState:
        """The model's. It comes from the objects alone, never from a quota's status."""
        if not self.objects.terminating:
            return self.objects
        return self.objects.at(datetime.fromtimestamp(self.now, UTC))

    @cached_property
    def recent_changes(self) -> tuple[Write, ...]:
        return self.changes[self.episode.start :]

    @cached_property
    def is_racing(self) -> bool:
        return any(each.attempt.racing for each in self.episode.attempts)

    @cached_property
    def is_contended(self) -> bool:
        """Whether admission can have met a conflict, which takes a second writer of some quota."""
        revisions = (each for shown in self.episode.revisions.values() for each in shown)
        return not self.servers.alone or any(each.writer != "admission" for each in revisions)
