"""OpenShift's ClusterResourceQuota: one limit over all the namespaces that it selects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rpds import HashTrieMap, HashTrieSet

from .context import Context
from .manifest import Manifest, dig, items, name_of
from .quantity import ZERO, Quantity
from .quota import Quota, QuotaUsage, Status
from .resources import total
from .scopes import OPERATORS
from .state import NamespaceState

_Trait = tuple[str, str, str | None]
"""A label or an annotation: its field, its key, and its value or None for any."""
_ANY: _Trait = ("", "", None)


class ClusterStatus(NamedTuple):
    total: Status
    namespaces: dict[str, Status]

    @staticmethod
    def read(cluster_quota: Manifest) -> ClusterStatus:
        entries = items(cluster_quota, "status", "namespaces")
        return ClusterStatus(
            Status.read(dig(cluster_quota, "status", "total")),
            {entry["namespace"]: Status.read(entry.get("status")) for entry in entries},
        )

    def gaps(self) -> dict[str, tuple[Quantity, Quantity]]:
        """Total and sum of each resource where they differ, which they may in no revision.

        A missing key is zero: a resource dropped from `hard` stays in the total as "0".
        """
        summed = total(*(status.used for status in self.namespaces.values()))
        pairs = {
            key: (self.total.used.get(key, ZERO), summed.get(key, ZERO))
            for key in sorted({*self.total.used, *summed})
        }
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def selects(cluster_quota: Manifest, namespace: Manifest) -> bool:
    """A namespace must satisfy the label selector and carry every annotation."""
    selector = dig(cluster_quota, "spec", "selector")
    labels = dig(namespace, "metadata", "labels") or {}
    annotations = dig(namespace, "metadata", "annotations") or {}
    return (
        (dig(selector, "annotations") or {}).items() <= annotations.items()
        and (dig(selector, "labels", "matchLabels") or {}).items() <= labels.items()
        and all(
            OPERATORS[each["operator"]](labels.get(each["key"]), items(each, "values"))
            for each in items(selector, "labels", "matchExpressions")
        )
    )


def cluster_status(
    cluster_quota: Manifest, members: Mapping[str, NamespaceState], context: Context
) -> ClusterStatus:
    """The status over the selected namespaces. Each entry repeats the whole limit."""
    quota = Quota.read(cluster_quota, context)
    entries = {name: Status(quota.hard, state.count(quota)) for name, state in members.items()}
    used = total(dict.fromkeys(quota.tracked, ZERO), *(entry.used for entry in entries.values()))
    return ClusterStatus(Status(quota.hard, used), entries)


def cluster_usage(
    cluster_quota: Manifest, members: Mapping[str, NamespaceState], context: Context
) -> QuotaUsage:
    """What admission in any selected namespace judges by: the total."""
    used = cluster_status(cluster_quota, members, context).total.used
    return QuotaUsage(Quota.read(cluster_quota, context), used)


class ClusterQuotaIndex(NamedTuple):
    """Which of many quotas select a namespace, without trying every pair."""

    quotas: HashTrieMap[str, Manifest] = HashTrieMap()
    by_trait: HashTrieMap[_Trait, HashTrieSet[str]] = HashTrieMap()

    def with_quota(self, cluster_quota: Manifest) -> ClusterQuotaIndex:
        """It is filed under whichever of its demands the fewest others make."""
        name, by_trait = name_of(cluster_quota), self.by_trait

        def others(any_of: list[_Trait]) -> int:
            return sum(len(by_trait.get(trait, ())) for trait in any_of)

        for trait in min(_demands(cluster_quota), key=others, default=[_ANY]):
            by_trait = by_trait.insert(trait, by_trait.get(trait, HashTrieSet()).insert(name))
        return ClusterQuotaIndex(self.quotas.insert(name, cluster_quota), by_trait)

    def selecting(self, namespace: Manifest) -> list[str]:
        tried = {name for t in (_ANY, *_traits(namespace)) for name in self.by_trait.get(t, ())}
        return sorted(name for name in tried if selects(self.quotas[name], namespace))


def _traits(namespace: Manifest) -> Iterator[_Trait]:
    for field in ("labels", "annotations"):
        for key, value in (dig(namespace, "metadata", field) or {}).items():
            yield from ((field, key, value), (field, key, None))


def _demands(cluster_quota: Manifest) -> Iterator[list[_Trait]]:
    """A selected namespace has at least one trait of each list."""
    selector = dig(cluster_quota, "spec", "selector")
    for key, value in (dig(selector, "annotations") or {}).items():
        yield [("annotations", key, value)]
    for key, value in (dig(selector, "labels", "matchLabels") or {}).items():
        yield [("labels", key, value)]
    for each in items(selector, "labels", "matchExpressions"):
        values = {"In": items(each, "values"), "Exists": [None]}.get(each["operator"])
        if values is not None:
            yield [("labels", each["key"], value) for value in values]
