"""A case: the actions to do in one namespace, and what its author expects of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..model.defects import Defect
from ..model.kinds import CLASSES, CLUSTER_QUOTA, LIMIT_RANGE, RESOURCE_QUOTA, Kind
from ..model.manifest import Manifest, group_kind_of, name_of
from ..model.validation.workload import TEMPLATE_PATHS

Verb = Literal["create", "patch", "delete"]
WIDGET = Kind("cases.pytest-quota.io/v1", "Widget", "widgets")
"""Stands for the custom resource that each run defines under a group of its own."""


@dataclass(frozen=True)
class Action:
    verb: Verb
    subject: str
    """Such as `Pod/web`."""
    body: Manifest = field(default_factory=dict)
    """The manifest of a create, or the merge patch of a patch."""
    subresource: str = ""
    dry_run: bool = False
    refused: bool | str | None = None
    """Whether it must be refused, or with which words. None leaves that to the model alone."""
    used: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """By quota, figures that it must show afterwards."""
    namespace: str = ""
    """The case's own name for one of its namespaces. Most cases have only the nameless one."""
    wait_for_pods: bool = False
    """Whether a workload's controller must then make exactly the pods that fit."""

    def __str__(self) -> str:
        part = self.subresource and f" {self.subresource} of"
        place = self.namespace and f" in {self.namespace}"
        return f"{self.verb}{part} {self.subject}{place}{' (dry run)' * self.dry_run}"


@dataclass(frozen=True)
class Clients:
    """Clients that each do the same steps, round after round, on objects of their own."""

    count: int
    rounds: int
    steps: tuple[Action, ...]


@dataclass(frozen=True)
class Concurrently:
    groups: tuple[Clients, ...]

    def __str__(self) -> str:
        return f"{sum(group.count for group in self.groups)} concurrent clients"


Steps = tuple[Action | Concurrently, ...]
MOST_CLIENTS = 16
MOST_TRIES = 200
NOT_CONCURRENT = frozenset({RESOURCE_QUOTA, CLUSTER_QUOTA, LIMIT_RANGE, *CLASSES, *TEMPLATE_PATHS})
"""A write to one of these takes effect at a time that no answer tells."""


@dataclass(frozen=True)
class Case:
    steps: Steps
    profile: str = ""
    needs: tuple[str, ...] = ()
    bug: str = ""
    tries: int = 1
    """How often to run it, since what is left to chance may not show at once."""
    without_defects: tuple[Defect, ...] = ()
    """Known defects that are to count as disagreements."""

    @property
    def all_needs(self) -> list[str]:
        return list(dict.fromkeys((*self.needs, *needs_of(self.steps))))


def actions_in(steps: Steps) -> Iterator[Action]:
    for step in steps:
        if isinstance(step, Action):
            yield step
        else:
            yield from (action for group in step.groups for action in group.steps)


def needs_of(steps: Steps) -> list[str]:
    """The capabilities that these steps cannot do without."""
    created = [action.body for action in actions_in(steps) if action.verb == "create"]
    kinds = set(map(group_kind_of, created))
    counted = any(WIDGET.count_keys[0] in str(action.body) for action in actions_in(steps))
    needs = {
        "cluster-quota": CLUSTER_QUOTA in kinds,
        "custom-resources": WIDGET.group_kind in kinds or counted,
    }
    return [capability for capability, needed in needs.items() if needed]


def is_concurrent(steps: Steps) -> bool:
    return any(isinstance(step, Concurrently) for step in steps)


def subject_of(manifest: Manifest) -> str:
    return f"{manifest['kind']}/{name_of(manifest)}"


def create(manifest: Manifest) -> Action:
    return Action("create", subject_of(manifest), manifest)


def patch(manifest: Manifest, change: Manifest, subresource: str = "") -> Action:
    return Action("patch", subject_of(manifest), change, subresource)


def delete(manifest: Manifest) -> Action:
    return Action("delete", subject_of(manifest))
