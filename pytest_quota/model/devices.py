"""ResourceClaims: the devices that they ask for, and the names under which those count."""

from collections.abc import Iterable, Iterator

from .context import Context
from .kinds import DEVICE_CLAIM, DEVICE_CLASS
from .manifest import Manifest, Ref, annotation, dig, group_kind_of, items, name_of
from .quantity import ONE
from .resources import Resources, increase, largest, total
from .rules import Feature, Rules

DEVICE_CLASS_KEY = ".deviceclass.resource.k8s.io/devices"
IMPLICIT_DEVICE = "deviceclass.resource.kubernetes.io/"
"""Before a class's name, this makes an extended resource that every class answers to."""
GENERATED = "resource.kubernetes.io/extended-resource-claim"
ALL_DEVICES = 32
_POD = ("v1", "Pod")


def claim_usage(claim: Manifest, context: Context) -> Resources:
    if Feature.DEVICE_CLAIMS not in context.rules:
        return {}
    requests = items(claim, "spec", "devices", "requests")
    # Any one alternative may be granted, so each class is charged its largest.
    alternatives = (items(request, "firstAvailable") or [request] for request in requests)
    by_class = total(*(largest(*map(_devices, each)) for each in alternatives))
    cost = {name + DEVICE_CLASS_KEY: count for name, count in by_class.items()}
    if Feature.EXTENDED_DEVICES not in context.rules:
        return cost
    extended = (dict.fromkeys(_extended_keys(name, context), n) for name, n in by_class.items())
    return cost | increase(context.prepaid.get(place_of(claim), {}), total(*extended))


def _devices(request: Manifest) -> Resources:
    wanted = request.get("exactly") or request  # before resource.k8s.io/v1 the fields were inline
    counts = {"ExactCount": wanted.get("count") or 1, "All": ALL_DEVICES}
    count = counts.get(wanted.get("allocationMode") or "ExactCount", 0)
    return {wanted.get("deviceClassName") or "": ONE * count}


def _extended_keys(class_name: str, context: Context) -> list[str]:
    found = context.classes.get(Ref(DEVICE_CLASS, class_name))
    names = (IMPLICIT_DEVICE + class_name, dig(found, "spec", "extendedResourceName"))
    return [f"requests.{name}" for name in names if name]


def is_backed_by_a_class(key: str, context: Context) -> bool:
    """Only then does a quota on an extended resource look at claims."""
    return Feature.EXTENDED_DEVICES in context.rules and any(
        key in _extended_keys(name_of(each), context) for each in context.classes_of(DEVICE_CLASS)
    )


def is_generated(manifest: Manifest) -> bool:
    """Whether it says that the scheduler made it for a pod's extended resources."""
    return group_kind_of(manifest) == DEVICE_CLAIM and annotation(manifest, GENERATED) == "true"


def place_of(claim: Manifest) -> tuple[str, str]:
    return dig(claim, "metadata", "namespace") or "", name_of(claim)


def verified_owners(
    claims: Iterable[Manifest], pods: Iterable[Manifest], rules: Rules
) -> Iterator[tuple[Manifest, Manifest]]:
    """Each generated claim with its pod. Anyone can write the annotation, so it is not enough."""
    by_owner: dict[tuple[str, str], list[Manifest]] = {}
    for claim in filter(is_generated, claims):
        for owner in items(claim, "metadata", "ownerReferences"):
            if owner.get("controller") and (owner.get("apiVersion"), owner.get("kind")) == _POD:
                by_owner.setdefault((owner.get("name"), owner.get("uid")), []).append(claim)
    for pod in pods if by_owner else ():
        owned = by_owner.get((name_of(pod), dig(pod, "metadata", "uid")), [])
        if named := dig(pod, "status", "extendedResourceClaimStatus", "resourceClaimName"):
            owned = [claim for claim in owned if name_of(claim) == named]
        elif Feature.ONE_GENERATED_CLAIM in rules:
            owned = sorted(owned, key=_age)[:1]
        yield from ((claim, pod) for claim in owned)


def _age(claim: Manifest) -> tuple[bool, str, str]:
    created = dig(claim, "metadata", "creationTimestamp")
    return not created, str(created), name_of(claim)  # one that is not stored yet is the youngest
