"""Waiting until a controller has made the pods that fit, and was refused any more."""

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import Category, Disagreement, KnownDefect
from ..harness.record import Step
from ..harness.writes.driver import NamespaceDriver
from ..judge.tables import table
from ..model.kinds import (
    CRON_JOB,
    DEPLOYMENT,
    DEPLOYMENT_CONFIG,
    JOB,
    POD,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    VOLUME_CLAIM,
)
from ..model.manifest import Manifest, dig, group_kind_of, items, name_of, ref_of
from ..model.rollout import PodCounts
from ..model.state import NamespaceState
from ..model.workloads import owner_of, pod_of, wanted_pods
from ..simulation.lone import pods_that_fit
from .watch import WorkloadWatch, failures

_KEEP_A_CONDITION = (REPLICA_SET, REPLICATION_CONTROLLER, DEPLOYMENT, DEPLOYMENT_CONFIG)


class Pods(NamedTuple):
    """Where a workload's controller has come to rest."""

    made: int
    wanted: int
    refusal: str = ""
    """What the controller was last told, if it is blocked."""

    @property
    def blocked(self) -> bool:
        return self.made < self.wanted


def wait_for_pods(driver: NamespaceDriver, workload: Manifest, *, ready: bool = False) -> Pods:
    """The controller must have made exactly as many as fit in the model."""
    kind, name = ref_of(workload)
    step = Step(f"wait for the pods of {ref_of(workload)}", "wait", driver.name, kind, name)
    with driver.test.record.step(step), WorkloadWatch(driver, workload) as watch:
        rest = None
        for quiet in watch.until_stuck(watch.readiness, running=ready):
            pods, (_, running) = _at_rest(driver, workload, watch, patient=ready), watch.readiness()
            if pods is None or (ready and running < pods.made):
                continue
            # First, since a known defect can explain a wrong number.
            rest, latency = pods, driver.settle(refresh=True)
            driver.interference.skip_if_decisive(
                lambda state: _fitting(driver, workload, watch, state, pods)  # noqa: B023
            )
            fitting = _fitting(driver, workload, watch, driver.state, pods)
            step.outcome = {"pods": fitting, "ready": fitting if ready else 0}
            if pods.made == fitting:
                step.answer = f"{pods.made} of {pods.wanted}"
                step.latency = latency
                return pods
            if quiet and pods.made < fitting:
                for controller in filter(failures, watch.controllers()):
                    watch.end_back_off(controller)
        raise _difference(driver, workload, watch, rest, patient=ready)


def _difference(
    driver: NamespaceDriver,
    workload: Manifest,
    watch: WorkloadWatch,
    rest: Pods | None,
    *,
    patient: bool,
) -> Disagreement:
    """The judge never sees a controller's refusals, so their known defects are looked for here."""
    made, state, rules = len(watch.pods()), driver.state, driver.state.context.rules
    pods = rest or Pods(made, _wanted(watch, patient=patient))
    fitting = _fitting(driver, workload, watch, state, pods)
    told = (f"the controller was told: {each}" for each in watch.refusals(events=True)[-1:])
    evidence = [table([("pods", fitting, made)], "", "expected", "live"), *told]
    for defect in rules.known_defects if rest and rest.made == made != fitting else ():
        if made == _fitting(driver, workload, watch, state.under(rules.with_defects(defect)), pods):
            return KnownDefect(defect, Category.ADMISSION, *evidence, observed=pods)
    is_short = made < fitting
    why = "pods that fit were not made" if is_short else "the controller did not stop at the quota"
    return Disagreement(Category.ADMISSION, f"{why} ({watch.waited})", *evidence)


def await_controllers(driver: NamespaceDriver) -> None:
    """Give the controllers of the test's workloads the timeout to come to rest. Judge nothing."""
    for workload in driver.workloads.values():
        if group_kind_of(workload) != CRON_JOB:
            with WorkloadWatch(driver, workload) as watch:
                for _ in driver.test.worker.timeouts.wait(watch.changed, pause=0.05):
                    if _at_rest(driver, workload, watch, patient=False):
                        break


def _at_rest(
    driver: NamespaceDriver, workload: Manifest, watch: WorkloadWatch, *, patient: bool
) -> Pods | None:
    """Nothing while the controller has yet to act. If `patient`, its pods will get ready."""
    kind, made = group_kind_of(workload), len(watch.pods())
    live = driver.client.read(workload)
    if live is None:
        return None if made else Pods(0, 0)
    controllers = watch.controllers()
    if kind not in (POD, JOB) and not all(map(_has_seen_its_spec, (live, *controllers))):
        return None
    if not _is_delivered(live, controllers, driver):
        return None
    wanted = _wanted(watch, patient=patient) if kind != DEPLOYMENT_CONFIG else wanted_pods(live)
    if made >= wanted:
        return Pods(made, wanted) if made == wanted and not watch.refusals() else None
    refusals = watch.refusals(events=kind not in _KEEP_A_CONDITION)
    return Pods(made, wanted, refusals[-1]) if refusals else None


def _is_delivered(live: Manifest, watched: Sequence[Manifest], driver: NamespaceDriver) -> bool:
    """Whether the watch has caught up with the workload's latest spec."""
    kind = group_kind_of(live)
    if kind == DEPLOYMENT:
        listed = driver.client.list(REPLICA_SET, driver.name)
        current = [each for each in listed if owner_of(each) == ref_of(live)]
    else:
        current = list(watched) if kind == DEPLOYMENT_CONFIG else [live]

    def generations(found: Sequence[Manifest]) -> dict[str, object]:
        return {name_of(each): each["metadata"].get("generation") for each in found}

    return generations(current) == generations(watched)


def _has_seen_its_spec(controller: Manifest) -> bool:
    seen = dig(controller, "status", "observedGeneration") or 0
    return bool(seen >= controller["metadata"]["generation"])


def _wanted(watch: WorkloadWatch, *, patient: bool) -> int:
    def of(controller: Manifest) -> int:
        kind, status = group_kind_of(controller), controller.get("status") or {}
        if kind == POD:
            return len(watch.pods())
        most = wanted_pods(controller)
        if kind == JOB:
            ended = any(c["type"] in ("Complete", "Failed") for c in items(status, "conditions"))
            completions = controller["spec"].get("completions") or most
            return 0 if ended else min(most, completions - status.get("succeeded", 0))
        ordered = dig(controller, "spec", "podManagementPolicy") == "OrderedReady"
        return min(most, watch.readiness()[1] + 1) if ordered and not patient else most

    return sum(map(of, watch.controllers()))


def _fitting(
    driver: NamespaceDriver,
    workload: Manifest,
    watch: WorkloadWatch,
    state: NamespaceState,
    pods: Pods,
) -> int:
    """The pods from before the test's last write stay, whatever it changed. The rest must fit."""
    if group_kind_of(workload) == POD or not (live := driver.client.read(workload)):
        return pods.wanted
    earlier = driver.before_last_write
    made = [m for kind in (POD, VOLUME_CLAIM) for m in state.all_of(kind) if watch.owns(m)]
    undone = [each for each in made if not earlier.get(ref_of(each))]
    kept = min(pods.wanted, sum(bool(earlier.get(ref_of(pod))) for pod in watch.pods()))
    pod, counts = driver.effective(driver.here(pod_of(live))), PodCounts(kept, pods.wanted - kept)
    return pods_that_fit(state, driver.cluster_usages(), live, pod, counts, undone)
