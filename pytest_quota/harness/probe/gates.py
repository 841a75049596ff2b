"""Which feature gates are on. A release only gives the defaults, so we ask by dry run."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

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


def probe_rules(client: Client, discovery: Discovery, namespace: str, run_id: str) -> Rules:
    """A gate whose probe is refused is taken to be at its default.

    A locked gate is not probed: a server that drops the field then is simply wrong.
    """
    rules = Rules.of_server(discovery.version, discovery.emulation_minor)
    gates = set(rules.gates)
    with closing(_DryRuns(client, namespace, run_id)) as server:
        for gate in filter(_PROBES.__contains__, rules.optional_gates):
            with suppress(ApiError):
                gates = gates | {gate} if _PROBES[gate](server) else gates - {gate}
    enabled = _enabled_gates(client) if rules.is_newer_than_the_model else ()
    return replace(rules, gates=frozenset(gates), unmet_gates=unmet_gates(enabled, rules.release))


def _enabled_gates(client: Client) -> list[str]:
    """Only the server's metrics name gates that we do not know, and few users may read them."""
    with suppress(ApiError, HTTPError):
        metrics = client.transport.stream("/metrics", {}, {"Accept": "text/plain"}).data
        return _ENABLED.findall(metrics.decode(errors="replace"))
    return []


class _DryRuns:
    """Asks what the server would store. Only what concerns an existing pod needs a real one."""

    def __init__(self, client: Client, namespace: str, run_id: str) -> None:
        self._client = client
        self._metadata = {"namespace": namespace, "labels": {RUN: run_id}}
        self._pod: Manifest | None = None

    def serves_devices(self) -> bool:
        return DEVICE_CLAIM in self._client.kinds

    def create(self, subject: Manifest) -> Manifest:
        return self._client.post(self._addressed(subject), dry_run=True)

    def pod_spec(self, subject: Manifest) -> Manifest:
        """A template loses the same fields as a pod, and meets no quota and few policies."""
        with suppress(ApiError):
            template = manifest("v1", "PodTemplate", template={"spec": subject["spec"]})
            return dict(self.create(template)["template"]["spec"])
        return dict(self.create(subject)["spec"])

    def existing_pod(self) -> Manifest:
        if self._pod is None:
            subject = pod(container(_TINY, _TINY), init=[container(_TINY, _TINY)])
            self._pod = self._client.post(self._addressed(gated(subject)))
        return self._pod

    def patch(self, subresource: str, patch: Manifest) -> Manifest:
        return self._client.patch(self.existing_pod(), patch, subresource, dry_run=True)

    def close(self) -> None:
        if self._pod:
            self._client.delete(self._pod)

    def _addressed(self, subject: Manifest) -> Manifest:
        version = self._client.kinds.of(subject).api_version
        return merged(subject, {"apiVersion": version, "metadata": self._metadata})


def _keeps_sidecars(server: _DryRuns) -> object:
    spec = server.pod_spec(pod(requests=_TINY, limits=_TINY, init=[sidecar(_TINY, _TINY)]))
    return any(each.get("restartPolicy") for each in items(spec, "initContainers"))


def _keeps_resize_policies(server: _DryRuns) -> object:
    spec = server.pod_spec(pod(container(_TINY, _TINY, resizePolicy=_POLICY)))
    return any(each.get("resizePolicy") for each in items(spec, "containers"))


def _keeps_pod_level_resources(server: _DryRuns) -> object:
    subject = pod(requests=_TINY, limits=_TINY, resources={"limits": {"cpu": "64"}})
    return dig(server.pod_spec(subject), "resources", "limits")


def _completes_pod_level_limits(server: _DryRuns) -> object:
    subject = pod(requests=_TINY, limits=_TINY, resources={"requests": {"cpu": "200m"}})
    return dig(server.create(subject), "spec", "resources", "limits", "memory")


def _ignores_empty_pod_level_resources(server: _DryRuns) -> object:
    stored = server.create(pod(requests=_TINY, limits=_TINY, resources={}))
    return dig(stored, "status", "qosClass") != "BestEffort"


def _resizes_pod_level_resources(server: _DryRuns) -> object:
    """The pod is given what its containers total, which no quota or range can object to."""
    own = {side: as_text(container_total(server.existing_pod(), side)) for side in SIDES}
    return dig(server.patch("resize", {"spec": {"resources": own}}), "spec", "resources")


def _resizes_init_containers(server: _DryRuns) -> object:
    smaller = _TINY | {"cpu": "99m"}
    try:
        return server.patch("resize", resized(server.existing_pod(), "init-0", smaller, smaller))
    except ApiError as error:
        if "non-sidecar init containers are immutable" in error.message:
            return False
        raise


def _keeps_attributes_classes(server: _DryRuns) -> object:
    claim = server.create(volume_claim("1Gi", volumeAttributesClassName="probe"))
    return claim["spec"].get("volumeAttributesClassName")


def _keeps_device_alternatives(server: _DryRuns) -> object:
    if not server.serves_devices():
        return False
    try:
        claim = server.create(device_claim(_ALTERNATIVES))
    except ApiError as error:
        if error.code == 422:  # a device request is invalid once its alternatives are dropped
            return False
        raise
    return items(claim, "spec", "devices", "requests")[0].get("firstAvailable")


def _keeps_generated_claims(server: _DryRuns) -> object:
    mapping = {"containerName": "app-0", "resourceName": "cpu", "requestName": "probe"}
    claim = {"resourceClaimName": "probe", "requestMappings": [mapping]}
    stored = server.patch("status", {"status": {"extendedResourceClaimStatus": claim}})
    return dig(stored, "status", "extendedResourceClaimStatus")


# With its gate off, the server silently drops most fields.
_PROBES: dict[Gate, Callable[[_DryRuns], object]] = {
    Gate.SIDECARS: _keeps_sidecars,
    Gate.RESIZE: _keeps_resize_policies,
    Gate.INIT_RESIZE: _resizes_init_containers,
    Gate.POD_LEVEL: _keeps_pod_level_resources,
    Gate.POD_LEVEL_RESIZE: _resizes_pod_level_resources,
    Gate.POD_LEVEL_DEFAULTING: _completes_pod_level_limits,
    Gate.POD_LEVEL_QOS: _ignores_empty_pod_level_resources,
    Gate.ATTRIBUTES_CLASS: _keeps_attributes_classes,
    Gate.DEVICES: _DryRuns.serves_devices,
    Gate.DEVICE_ALTERNATIVES: _keeps_device_alternatives,
    Gate.EXTENDED_DEVICES: _keeps_generated_claims,
}
