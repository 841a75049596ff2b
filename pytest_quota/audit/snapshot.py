"""One reading of the quotas, and one pass over the objects that they count."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import reduce
from typing import NamedTuple

from ..model.cluster_quota import ClusterQuotaIndex, ClusterStatus
from ..model.context import Context
from ..model.errors import NotModelled
from ..model.kinds import CLUSTER_QUOTA, DEVICE_CLAIM, DEVICE_CLASS, POD, RESOURCE_QUOTA
from ..model.manifest import GroupKind, Manifest, Ref, dig, group_kind_of, name_of, ref_of
from ..model.quantity import ZERO, Quantity
from ..model.quota import Quota, Status
from ..model.resources import Resources, increase, is_native
from ..model.rules import Feature
from ..model.usage import kinds_behind, with_prepaid_claims
from ..sources.source import Source, Unavailable, namespace_of


class QuotaRef(NamedTuple):
    """A quota in one namespace. A cluster quota's total is in none."""

    kind: GroupKind
    namespace: str
    name: str

    @property
    def names(self) -> tuple[str, str, str]:
        return self.kind.kind, self.namespace, self.name


@dataclass
class ObservedUsage:
    """What a quota reports for one namespace, beside what the objects there cost."""

    ref: QuotaRef
    manifest: Manifest
    quota: Quota
    reported: Status
    is_member: bool = True
    whole: ClusterStatus | None = None
    """The status of a cluster quota in all its namespaces."""
    charges: dict[Ref, Resources] = field(default_factory=dict)
    lapsed: dict[Ref, Resources] = field(default_factory=dict)
    """What pods cost that are still terminating, but no longer count."""
    unknown: dict[str, str] = field(default_factory=dict)
    """The keys that could not be counted, and why."""

    @property
    def version(self) -> str:
        return dig(self.manifest, "metadata", "resourceVersion") or ""

    def behind(self, key: str) -> dict[Ref, Quantity]:
        return {held: charge[key] for held, charge in self.charges.items() if key in charge}

    def expected(self, key: str) -> Quantity:
        return sum(self.behind(key).values(), ZERO)

    def excess(self, key: str) -> Quantity:
        """By how much the status is too high."""
        return self.reported.used.get(key, ZERO) - self.expected(key)

    def elsewhere(self, key: str) -> Quantity:
        """What a cluster quota reports for its other namespaces."""
        total = self.whole.total if self.whole else self.reported
        return total.used.get(key, ZERO) - self.reported.used.get(key, ZERO)

    def may_be_terminating(self, key: str) -> bool:
        """Whether the pods that no longer count are enough to explain a status that is too high."""
        lapsed = sum((charge.get(key, ZERO) for charge in self.lapsed.values()), ZERO)
        return ZERO < self.excess(key) <= lapsed

    def give_up(self, group_kind: GroupKind, why: str, context: Context) -> None:
        for key in self.quota.tracked:
            if group_kind in kinds_behind(key, context):
                self.unknown.setdefault(key, why)


