"""One namespace's objects, and the status that each of its quotas should show."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce

from rpds import HashTrieMap

from .context import Context
from .defects import Defect
from .devices import is_generated
from .errors import NotModelled
from .kinds import DEVICE_CLAIM, POD, RESOURCE_QUOTA
from .manifest import GroupKind, Manifest, Ref, dig, ref_of
from .quantity import ZERO, Notation
from .quota import Quota, QuotaUsage, Status
from .resources import Resources, is_extended
from .rules import Rules
from .usage import with_prepaid_claims

DEFAULT_OBJECTS: tuple[Manifest, ...] = (
    {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kube-root-ca.crt"}},
)
"""What Kubernetes puts into every new namespace."""

_NONE: HashTrieMap[str, tuple[int, Manifest]] = HashTrieMap()


@dataclass(frozen=True, slots=True, eq=False)
class NamespaceState:
    """Usage comes from objects alone; a quota's own status is never read.

    A state shares its objects with the one before it and keeps running totals, so that a write
    costs the same in a namespace of any size, and earlier states are cheap to keep.
    """

    context: Context
    usages: Mapping[str, QuotaUsage] = field(default_factory=dict)
    objects: Mapping[GroupKind, HashTrieMap[str, tuple[int, Manifest]]] = field(
        default_factory=dict
    )
    """By kind and name, each with the number of its write, which puts them in order."""
    writes: int = 0
    terminating: frozenset[str] = frozenset()
    """The pods that are being deleted, whose cost depends on the time."""
    stale: bool = False
    """Whether a known defect has left usage at figures that a recount would change."""

    @staticmethod
    def of(context: Context, manifests: Iterable[Manifest] = ()) -> NamespaceState:
        return reduce(NamespaceState.put, manifests, NamespaceState(context))

    def __iter__(self) -> Iterator[Manifest]:
        return (manifest for kind in self.objects for manifest in self.all_of(kind))

    def get(self, ref: Ref) -> Manifest | None:
        found = self.objects.get(ref.group_kind, _NONE).get(ref.name)
        return found[1] if found else None

    def all_of(self, group_kind: GroupKind) -> list[Manifest]:
        return [manifest for _, manifest in sorted(self.objects.get(group_kind, _NONE).values())]

    def statuses(self) -> dict[str, Status]:
        for name, (quota, used) in self.usages.items():
            for key, amount in used.items():
                # Most such figures make the status invalid, so that it is never written again.
                huge = amount.is_past_64_bits_in_thousandths and is_extended(key)
                if huge and Defect.HUGE_INTEGER_REFUSED in self.context.rules.known_defects:
                    raise NotModelled(f"the usage of {key} in {name}, which is past 9.2P")
                # Such a sum reads back as less if the order of objects gives it a binary suffix.
                if amount.is_past_64_bits and any(
                    charge.get(key, ZERO).notation is Notation.BINARY
                    for charge in self.charges(quota).values()
                ):
                    raise NotModelled(f"the usage of {key} in {name}, which is past 64 bits")
        return {name: usage.status for name, usage in self.usages.items()}

    def count(self, quota: Quota) -> Resources:
        """This namespace's usage of any quota, its own or a cluster's."""
        return quota.count(self._tracked_by(quota), self.context)

    def charges(self, quota: Quota) -> dict[Ref, Resources]:
        """The objects behind that usage."""
        found = ((ref_of(m), quota.charge(m, self.context)) for m in self._tracked_by(quota))
        return {ref: charge for ref, charge in found if charge}

    def put(self, manifest: Manifest) -> NamespaceState:
        """With this object added, or in place of the one of its name. Nothing judges it."""
        return self._stored(ref_of(manifest), manifest)

    def without(self, ref: Ref) -> NamespaceState:
        return self._stored(ref, None)

    def at(self, now: datetime) -> NamespaceState:
        """After time has passed, which ends the grace period of pods being deleted."""
        later, usages = replace(self.context, now=now), dict(self.usages)
        for pod in (self.get(Ref(POD, name)) for name in self.terminating):
            for name, usage in usages.items():
                charge = usage.quota.charge
                usages[name] = usage.plus(charge(pod, self.context), -1).plus(charge(pod, later))
        return replace(self, context=later, usages=usages)

    def under(self, rules: Rules) -> NamespaceState:
        """The same objects, counted afresh by other rules."""
        return NamespaceState.of(replace(self.context, rules=rules), self)

    def without_quotas(self) -> NamespaceState:
        """To ask what admission would make of an object, if no quota refused it or were needed."""
        return replace(self, usages={}, context=replace(self.context, limited=None))

    def recounted(self) -> NamespaceState:
        """After the quota controller has counted the objects again."""
        usages = {name: QuotaUsage(q, self.count(q)) for name, (q, _) in self.usages.items()}
        return replace(self, usages=usages, stale=False)

    def _stored(self, ref: Ref, new: Manifest | None) -> NamespaceState:
        (kind, name), old, context = ref, self.get(ref), self.context
        named = self.objects.get(kind, _NONE)
        named = named.insert(name, (self.writes, new)) if new else named.discard(name)
        usages = dict(self.usages)
        for key, usage in self.usages.items():
            if kind in usage.quota.kinds:
                charge = usage.quota.charge
                usages[key] = usage.plus(charge(old, context), -1).plus(charge(new, context))
        terminating = self.terminating
        if kind == POD and bool(dig(new, "metadata", "deletionTimestamp")) != (name in terminating):
            terminating ^= {name}
        objects = {**self.objects, kind: named}
        state = NamespaceState(context, usages, objects, self.writes + 1, terminating, self.stale)
        if kind == RESOURCE_QUOTA:
            usages.pop(name, None)
            if new:
                quota = Quota.read(new, context)
                usages[name] = QuotaUsage(quota, state.count(quota))
        if kind in (POD, DEVICE_CLAIM) and objects.get(DEVICE_CLAIM):
            claims = list(filter(is_generated, state.all_of(DEVICE_CLAIM)))
            after = with_prepaid_claims(context, claims, state.all_of(POD) if claims else ())
            if after.prepaid != context.prepaid:
                return replace(state, context=after).recounted()
        return state

    def _tracked_by(self, quota: Quota) -> Iterator[Manifest]:
        return (manifest for kind in sorted(quota.kinds) for manifest in self.all_of(kind))
