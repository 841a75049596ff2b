"""A Deployment's rollout under quota, held to the model at every step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import Category, Disagreement, KnownDefect
from ..harness.status.convergence import Ceiling
from ..harness.status.diff import table
from ..harness.tolerances import Allowance
from ..harness.writes.driver import NamespaceDriver
from ..model.defects import Defect
from ..model.kinds import POD
from ..model.manifest import Manifest, dig, group_kind_of
from ..model.rollout import Mix, Rollout, RolloutOutcome
from ..simulation.lone import course
from .race_bounds import most_overrun, refused_but_charged
from .rollout import WRONG_END, RolloutResult, Versions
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
        self._at_start = self._versions.mix()
        self._steps = [(0, self._versions.desired())]
        """Each with the resourceVersion that brought it."""
        self._refusals: dict[str, None] = {}
        self._breaches: list[str] = []
        self._overruns: list[str] = []
        self._deletes = Mix(0, 0)

    def follow(self) -> RolloutResult:
        driver, watch, versions = self._driver, self._watch, self._versions
        driver.judge.insist_on_premise(
            lambda state: course(self._plan, versions.budgets(state)).outcome
        )
        predicted, first = course(self._plan, self._budgets).outcome, dict(driver.quotas.versions)
        watch.listeners.append(self._on_change)
        with driver.test.record.step(versions.begin(predicted)) as step:
            for quiet in watch.looks(lambda: (versions.mix(), versions.desired(), watch.census())):
                if self._breaches:
                    headline = f"during the rollout, {self._breaches[0]}"
                    raise Disagreement(Category.ADMISSION, headline)
                if self._is_complete() or (quiet and self._is_stalled()):
                    break
                if quiet and watch.refusals() and self._next_fits():
                    for each in filter(failures, watch.controllers()):
                        watch.wake(each)
            else:
                raise self._differs(predicted, f"made no progress ({watch.waited})")
            completed = self._is_complete()
            if completed == (predicted is RolloutOutcome.STALLS):
                raise self._differs(predicted, "completed" if completed else "stalled")
            self._refusals |= dict.fromkeys(watch.refusals(events=not self._refusals))
            steps = tuple(mix for _, mix in self._steps)
            result = RolloutResult(completed, tuple(self._refusals), steps)
            step.answer = "completed" if completed else "stalled"
            try:
                step.latency = self._settle(first)
            except KnownDefect as known:
                known.observed = result
                raise
            if self._overruns:
                defect = Defect.CREATE_DELETE_RACE
                raise KnownDefect(defect, Category.ADMISSION, self._overruns[0], observed=result)
        return result

    def _settle(self, first: Mapping[str, int]) -> float:
        driver, quotas = self._driver, len(self._driver.state.usages)
        driver.refresh()
        if self._refusals and any(self._deletes):
            asked = [self._versions.new_pod] * self._plan.replicas
            driver.expected.allow(Allowance(refused_but_charged(quotas), overcharged=asked))
        latency = driver.settle(ask=True)
        # Each release recounts, which would hide a double charge. With a refusal or a second
        # quota, admission itself is known to overcharge.
        if quotas == 1 and not self._refusals and self._versions.patch:
            for quota, after in first.items():
                self._cap(quota, after)
        return latency

    def _cap(self, quota: str, after: int) -> None:
        """No revision may show more than the old pods, and the new ones asked for by then."""
        hard, last = (
            self._driver.state.usages[quota].quota.hard,
            self._driver.quotas.versions[quota],
        )
        ends = [*(version for version, _ in self._steps[1:]), last]
        for index, until in enumerate(ends):
            asked = max(mix.new for _, mix in self._steps[: index + 1]) + self._deletes.new
            most = Mix(self._at_start.old, asked)
            used = {b.key: hard[b.key] - b.room + b.cost(most) for b in self._budgets}
            self._driver.quotas.cap(Ceiling(quota, after, until, used), "during the rollout")

    def _on_change(self, change: str, manifest: Manifest) -> None:
        """The bounds that hold at every step. Each watch is in order, so each sees true moments."""
        if group_kind_of(manifest) == POD:
            if self._watch.owns(manifest):
                self._on_pod(change, manifest)
            return
        desired, most = self._versions.desired(), self._plan.replicas + self._plan.surge
        if desired != self._steps[-1][1]:
            self._steps.append((int(manifest["metadata"]["resourceVersion"]), desired))
        if sum(desired) > max(most, sum(self._steps[0][1])):
            self._breaches.append(f"{sum(desired)} pods were wanted; the most is {most}")
        for controller in self._watch.controllers():
            self._refusals |= dict.fromkeys(each["message"] for each in failures(controller))

    def _on_pod(self, change: str, pod: Manifest) -> None:
        replicas, _, unavailable, _ = self._plan
        mix, ready = self._versions.mix(), self._watch.census()[1]
        fewest = min(replicas, sum(self._at_start)) - unavailable
        if ready < fewest:
            self._breaches.append(f"{ready} pods were ready; the fewest is {fewest}")
        if dig(self._versions.workload, "spec", "strategy", "type") == "Recreate" and all(mix):
            self._breaches.append("old and new pods existed together, despite Recreate")
        replaced = self._deletes.new + (change == "DELETED" and self._versions.is_new(pod))
        self._deletes = Mix(self._at_start.old - mix.old, replaced)
        if change != "ADDED":
            return
        excused = Mix(mix.old, max(0, mix.new - most_overrun(sum(self._deletes))))
        for budget in self._budgets:
            if not budget.admits(mix):
                (self._overruns if budget.admits(excused) else self._breaches).append(
                    f"{mix.old} old and {mix.new} new pods used {budget.cost(mix)} "
                    f"of {budget.key}, with room for {budget.room}"
                )

    def _is_complete(self) -> bool:
        end, versions = Mix(0, self._plan.replicas), self._versions
        return versions.mix() == end == self._steps[-1][1] and self._watch.census()[1] == end.new

    def _is_stalled(self) -> bool:
        """The controller has no move left, and quota has refused the pod that would give it one."""
        mix, desired = self._versions.mix(), self._versions.desired()
        (pods, ready), plan = self._watch.census(), self._plan
        return (
            pods == ready
            and mix.old == desired.old == max(0, plan.replicas - plan.unavailable - mix.new)
            and mix.new < desired.new
            and not self._next_fits()
            and any("exceeded quota" in each for each in self._watch.refusals())
        )

    def _next_fits(self) -> bool:
        old, new = self._versions.mix()
        return all(budget.admits(Mix(old, new + 1)) for budget in self._budgets)

    def _differs(self, predicted: RolloutOutcome, live: str) -> Disagreement:
        expected = "stalls" if predicted is RolloutOutcome.STALLS else "completes"
        rows = [("pods", *self._versions.mix()), ("wanted", *self._versions.desired())]
        return Disagreement(
            Category.ADMISSION,
            WRONG_END,
            f"expected: the rollout {expected}\n    live: it {live}",
            table(rows, "", "old", "new"),
            *(f"the new ReplicaSet says: {each}" for each in self._watch.refusals()),
        )
