"""A DeploymentConfig's rollout under quota."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import Category, ClusterError, Disagreement, KnownDefect
from ..harness.writes.driver import NamespaceDriver
from ..judge.tables import table
from ..model.defects import Defect
from ..model.kinds import POD
from ..model.manifest import Manifest, annotation, group_kind_of
from ..model.rollout import PodCounts, Rollout, RolloutOutcome
from ..model.state import NamespaceState
from ..standins.deployment_config import PHASE
from .deployer import DeployerPod, as_predicted
from .rollout import RolloutResult, Versions, WrongEnd
from .watch import WorkloadWatch, failures


class DeploymentConfigRollout:
    def __init__(
        self,
        driver: NamespaceDriver,
        watch: WorkloadWatch,
        workload: Manifest,
        patch: Mapping[str, Any] | None,
    ) -> None:
        self._driver, self._watch = driver, watch
        # A rollout that failed has been rolled back, so there is never one to go on with.
        self._versions = versions = Versions(driver, watch, workload, patch or {})
        self._deployer = DeployerPod(driver, watch, versions.workload, versions.is_new)
        rules = driver.state.context.rules
        self._right, self._stalling = (
            Rollout.read(versions.workload, each)
            for each in (rules, rules.with_defects(Defect.DEPLOYMENT_CONFIG_STALLS))
        )
        self._steps: list[PodCounts] = []
        self._refusals: dict[str, None] = {}
        self._has_failed = False

    def follow(self) -> RolloutResult:
        """A stall that a Deployment with the same figures would not have is the known defect."""
        driver = self._driver
        driver.obstacles.insist_on_premise(self._outcomes)
        during = self._deployer.running_in(driver.state)
        right, with_defect = self._outcomes(driver.state)
        self._watch.listeners.append(self._on_change)
        with driver.test.record.step(self._versions.begin(right)) as step:
            completed = self._deployer.succeeds()
            if self._deployer.refusal:
                self._refusals[self._deployer.refusal] = None
            elif not completed:
                self._await_rollback()
            result = RolloutResult(completed, tuple(self._refusals), tuple(self._steps))
            step.answer = ", then ".join(
                f"{old} old and {new} new pods" for old, new in result.steps
            )
            driver.refresh()
            step.latency = driver.settle()
            if completed and right is RolloutOutcome.STALLS:
                raise self._differs("stalls", "completed")
            if completed:
                return result
            if with_defect is not RolloutOutcome.STALLS:
                raise self._differs("completes", "failed")
            said = self._insist_on_stall(during)
            if right is not RolloutOutcome.STALLS:
                defect = Defect.DEPLOYMENT_CONFIG_STALLS
                raise KnownDefect(defect, Category.ADMISSION, said, observed=result)
        return result

    def _outcomes(self, state: NamespaceState) -> list[RolloutOutcome]:
        """Without the known defect, and with it."""
        if (during := self._deployer.running_in(state)) is None:
            return [RolloutOutcome.STALLS] * 2
        paces = self._right, self._stalling
        return [self._versions.predicted(during, pace).outcome for pace in paces]

    def _insist_on_stall(self, during: NamespaceState | None) -> str:
        """The refusal that stopped it, which must be the model's, at the model's step."""
        if during is None:
            if not self._deployer.refusal:
                raise self._differs("stalls, since its deployer pod is refused", "failed otherwise")
            return self._deployer.refusal
        if not (stall := self._versions.predicted(during, self._stalling).stall):
            raise self._differs("completes", "failed")
        asked, stalled = stall
        said = as_predicted(self._refusals, stalled, self._versions.new_pod)
        if asked not in self._steps or not said:
            expected = f"stalls at {asked.old} old and {asked.new} new pods"
            raise self._differs(expected, "failed otherwise")
        return said

    def _await_rollback(self) -> None:
        versions, watch = self._versions, self._watch
        restored = PodCounts(self._right.replicas, 0)
        for _ in watch.looks(versions.counts, running=False):
            made = versions.counts()
            is_at_rest = made == restored or (not made.new and watch.refusals())
            if versions.desired() == restored and is_at_rest:
                return
        raise ClusterError(f"the rollout failed, and was not rolled back ({watch.waited})")

    def _on_change(self, _: str, manifest: Manifest) -> None:
        if group_kind_of(manifest) == POD or self._has_failed:  # the rollback is no step
            return
        if self._steps[-1:] != [desired := self._versions.desired()]:
            self._steps.append(desired)
        self._refusals |= dict.fromkeys(each["message"] for each in failures(manifest))
        if self._versions.is_new(manifest):
            self._has_failed = annotation(manifest, PHASE) == "Failed"

    def _differs(self, expected: str, live: str) -> Disagreement:
        return WrongEnd(
            f"expected: the rollout {expected}\n    live: it {live}",
            table(self._steps, "old pods wanted", "new pods wanted"),
            *list(self._refusals)[:3],
        )
