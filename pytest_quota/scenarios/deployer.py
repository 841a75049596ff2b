"""The pod in which OpenShift rolls out one version of a DeploymentConfig."""

from collections.abc import Callable, Iterable

from ..errors import ApiError, ClusterError
from ..harness.writes.driver import NamespaceDriver
from ..judge.answers import agrees
from ..kube.waiting import Wait
from ..manifests import harmless
from ..model.manifest import Manifest, annotation, name_of
from ..model.request import Create
from ..model.state import NamespaceState
from ..model.step import step
from ..model.verdict import Admitted
from ..model.workloads import deployer_pod
from ..standins.deployment_config import PHASE
from .watch import WorkloadWatch

_LONGEST_ROLLOUT = 600


class DeployerPod:
    def __init__(
        self,
        driver: NamespaceDriver,
        watch: WorkloadWatch,
        config: Manifest,
        chosen: Callable[[Manifest], bool],
    ) -> None:
        """`chosen` tells the version's ReplicationController."""
        self._driver, self._watch, self._chosen = driver, watch, chosen
        self._pod = driver.effective(driver.here(harmless(deployer_pod(config))))
        self.refusal = ""
        """What the controller was told, if the pod was refused as the model says."""

    def running_in(self, state: NamespaceState) -> NamespaceState | None:
        """The state in which the rollout takes place. None if the pod is refused."""
        verdict = step(state, Create(self._pod))[0].verdict
        return state.put(verdict.manifest) if isinstance(verdict, Admitted) else None

    def succeeds(self) -> bool:
        """Wait until it has ended, or was rightly refused: OpenShift may never call that Failed."""
        driver, watch = self._driver, self._watch
        for quiet in Wait(driver.client.transport, _LONGEST_ROLLOUT, watch.changed):
            controller = next(filter(self._chosen, watch.controllers()), None)
            if controller is None:
                continue
            if (phase := annotation(controller, PHASE)) == "Complete":
                return True
            if quiet or phase == "Failed":
                said = watch.refusals(events=True)  # which raises if the cause is not quota
                own = [each for each in said if f'"{name_of(controller)}-deploy"' in each]
                self.refusal = as_predicted(own, driver.state, self._pod)
                if self.refusal or phase == "Failed":
                    return False
        raise ClusterError(f"the DeploymentConfig's deployer did not end in {_LONGEST_ROLLOUT} s")


def as_predicted(refusals: Iterable[str], state: NamespaceState, pod: Manifest) -> str:
    """Among a controller's refusals, the very one that the model gives this pod, if any."""
    verdicts = [each.verdict for each in step(state, Create(pod))]
    for message in refusals:
        if any(agrees(ApiError(403, {"message": message}), verdict) for verdict in verdicts):
            return message
    return ""
