"""What controllers create. Alike objects are judged once and then only counted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ..model.manifest import Manifest, dig, merged

POD_SLOT = "Pod"
DEPLOYER_SLOT = "deployer"


@dataclass(frozen=True, eq=False, slots=True)
class Requested:
    """An object as a controller sends it, with what mutating admission is known to add."""

    slot: str
    """Tells it from the other things that its controller creates."""
    manifest: Manifest
    template: Manifest | None = None
    """A workload's pod without those additions."""


@dataclass(frozen=True, eq=False)
class Stored:
    """An object as the server stored it. Two alike requests can differ in defaults."""

    slot: str
    manifest: Manifest

    @property
    def has_finished(self) -> bool:
        return bool(dig(self.manifest, "status", "phase") == "Succeeded")

    @cached_property
    def finished(self) -> Stored:
        done = {"status": {"phase": "Succeeded"}}
        return self if self.has_finished else Stored(self.slot, merged(self.manifest, done))


Made = Mapping[Stored, int]
"""How many there are of each, oldest first."""


def count(made: Made, slot: str) -> int:
    found = 0
    for stored, copies in made.items():
        if stored.slot == slot:
            found += copies
    return found


def added(made: Made, stored: Stored, copies: int) -> Made:
    return {**made, stored: made.get(stored, 0) + copies} if copies else made


def trimmed(made: Made, slot: str, most: int) -> Made:
    """The newest go first."""
    if count(made, slot) <= most:
        return made
    kept = {}
    for stored, copies in made.items():
        if stored.slot == slot:
            copies = min(copies, most)
            most -= copies
        if copies:
            kept[stored] = copies
    return kept


def stub(api_version: str, kind: str, name: str, **fields: object) -> Manifest:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
