"""What an update or a resize may change in a pod."""

from collections.abc import Iterator

from .. import pods
from ..defects import Defect
from ..errors import NotModelled
from ..manifest import Manifest, dig, items, merged
from ..resources import CPU_AND_MEMORY, SIDES, Resources
from ..rules import Feature, Rules
from ..verdict import Reason
from .fields import forbidden, invalid
from .pod import pod_problems

_IMMUTABLE = forbidden(
    "spec",
    "pod updates may not change fields other than `spec.containers[*].image`,"
    "`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only "
    "additions to existing tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set "
    "to 1 if it was previously negative)",
)
_ONLY_CPU_AND_MEMORY = forbidden("spec", "only cpu and memory resources are mutable")
_POD_LEVEL_RESIZE_OFF = forbidden(
    "[]",
    "resize of pods with pod-level resources is forbidden when "
    "InPlacePodLevelResourcesVerticalScalingEnabled feature gate is disabled",
)


def pod_update_problems(
    old: Manifest, new: Manifest, subresource: str, rules: Rules
) -> Iterator[Reason]:
    if [c["name"] for c in pods.containers(old)] != [c["name"] for c in pods.containers(new)]:
        raise NotModelled("adding, removing or reordering a pod's containers")
    if subresource == "resize":
        if Feature.RESIZE not in rules:
            raise NotModelled("a resize on a cluster without in-place resize")
        yield from _resize_problems(old, new, rules)
        return
    yield from pod_problems(new, rules)
    before, after = (dig(pod, "spec", "activeDeadlineSeconds") for pod in (old, new))
    if before is not None and after is None:
        why = "must not update from a positive integer to nil value"
        yield invalid("spec.activeDeadlineSeconds", None, why)
    elif before is not None and after > before:
        why = "must be less than or equal to previous value"
        yield invalid("spec.activeDeadlineSeconds", after, why)
    elif _fixed_parts(old) != _fixed_parts(new):
        qos = pods.stored_qos_class(old, rules)
        if Feature.UPDATE_CHECKS_QOS in rules and qos != pods.qos_class(new, rules):
            yield invalid("metadata", qos, "Pod QoS is immutable")
        # Before it had a subresource, a resize was an update of the app containers.
        may_resize = Feature.RESIZE in rules and Feature.RESIZE_SUBRESOURCE not in rules
        if not may_resize or _unresizable_parts(old) != _unresizable_parts(new):
            yield _IMMUTABLE


def _fixed_parts(pod: Manifest) -> list[object]:
    fields = map(pod["spec"].get, ("priorityClassName", "runtimeClassName", "affinity"))
    return [*fields, *map(pods.declared, (pod["spec"], *pods.containers(pod)))]


def _unresizable_parts(pod: Manifest) -> list[object]:
    parts = _fixed_parts(merged(pod, {"spec": {"containers": None}}))
    for container in items(pod, "spec", "containers"):
        demand = pods.declared(container)
        # Each resource gets a resizePolicy by default, and that list cannot change.
        policies = {policy.get("resourceName") for policy in items(container, "resizePolicy")}
        parts += [*map(_others, demand), policies.union(*demand)]
    return parts


def _resize_problems(old: Manifest, new: Manifest, rules: Rules) -> Iterator[Reason]:
    has_own = any(any(pods.declared(pod["spec"])) for pod in (old, new))
    if has_own and Feature.POD_LEVEL_RESIZE_VALIDATED not in rules:
        yield forbidden("[]", "pods with pod-level resources cannot be resized")
        return
    found = list(pod_problems(new, rules))
    if (qos := pods.stored_qos_class(old, rules)) != pods.qos_class(new, rules):
        found.append(invalid("spec", qos, "Pod QOS Class may not change as a result of resizing"))
    if has_own and Feature.POD_LEVEL_RESIZE not in rules:
        yield from (*found, _POD_LEVEL_RESIZE_OFF)
        return
    if has_own:
        found += _pod_level_problems(old["spec"], new["spec"])
    for key in pods.CONTAINER_LISTS:
        pairs = zip(items(old, "spec", key), items(new, "spec", key), strict=True)
        for index, (before, after) in enumerate(pairs):
            check = _container_problems if key == "containers" else _init_problems
            found += check(f"spec.{key}[{index}]", before, after, rules)
    yield from found
    # Even an empty `resources` may not come or go, though that is said only if nothing else is.
    absent = {dig(pod, "spec", "resources") is None for pod in (old, new)}
    if not (found or has_own) and len(absent) > 1:
        yield _ONLY_CPU_AND_MEMORY


def _pod_level_problems(old: Manifest, new: Manifest) -> Iterator[Reason]:
    if new.get("resources") is None:
        yield forbidden("spec.resources", "pod-level resources cannot be removed")
        return
    for side, before, after in zip(SIDES, pods.declared(old), pods.declared(new), strict=True):
        if before.keys() - after.keys():
            why = f"pod-level resource {side} cannot be removed"
            yield forbidden(f"spec.resources.{side}", why)
        if _others(before) != _others(after):
            yield forbidden("spec", "only cpu and memory resources are mutable at pod-level")


def _init_problems(path: str, old: Manifest, new: Manifest, rules: Rules) -> Iterator[Reason]:
    changed = pods.declared(old) != pods.declared(new)
    if (Feature.SIDECAR_RESIZE if pods.is_sidecar(old) else Feature.INIT_RESIZE) not in rules:
        if changed:
            yield forbidden("spec", "resources for non-sidecar init containers are immutable")
        return
    if Feature.INIT_RESIZE_NAMES_CONTAINER in rules:
        why = "only cpu and memory resources for init or sidecar containers are mutable"
        immutable = forbidden(path, why)
    else:
        why = "only cpu and memory resources for sidecar containers are mutable"
        immutable = forbidden("spec", why)
    yield from _container_problems(path, old, new, rules, immutable)
    policies = [policy.get("restartPolicy") for policy in items(new, "resizePolicy")]
    if changed and not pods.is_sidecar(new) and "RestartContainer" in policies:
        why = "with a resize policy of RestartContainer cannot be resized"
        yield forbidden(path, f"non-sidecar init containers {why}")


def _container_problems(
    path: str, old: Manifest, new: Manifest, rules: Rules, immutable: Reason = _ONLY_CPU_AND_MEMORY
) -> Iterator[Reason]:
    was, now = pods.declared(old), pods.declared(new)
    for side, before, after in zip(SIDES, was, now, strict=True):
        if before.keys() - after.keys():
            yield forbidden(f"{path}.resources.{side}", f"resource {side} cannot be removed")
        is_checked = before or Defect.RESIZE_ADDS_ANY_RESOURCE not in rules
        if is_checked and _others(before) != _others(after):
            yield immutable
    restarts = {"resourceName": "memory", "restartPolicy": "RestartContainer"}
    limit, previous = now.limits.get("memory"), was.limits.get("memory")
    if (
        Feature.MEMORY_SHRINKS_ONLY_BY_RESTART in rules
        and restarts not in items(new, "resizePolicy")
        and limit is not None
        and (previous is None or limit < previous)
    ):
        verb = "added" if previous is None else "decreased"
        why = f"memory limits cannot be {verb} unless resizePolicy is RestartContainer"
        yield forbidden(f"{path}.resources.limits[memory]", why)


def _others(amounts: Resources) -> Resources:
    return {name: amount for name, amount in amounts.items() if name not in CPU_AND_MEMORY}
