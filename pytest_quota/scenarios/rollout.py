"""What the rollouts of Deployments and DeploymentConfigs share."""

from collections.abc import Mapping
from contextlib import suppress
from secrets import token_hex
from typing import Any, NamedTuple

from ..errors import Category, ClusterError, Disagreement, Lacking, Refused
from ..harness.record import Step
from ..harness.writes.driver import NamespaceDriver
from ..judge.tables import table
from ..labels import VERSION
from ..model.manifest import Manifest, dig, merged, ref_of
from ..model.rollout import Budget, PodCounts, Rollout, RolloutOutcome, budgets
from ..model.state import NamespaceState
from ..model.workloads import pod_of
from ..simulation.lone import LoneRollout, rollout_of
from .watch import WorkloadWatch, failures

WRONG_END = "the rollout did not end as the model expects"


class WrongEnd(Disagreement):
    """It stalled where it should complete, or the reverse, whatever it did on its way."""

    def __init__(self, *paragraphs: str) -> None:
        super().__init__(Category.ADMISSION, WRONG_END, *paragraphs)


class RolloutResult(NamedTuple):
    """What the cluster did."""

    completed: bool
    """If not, quota refuses the pod that it needs to go on."""
    refusals: tuple[str, ...]
    """Each different refusal that its controller met."""
    steps: tuple[PodCounts, ...]
    """The numbers of old and of new pods that it asked for, each time they changed."""


class FollowedRollout:
    """A workload before and after a change, and what its controller has done so far."""

    def __init__(
        self,
        driver: NamespaceDriver,
        watch: WorkloadWatch,
        workload: Manifest,
        patch: Mapping[str, Any] | None,
    ) -> None:
        """Without a patch, a rollout that has stalled goes on. If none has, the pods restart."""
        self._driver, self._watch = driver, watch
        self._steps: list[PodCounts] = []
        self._refusals: dict[str, None] = {}
        live = driver.get(workload)
        self._version = dig(live, "spec", "template", "metadata", "labels", VERSION)
        unfinished = self._version and not all(map(self.is_new, watch.pods()))
        self.patch: Manifest | None = None
        if patch is not None or not unfinished:
            self._version = token_hex(4)
            marked = {"spec": {"template": {"metadata": {"labels": {VERSION: self._version}}}}}
            self.patch = _combined(dict(patch or {}), marked)
        self.workload = merged(live, self.patch or {})
        sent = merged(pod_of(self.workload), {"metadata": {"name": None, "generateName": "pod-"}})
        # As a serial control before anything races, admission must give the model's verdict on it.
        # A platform's quota may refuse it too: whether that decides the rollout is asked later.
        with suppress(Refused, Lacking):
            driver.create(sent, dry_run=True)
        self.new_pod = driver.as_admitted(driver.effective(driver.addressed(sent)))
        self.old_pod = next((pod for pod in watch.pods() if not self.is_new(pod)), self.new_pod)
        if not all(dig(pod, "status", "phase") == "Running" for pod in watch.pods()) and self.patch:
            raise ClusterError(f"{ref_of(workload)} has pods that do not run: create it with run()")
        driver.settler.refresh()

    def is_new(self, manifest: Manifest) -> bool:
        """Of a pod, or of the ReplicaSet or ReplicationController that makes it."""
        holder = dig(manifest, "spec", "template") or manifest
        return bool(dig(holder, "metadata", "labels", VERSION) == self._version)

    def counts(self) -> PodCounts:
        ages = [self.is_new(pod) for pod in self._watch.pods()]
        return PodCounts(ages.count(False), ages.count(True))

    def desired(self) -> PodCounts:
        sizes = [
            (self.is_new(each), each["spec"]["replicas"]) for each in self._watch.controllers()
        ]
        return PodCounts(*(sum(size for new, size in sizes if new == age) for age in (False, True)))

    def budgets(self, state: NamespaceState) -> list[Budget]:
        return budgets(self._without_pods(state), self.old_pod, self.new_pod)

    def predicted(self, state: NamespaceState, pace: Rollout) -> LoneRollout:
        return rollout_of(self._without_pods(state), pace, self.old_pod, self.new_pod)

    def _without_pods(self, state: NamespaceState) -> NamespaceState:
        for pod in filter(self._watch.owns, state.all_of(ref_of(self.new_pod).group_kind)):
            state = state.without(ref_of(pod))
        return state

    def begin(self, predicted: RolloutOutcome) -> Step:
        if self.patch:
            self._driver.patch(self.workload, self.patch, settle=False)
        kind, name = ref_of(self.workload)
        title = f"follow the rollout (expected: {predicted.value})"
        outcome = {"completes": int(predicted is not RolloutOutcome.STALLS)}
        return Step(title, "rollout", self._driver.name, kind, name, outcome=outcome)

    def note_progress(self) -> None:
        if self._steps[-1:] != [desired := self.desired()]:
            self._steps.append(desired)
        for controller in self._watch.controllers():
            self._refusals |= dict.fromkeys(each["message"] for each in failures(controller))

    def result(self, completed: bool) -> RolloutResult:
        return RolloutResult(completed, tuple(self._refusals), tuple(self._steps))

    def differs(self, expected: str, live: str) -> WrongEnd:
        rows = [*(("wanted", *each) for each in self._steps), ("pods at the end", *self.counts())]
        return WrongEnd(
            f"expected: the rollout {expected}\n    live: it {live}",
            table(rows, "", "old", "new"),
            *(f"its controller was told: {each}" for each in list(self._refusals)[-3:]),
        )


def _combined(first: Manifest, second: Manifest) -> Manifest:
    """Two merge patches as one. Merging them would drop the nulls of the first."""
    both = {
        key: _combined(first[key], value) if isinstance(first.get(key), dict) else value
        for key, value in second.items()
    }
    return first | both
