"""A DeploymentConfig's rollout under quota."""

from collections.abc import Mapping
from typing import Any

from ..errors import Category, ClusterError, KnownDefect
from ..harness.writes.driver import NamespaceDriver
from ..model.defects import Defect
from ..model.kinds import POD
from ..model.manifest import Manifest, annotation, group_kind_of
from ..model.rollout import PodCounts, Rollout, RolloutOutcome
from ..model.state import NamespaceState
from ..standins.deployment_config import PHASE
from .deployer import DeployerPod, as_predicted
from .rollout import FollowedRollout, RolloutResult
from .watch import WorkloadWatch


class DeploymentConfigRollout(FollowedRollout):
    def __init__(
        self,
        driver: NamespaceDriver,
        watch: WorkloadWatch,
        workload: Manifest,
        patch: Mapping[str, Any] | None,
    ) -> None:
        # A rollout that failed has been rolled back, so there is never one to go on with.
        super().__init__(driver, watch, workload, patch or {})
        self._deployer = DeployerPod(driver, watch, self.workload, self.is_new)
        rules = driver.state.context.rules
        self._right, self._stalling = (
            Rollout.read(self.workload, each)
            for each in (rules, rules.with_defects(Defect.DEPLOYMENT_CONFIG_STALLS))
        )
        self._has_failed = False

    def follow(self) -> RolloutResult:
        """A stall that a Deployment with the same figures would not have is the known defect."""
        driver = self._driver
        driver.interference.skip_if_decisive(self._outcomes)
        during = self._deployer.running_in(driver.state)
        right, with_defect = self._outcomes(driver.state)
        self._watch.listeners.append(self._on_change)
        with driver.test.record.step(self.begin(right)) as step:
            completed = self._deployer.succeeds()
            if self._deployer.refusal:
                self._refusals[self._deployer.refusal] = None
            elif not completed:
                self._await_rollback()
            result = self.result(completed)
            step.answer = ", then ".join(
                f"{old} old and {new} new pods" for old, new in result.steps
            )
            step.latency = driver.settle(refresh=True)
            if completed and right is RolloutOutcome.STALLS:
                raise self.differs("stalls", "completed")
            if completed:
                return result
            if with_defect is not RolloutOutcome.STALLS:
                raise self.differs("completes", "failed")
            said = self._refusal_that_stalled(during)
            if right is not RolloutOutcome.STALLS:
                defect = Defect.DEPLOYMENT_CONFIG_STALLS
                raise KnownDefect(defect, Category.ADMISSION, said, observed=result)
        return result

    def _outcomes(self, state: NamespaceState) -> list[RolloutOutcome]:
        """Without the known defect, and with it."""
        if (during := self._deployer.running_in(state)) is None:
            return [RolloutOutcome.STALLS] * 2
        paces = self._right, self._stalling
        return [self.predicted(during, pace).outcome for pace in paces]

    def _refusal_that_stalled(self, during: NamespaceState | None) -> str:
        """The refusal that stopped it, which must be the model's, at the model's step."""
        if during is None:
            if not self._deployer.refusal:
                raise self.differs("stalls, since its deployer pod is refused", "failed otherwise")
            return self._deployer.refusal
        if not (stall := self.predicted(during, self._stalling).stall):
            raise self.differs("completes", "failed")
        asked, stalled = stall
        said = as_predicted(self._refusals, stalled, self.new_pod)
        if asked not in self._steps or not said:
            expected = f"stalls at {asked.old} old and {asked.new} new pods"
            raise self.differs(expected, "failed otherwise")
        return said

    def _await_rollback(self) -> None:
        watch, restored = self._watch, PodCounts(self._right.replicas, 0)
        for _ in watch.until_stuck(self.counts, running=False):
            made = self.counts()
            is_at_rest = made == restored or (not made.new and watch.refusals())
            if self.desired() == restored and is_at_rest:
                return
        raise ClusterError(f"the rollout failed, and was not rolled back ({watch.waited})")

    def _on_change(self, _: str, manifest: Manifest) -> None:
        if group_kind_of(manifest) == POD or self._has_failed:  # the rollback is no step
            return
        self.note_progress()
        if self.is_new(manifest):
            self._has_failed = annotation(manifest, PHASE) == "Failed"
