"""Recording the revisions of one test's ClusterResourceQuotas, entry by entry."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from threading import Event

from ...judge.causes import Violation
from ...judge.cluster_quota import entry_name, imbalance, labelled, total_name, without_dropped
from ...judge.figures import Difference, Figures, differences
from ...judge.history import Gap, Revision
from ...judge.standing import Standing
from ...kube.informer import Informer, version_of
from ...labels import CLUSTER_QUOTA as TEST_LABEL
from ...labels import RECOUNT
from ...model.cluster_quota import ClusterStatus, cluster_status, cluster_usage, selects
from ...model.kinds import CLUSTER_QUOTA
from ...model.manifest import Manifest, name_of
from ...model.quota import Quota, QuotaUsage, Status
from ...model.state import NamespaceState
from ..record import Statuses
from ..session.resources import TestResources
from .namespace import NamespaceObserver


class ClusterQuotaObserver:
    """Each namespace's entry goes into that namespace's history, and is judged like any quota."""

    def __init__(
        self,
        test: TestResources,
        unique: str,
        observers: Mapping[str, NamespaceObserver],
        changed: Event,
    ) -> None:
        self.enforced = test.worker.target.has("cluster-quota-enforcement")
        self.quotas: dict[str, Manifest] = {}
        """As the test last wrote them."""
        self.namespaces: dict[str, Manifest] = {}
        self._worker, self._record = test.worker, test.record
        self._observers, self._changed = observers, changed
        self._selector = f"{TEST_LABEL}={unique}"
        self._events: deque[tuple[float, Manifest, str]] = deque()
        self._live: dict[str, Manifest] = {}
        self._violations: list[Violation] = []
        self._awaited = 0
        self._informer = Informer(test.worker.client, CLUSTER_QUOTA, "", selector=self._selector)
        self.subscribed = [test.stack.enter_context(closing(self._informer))]
        test.stack.enter_context(self._informer.subscribed(self._on_revision, on_gap=self._on_gap))

    def stored(self, quota: Manifest) -> None:
        self.quotas[name_of(quota)] = quota
        self._awaited = max(self._awaited, version_of(quota))

    def follow(self, quotas: Iterable[Manifest]) -> None:
        for quota in quotas:
            for observer in self._observers.values():
                observer.follow(Quota.read(quota, self._worker.context).kinds)

    def members(self, quota: Manifest) -> dict[str, NamespaceState]:
        selected = (name for name, stored in self.namespaces.items() if selects(quota, stored))
        return {name: self._observers[name].state for name in selected}

    def selecting(self, namespace: str) -> list[Manifest]:
        return [each for each in self.quotas.values() if selects(each, self.namespaces[namespace])]

    def usages(self, namespace: str) -> Sequence[QuotaUsage]:
        """The totals by which admission judges a write in this namespace."""
        quotas = self.selecting(namespace) if self.enforced else []
        return [cluster_usage(q, self.members(q), self._worker.context) for q in quotas]

    def expected(self, quotas: Iterable[Manifest] | None = None) -> Statuses:
        statuses: Statuses = {}
        for quota in self.quotas.values() if quotas is None else quotas:
            status = cluster_status(quota, self.members(quota), self._worker.context)
            statuses |= labelled(name_of(quota), status)
        return statuses

    def list_again(self, *, quotas_only: bool) -> None:
        listed = self._worker.client.list(CLUSTER_QUOTA, selector=self._selector)
        self._awaited = max([self._awaited, *map(version_of, listed)])

    def advance(self) -> bool:
        """Pass on what has been queued. Returns whether all that is awaited has been delivered."""
        self._informer.raise_if_forbidden()
        reached = self._informer.version
        while self._events:
            at, quota, change = self._events.popleft()
            self._take(at, quota, is_gone=change == "DELETED")
        return reached >= self._awaited and self._live.keys() <= self.quotas.keys()

    def completed(self, entries: Standing) -> Standing:
        """With what no single namespace shows: the totals, and which namespaces have an entry."""
        expected, live = self.expected(), statuses_of(self._live.values())
        found = differences(expected, live)
        if any(entries[:4]):  # the totals follow from the entries
            found = [each for each in found if (each.quota in expected) != (each.quota in live)]
        return Standing.of_all([Standing(tuple(self._violations), tuple(found)), entries])

    def with_totals(self, found: Sequence[Difference]) -> list[Difference]:
        whole = differences(self.expected(), statuses_of(self._live.values()))
        totals = [each for each in whole if each.quota in map(total_name, self.quotas)]
        known = {each[:3] for each in found}
        return [*found, *(each for each in totals if each[:3] not in known)]

    def can_recount(self, quota: str) -> bool:
        return quota.partition(" ")[0] in self.quotas

    def mark(self, value: str | None) -> None:
        for quota in list(self.quotas.values()):
            edit = {"spec": {"quota": {"hard": {RECOUNT: value}}}}
            self.stored(self._worker.client.patch(quota, edit))

    def _take(self, at: float, quota: Manifest, *, is_gone: bool) -> None:
        name, status = name_of(quota), ClusterStatus.read(quota)
        self._live[name] = quota
        if is_gone:
            del self._live[name]
        self._violations += filter(None, [imbalance(quota, at)])
        spec = {key: quota[key] for key in ("apiVersion", "kind", "spec")}
        named = spec | {"metadata": {"name": name}}
        for namespace, observer in self._observers.items():
            label, entry = entry_name(name, namespace), status.namespaces.get(namespace)
            if is_gone or entry is None:
                observer.add(Revision(at, label, None, Status({}, {})))
            else:
                elsewhere = (-Figures.of(entry.used)).added_to(status.total.used)
                observer.add(
                    Revision(at, label, named, without_dropped(entry), elsewhere=elsewhere)
                )

    def _on_revision(self, change: str, quota: Manifest) -> None:
        self._events.append((self._worker.clock(), quota, change))
        self._record.saw("live", statuses_of([quota]))
        self._changed.set()

    def _on_gap(self) -> None:
        for observer in list(self._observers.values()):
            observer.add(Gap(self._worker.clock()))


def statuses_of(quotas: Iterable[Manifest]) -> Statuses:
    parts = (labelled(name_of(quota), ClusterStatus.read(quota)) for quota in quotas)
    return {label: status for part in parts for label, status in part.items()}
