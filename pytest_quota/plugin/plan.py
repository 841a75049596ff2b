"""What collection found, in a form that an xdist worker can send to the controller."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pytest

from ..config.options import PROFILES
from ..shipped import shipped
from .markers import bugs_of, is_slow, needs_of, profile_of

if TYPE_CHECKING:
    from ..reporting.bugs import Bug


def uses_cluster(item: pytest.Item) -> bool:
    asks = "_quota_test" in getattr(item, "fixturenames", ())
    return asks and not item.config.getoption("quota_model")


class Planned(NamedTuple):
    id: str
    profile: str | None
    slow: bool
    selected: bool
    bugs: tuple[Bug, ...] = ()


class Plan(NamedTuple):
    tests: tuple[Planned, ...]
    """Every test that uses a cluster, with those that were deselected or not even collected."""
    needs: frozenset[str]
    starts_cluster: bool = True
    """Whether a test uses the cluster that the options choose, and not one that it brings."""

    @staticmethod
    def of(collected: Sequence[pytest.Item], selected: Sequence[pytest.Item]) -> Plan:
        _require_distinct_ids(collected)
        chosen = set(selected)
        found = {item.nodeid: _planned(item, item in chosen) for item in collected}
        left_out = (test for test in _rest_of_the_suites(collected) if test.id not in found)
        return Plan(
            (*found.values(), *left_out),
            frozenset(need for item in collected if item in chosen for need in needs_of(item)),
            any(
                "_quota_cluster_of_options" in getattr(item, "fixturenames", ())
                for item in chosen.intersection(collected)
            ),
        )

    @property
    def needs_cluster(self) -> bool:
        return any(test.selected for test in self.tests)

    @property
    def has_suites(self) -> bool:
        return any(test.selected and test.profile for test in self.tests)


def _require_distinct_ids(items: Sequence[pytest.Item]) -> None:
    """Outside its root, pytest leaves the path out of an id. One result would hide the other."""
    paths: dict[str, Path] = {}
    for item in items:
        if (other := paths.setdefault(item.nodeid, item.path)) != item.path:
            raise pytest.UsageError(
                f"{other} and {item.path} both have a test with the id {item.nodeid}: "
                "name a folder that holds both, in place of the files"
            )


def _planned(item: pytest.Item, selected: bool) -> Planned:
    return Planned(item.nodeid, profile_of(item), is_slow(item), selected, bugs_of(item))


def _rest_of_the_suites(collected: Sequence[pytest.Item]) -> Iterator[Planned]:
    """Naming files or tests hides the others from pytest, but a profile still consists of all."""
    if not (first := next(filter(profile_of, collected), None)):
        return
    config, folder = first.config, first.path.parent
    suites = shipped("suites")
    paths = suites.rglob("*") if folder.is_relative_to(suites) else folder.iterdir()
    in_part = config.getoption("lf", False) or any("::" in argument for argument in config.args)
    whole = set() if in_part else {item.path for item in collected}
    parent = next(node for node in first.iter_parents() if isinstance(node, pytest.Directory))
    for path in sorted(set(paths) - whole):
        try:
            for file in parent.ihook.pytest_collect_file(file_path=path, parent=parent):
                yield from (_planned(item, False) for item in _items(file) if profile_of(item))
        except (Exception, pytest.skip.Exception):  # it could hold tests of any profile
            yield from (Planned(path.name, profile, False, False) for profile in PROFILES)


def _items(collector: pytest.Collector) -> Iterator[pytest.Item]:
    for node in collector.collect():
        yield from [node] if isinstance(node, pytest.Item) else _items(node)
