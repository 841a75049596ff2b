"""What collection found, in a form that an xdist worker can send to the controller."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pytest

from .markers import is_slow, needs_of, profile_of


def uses_cluster(item: pytest.Item) -> bool:
    return "_quota_trial" in getattr(item, "fixturenames", ())


class Planned(NamedTuple):
    id: str
    profile: str | None
    slow: bool
    selected: bool


class Plan(NamedTuple):
    tests: tuple[Planned, ...]
    """Every collected test that uses a cluster, deselected ones too."""
    needs: frozenset[str]

    @staticmethod
    def of(collected: Sequence[pytest.Item], selected: Sequence[pytest.Item]) -> Plan:
        chosen = set(selected)
        return Plan(
            tuple(Planned(i.nodeid, profile_of(i), is_slow(i), i in chosen) for i in collected),
            frozenset(need for item in collected if item in chosen for need in needs_of(item)),
        )

    @property
    def needs_cluster(self) -> bool:
        return any(test.selected for test in self.tests)

    @property
    def has_suites(self) -> bool:
        return any(test.selected and test.profile for test in self.tests)
