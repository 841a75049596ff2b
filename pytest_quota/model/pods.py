"""What a pod demands, and which of its traits scopes look at."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from .context import Context
from .defects import Defect
from .manifest import Manifest, dig, items
from .resources import CPU_AND_MEMORY, SIDES, Resources, is_hugepages, largest, resources, total
from .rules import Feature, Rules

CONTAINER_LISTS = ("initContainers", "containers")


class Demand(NamedTuple):
    requests: Resources
    limits: Resources


def declared(holder: Manifest) -> Demand:
    """The `resources` block of a container, a container status or a pod's spec."""
    block = holder.get("resources")
    return Demand(resources(block, "requests"), resources(block, "limits"))


def containers(pod: Manifest) -> Iterator[Manifest]:
    for key in CONTAINER_LISTS:
        yield from items(pod, "spec", key)


def is_sidecar(container: Manifest) -> bool:
    return container.get("restartPolicy") == "Always"


def over_containers(pod: Manifest, amounts: Callable[[Manifest], Resources]) -> Resources:
    """The most that the containers need at any one time.

    Init containers run one by one, each beside the sidecars started before it. Then the app
    containers run together, beside all sidecars.
    """
    sidecars: Resources = {}
    stages = []
    for container in items(pod, "spec", "initContainers"):
        stages.append(total(amounts(container), sidecars))
        if is_sidecar(container):
            sidecars = stages[-1]
    running = total(*map(amounts, items(pod, "spec", "containers")), sidecars)
    return largest(running, *stages) if stages else running


def container_total(pod: Manifest, side: str) -> Resources:
    return over_containers(pod, lambda container: resources(container, "resources", side))


def allowed_at_pod_level(name: str, rules: Rules) -> bool:
    return name in CPU_AND_MEMORY or (is_hugepages(name) and Feature.POD_LEVEL_HUGEPAGES in rules)


def pod_level(pod: Manifest, side: str, rules: Rules) -> Resources:
    if not dig(pod, "spec", "resources") or Feature.POD_LEVEL_RESOURCES not in rules:
        return {}
    own = resources(pod, "spec", "resources", side)
    return {name: amount for name, amount in own.items() if allowed_at_pod_level(name, rules)}


def demand(pod: Manifest, rules: Rules) -> Demand:
    """What quota charges for a live pod."""
    requests, limits = (_held(pod, side, rules) | pod_level(pod, side, rules) for side in SIDES)
    overhead = resources(pod, "spec", "overhead")
    if not overhead or Defect.OVERHEAD_NOT_CHARGED in rules:
        return Demand(requests, limits)
    # An absent or zero limit means "unlimited", which overhead does not change.
    on_limits = {
        name: amount
        for name, amount in overhead.items()
        if limits.get(name) or Feature.OVERHEAD_ON_EVERY_LIMIT in rules
    }
    return Demand(total(requests, overhead), total(limits, on_limits))


def _held(pod: Manifest, side: str, rules: Rules) -> Resources:
    """The container total, where a resize under way costs the larger of its two ends."""
    if Feature.RESIZE_TOTALS_FIRST in rules:
        return _largest_total(pod, side)
    if not (reported := _reported(pod, side, rules)):
        return container_total(pod, side)
    infeasible = resize_is_infeasible(pod)

    def held(container: Manifest) -> Resources:
        desired = resources(container, "resources", side)
        if container["name"] not in reported:
            return desired
        return largest({} if infeasible else desired, *reported[container["name"]])

    return over_containers(pod, held)


def _largest_total(pod: Manifest, side: str) -> Resources:
    """Of the desired, allocated and actual totals. What is not reported is as the one before."""
    statuses = {
        status["name"]: status
        for key in ("initContainerStatuses", "containerStatuses")
        for status in items(pod, "status", key)
    }
    infeasible = resize_is_infeasible(pod)

    def desired(container: Manifest) -> Resources:
        return {} if infeasible else resources(container, "resources", side)

    def allocated(container: Manifest) -> Resources:
        reported = resources(statuses, container["name"], "allocatedResources")
        return reported if reported and side == "requests" else desired(container)

    def actual(container: Manifest) -> Resources:
        return resources(statuses, container["name"], "resources", side) or allocated(container)

    views = (desired, allocated, actual) if statuses else (desired,)
    return largest(*(over_containers(pod, view) for view in views))


