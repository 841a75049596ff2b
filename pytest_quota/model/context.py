"""What the rules need to know about a cluster beyond one namespace."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from .kinds import BUILT_IN, Kinds
from .manifest import GroupKind, Manifest, Ref, ref_of
from .resources import Resources
from .rules import Rules

if TYPE_CHECKING:
    from .limited import LimitedResources

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Context:
    rules: Rules = field(default_factory=Rules.of)
    kinds: Kinds = BUILT_IN
    classes: Mapping[Ref, Manifest] = field(default_factory=dict)
    """Its priority, runtime, storage and device classes."""
    prepaid: Mapping[tuple[str, str], Resources] = field(default_factory=dict)
    """By namespace and name of a claim that was generated for a pod, what that pod is charged."""
    now: datetime = _LONG_AGO
    """Only pods being deleted depend on it. The default is before any grace period ends."""
    limited: LimitedResources | None = None
    """What its API server admits only under a covering quota. None if nobody could ask."""

    def classes_of(self, group_kind: GroupKind) -> list[Manifest]:
        return [found for ref, found in self.classes.items() if ref.group_kind == group_kind]

    def with_classes(self, *added: Manifest) -> Context:
        return replace(self, classes={**self.classes, **{ref_of(each): each for each in added}})
