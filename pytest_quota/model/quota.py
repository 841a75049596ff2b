"""A quota: what it tracks, what an object adds to it, and when it refuses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from . import pods
from .context import Context
from .kinds import POD
from .limited import TO_CONSUME, TO_MATCH, as_quoted
from .manifest import GroupKind, Manifest, dig, group_kind_of, name_of
from .quantity import ZERO
from .resources import CPU_AND_MEMORY, SIDES, Resources, as_pairs, increase, resources, total
from .rules import Rules
from .scopes import Scope, can_select, in_scope, scopes_of
from .usage import kinds_behind, usage
from .verdict import Ground, Refusal

_SPELLING = "write count/PLURAL.GROUP for a kind, or requests.NAME for an extended resource"
# The keys that oblige every container to declare a value, and where it must do so.
_OBLIGATIONS = {name: ("requests", name) for name in CPU_AND_MEMORY} | {
    f"{side}.{name}": (side, name) for side in SIDES for name in CPU_AND_MEMORY
}


class Status(NamedTuple):
    hard: Resources
    used: Resources

    @staticmethod
    def read(status: Manifest | None) -> Status:
        return Status(resources(status, "hard"), resources(status, "used"))


@dataclass(frozen=True)
class Quota:
    name: str
    hard: Resources
    scopes: tuple[Scope, ...]
    tracked: tuple[str, ...]
    """The keys of `hard` that some kind can add to. Only these appear in `used`."""
    kinds: frozenset[GroupKind]

    @staticmethod
    def read(manifest: Manifest, context: Context) -> Quota:
        """From a ResourceQuota, or from a ClusterResourceQuota, which wraps the same spec."""
        spec = dig(manifest, "spec", "quota") or manifest.get("spec")
        hard = resources(spec, "hard")
        behind = {key: kinds_behind(key, context) for key in hard}
        tracked = tuple(key for key in hard if behind[key])
        kinds = frozenset(kind for found in behind.values() for kind in found)
        return Quota(name_of(manifest), hard, scopes_of(spec), tracked, kinds)

    def selects(self, manifest: Manifest, rules: Rules) -> bool:
        group_kind = group_kind_of(manifest)
        return group_kind in self.kinds and all(
            in_scope(scope, group_kind, manifest, rules) for scope in self.scopes
        )

    def out_of_scope(self, context: Context) -> list[str]:
        """The tracked keys that stay at zero, because the scopes select no object of their kind."""
        selectable = {k for k in self.kinds if all(can_select(scope, k) for scope in self.scopes)}
        return [key for key in self.tracked if selectable.isdisjoint(kinds_behind(key, context))]

    def unenforced(self, context: Context) -> Iterator[tuple[str, str, str]]:
        """The keys that can never refuse anything, each with the reason and a remedy."""
        for key in self.hard:
            if key not in self.tracked:
                yield key, "nothing counts this key", _SPELLING
        for key in self.out_of_scope(context):
            why = "the quota's scopes select no object of this kind"
            yield key, why, "move it to a quota without scopes"

    def charge(self, manifest: Manifest | None, context: Context) -> Resources:
        """What one object adds to `used`, without the zeros."""
        if manifest is None or not self.selects(manifest, context.rules):
            return {}
        return self.share(usage(manifest, context))

    def share(self, cost: Resources) -> Resources:
        """What it tracks of the cost of an object that it selects."""
        return {key: cost[key] for key in self.tracked if cost.get(key)}

    def count(self, manifests: Iterable[Manifest], context: Context) -> Resources:
        charges = (self.charge(manifest, context) for manifest in manifests)
        return total(dict.fromkeys(self.tracked, ZERO), *charges)

    def increase(self, old: Manifest | None, new: Manifest, context: Context) -> Resources:
        """What admission charges for a write. It never refunds: that is the controller's job."""
        return increase(self.charge(old, context), self.charge(new, context))


class QuotaUsage(NamedTuple):
    """A quota and its usage."""

    quota: Quota
    used: Resources

    @property
    def status(self) -> Status:
        return Status(self.quota.hard, self.used)

    def plus(self, charge: Resources, times: int = 1) -> QuotaUsage:
        if not charge:
            return self
        used = self.used
        return QuotaUsage(self.quota, used | {k: used[k] + v * times for k, v in charge.items()})


def quota_refusals(
    usages: Iterable[QuotaUsage], old: Manifest | None, new: Manifest, context: Context
) -> list[Refusal]:
    """Every refusal that the server may give: it names whichever failing quota it meets first."""
    selecting = [each for each in usages if each.quota.selects(new, context.rules)]
    if lacking := unspecified((each.quota for each in selecting), new, context.rules):
        return lacking
    exceeded = (_exceeded(q, used, q.increase(old, new, context)) for q, used in selecting)
    return list(filter(None, exceeded))


def unspecified(quotas: Iterable[Quota], new: Manifest, rules: Rules) -> list[Refusal]:
    """The refusals that no amount of room would prevent."""
    if group_kind_of(new) != POD or any(pods.pod_level(new, side, rules) for side in SIDES):
        return []
    return [
        Refusal.because(Ground.MUST_SPECIFY, f"failed quota: {quota.name}: must specify {missing}")
        for quota in quotas
        if quota.selects(new, rules) and (missing := "; ".join(_undeclared(quota, new)))
    ]


def _undeclared(quota: Quota, pod: Manifest) -> Iterator[str]:
    for key in sorted(_OBLIGATIONS.keys() & quota.hard.keys()):
        side, name = _OBLIGATIONS[key]
        lacking = [c for c in pods.containers(pod) if name not in (dig(c, "resources", side) or {})]
        if lacking:
            yield f"{key} for: {','.join(sorted(c['name'] for c in lacking))}"


def uncovered(
    quotas: Sequence[Quota], old: Manifest | None, new: Manifest, context: Context
) -> list[Refusal]:
    """The refusal of what the server's `limitedResources` allow only under a covering quota."""
    limited, rules, kind = context.limited, context.rules, group_kind_of(new)
    if not (limited and increase(usage(old, context) if old else {}, cost := usage(new, context))):
        return []
    covered = {key for quota in quotas if quota.selects(new, rules) for key in quota.hard}
    if keys := sorted(key for key in limited.keys - covered if cost.get(key)):
        return [Refusal.because(Ground.UNCOVERED_KEY, TO_CONSUME + ",".join(keys))]
    # One scope of a quota is enough, even if its other scopes leave the object out.
    named = {s.name for quota in quotas for s in quota.scopes if in_scope(s, kind, new, rules)}
    scopes = [s for s in limited.scopes if s.name not in named and in_scope(s, kind, new, rules)]
    text = f"{TO_MATCH}[{' '.join(map(as_quoted, scopes))}]"
    return [Refusal.because(Ground.UNCOVERED_SCOPE, text)] if scopes else []


def _exceeded(quota: Quota, used: Resources, requested: Resources) -> Refusal | None:
    over = [key for key, amount in requested.items() if used[key] + amount > quota.hard[key]]
    if not over:
        return None
    columns = {"requested": requested, "used": used, "limited": quota.hard}
    figures = ", ".join(
        f"{title}: {as_pairs({key: amounts[key] for key in over})}"
        for title, amounts in columns.items()
    )
    return Refusal.because(Ground.EXCEEDED, f"exceeded quota: {quota.name}, {figures}")
