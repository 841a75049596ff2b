"""A stand-in for OpenShift's DeploymentConfig controller.

It makes a ReplicationController and a deployer pod for each version, and rolls back one that fails.
The rollout itself, where the bug lives, is done by OpenShift's real deployer.
"""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Thread

from ..errors import ApiError, ClusterError
from ..kube.client import Client
from ..kube.informer import Informer
from ..kube.waiting import Wait
from ..manifests import container, manifest, pod
from ..model.kinds import DEPLOYMENT_CONFIG, REPLICATION_CONTROLLER, Kind
from ..model.manifest import Manifest, annotation, dig, merged, name_of
from .definitions import served
from .deployer import Deployer

KIND = Kind("apps.openshift.io/v1", DEPLOYMENT_CONFIG.kind, "deploymentconfigs")
PHASE = "openshift.io/deployment.phase"
_CONFIG = "openshift.io/deployment-config.name"
_VERSION = "openshift.io/deployment-config.latest-version"
_ENCODED = "openshift.io/encoded-deployment-config"
_TIMEOUT = {"timeoutSeconds": 600}


@contextmanager
def deployment_configs(client: Client, deployer: Deployer) -> Iterator[None]:
    def reconcile(config: Manifest) -> None:
        with suppress(ClusterError):  # the test is over, and its namespace is going
            _Generation(knowing, deployer, _with_defaults(config)).reconcile()

    def on_change(change: str, config: Manifest) -> None:
        seen = dig(config, "status", "observedGeneration")
        if change != "DELETED" and seen != config["metadata"]["generation"]:
            Thread(target=reconcile, args=(config,), name="deployer", daemon=True).start()

    with (
        served(client, KIND) as knowing,
        closing(Informer(knowing, DEPLOYMENT_CONFIG, "", on_change)),
    ):
        yield


class _Generation:
    """One generation of a DeploymentConfig."""

    def __init__(self, client: Client, deployer: Deployer, config: Manifest) -> None:
        self._client, self._deployer, self._config = client, deployer, config
        self._namespace, self._spec = config["metadata"]["namespace"], config["spec"]

    def reconcile(self) -> None:
        """Only a change of the template makes a new version."""
        earlier = self._controllers()
        active = [each for each in earlier if annotation(each, PHASE) == "Complete"][-1:]
        latest = json.loads(annotation(earlier[-1], _ENCODED) or "{}") if earlier else {}
        if dig(latest, "spec", "template") == self._spec["template"]:
            self._restore(active)
            self._observe(len(earlier))
            return
        version = len(earlier) + 1
        controller = self._client.create(_controller(self._config, version))
        self._observe(version)
        done = self._roll_out(controller, version, is_first=not active)
        self._annotate(controller, "Complete" if done else "Failed")
        if not done:
            self._client.patch(controller, {"spec": {"replicas": 0}})
            self._restore(active if self._is_latest(version) else [])

    def _roll_out(self, controller: Manifest, version: int, *, is_first: bool) -> bool:
        if not (stored := self._start_deployer_pod(controller, version)):
            return False
        self._annotate(controller, "Running")
        if is_first:  # it has nothing to replace, and the deployer would only add seconds
            self._restore([controller])
        done = is_first or self._deployer.roll_out(self._namespace, name_of(controller))
        phase = "Succeeded" if done else "Failed"
        self._client.patch(stored, {"status": {"phase": phase}}, "status")
        return done

    def _start_deployer_pod(self, controller: Manifest, version: int) -> Manifest | None:
        """It runs nothing, but takes the room that OpenShift's takes."""
        strategy, told = self._spec["strategy"], set()
        wanted = pod(
            container() | {"resources": strategy.get("resources") or {}},
            name=f"{name_of(controller)}-deploy",
            activeDeadlineSeconds=strategy["activeDeadlineSeconds"],
            restartPolicy="Never",
        )
        metadata = {"namespace": self._namespace, "ownerReferences": [_reference(controller)]}
        parameters = strategy.get("rollingParams") or strategy.get("recreateParams") or {}
        for _ in Wait(self._client.transport, parameters.get("timeoutSeconds", 0)):
            if not self._is_latest(version):
                break
            try:
                return self._client.create(merged(wanted, {"metadata": metadata}))
            except ApiError as error:
                if error.message not in told:
                    told.add(error.message)
                    self._warn(f"Error creating deployer pod: {error.message}")
        return None

    def _controllers(self) -> list[Manifest]:
        listed = self._client.list(REPLICATION_CONTROLLER, self._namespace)
        own = [e for e in listed if dig(e, "metadata", "labels", _CONFIG) == name_of(self._config)]
        return sorted(own, key=lambda each: int(annotation(each, _VERSION) or 0))

    def _is_latest(self, version: int) -> bool:
        return bool(dig(self._client.read(self._config), "status", "latestVersion") == version)

    def _observe(self, version: int) -> None:
        generation = self._config["metadata"]["generation"]
        status = {"observedGeneration": generation, "latestVersion": version}
        self._client.patch(self._config, {"status": status}, "status")

    def _restore(self, controllers: list[Manifest]) -> None:
        for controller in controllers:
            self._client.patch(controller, {"spec": {"replicas": self._spec["replicas"]}})

    def _annotate(self, controller: Manifest, phase: str) -> None:
        self._client.patch(controller, {"metadata": {"annotations": {PHASE: phase}}})

    def _warn(self, message: str) -> None:
        here = {"namespace": self._namespace}
        subject = _reference(self._config) | here
        fields = {"type": "Warning", "reason": "FailedCreate", "message": message}
        event = manifest("v1", "Event", involvedObject=subject, **fields)
        self._client.create(event | {"metadata": here | {"generateName": "deployer-"}})


