"""What a deploy tool sends, and when it waits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ..model.manifest import GroupKind, Manifest, Ref, annotation, dig, ref_of
from ..simulation.cluster import ControllerId, SimulatedCluster

RELEASE = GroupKind("helm.sh", "Release")


class Intent(Enum):
    APPLY = auto()
    CREATE = auto()
    DELETE = auto()
    """If it exists."""
    FINISH = auto()
    """A hook's bare pod succeeds."""
    KEEP = auto()
    """So many more copies of it stay under old names; with 0, they all go."""


SENDING = (Intent.APPLY, Intent.CREATE)


class ToolWrite(NamedTuple):
    intent: Intent
    namespace: str
    manifest: Manifest
    place: int | None = None
    """In the plan's objects, unless the tool makes it up."""
    is_renamed: bool = False
    """Whether each deploy may give it a new name."""
    release: str = ""
    """The Helm release that it is made up for."""
    copies: int = 1

    @property
    def at(self) -> ControllerId:
        """The object, or else the release whose Secret it is."""
        ref = Ref(RELEASE, self.release) if self.release else ref_of(self.manifest)
        return ControllerId(self.namespace, ref)

    def to(self, intent: Intent, copies: int = 1) -> ToolWrite:
        return self._replace(intent=intent, copies=copies)


Writes = Sequence[ToolWrite]


class Stage(NamedTuple):
    """Writes that are sent without a pause. Controllers come to rest before the next stage."""

    actions: Writes
    title: str = ""
    """Completes "... is refused", as in `as a pre-upgrade hook`."""
    waits: bool = False
    """Whether the tool gives up if a controller cannot finish."""
    stops_at_refusal: bool = False
    on_failure: Writes = ()


@dataclass(frozen=True)
class Tool:
    """As it stands, `kubectl apply`. No tool goes on to a later stage once a write is refused."""

    actions: Writes
    prunes: bool = False
    """Whether it deletes what the deploy no longer has."""

    def stages(self, cluster: SimulatedCluster, again: Writes | None = None) -> Iterable[Stage]:
        """Of the deploy, or of a later upgrade that sends only some of it `again`."""
        yield Stage(self.actions if again is None else again)

    def next_stages(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        """What the next upgrade sends, whatever it changes: hooks, and objects with new names."""
        renamed = [each for each in self.actions if each.is_renamed]
        again = [each for each in self.actions if each.is_renamed or self.is_hook(each)]
        return [
            Stage([each.to(intent) for each in renamed for intent in (Intent.KEEP, Intent.DELETE)]),
            *self.stages(cluster, again),
            Stage([each.to(Intent.KEEP, 0) for each in renamed if not self._piles_up(each)]),
        ]

    def history(self, cluster: SimulatedCluster, upgrades: int, most: int) -> Sequence[Stage]:
        """What so many upgrades leave behind, with at most so many copies of one object."""
        kept = filter(self._piles_up, self.actions)
        return [Stage([each.to(Intent.KEEP, min(upgrades, most)) for each in kept])]

    def is_hook(self, action: ToolWrite) -> bool:
        return False

    def _piles_up(self, action: ToolWrite) -> bool:
        is_job = action.manifest["kind"] == "Job"
        expires = is_job and dig(action.manifest, "spec", "ttlSecondsAfterFinished") is not None
        return action.is_renamed and not expires and (self.is_hook(action) or not self.prunes)


def listed(action: ToolWrite, key: str) -> list[str]:
    """The words of an annotation."""
    return (annotation(action.manifest, key) or "").replace(",", " ").split()


def number(action: ToolWrite, key: str) -> int | None:
    """Helm and Argo CD both ignore what is no number."""
    try:
        return int(annotation(action.manifest, key) or "")
    except ValueError:
        return None
