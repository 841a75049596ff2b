"""A Deployment's rollout under quota, held to the model at every step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import Category, Disagreement, KnownDefect
from ..harness.writes.driver import NamespaceDriver
from ..judge.tables import table
from ..model.defects import Defect
from ..model.kinds import POD
from ..model.manifest import Manifest, dig, group_kind_of
from ..model.rollout import PodCounts, Rollout, RolloutOutcome
from .rollout import RolloutResult, Versions, WrongEnd
from .watch import WorkloadWatch, failures


class DeploymentRollout:
    def __init__(
        self,
        driver: NamespaceDriver,
        watch: WorkloadWatch,
        workload: Manifest,
        patch: Mapping[str, Any] | None,
    ) -> None:
        self._driver, self._watch = driver, watch
        self._versions = Versions(driver, watch, workload, patch)
        self._plan = Rollout.read(self._versions.workload, driver.state.context.rules)
        self._budgets = self._versions.budgets(driver.state)
        self._at_start = self._versions.counts()
        self._steps = [self._versions.desired()]
        self._refusals: dict[str, None] = {}
        self._breaches: list[str] = []

    def follow(self) -> RolloutResult:
        driver, watch, versions = self._driver, self._watch, self._versions
        driver.obstacles.insist_on_premise(
            lambda state: versions.predicted(state, self._plan).outcome
        )
        predicted, ending = versions.predicted(driver.state, self._plan).outcome, ""
        watch.listeners.append(self._on_change)
        with driver.test.record.step(versions.begin(predicted)) as step:
            for quiet in watch.looks(
                lambda: (versions.counts(), versions.desired(), watch.census())
            ):
                if self._breaches:
                    headline = f"during the rollout, {self._breaches[0]}"
                    raise Disagreement(Category.ADMISSION, headline)
                if self._is_complete() or (quiet and self._is_stalled()):
                    break
                if quiet and watch.refusals() and self._next_fits():
                    driver.settle()  # or a charge that a known defect has left keeps it waiting
                    for each in filter(failures, watch.controllers()):
                        watch.wake(each)
            else:
                ending = f"made no progress ({watch.waited})"
            completed = self._is_complete()
            if not ending and completed == (predicted is RolloutOutcome.STALLS):
                ending = "completed" if completed else "stalled"
            self._refusals |= dict.fromkeys(watch.refusals(events=not self._refusals))
            result = RolloutResult(completed, tuple(self._refusals), tuple(self._steps))
            step.answer = "completed" if completed else "stalled"
            try:  # first, since a rollout that passed the limit can complete where it should not
                driver.refresh()
                step.latency = driver.settle()
            except KnownDefect as known:
                known.observed = result
                if not ending or (completed and known.defect is Defect.CREATE_DELETE_RACE):
                    raise
            if ending:
                raise self._differs(predicted, ending)
        return result

    def _on_change(self, _: str, manifest: Manifest) -> None:
        """The bounds that hold at every step. Each watch is in order, so each sees true moments."""
        if group_kind_of(manifest) == POD:
            if self._watch.owns(manifest):
                self._on_pod()
            return
        desired, most = self._versions.desired(), self._plan.replicas + self._plan.surge
        if desired != self._steps[-1]:
            self._steps.append(desired)
        if sum(desired) > max(most, sum(self._steps[0])):
            self._breaches.append(f"{sum(desired)} pods were wanted; the most is {most}")
        for controller in self._watch.controllers():
            self._refusals |= dict.fromkeys(each["message"] for each in failures(controller))

    def _on_pod(self) -> None:
        replicas, _, unavailable, _ = self._plan
        counts, ready = self._versions.counts(), self._watch.census()[1]
        fewest = min(replicas, sum(self._at_start)) - unavailable
        if ready < fewest:
            self._breaches.append(f"{ready} pods were ready; the fewest is {fewest}")
        if dig(self._versions.workload, "spec", "strategy", "type") == "Recreate" and all(counts):
            self._breaches.append("old and new pods existed together, despite Recreate")

    def _is_complete(self) -> bool:
        end, versions = PodCounts(0, self._plan.replicas), self._versions
        return versions.counts() == end == self._steps[-1] and self._watch.census()[1] == end.new

    def _is_stalled(self) -> bool:
        """The controller has no move left, and quota has refused the pod that would give it one."""
        counts, desired = self._versions.counts(), self._versions.desired()
        (pods, ready), plan = self._watch.census(), self._plan
        return (
            pods == ready
            and counts.old == desired.old == max(0, plan.replicas - plan.unavailable - counts.new)
            and counts.new < desired.new
            and not self._next_fits()
            and any("exceeded quota" in each for each in self._watch.refusals())
        )

    def _next_fits(self) -> bool:
        old, new = self._versions.counts()
        return all(budget.admits(PodCounts(old, new + 1)) for budget in self._budgets)

    def _differs(self, predicted: RolloutOutcome, live: str) -> Disagreement:
        expected = "stalls" if predicted is RolloutOutcome.STALLS else "completes"
        rows = [("pods", *self._versions.counts()), ("wanted", *self._versions.desired())]
        return WrongEnd(
            f"expected: the rollout {expected}\n    live: it {live}",
            table(rows, "", "old", "new"),
            *(f"the new ReplicaSet says: {each}" for each in self._watch.refusals()),
        )
