"""What a deploy tool sends, and when it waits."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from ...model.manifest import GroupKind, Manifest, Ref, annotation, ref_of
from ...simulation.cluster import ControllerId, SimulatedCluster

RELEASE = GroupKind("helm.sh", "Release")


class Intent(Enum):
    APPLY = auto()
    CREATE = auto()
    DELETE = auto()
    """If it exists."""
    FINISH = auto()
    """A hook's bare pod succeeds."""


class ToolWrite(NamedTuple):
    intent: Intent
    namespace: str
    manifest: Manifest
    place: int | None = None
    """In the plan's objects, unless the tool makes it up."""
    release: str = ""
    """The Helm release that it is made up for."""

    @property
    def at(self) -> ControllerId:
        """The object, or else the release whose Secret it is."""
        ref = Ref(RELEASE, self.release) if self.release else ref_of(self.manifest)
        return ControllerId(self.namespace, ref)

    def to(self, intent: Intent) -> ToolWrite:
        return self._replace(intent=intent)


class Stage(NamedTuple):
    """Writes that are sent without a pause. Controllers come to rest before the next stage."""

    actions: Sequence[ToolWrite]
    title: str = ""
    """Completes "... is refused", as in `as a pre-upgrade hook`."""
    waits: bool = False
    """Whether the tool gives up if a controller cannot finish."""
    stops_at_refusal: bool = False
    on_failure: Sequence[ToolWrite] = ()


class Tool(Protocol):
    """It goes on to no later stage once a write is refused."""

    def stages(self, cluster: SimulatedCluster) -> Sequence[Stage]: ...

    def next_stages(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        """What a later deploy does apart from rolling its workloads."""

    def history(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        """What each later deploy leaves behind."""


def listed(action: ToolWrite, key: str) -> list[str]:
    """The words of an annotation, in lower case."""
    words = (word.strip().lower() for word in (annotation(action.manifest, key) or "").split(","))
    return list(filter(None, words))


def number(action: ToolWrite, key: str) -> int | None:
    """Helm and Argo CD both ignore what is no number."""
    try:
        return int(annotation(action.manifest, key) or "")
    except ValueError:
        return None
