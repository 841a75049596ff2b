"""What a write depends on that the model has not met, on a release that is newer than it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Literal

from . import pods
from .kinds import DEVICE_CLAIM, LIMIT_RANGE, POD, RESOURCE_QUOTA, SERVICE, VOLUME_CLAIM
from .manifest import GroupKind, Manifest, dig, items
from .release import Release
from .rules import Gate, Rules
from .scopes import scopes_of

# Kubernetes names a gate after the feature that it extends. So the start of a name tells which
# writes a gate bears on, even if nothing else is known of it.
_FAMILIES: dict[str, Callable[[GroupKind, Manifest, str], object]] = {
    "InPlacePod": lambda kind, body, subresource: subresource == "resize",
    "PodLevelResources": lambda kind, body, _: kind == POD and "resources" in body.get("spec", {}),
    "Sidecar": lambda kind, body, _: (
        kind == POD and any(map(pods.is_sidecar, pods.containers(body)))
    ),
    "DRA": lambda kind, body, _: kind == DEVICE_CLAIM or dig(body, "spec", "resourceClaims"),
    "VolumeAttributes": lambda kind, body, _: dig(body, "spec", "volumeAttributesClassName"),
}

# Each of these tables gives names by the minor release in which the model meets them.
_GATES_WITHOUT_EFFECT = {
    33: "DRAResourceClaimDeviceStatus",
    34: "DRAAdminAccess DRASchedulerFilterTimeout",
    36: "DRAConsumableCapacity DRADeviceBindingConditions DRADeviceTaints DRAPartitionableDevices "
    "DRAResourceClaimGranularStatusAuthorization",
    37: "DRADeviceTaintRules DRAFractionalCapacityRange",
}
_POD = {
    0: "activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy "
    "enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers "
    "hostname imagePullSecrets initContainers nodeName nodeSelector os overhead preemptionPolicy "
    "priority priorityClassName readinessGates resourceClaims restartPolicy runtimeClassName "
    "schedulerName schedulingGates securityContext serviceAccount serviceAccountName "
    "setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations "
    "topologySpreadConstraints volumes",
    32: "resources",
    34: "hostnameOverride",
    36: "schedulingGroup",
    37: "evictionResponders",
}
_CONTAINER = {
    0: "args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports "
    "readinessProbe resizePolicy resources restartPolicy securityContext startupProbe stdin "
    "stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts "
    "workingDir",
    34: "restartPolicyRules",
}
_RESOURCES = {0: "claims limits requests"}
_RANGE_ITEM = {0: "default defaultRequest max maxLimitRequestRatio min type"}
_DEVICE_REQUEST = {
    0: "adminAccess allocationMode count deviceClassName name selectors",
    33: "exactly firstAvailable tolerations",
    34: "capacity",
    37: "derivedAttributes",
}
_SCOPES = {
    0: "BestEffort CrossNamespacePodAffinity NotBestEffort NotTerminating PriorityClass "
    "Terminating",
    33: "VolumeAttributesClass",
}
_SPECS: dict[GroupKind, Mapping[int, str]] = {
    POD: _POD,
    RESOURCE_QUOTA: {0: "hard scopeSelector scopes"},
    LIMIT_RANGE: {0: "limits"},
    DEVICE_CLAIM: {0: "devices"},
    VOLUME_CLAIM: {
        0: "accessModes dataSource dataSourceRef resources selector storageClassName "
        "volumeAttributesClassName volumeMode volumeName"
    },
    SERVICE: {
        0: "allocateLoadBalancerNodePorts clusterIP clusterIPs externalIPs externalName "
        "externalTrafficPolicy healthCheckNodePort internalTrafficPolicy ipFamilies ipFamilyPolicy "
        "loadBalancerClass loadBalancerIP loadBalancerSourceRanges ports publishNotReadyAddresses "
        "selector sessionAffinity sessionAffinityConfig trafficDistribution type"
    },
}


def unmet_gates(enabled: Collection[str], release: Release) -> frozenset[str]:
    """Of a server's enabled gates, those that may bear on quota in ways that are not modelled."""
    met = _met(_GATES_WITHOUT_EFFECT, release)
    met |= {gate.value.flag for gate in Gate if gate.value.default <= release.modelled.minor}
    return frozenset(name for name in enabled if name.startswith(tuple(_FAMILIES))) - met


def unmet_in(kind: GroupKind, body: Manifest, subresource: str, rules: Rules) -> list[str]:
    """The gates, fields and scopes behind a manifest or a patch, as a message would name them."""
    if not rules.is_newer_than_the_model or kind not in _SPECS:
        return []
    gates = [
        f"the feature gate {name}"
        for family, bears_on in _FAMILIES.items()
        for name in sorted(rules.unmet_gates)
        if name.startswith(family) and bears_on(kind, body, subresource)
    ]
    return gates + [
        f"the {what}{name}"
        for what, names, table in _names(kind, body.get("spec") or {})
        for name in sorted(set(names or ()) - _met(table, rules.release))
    ]


def fields_of(part: GroupKind | Literal["container", "limit"]) -> set[str]:
    """The fields of a kind's spec, a container or a LimitRange's item, in any known release."""
    table = _CONTAINER if part == "container" else _RANGE_ITEM if part == "limit" else _SPECS[part]
    return {name for names in table.values() for name in names.split()}


def _names(
    kind: GroupKind, spec: Manifest
) -> Iterator[tuple[str, Collection[str] | None, Mapping[int, str]]]:
    yield "field spec.", spec, _SPECS[kind]
    yield "field spec.resources.", spec.get("resources"), _RESOURCES
    for key in pods.CONTAINER_LISTS:
        for container in items(spec, key):
            yield f"field spec.{key}[].", container, _CONTAINER
            yield f"field spec.{key}[].resources.", container.get("resources"), _RESOURCES
    for item in items(spec, "limits"):
        yield "field spec.limits[].", item, _RANGE_ITEM
    for request in items(spec, "devices", "requests"):
        for each in (request, request.get("exactly"), *items(request, "firstAvailable")):
            yield "device request field ", each, _DEVICE_REQUEST
    yield "scope ", [scope.name for scope in scopes_of(spec)], _SCOPES


def _met(table: Mapping[int, str], release: Release) -> set[str]:
    known = (names for minor, names in table.items() if minor <= release.modelled.minor)
    return {name for names in known for name in names.split()}
