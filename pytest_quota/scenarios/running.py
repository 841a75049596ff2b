"""Pods that really run, or that the node stand-in reports as ready."""

from collections.abc import Mapping
from typing import Any

from ..errors import ClusterError
from ..harness.writes.driver import NamespaceDriver
from ..model.errors import NotModelled
from ..model.kinds import DEPLOYMENT, DEPLOYMENT_CONFIG, POD
from ..model.manifest import Manifest, dig, group_kind_of, merged, ref_of
from ..standins.node import node, scheduler_name, try_status_write
from .deployer import DeployerPod
from .deployment import DeploymentRollout
from .deployment_config import DeploymentConfigRollout
from .pods import wait_for_pods
from .rollout import RolloutResult
from .watch import WorkloadWatch

_USER = 65535


class Running:
    def __init__(self, driver: NamespaceDriver) -> None:
        self._driver, self._target = driver, driver.test.worker.target
        self._has_node = "node" not in self._target.stand_ins

    def run(self, manifest: Mapping[str, Any]) -> Manifest:
        driver, kind = self._driver, group_kind_of(dict(manifest))
        if kind != POD and not dig(manifest, "spec", "template"):
            raise NotModelled(f"running a {kind.kind}, which is no pod and has no pod template")
        self._start_node()
        pod = manifest if kind == POD else manifest["spec"]["template"]
        placed = {"spec": self._placement(pod)}
        stored = driver.create(
            merged(manifest, placed if kind == POD else {"spec": {"template": placed}})
        )
        if kind == DEPLOYMENT_CONFIG:
            with WorkloadWatch(driver, stored) as watch:
                deployer = DeployerPod(driver, watch, stored, lambda _: True)
                if not deployer.succeeds():
                    why = "".join(f": {each}" for each in watch.refusals(events=True)[-1:])
                    raise ClusterError(f"the first version of {ref_of(stored)} did not deploy{why}")
        wait_for_pods(driver, stored, ready=True)
        return driver.get(stored)

    def rollout(self, workload: Manifest, patch: Mapping[str, Any] | None) -> RolloutResult:
        kind = group_kind_of(workload)
        if kind not in (DEPLOYMENT, DEPLOYMENT_CONFIG):
            raise NotModelled(f"following the rollout of a {kind.kind}")
        rollout = DeploymentRollout if kind == DEPLOYMENT else DeploymentConfigRollout
        with WorkloadWatch(self._driver, workload) as watch:
            return rollout(self._driver, watch, workload, patch).follow()

    def _start_node(self) -> None:
        driver = self._driver
        driver.busy = True
        if not self._has_node:
            self._target.require("status-writes")
            try_status_write(driver.client, driver.name)
            self._has_node = True
            driver.test.record.stand_ins.add("node")
            driver.test.stack.enter_context(node(driver.client, self._target.cluster, driver.name))

    def _placement(self, pod: Mapping[str, Any]) -> Manifest:
        target = self._target
        scheduler = scheduler_name(target.cluster) if "node" in target.stand_ins else None
        placement: Manifest = {"schedulerName": scheduler}
        # The pause image may name no user. OpenShift picks one itself, and refuses any other.
        context = dig(pod, "spec", "securityContext") or {}
        if context.get("runAsNonRoot") and not target.has("security-context-constraints"):
            placement["securityContext"] = {"runAsUser": context.get("runAsUser", _USER)}
        return placement
