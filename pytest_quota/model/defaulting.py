"""What the server writes into an object before it judges it."""

from collections.abc import Callable

from . import pods
from .context import Context
from .defects import Defect
from .errors import NotModelled
from .kinds import PRIORITY_CLASS, RUNTIME_CLASS, STORAGE_CLASS
from .limit_range import items_of
from .manifest import Manifest, Ref, annotation, dig, items, merged, name_of
from .pods import Demand
from .resources import SIDES, as_text, can_overcommit, is_hugepages, resources
from .rules import Feature, Rules
from .usage import storage_class_of
from .verdict import Ground, Refusal

SYSTEM_PRIORITIES = ("system-cluster-critical", "system-node-critical")
_DEFAULT_CLASS_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
_NODE_PORT_TYPES = ("NodePort", "LoadBalancer")


def defaulted_pod(pod: Manifest, range_defaults: Demand, rules: Rules) -> Manifest:
    """A limit stands in for its missing request first; only then do LimitRanges fill gaps."""
    pod = _each_container(_without_gated_fields(pod, rules), _requesting_its_limits)
    pod = with_pod_level_defaults(pod, rules)

    def filled(container: Manifest) -> Manifest:
        own = pods.declared(container)
        requests, limits = range_defaults
        return _holding(container, Demand(requests | own.requests, limits | own.limits))

    return _each_container(pod, filled) if any(range_defaults) else pod


def _each_container(pod: Manifest, change: Callable[[Manifest], Manifest]) -> Manifest:
    lists = {key: [change(c) for c in items(pod, "spec", key)] for key in pods.CONTAINER_LISTS}
    return merged(pod, {"spec": {key: changed or None for key, changed in lists.items()}})


def _holding(holder: Manifest, demand: Demand) -> Manifest:
    sides = {side: as_text(amounts) for side, amounts in zip(SIDES, demand, strict=True) if amounts}
    return {**holder, "resources": sides}


def _requesting_its_limits(container: Manifest) -> Manifest:
    requests, limits = pods.declared(container)
    return _holding(container, Demand(limits | requests, limits))


def _without_gated_fields(pod: Manifest, rules: Rules) -> Manifest:
    if Feature.POD_LEVEL_RESOURCES not in rules:
        pod = merged(pod, {"spec": {"resources": None}})
    if Feature.SIDECARS not in rules:
        pod = _each_container(pod, lambda container: merged(container, {"restartPolicy": None}))
    return pod


def with_pod_level_defaults(pod: Manifest, rules: Rules) -> Manifest:
    """Before 1.37 these are filled in whenever a pod is decoded: as it arrives, and once stored."""
    return pod if Feature.POD_LEVEL_DEFAULTS_LAST in rules else _completed(pod, rules)


def with_last_defaults(pod: Manifest, rules: Rules) -> Manifest:
    """Since 1.37 they are filled in once, between the mutating plugins and validation."""
    return _completed(pod, rules) if Feature.POD_LEVEL_DEFAULTS_LAST in rules else pod


def _completed(pod: Manifest, rules: Rules) -> Manifest:
    if not dig(pod, "spec", "resources") or not any(own := pods.declared(pod["spec"])):
        return pod
    requests, limits = own
    summed_requests, summed_limits = (pods.container_total(pod, side) for side in SIDES)
    if Feature.POD_LEVEL_HUGEPAGES in rules:
        pages = {n: v for n, v in summed_limits.items() if is_hugepages(n) and n not in requests}
        limits = pages | limits
    if limits or Feature.POD_LEVEL_DEFAULTS_LAST in rules:
        if any(amount.is_past_64_bits for amount in summed_requests.values()):
            raise NotModelled("pod-level requests for containers that total more than 64 bits")
        implied = limits | {n: v for n, v in summed_requests.items() if can_overcommit(n)}
        allowed = {n: v for n, v in implied.items() if pods.allowed_at_pod_level(n, rules)}
        requests = allowed | requests
    if Feature.POD_LEVEL_DEFAULTS_LAST in rules:
        limits = {
            name: max(request, summed_limits[name])
            for name, request in requests.items()
            if pods.allowed_at_pod_level(name, rules)
            and name in summed_limits
            and all(name in pods.declared(each).limits for each in pods.containers(pod))
        } | limits
    return merged(pod, {"spec": _holding(pod["spec"], Demand(requests, limits))})


def updated(old: Manifest, new: Manifest, rules: Rules) -> Manifest:
    """Since 1.37 a client that does not know pod-level resources cannot drop them."""
    if Feature.POD_LEVEL_DEFAULTS_LAST in rules and dig(new, "spec", "resources") is None:
        return merged(new, {"spec": {"resources": dig(old, "spec", "resources")}})
    return new