class Snapshot:
    def __init__(
        self, source: Source, namespace: str, only: Collection[QuotaRef] | None = None
    ) -> None:
        self.context = replace(source.context, now=datetime.now(UTC))
        rules = self.context.rules
        self.cluster_quotas: list[Manifest] = []
        self.unread = ""
        """Why there may be more cluster quotas than those."""
        self.missing: set[GroupKind] = set()
        """The counted kinds that a dump lacks."""
        self.broken: set[GroupKind] = set()
        """The counted kinds that the server itself fails to list."""
        usages = [self._own(each) for each in source.objects(RESOURCE_QUOTA, namespace)]
        usages += self._shares(source, namespace)
        self.usages = {a.ref: a for a in usages if only is None or a.ref in only}
        self._distinct: dict[tuple[tuple[str, Quantity], ...], Resources] = {}

        counting: dict[GroupKind, dict[str, list[ObservedUsage]]] = defaultdict(dict)
        for usage in self.usages.values():
            for group_kind in usage.quota.kinds if usage.is_member else ():
                counting[group_kind].setdefault(usage.ref.namespace, []).append(usage)
        if (claiming := counting.get(DEVICE_CLAIM)) and Feature.EXTENDED_DEVICES in rules:
            with suppress(Unavailable):  # the count below meets the same error, and reports it
                claims, pods = (source.objects_in(kind, claiming) for kind in (DEVICE_CLAIM, POD))
                self.context = with_prepaid_claims(self.context, claims, pods)
        for group_kind in sorted(counting):
            self._count(source, group_kind, counting[group_kind])
        if Feature.EXTENDED_DEVICES in rules and not self.context.classes_of(DEVICE_CLASS):
            for usage in self.usages.values():
                _doubt_extended_resources(source, usage)

    def _own(self, manifest: Manifest) -> ObservedUsage:
        ref = QuotaRef(RESOURCE_QUOTA, namespace_of(manifest), name_of(manifest))
        quota = Quota.read(manifest, self.context)
        return ObservedUsage(ref, manifest, quota, reported_in(manifest, ref))

    def _shares(self, source: Source, only: str) -> Iterator[ObservedUsage]:
        try:
            found = source.cluster_quotas(only)
        except Unavailable as error:
            self.unread, found = str(error), []
        namespaces = (source.namespaces(only) if found else None) or {}
        index = reduce(ClusterQuotaIndex.with_quota, found, ClusterQuotaIndex())
        selected = defaultdict(list)
        for name, namespace in namespaces.items():
            for quota_name in index.selecting(namespace):
                selected[quota_name].append(name)
        for manifest in found:
            quota, whole = Quota.read(manifest, self.context), ClusterStatus.read(manifest)
            # Where a namespace's labels are unknown, the quota's own list is taken at its word.
            members = {at: at not in namespaces for at in whole.namespaces if only in ("", at)}
            members |= dict.fromkeys(selected[quota.name], True)
            if members or not only:
                self.cluster_quotas.append(manifest)
            for name, is_member in members.items():
                ref, here = QuotaRef(CLUSTER_QUOTA, name, quota.name), whole.namespaces.get(name)
                yield ObservedUsage(ref, manifest, quota, here or Status({}, {}), is_member, whole)

    def _count(
        self, source: Source, group_kind: GroupKind, usages: dict[str, list[ObservedUsage]]
    ) -> None:
        failure = ""
        try:
            for manifest in source.objects_in(group_kind, usages):
                for usage in usages.get(namespace_of(manifest), ()):
                    self._charge(usage, manifest)
        except Unavailable as error:
            failure = str(error)
            if error.code >= 500:
                self.broken.add(group_kind)
        absent = f"the dump has no {self.context.kinds[group_kind].resource} of this namespace"
        for namespace, affected in usages.items():
            if failure or not source.covers(group_kind, namespace):
                if not failure:
                    self.missing.add(group_kind)
                for usage in affected:
                    usage.give_up(group_kind, failure or absent, self.context)

    def _charge(self, usage: ObservedUsage, manifest: Manifest) -> None:
        try:
            charge = usage.quota.charge(manifest, self.context)
        except NotModelled as error:
            usage.give_up(group_kind_of(manifest), f"not modelled: {error}", self.context)
            return
        if charge:  # replicas cost the same, and share one value
            shared = self._distinct.setdefault(tuple(charge.items()), charge)
            usage.charges[ref_of(manifest)] = shared
        if dig(manifest, "metadata", "deletionTimestamp"):
            earlier = usage.quota.charge(manifest, replace(self.context, now=Context().now))
            if lapsed := increase(charge, earlier):
                usage.lapsed[ref_of(manifest)] = lapsed


def _doubt_extended_resources(source: Source, usage: ObservedUsage) -> None:
    """Only its DeviceClass tells whether a ResourceClaim counts as an extended resource."""
    requests = (key for key in usage.quota.tracked if key.startswith("requests."))
    if too_high := [key for key in requests if not is_native(key) and usage.excess(key) > ZERO]:
        try:
            may_claim = any(source.objects(DEVICE_CLAIM, usage.ref.namespace))
        except Unavailable:
            may_claim = True
        why = "ResourceClaims may add to it, but no DeviceClass is known"
        for key in too_high if may_claim else ():
            usage.unknown.setdefault(key, why)


def reported_in(quota: Manifest, ref: QuotaRef) -> Status:
    if ref.kind == RESOURCE_QUOTA:
        return Status.read(quota.get("status"))
    return ClusterStatus.read(quota).namespaces.get(ref.namespace, Status({}, {}))
