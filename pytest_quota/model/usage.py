"""What each kind of object costs, under every key that a quota could track."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from . import devices, kinds, pods
from .context import Context
from .devices import DEVICE_CLASS_KEY, IMPLICIT_DEVICE
from .manifest import GroupKind, Manifest, annotation, dig, group_kind_of, items
from .quantity import ONE, UNIT, ZERO, Quantity
from .resources import COMPUTE, SIDES, Resources, is_extended, is_hugepages, is_native, resources
from .rules import Feature

STORAGE_CLASS_KEY = ".storageclass.storage.k8s.io/"
OLD_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"

COMPUTE_KEYS = frozenset({*COMPUTE, *(f"{side}.{name}" for side in SIDES for name in COMPUTE)})
_CLAIM_KEYS = ("persistentvolumeclaims", "requests.storage")
_KINDS_BY_KEY = {
    **dict.fromkeys(("pods", *COMPUTE_KEYS), kinds.POD),
    **dict.fromkeys(("services.nodeports", "services.loadbalancers"), kinds.SERVICE),
    "requests.storage": kinds.VOLUME_CLAIM,
}


def usage(manifest: Manifest, context: Context) -> Resources:
    group_kind = group_kind_of(manifest)
    counts = dict.fromkeys(context.kinds[group_kind].count_keys, ONE)
    beyond = _BEYOND_COUNTS.get(group_kind)
    return counts | beyond(manifest, context) if beyond else counts


def kinds_behind(key: str, context: Context) -> tuple[GroupKind, ...]:
    """The kinds that can add to a quota key. A key with none is stored but never enforced."""
    if counted := context.kinds.counted_by(key):
        return (counted.group_kind,)
    if key in _KINDS_BY_KEY:
        return (_KINDS_BY_KEY[key],)
    if key.partition(STORAGE_CLASS_KEY)[2] in _CLAIM_KEYS:
        return (kinds.VOLUME_CLAIM,)
    if key.endswith(DEVICE_CLASS_KEY) and Feature.DEVICE_CLAIMS in context.rules:
        return (kinds.DEVICE_CLAIM,)
    if is_hugepages(key.removeprefix("requests.")):
        return (kinds.POD,)
    implicit = key.startswith(f"requests.{IMPLICIT_DEVICE}")
    if (key.startswith("requests.") and not is_native(key)) or (
        implicit and Feature.IMPLICIT_DEVICE_KEYS in context.rules
    ):
        return (
            (kinds.POD, kinds.DEVICE_CLAIM)
            if devices.is_backed_by_a_class(key, context)
            else (kinds.POD,)
        )
    return ()


def with_prepaid_claims(
    context: Context, claims: Iterable[Manifest], all_pods: Iterable[Manifest]
) -> Context:
    """A claim that was generated for a pod repeats what that pod is charged, and is spared it."""
    owners = devices.verified_owners(claims, all_pods, context.rules)
    prepaid = {devices.place_of(claim): _pod(pod, context) for claim, pod in owners}
    return replace(context, prepaid=prepaid)


def _pod(pod: Manifest, context: Context) -> Resources:
    if not pods.is_live(pod, context):
        return {}
    requests, limits = pods.demand(pod, context.rules)
    cost = {"pods": ONE} | {f"limits.{name}": limits[name] for name in COMPUTE if name in limits}
    for name, amount in requests.items():
        if name in COMPUTE or is_hugepages(name):
            cost[name] = cost[f"requests.{name}"] = amount
        elif is_extended(name) or name.startswith(IMPLICIT_DEVICE):
            cost[f"requests.{name}"] = amount
    return cost


def _service(service: Manifest, _: Context) -> Resources:
    ports = items(service, "spec", "ports")
    match dig(service, "spec", "type"):
        case "NodePort":
            return {"services.nodeports": ONE * len(ports)}
        case "LoadBalancer":
            if service["spec"].get("allocateLoadBalancerNodePorts") is False:
                ports = [port for port in ports if port.get("nodePort")]
            return {"services.loadbalancers": ONE, "services.nodeports": ONE * len(ports)}
    return {}


def storage_class_of(claim: Manifest) -> str | None:
    older = annotation(claim, OLD_CLASS_ANNOTATION)
    return dig(claim, "spec", "storageClassName") if older is None else older


def size_of(claim: Manifest) -> Quantity:
    return resources(claim, "spec", "resources", "requests").get("storage", ZERO)


def _volume_claim(claim: Manifest, context: Context) -> Resources:
    size = size_of(claim)
    if Feature.EXPANSION_RECOVERY in context.rules:
        size = max(size, resources(claim, "status", "allocatedResources").get("storage", size))
    cost = {"persistentvolumeclaims": ONE, "requests.storage": size.rounded_up(UNIT)}
    if storage_class := storage_class_of(claim):
        cost |= {storage_class + STORAGE_CLASS_KEY + key: amount for key, amount in cost.items()}
    return cost


_BEYOND_COUNTS: dict[GroupKind, Callable[[Manifest, Context], Resources]] = {
    kinds.POD: _pod,
    kinds.SERVICE: _service,
    kinds.VOLUME_CLAIM: _volume_claim,
    kinds.DEVICE_CLAIM: devices.claim_usage,
}
READ_IN_FULL = frozenset({*_BEYOND_COUNTS, kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE})
"""The kinds of which the model needs more than the metadata."""