def resized(old: Manifest, new: Manifest, rules: Rules) -> Manifest:
    """A resize silently ignores what it cannot carry: at first, even the init containers."""
    carried = {
        "containers": True,
        "initContainers": Feature.SIDECAR_RESIZE in rules,
        "resources": Feature.POD_LEVEL_RESIZE in rules,
    }
    kept = {key: value for key, value in old["spec"].items() if not carried.get(key)}
    taken = {key: value for key, value in new["spec"].items() if carried.get(key)}
    return with_last_defaults(updated(old, {**old, "spec": kept | taken}, rules), rules)


def with_classes(pod: Manifest, context: Context) -> Manifest | Refusal:
    """The pod with the default priority class and with its runtime class's overhead."""
    priority = dig(pod, "spec", "priorityClassName")
    if not priority:
        defaults = [c for c in context.classes_of(PRIORITY_CLASS) if c.get("globalDefault")]
        lowest = min(defaults, key=lambda found: found.get("value") or 0, default=None)
        pod = merged(pod, {"spec": {"priorityClassName": name_of(lowest)}}) if lowest else pod
    elif priority not in SYSTEM_PRIORITIES and Ref(PRIORITY_CLASS, priority) not in context.classes:
        return Refusal.because(Ground.CLASS, f"no PriorityClass with name {priority} was found")

    runtime = dig(pod, "spec", "runtimeClassName")
    runtime_class = context.classes.get(Ref(RUNTIME_CLASS, runtime))
    overhead = resources(runtime_class, "overhead", "podFixed")
    written = resources(pod, "spec", "overhead")
    is_named = runtime or (runtime == "" and Feature.EMPTY_RUNTIME_CLASS not in context.rules)
    if is_named and not runtime_class:
        problem = f'RuntimeClass "{runtime}" not found'
    elif written and overhead and written != overhead:
        problem = "Pod's Overhead doesn't match RuntimeClass's defined Overhead"
    else:
        return merged(pod, {"spec": {"overhead": as_text(overhead)}}) if overhead else pod
    return Refusal.because(Ground.CLASS, f"pod rejected: {problem}")


def unfounded_overhead(pod: Manifest, context: Context) -> Refusal | None:
    """Unlike a class's other refusals, this one comes after validation and LimitRanges."""
    runtime_class = context.classes.get(Ref(RUNTIME_CLASS, dig(pod, "spec", "runtimeClassName")))
    if not dig(pod, "spec", "overhead") or dig(runtime_class, "overhead"):
        return None
    problem = "Pod Overhead set without corresponding RuntimeClass defined Overhead"
    return Refusal.because(Ground.CLASS, f"pod rejected: {problem}")


def without_gated_attributes(claim: Manifest, rules: Rules) -> Manifest:
    if Feature.ATTRIBUTES_CLASSES in rules:
        return claim
    return merged(claim, {"spec": {"volumeAttributesClassName": None}})


def defaulted_claim(claim: Manifest, context: Context) -> Manifest:
    defaults = [
        found
        for found in context.classes_of(STORAGE_CLASS)
        if any(annotation(found, mark) == "true" for mark in _DEFAULT_CLASS_MARKS)
    ]
    if not defaults or storage_class_of(claim) is not None:
        return claim
    by_name = sorted(defaults, key=name_of)
    newest = max(by_name, key=lambda found: str(dig(found, "metadata", "creationTimestamp") or ""))
    return merged(claim, {"spec": {"storageClassName": name_of(newest)}})


def completed_range(limit_range: Manifest) -> Manifest:
    limits = [
        {"type": item.type} | {field: as_text(v) for field, v in item.by_field().items() if v}
        for item in items_of(limit_range)
    ]
    return merged(limit_range, {"spec": {"limits": limits}})


def stored_quota(quota: Manifest, rules: Rules) -> Manifest:
    """Nothing changes, unless the release loses the suffix of a limit of 1000E or more."""
    hard = resources(quota, "spec", "hard")
    lost = {key: str(v.engineering()[0]) for key, v in hard.items() if v.is_past_largest_suffix}
    is_lost = lost and Defect.LARGEST_SUFFIX_LOST in rules
    return merged(quota, {"spec": {"hard": lost}}) if is_lost else quota


def with_kept_node_ports(old: Manifest, new: Manifest) -> Manifest:
    """A port that an update names without its node port keeps the one that it had."""
    if any(dig(service, "spec", "type") not in _NODE_PORT_TYPES for service in (old, new)):
        return new
    ports = items(new, "spec", "ports")
    taken = {port.get("nodePort") for port in ports}
    kept = {p.get("name"): p["nodePort"] for p in items(old, "spec", "ports") if p.get("nodePort")}
    kept = {name: number for name, number in kept.items() if number not in taken}
    ports = [{**p, "nodePort": p.get("nodePort") or kept.get(p.get("name"))} for p in ports]
    return merged(new, {"spec": {"ports": ports}})