def _reference(stored: Manifest) -> Manifest:
    kind = {key: stored[key] for key in ("apiVersion", "kind")}
    return kind | {"name": name_of(stored), "uid": stored["metadata"]["uid"]}


def _controller(config: Manifest, version: int) -> Manifest:
    spec, name = config["spec"], f"{name_of(config)}-{version}"
    metadata = {
        "name": name,
        "namespace": config["metadata"]["namespace"],
        "ownerReferences": [_reference(config) | {"controller": True}],
        "labels": {_CONFIG: name_of(config)},
        "annotations": {
            PHASE: "New",
            _VERSION: str(version),
            _ENCODED: json.dumps(config),
            "kubectl.kubernetes.io/desired-replicas": str(spec["replicas"]),
        },
    }
    own = {"deployment": name}
    wanted = {
        "replicas": 0,
        "selector": spec["selector"] | own,
        "template": merged(spec["template"], {"metadata": {"labels": own}}),
    }
    return manifest("v1", "ReplicationController", metadata=metadata, spec=wanted)


def _with_defaults(config: Manifest) -> Manifest:
    """What OpenShift's API server fills in. Its deployer fills in nothing."""
    kind = dig(config, "spec", "strategy", "type") or "Rolling"
    strategy: Manifest = {"type": kind, "activeDeadlineSeconds": 6 * 3600}
    if kind == "Recreate":
        strategy["recreateParams"] = _TIMEOUT
    elif kind == "Rolling":
        given = dig(config, "spec", "strategy", "rollingParams") or {}
        pace = ("maxSurge", "maxUnavailable")
        rest = "25%" if all(given.get(key) in (None, 0, "0%") for key in pace) else 0
        periods = {"intervalSeconds": 1, "updatePeriodSeconds": 1}
        strategy["rollingParams"] = _TIMEOUT | periods | dict.fromkeys(pace, rest)
    spec = merged({"replicas": 0, "strategy": strategy}, config["spec"])
    spec["selector"] = spec.get("selector") or dig(spec, "template", "metadata", "labels") or {}
    return config | {"spec": spec}
