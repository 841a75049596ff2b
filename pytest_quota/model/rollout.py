"""A rollout's pace, and the room that its pods have. `simulation` says how it then goes."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple

from .defects import Defect
from .errors import NotModelled
from .kinds import DAEMON_SET, DEPLOYMENT, DEPLOYMENT_CONFIG
from .manifest import Manifest, dig, group_kind_of
from .quantity import ZERO, Quantity
from .rules import Rules
from .state import NamespaceState
from .workloads import wanted_pods

_PACE = ("maxSurge", "maxUnavailable")


class RolloutOutcome(Enum):
    COMPLETES = "completes"
    SLOWED = "slowed"
    """Some new pods are refused, but removing old ones makes room."""
    STALLS = "stalls"


class PodCounts(NamedTuple):
    """How many pods of each template exist at one moment."""

    old: int
    new: int


class Budget(NamedTuple):
    """One quota key as a rollout sees it."""

    quota: str
    key: str
    room: Quantity
    """The limit, less what everything but this workload's pods uses."""
    old: Quantity
    new: Quantity

    def cost(self, counts: PodCounts) -> Quantity:
        return self.old * counts.old + self.new * counts.new

    def admits(self, counts: PodCounts) -> bool:
        """A key that new pods do not use cannot refuse them, however full it is."""
        return not (self.new and counts.new) or self.cost(counts) <= self.room


class Rollout(NamedTuple):
    replicas: int
    surge: int
    unavailable: int
    surges_first: bool = False
    """With its defect, a DeploymentConfig removes no old pod before a step's new ones exist."""

    @staticmethod
    def read(workload: Manifest, rules: Rules, replicas: int | None = None) -> Rollout:
        """From any workload. One that has no strategy replaces a pod at a time."""
        replicas = wanted_pods(workload) if replicas is None else replicas
        group_kind = group_kind_of(workload)
        if group_kind == DAEMON_SET:  # which, unlike a Deployment, rounds both up
            written = dig(workload, "spec", "updateStrategy", "rollingUpdate") or {}
            surge, unavailable = (_pods(written.get(key) or 0, replicas, up=True) for key in _PACE)
            return Rollout(replicas, surge, 0 if surge else min(unavailable or 1, replicas))
        if group_kind not in (DEPLOYMENT, DEPLOYMENT_CONFIG):
            return Rollout(replicas, 0, min(1, replicas))
        strategy = dig(workload, "spec", "strategy") or {}
        if strategy.get("type") == "Recreate":
            return Rollout(replicas, 0, replicas)
        if strategy.get("type") == "Custom":
            raise NotModelled("a Custom deployment strategy")
        config = group_kind == DEPLOYMENT_CONFIG
        pace = strategy.get("rollingParams" if config else "rollingUpdate")
        given = [dig(pace, key) for key in _PACE]
        # A DeploymentConfig that gives one of the two as more than zero gets zero for the other.
        if config and any(each not in (None, 0, "0%") for each in given):
            given = [each or 0 for each in given]
        surge, unavailable = _pods(given[0], replicas, up=True), _pods(given[1], replicas, up=False)
        # If both round to zero nothing could ever move, so one pod may be unavailable.
        unavailable = min(unavailable or int(not surge), replicas)
        waits = config and Defect.DEPLOYMENT_CONFIG_STALLS in rules
        return Rollout(replicas, surge, unavailable, waits)


def _pods(written: int | str | None, replicas: int, *, up: bool) -> int:
    """A number, or a percentage of `replicas` rounded up or down. The default is 25%."""
    if isinstance(written, int):
        return written
    match = re.fullmatch(r"([0-9]{1,9})%", "25%" if written is None else written)
    if not match:
        raise NotModelled(f"{written!r} as maxSurge or maxUnavailable")
    return (int(match[1]) * replicas + (99 if up else 0)) // 100


def budgets(state: NamespaceState, old_pod: Manifest, new_pod: Manifest) -> list[Budget]:
    """Every key that either pod is charged to. `state` holds none of the workload's pods."""
    found = []
    for quota, used in state.usages.values():
        old, new = (quota.charge(pod, state.context) for pod in (old_pod, new_pod))
        for key in sorted({*old, *new}):
            room = quota.hard[key] - used[key]
            found.append(Budget(quota.name, key, room, old.get(key, ZERO), new.get(key, ZERO)))
    return found
