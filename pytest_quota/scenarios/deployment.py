"""A Deployment's rollout under quota, held to the model at every step."""

from collections.abc import Mapping
from typing import Any

from ..errors import Category, Disagreement, KnownDefect
from ..harness.writes.driver import NamespaceDriver
from ..model.defects import Defect
from ..model.kinds import POD
from ..model.manifest import Manifest, dig, group_kind_of
from ..model.rollout import PodCounts, Rollout, RolloutOutcome
from .rollout import FollowedRollout, RolloutResult
from .watch import WorkloadWatch, failures


class DeploymentRollout(FollowedRollout):
    def __init__(
        self,
        driver: NamespaceDriver,
        watch: WorkloadWatch,
        workload: Manifest,
        patch: Mapping[str, Any] | None,
    ) -> None:
        super().__init__(driver, watch, workload, patch)
        self._plan = Rollout.read(self.workload, driver.state.context.rules)
        self._budgets = self.budgets(driver.state)
        self._at_start = self.counts()
        self._steps = [self.desired()]
        self._breaches: list[str] = []

    def follow(self) -> RolloutResult:
        driver, watch = self._driver, self._watch
        driver.interference.skip_if_decisive(
            lambda state: self.predicted(state, self._plan).outcome
        )
        predicted, ending = self.predicted(driver.state, self._plan).outcome, ""
        watch.listeners.append(self._on_change)
        with driver.test.record.step(self.begin(predicted)) as step:
            for quiet in watch.until_stuck(
                lambda: (self.counts(), self.desired(), watch.readiness())
            ):
                if self._breaches:
                    headline = f"during the rollout, {self._breaches[0]}"
                    raise Disagreement(Category.ADMISSION, headline)
                if self._is_complete() or (quiet and self._is_stalled()):
                    break
                if quiet and watch.refusals() and self._next_fits(self.counts()):
                    driver.settle()  # or a charge that a known defect has left keeps it waiting
                    for each in filter(failures, watch.controllers()):
                        watch.end_back_off(each)
            else:
                ending = f"made no progress ({watch.waited})"
            completed = self._is_complete()
            if not ending and completed == (predicted is RolloutOutcome.STALLS):
                ending = "completed" if completed else "stalled"
            self._refusals |= dict.fromkeys(watch.refusals(events=not self._refusals))
            result = self.result(completed)
            step.answer = "completed" if completed else "stalled"
            try:  # first, since a rollout that passed the limit can complete where it should not
                step.latency = driver.settle(refresh=True)
            except KnownDefect as known:
                known.observed = result
                if not ending or (completed and known.defect is Defect.CREATE_DELETE_RACE):
                    raise
            if ending:
                stalls = predicted is RolloutOutcome.STALLS
                raise self.differs("stalls" if stalls else "completes", ending)
        return result

    def _on_change(self, _: str, manifest: Manifest) -> None:
        """The bounds that hold at every step. Each watch is in order, so each sees true moments."""
        if group_kind_of(manifest) == POD:
            if self._watch.owns(manifest):
                self._on_pod()
            return
        desired, most = self.desired(), self._plan.replicas + self._plan.surge
        self.note_progress()
        if sum(desired) > max(most, sum(self._steps[0])):
            self._breaches.append(f"{sum(desired)} pods were wanted; the most is {most}")

    def _on_pod(self) -> None:
        replicas, _, unavailable, _ = self._plan
        counts, ready = self.counts(), self._watch.readiness()[1]
        fewest = min(replicas, sum(self._at_start)) - unavailable
        if ready < fewest:
            self._breaches.append(f"{ready} pods were ready; the fewest is {fewest}")
        if dig(self.workload, "spec", "strategy", "type") == "Recreate" and all(counts):
            self._breaches.append("old and new pods existed together, despite Recreate")

    def _is_complete(self) -> bool:
        end = PodCounts(0, self._plan.replicas)
        return self.counts() == end == self._steps[-1] and self._watch.readiness()[1] == end.new

    def _is_stalled(self) -> bool:
        """The controller has no move left, and quota has refused the pod that would give it one."""
        counts, desired = self.counts(), self.desired()
        (pods, ready), plan = self._watch.readiness(), self._plan
        return (
            pods == ready
            and counts.old == desired.old == max(0, plan.replicas - plan.unavailable - counts.new)
            and counts.new < desired.new
            and not self._next_fits(counts)  # of the same moment, though the watch goes on
            and any("exceeded quota" in each for each in self._watch.refusals())
        )

    def _next_fits(self, counts: PodCounts) -> bool:
        old, new = counts
        return all(budget.admits(PodCounts(old, new + 1)) for budget in self._budgets)