def _reported(pod: Manifest, side: str, rules: Rules) -> dict[str, tuple[Resources, Resources]]:
    """By container, the actual and the allocated amounts, as far as this release reads them."""
    statuses = items(pod, "status", "containerStatuses")
    init_statuses = items(pod, "status", "initContainerStatuses")
    if init_statuses and Feature.SIDECAR_RESIZE in rules:
        sidecars = {c["name"] for c in items(pod, "spec", "initContainers") if is_sidecar(c)}
        statuses = statuses + [status for status in init_statuses if status["name"] in sidecars]
    reported: dict[str, tuple[Resources, Resources]] = {}
    for status in statuses:
        actual = resources(status, "resources", side)
        allocated = resources(status, "allocatedResources") if side == "requests" else {}
        if Feature.CHARGES_ALLOCATED in rules and side == "requests":
            reported[status["name"]] = ({}, allocated)
        elif status.get("resources") is None:
            continue
        elif Feature.CHARGES_ACTUAL in rules:
            reported[status["name"]] = (actual, {})
        elif Feature.CHARGES_BOTH in rules:
            reported[status["name"]] = (actual, allocated)
    return reported


def resize_is_infeasible(pod: Manifest) -> bool:
    return dig(pod, "status", "resize") == "Infeasible" or any(
        (condition.get("type"), condition.get("reason")) == ("PodResizePending", "Infeasible")
        for condition in items(pod, "status", "conditions")
    )


def has_finished(pod: Manifest) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_live(pod: Manifest, context: Context) -> bool:
    """One that is being deleted stops costing anything in the end, even if it never goes away."""
    grace = dig(pod, "metadata", "deletionGracePeriodSeconds")
    if has_finished(pod) or grace == 0:  # whatever the clocks say
        return False
    if grace is None or not (deadline := dig(pod, "metadata", "deletionTimestamp")):
        return True
    # The timestamp already lies one grace period after the request.
    again = grace if Defect.STUCK_POD_HOLDS_QUOTA in context.rules else 0
    return context.now <= datetime.fromisoformat(str(deadline)) + timedelta(seconds=again)


def qos_class(pod: Manifest, rules: Rules) -> str:
    """The class that the spec earns, whatever the status says."""
    own = dig(pod, "spec", "resources") is not None and Feature.POD_LEVEL_RESOURCES in rules
    if own and Feature.EMPTY_POD_LEVEL_IGNORED in rules:
        own = any(pod_level(pod, side, rules) for side in SIDES)
    demands = [declared(holder) for holder in ([pod["spec"]] if own else containers(pod))]
    pairs = [(d.requests.get(name), d.limits.get(name)) for d in demands for name in CPU_AND_MEMORY]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    guaranteed = all(limit and request == limit for request, limit in pairs)
    return "Guaranteed" if guaranteed else "Burstable"


def stored_qos_class(pod: Manifest, rules: Rules) -> str:
    return dig(pod, "status", "qosClass") or qos_class(pod, rules)


def is_best_effort(pod: Manifest, rules: Rules) -> bool:
    return stored_qos_class(pod, rules) == "BestEffort"


def has_deadline(pod: Manifest) -> bool:
    return dig(pod, "spec", "activeDeadlineSeconds") is not None


def has_cross_namespace_affinity(pod: Manifest) -> bool:
    terms = []
    for key in ("podAffinity", "podAntiAffinity"):
        affinity = dig(pod, "spec", "affinity", key)
        terms += items(affinity, "requiredDuringSchedulingIgnoredDuringExecution")
        preferred = items(affinity, "preferredDuringSchedulingIgnoredDuringExecution")
        terms += [weighted.get("podAffinityTerm") for weighted in preferred]
    return any(dig(t, "namespaces") or dig(t, "namespaceSelector") is not None for t in terms)
