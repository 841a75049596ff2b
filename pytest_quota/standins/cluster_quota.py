"""A stand-in for OpenShift's ClusterResourceQuota: its controller and its admission.

Like the real one, it charges creates in admission and recounts a namespace only when it joins, when
`hard` changes or when something in it ends. The total only ever moves by differences. So there is
no status before the first namespace, `total.hard` goes stale after the last, and a dropped
resource stays in `total.used` as zero.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from threading import RLock

from ..errors import ApiError
from ..kube.client import Client
from ..kube.informer import Informer
from ..labels import CLUSTER_QUOTA as TEST_LABEL
from ..model.kinds import CLUSTER_QUOTA, NAMESPACE, Kind
from ..model.manifest import GroupKind, Manifest, name_of
from .cluster_quota_usage import KIND_BY_KEY, Usage, amount_of, cost, figure, has_ended, selects
from .definitions import installed, served
from .webhook import admission_server, validating_webhook

KIND = Kind("quota.openshift.io/v1", CLUSTER_QUOTA.kind, "clusterresourcequotas", namespaced=False)


@dataclass
class CountedQuota:
    manifest: Manifest
    hard: dict[str, str] = field(default_factory=dict)
    total: Usage = field(default_factory=dict)
    entries: dict[str, Usage] = field(default_factory=dict)

    @property
    def spec(self) -> Manifest:
        spec: Manifest = self.manifest["spec"]["quota"]
        return spec

    def enter(self, namespace: str, used: Usage) -> None:
        before = self.entries.get(namespace, {})
        for key in {*before, *used}:
            change = used.get(key, Decimal(0)) - before.get(key, 0)
            self.total[key] = self.total.get(key, 0) + change
        self.entries[namespace] = used

    def drop(self, namespace: str) -> None:
        self.enter(namespace, {})
        del self.entries[namespace]

    def status(self) -> Manifest:
        def shown(used: Usage) -> Manifest:
            return {"hard": self.hard, "used": {key: figure(v) for key, v in used.items()}}

        entries = [{"namespace": at, "status": shown(used)} for at, used in self.entries.items()]
        return {"total": shown(self.total), "namespaces": entries}


class ClusterQuotaController:
    """It sees only the namespaces that have the label, so that others pay nothing for it."""

    def __init__(self, client: Client, label: str) -> None:
        self._client, self._lock = client, RLock()
        self._quotas: dict[str, CountedQuota] = {}
        self._namespaces: dict[str, Manifest] = {}
        self._watches: dict[tuple[str, str], Informer] = {}
        self._informers = [
            Informer(client, NAMESPACE, "", self._on_namespace, selector=label),
            Informer(client, CLUSTER_QUOTA, "", self._on_quota),
        ]

    def close(self) -> None:
        for informer in (*self._informers, *list(self._watches.values())):
            informer.close()

    def review(self, request: Manifest) -> Manifest:
        why = self.admit(request)
        status = {"code": 403, "reason": "Forbidden", "message": why}
        return {"allowed": False, "status": status} if why else {"allowed": True}

    def admit(self, request: Manifest) -> str:
        """Charge a create, or return why it is refused."""
        created, namespace = request["object"], request["namespace"]
        with self._lock:
            selecting = (each for each in self._quotas.values() if namespace in each.entries)
            charges = [(each, cost(each.spec, created)) for each in selecting]
            for quota, charge in charges:
                if refusal := _exceeded(quota, charge):
                    plural = request["resource"]["resource"]
                    return f'{plural} "{name_of(created)}" is forbidden: {refusal}'
            if not request["dryRun"]:
                for quota, charge in charges:
                    if charge:
                        # As on OpenShift, the entry gains any key that the total has kept.
                        used = dict.fromkeys(quota.total, Decimal(0)) | quota.entries[namespace]
                        quota.enter(namespace, used | {k: used[k] + v for k, v in charge.items()})
                        self.publish(quota)
        return ""

    def publish(self, quota: CountedQuota) -> None:
        """Entry and total change in one write."""
        with suppress(ApiError):  # the quota is gone
            self._client.overwrite_status(quota.manifest, quota.status())

    def _on_namespace(self, change: str, namespace: Manifest) -> None:
        with self._lock:
            self._namespaces[name_of(namespace)] = namespace
            if change == "DELETED":
                del self._namespaces[name_of(namespace)]
            for quota in self._quotas.values():
                self._sync(quota, recount=set())

    def _on_quota(self, change: str, found: Manifest) -> None:
        with self._lock:
            if change == "DELETED":
                self._quotas.pop(name_of(found), None)
                self._close_idle_watches()
                return
            quota = self._quotas.setdefault(name_of(found), CountedQuota(found))
            edited = found["spec"]["quota"].get("hard") != quota.spec.get("hard")
            quota.manifest = found
            self._sync(quota, recount=set(quota.entries) if edited else set())

    def _on_object(self, change: str, found: Manifest) -> None:
        namespace = found["metadata"]["namespace"]
        # A new watch replays what exists, in the middle of the count that opened it.
        is_replay = change == "ADDED" and (namespace, found["kind"]) not in self._watches
        if not is_replay and (change == "DELETED" or has_ended(found)):
            with self._lock:
                for quota in self._quotas.values():
                    self._sync(quota, recount={namespace})

    def _sync(self, quota: CountedQuota, recount: set[str]) -> None:
        selector, before = quota.manifest["spec"]["selector"], quota.status()
        selected = [name for name, found in self._namespaces.items() if selects(selector, found)]
        for namespace in quota.entries.keys() - selected:
            quota.drop(namespace)
        for namespace in selected:
            if namespace in recount or namespace not in quota.entries:
                quota.hard = quota.spec.get("hard", {})
                quota.enter(namespace, self._count(quota, namespace))
        if quota.status() != before:
            self.publish(quota)

    def _count(self, quota: CountedQuota, namespace: str) -> Usage:
        used = {key: Decimal(0) for key in quota.hard if key in KIND_BY_KEY}
        for kind in {KIND_BY_KEY[key] for key in used}:
            if (namespace, kind) not in self._watches:
                self._watches[namespace, kind] = Informer(
                    self._client, GroupKind("", kind), namespace, self._on_object
                )
            for found in self._client.list(GroupKind("", kind), namespace):
                for key, amount in cost(quota.spec, found).items():
                    used[key] += amount
        return used

    def _close_idle_watches(self) -> None:
        members = {namespace for quota in self._quotas.values() for namespace in quota.entries}
        for key in [key for key in self._watches if key[0] not in members]:
            self._watches.pop(key).close()


def _exceeded(quota: CountedQuota, charge: Usage) -> str:
    hard = {key: amount_of(quota.hard[key]) for key in charge if key in quota.hard}
    over = sorted(key for key in hard if quota.total[key] + charge[key] > hard[key])
    columns = {"requested": charge, "used": quota.total, "limited": hard}
    figures = (
        f"{title}: " + ",".join(f"{k}={figure(v[k])}" for k in over) for title, v in columns.items()
    )
    return f"exceeded quota: {name_of(quota.manifest)}, {', '.join(figures)}" if over else ""


@contextmanager
def cluster_quotas(
    client: Client,
    address: str,
    controller: type[ClusterQuotaController] = ClusterQuotaController,
    label: str = TEST_LABEL,
) -> Iterator[None]:
    plurals = sorted({client.kinds[GroupKind("", kind)].plural for kind in KIND_BY_KEY.values()})
    with (
        served(client, KIND) as knowing,
        closing(controller(knowing, label)) as running,
        admission_server(address, running.review) as client_config,
        installed(client, validating_webhook(client_config, plurals, label)),
    ):
        yield
