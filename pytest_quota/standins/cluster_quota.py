"""A stand-in for OpenShift's ClusterResourceQuota: its controller and its admission.

Like the real one, it charges creates in admission and recounts a namespace only when it joins, when
`hard` changes or when something in it ends. The total only ever moves by differences. So there is
no status before the first namespace, `total.hard` goes stale after the last, and a dropped
resource stays in `total.used` as zero.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from threading import RLock

from ..errors import ApiError
from ..kube.client import Client
from ..kube.informer import Informer
from ..labels import CLUSTER_QUOTA as TEST_LABEL
from ..model.kinds import CLUSTER_QUOTA, NAMESPACE, Kind
from ..model.manifest import GroupKind, name_of
from .cluster_quota_usage import KIND_BY_KEY, Object, Usage, amount_of, cost, figure, selects
from .definitions import served
from .webhook import validating_webhook

KIND = Kind("quota.openshift.io/v1", CLUSTER_QUOTA.kind, "clusterresourcequotas", namespaced=False)


@dataclass
class Tally:
    quota: Object
    hard: dict[str, str] = field(default_factory=dict)
    total: Usage = field(default_factory=dict)
    entries: dict[str, Usage] = field(default_factory=dict)

    @property
    def spec(self) -> Object:
        spec: Object = self.quota["spec"]["quota"]
        return spec

    def enter(self, namespace: str, used: Usage) -> None:
        before = self.entries.get(namespace, {})
        for key in {*before, *used}:
            self.total[key] = (
                self.total.get(key, Decimal(0)) - before.get(key, 0) + used.get(key, 0)
            )
        self.entries[namespace] = used

    def drop(self, namespace: str) -> None:
        self.enter(namespace, {})
        del self.entries[namespace]

    def status(self) -> Object:
        def shown(used: Usage) -> Object:
            return {"hard": self.hard, "used": {key: figure(v) for key, v in used.items()}}

        entries = [
            {"namespace": name, "status": shown(used)} for name, used in self.entries.items()
        ]
        return {"total": shown(self.total), "namespaces": entries}


class Controller:
    """It sees only the namespaces that have the label, so that others pay nothing for it."""

    def __init__(self, client: Client, label: str) -> None:
        self._client, self._lock = client, RLock()
        self._tallies: dict[str, Tally] = {}
        self._namespaces: dict[str, Object] = {}
        self._watches: dict[tuple[str, str], Informer] = {}
        self._informers = [
            Informer(client, NAMESPACE, "", self._on_namespace, selector=label),
            Informer(client, CLUSTER_QUOTA, "", self._on_quota),
        ]

    def close(self) -> None:
        for informer in (*self._informers, *list(self._watches.values())):
            informer.close()

    def admit(self, request: Object) -> str:
        """Charge a create, or return why it is refused."""
        created, namespace = request["object"], request["namespace"]
        with self._lock:
            charges = [
                (t, cost(t.spec, created)) for t in self._tallies.values() if namespace in t.entries
            ]
            for tally, charge in charges:
                if refusal := _exceeded(tally, charge):
                    plural = request["resource"]["resource"]
                    return f'{plural} "{name_of(created)}" is forbidden: {refusal}'
            if not request["dryRun"]:
                for tally, charge in charges:
                    if charge:
                        used = tally.entries[namespace]
                        tally.enter(namespace, used | {k: used[k] + v for k, v in charge.items()})
                        self.publish(tally)
        return ""

    def publish(self, tally: Tally) -> None:
        """Entry and total change in one write."""
        with suppress(ApiError):  # the quota is gone
            self._client.overwrite_status(tally.quota, tally.status())

    def _on_namespace(self, change: str, namespace: Object) -> None:
        with self._lock:
            self._namespaces[name_of(namespace)] = namespace
            if change == "DELETED":
                del self._namespaces[name_of(namespace)]
            for tally in self._tallies.values():
                self._sync(tally, recount=set())

    def _on_quota(self, change: str, quota: Object) -> None:
        with self._lock:
            if change == "DELETED":
                self._tallies.pop(name_of(quota), None)
                self._close_idle_watches()
                return
            tally = self._tallies.setdefault(name_of(quota), Tally(quota))
            edited = quota["spec"]["quota"].get("hard") != tally.spec.get("hard")
            tally.quota = quota
            self._sync(tally, recount=set(tally.entries) if edited else set())

    def _on_object(self, change: str, found: Object) -> None:
        ended = change == "DELETED" or found.get("status", {}).get("phase") in (
            "Succeeded",
            "Failed",
        )
        with self._lock:
            for tally in self._tallies.values() if ended else ():
                self._sync(tally, recount={found["metadata"]["namespace"]})

    def _sync(self, tally: Tally, recount: set[str]) -> None:
        selector, before = tally.quota["spec"]["selector"], tally.status()
        selected = [name for name, found in self._namespaces.items() if selects(selector, found)]
        for namespace in tally.entries.keys() - selected:
            tally.drop(namespace)
        for namespace in selected:
            if namespace in recount or namespace not in tally.entries:
                tally.hard = tally.spec.get("hard", {})
                tally.enter(namespace, self._count(tally, namespace))
        if tally.status() != before:
            self.publish(tally)

    def _count(self, tally: Tally, namespace: str) -> Usage:
        used = {key: Decimal(0) for key in tally.hard if key in KIND_BY_KEY}
        for kind in {KIND_BY_KEY[key] for key in used}:
            if (namespace, kind) not in self._watches:
                self._watches[namespace, kind] = Informer(
                    self._client, GroupKind("", kind), namespace, self._on_object_later
                )
            for found in self._client.list(GroupKind("", kind), namespace):
                for key, amount in cost(tally.spec, found).items():
                    used[key] += amount
        return used

    def _on_object_later(self, change: str, found: Object) -> None:
        """A new watch replays what exists, in the middle of the count that opened it."""
        if (found["metadata"]["namespace"], found["kind"]) in self._watches or change != "ADDED":
            self._on_object(change, found)

    def _close_idle_watches(self) -> None:
        members = {namespace for tally in self._tallies.values() for namespace in tally.entries}
        for key in [key for key in self._watches if key[0] not in members]:
            self._watches.pop(key).close()


def _exceeded(tally: Tally, charge: Usage) -> str:
    hard = {key: amount_of(tally.hard[key]) for key in charge if key in tally.hard}
    over = sorted(key for key in hard if tally.total[key] + charge[key] > hard[key])
    columns = {"requested": charge, "used": tally.total, "limited": hard}
    figures = (
        f"{title}: " + ",".join(f"{k}={figure(v[k])}" for k in over) for title, v in columns.items()
    )
    return f"exceeded quota: {name_of(tally.quota)}, {', '.join(figures)}" if over else ""


@contextmanager
def cluster_quotas(
    client: Client, address: str, controller: type[Controller] = Controller, label: str = TEST_LABEL
) -> Iterator[None]:
    with ExitStack() as stack:
        client = stack.enter_context(served(client, KIND))
        running = controller(client, label)
        stack.callback(running.close)
        plurals = sorted(
            {client.kinds[GroupKind("", kind)].plural for kind in KIND_BY_KEY.values()}
        )
        stack.enter_context(validating_webhook(client, address, plurals, label, running.admit))
        yield
