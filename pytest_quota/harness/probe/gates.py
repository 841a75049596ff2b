"""Which feature gates are on. A release only gives the defaults, so we ask by dry run."""

import re
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from urllib3.exceptions import HTTPError

from ...errors import ApiError
from ...kube.client import Client
from ...kube.discovery import Discovery
from ...labels import RUN
from ...manifests import container, device_claim, manifest, pod, resized, sidecar, volume_claim
from ...model.kinds import DEVICE_CLAIM
from ...model.manifest import Manifest, dig, items, merged
from ...model.pods import container_total
from ...model.resources import SIDES, as_text
from ...model.rules import Gate, Rules
from ...model.unmet import unmet_gates
from ..scheduling import gated

_TINY = {"cpu": "100m", "memory": "64Mi"}
_ENABLED = re.compile(r'^kubernetes_feature_enabled\{name="(\w+)".*\} 1$', re.MULTILINE)
_POLICY = [{"resourceName": "cpu", "restartPolicy": "NotRequired"}]
_ALTERNATIVES = {"firstAvailable": [{"name": "only", "deviceClassName": "probe"}]}
_MAPPING = {"containerName": "app-0", "resourceName": "cpu", "requestName": "probe"}
_CLAIM = {"resourceClaimName": "probe", "requestMappings": [_MAPPING]}
_tiny_pod = partial(pod, requests=_TINY, limits=_TINY)


def probe_rules(client: Client, discovery: Discovery, namespace: str, run_id: str) -> Rules:
    """A gate whose probe is refused is taken to be at its default.

    A locked gate is not probed: a server that drops the field then is simply wrong.
    """
    rules = Rules.of_server(discovery.version, discovery.emulation_minor)
    gates = set(rules.gates)
    with closing(_GateProbes(client, namespace, run_id)) as probes:
        for gate in rules.optional_gates:
            with suppress(ApiError):
                is_on = probes.evidence_of(gate, default=gate in gates)
                gates = gates | {gate} if is_on else gates - {gate}
    enabled = _enabled_gates(client) if rules.is_newer_than_the_model else ()
    return replace(rules, gates=frozenset(gates), unmet_gates=unmet_gates(enabled, rules.release))


def _enabled_gates(client: Client) -> list[str]:
    """Only the server's metrics name gates that we do not know, and few users may read them."""
    with suppress(ApiError, HTTPError):
        metrics = client.transport.stream("/metrics", {}, {"Accept": "text/plain"}).data
        return _ENABLED.findall(metrics.decode(errors="replace"))
    return []


class _GateProbes:
    """Asks what the server would store. Only what concerns an existing pod needs a real one."""

    def __init__(self, client: Client, namespace: str, run_id: str) -> None:
        self._client = client
        self._metadata = {"namespace": namespace, "labels": {RUN: run_id}}
        self._pod: Manifest | None = None

    def evidence_of(self, gate: Gate, default: bool) -> object:
        """Something true if the gate is on. With its gate off, the server drops most fields."""
        match gate:
            case Gate.SIDECARS:
                spec = self._pod_spec(_tiny_pod(init=[sidecar(_TINY, _TINY)]))
                return any(each.get("restartPolicy") for each in items(spec, "initContainers"))
            case Gate.RESIZE:
                spec = self._pod_spec(pod(container(_TINY, _TINY, resizePolicy=_POLICY)))
                return any(each.get("resizePolicy") for each in items(spec, "containers"))
            case Gate.INIT_RESIZE:
                return self._resizes_init_containers()
            case Gate.POD_LEVEL:
                spec = self._pod_spec(_tiny_pod(resources={"limits": {"cpu": "64"}}))
                return dig(spec, "resources", "limits")
            case Gate.POD_LEVEL_RESIZE:  # no quota or range can object to the containers' total
                own = {side: as_text(container_total(self._existing_pod(), side)) for side in SIDES}
                return dig(self._patch("resize", {"spec": {"resources": own}}), "spec", "resources")
            case Gate.POD_LEVEL_DEFAULTING:
                stored = self._create(_tiny_pod(resources={"requests": {"cpu": "200m"}}))
                return dig(stored, "spec", "resources", "limits", "memory")
            case Gate.POD_LEVEL_QOS:
                stored = self._create(_tiny_pod(resources={}))
                return dig(stored, "status", "qosClass") != "BestEffort"
            case Gate.ATTRIBUTES_CLASS:
                stored = self._create(volume_claim("1Gi", volumeAttributesClassName="probe"))
                return dig(stored, "spec", "volumeAttributesClassName")
            case Gate.DEVICES:
                return DEVICE_CLAIM in self._client.kinds
            case Gate.DEVICE_ALTERNATIVES:
                return DEVICE_CLAIM in self._client.kinds and self._keeps_device_alternatives()
            case Gate.EXTENDED_DEVICES:
                stored = self._patch("status", {"status": {"extendedResourceClaimStatus": _CLAIM}})
                return dig(stored, "status", "extendedResourceClaimStatus")
        return default

    def close(self) -> None:
        if self._pod:
            self._client.delete(self._pod)

    def _resizes_init_containers(self) -> object:
        smaller = _TINY | {"cpu": "99m"}
        try:
            return self._patch("resize", resized(self._existing_pod(), "init-0", smaller, smaller))
        except ApiError as error:
            if "non-sidecar init containers are immutable" in error.message:
                return False
            raise

    def _keeps_device_alternatives(self) -> object:
        try:
            claim = self._create(device_claim(_ALTERNATIVES))
        except ApiError as error:
            if error.code == 422:  # a device request is invalid once its alternatives are dropped
                return False
            raise
        return items(claim, "spec", "devices", "requests")[0].get("firstAvailable")

    def _create(self, subject: Manifest, *, dry_run: bool = True) -> Manifest:
        version = self._client.kinds.of(subject).api_version
        addressed = merged(subject, {"apiVersion": version, "metadata": self._metadata})
        return self._client.post(addressed, dry_run=dry_run)

    def _pod_spec(self, subject: Manifest) -> Manifest:
        """A template loses the same fields as a pod, and meets no quota and few policies."""
        with suppress(ApiError):
            template = manifest("v1", "PodTemplate", template={"spec": subject["spec"]})
            return dict(self._create(template)["template"]["spec"])
        return dict(self._create(subject)["spec"])

    def _existing_pod(self) -> Manifest:
        subject = gated(_tiny_pod(init=[container(_TINY, _TINY)]))
        self._pod = self._pod or self._create(subject, dry_run=False)
        return self._pod

    def _patch(self, subresource: str, patch: Manifest) -> Manifest:
        return self._client.patch(self._existing_pod(), patch, subresource, dry_run=True)
