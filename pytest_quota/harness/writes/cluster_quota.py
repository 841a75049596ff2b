"""One test's writes to ClusterResourceQuotas, and to the namespaces that they can select."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...errors import ClusterError, ClusterLost, Lacking
from ...judge.cluster_quota import total_name
from ...kube.waiting import Wait
from ...labels import CLUSTER_QUOTA as TEST_LABEL
from ...model.cluster_quota import cluster_usage, selects
from ...model.kinds import CLUSTER_QUOTA, NAMESPACE
from ...model.manifest import Manifest, group_kind_of, merged, name_of
from ...standins.cluster_quota_usage import unsupported
from ..record import Step, action
from ..session.resources import TestResources
from ..status.diff import assert_figures
from ..status.settler import Settler
from .driver import NamespaceDriver

# The namespace controller waits five seconds before it even starts.
_NAMESPACE_DELETION = 180


class ClusterQuotaDriver:
    def __init__(self, test: TestResources) -> None:
        self.test, self.unique = test, test.worker.unique()
        self.settler = Settler(test, self.unique)
        assert self.settler.cluster
        self.quotas = self.settler.cluster
        self.namespaces: dict[str, NamespaceDriver] = {}
        self._worker, self._record, self._client = test.worker, test.record, test.worker.client
        test.stack.callback(self._close)

    def namespace(
        self, labels: Mapping[str, str] | None = None, annotations: Mapping[str, str] | None = None
    ) -> NamespaceDriver:
        metadata = {
            "labels": {**(labels or {}), TEST_LABEL: self.unique},
            "annotations": annotations or {},
        }
        return self.adopt(self._worker.namespaces.create(metadata))

    def adopt(self, stored: Manifest, user: str = "") -> NamespaceDriver:
        """Take in a new namespace, or the project that `user` requested."""
        metadata = {
            key: stored["metadata"].get(key) or {} for key in ("name", "labels", "annotations")
        }
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        with self._record.step(action("create", stored, body, user=user)) as step:
            driver = NamespaceDriver(self.test, stored, self.settler)
            self.namespaces[driver.name] = driver
            self.quotas.namespaces[driver.name] = stored
            self.quotas.follow(self.quotas.quotas.values())
            step.latency = driver.settle(refresh=True)
        return driver

    def create(self, manifest: Mapping[str, Any]) -> Manifest:
        metadata = {
            "name": self._worker.unique(),
            "generateName": None,
            "labels": {TEST_LABEL: self.unique},
        }
        sent = self._worker.ours(merged(manifest, {"metadata": metadata}))
        with self._record.step(action("create", sent, sent)) as step:
            self._prepare_for(sent)
            self.quotas.stored(stored := self._client.create(sent))
            step.latency = self.settler.settle()
        return stored

    def patch(self, obj: Mapping[str, Any] | NamespaceDriver, patch: Mapping[str, Any]) -> Manifest:
        old = self._known(obj)
        with self._record.step(action("patch", old, dict(patch))) as step:
            if isinstance(obj, NamespaceDriver):
                stored = self.quotas.namespaces[obj.name] = self._client.patch(old, patch)
            else:
                self._prepare_for(merged(old, patch))
                self.quotas.stored(stored := self._client.patch(old, patch))
            step.latency = self.settler.settle()
        return stored

    def delete(self, obj: Mapping[str, Any] | NamespaceDriver) -> None:
        old = self._known(obj)
        with self._record.step(action("delete", old)) as step:
            self._client.delete(old)
            if isinstance(obj, NamespaceDriver):
                wait = Wait(self._client.transport, _NAMESPACE_DELETION, longest_pause=0.1)
                if all(self._client.get(NAMESPACE, obj.name) for _ in wait):
                    raise ClusterError(f"the namespace {obj.name} never finished terminating")
                for known in (self.namespaces, self.quotas.namespaces, self.settler.namespaces):
                    del known[obj.name]
            else:
                del self.quotas.quotas[name_of(old)]
            step.latency = self.settler.settle()

    def assert_used(self, quota: Mapping[str, Any], used: Mapping[str, object]) -> None:
        stored = self._known(quota)
        with self._record.step(Step(f"check the total of {name_of(stored)}")):
            self.settler.refresh()
            self.settler.settle()
            members = self.quotas.members(stored)
            own = {name: self.namespaces[name].without_injected() for name in members}
            total = cluster_usage(stored, own, self._worker.context)
            assert_figures(total_name(name_of(stored)), used, total.status)

    def recount(self) -> None:
        with self._record.step(Step("recount the cluster quotas", "recount")):
            self.settler.refresh()
            self.settler.settle()
            self.settler.recount(self.quotas)

    def finish(self) -> None:
        for driver in self.namespaces.values():
            driver.finish()
        self.recount()
        self.settler.skip_after_a_gap()

    def _prepare_for(self, quota: Manifest) -> None:
        if group_kind_of(quota) != CLUSTER_QUOTA:
            raise ValueError("quota_namespaces.create takes a ClusterResourceQuota")
        selector = quota["spec"].get("selector")
        if self.unique not in json.dumps(selector) or selects(quota, {}):
            raise ValueError("the selector must require `unique`, or it could limit other tenants")
        if "cluster-quota" in self._worker.target.stand_ins and (what := unsupported(quota)):
            raise Lacking(f"the stand-in for cluster quotas does not cover {what}")
        self.quotas.follow([quota])

    def _known(self, obj: Mapping[str, Any] | NamespaceDriver) -> Manifest:
        if isinstance(obj, NamespaceDriver):
            return self.quotas.namespaces[obj.name]
        return self.quotas.quotas[name_of(dict(obj))]

    def _close(self) -> None:
        with suppress(ClusterLost):
            for quota in self.quotas.quotas.values():
                self._client.delete(quota)
