"""Pods: their creation, their edits, and what a node would report of them."""

from ...model import pods
from ...model.kinds import LIMIT_RANGE, POD
from ...model.limit_range import items_of
from ...model.manifest import Manifest, items, merged
from ...model.quantity import UNIT, ZERO, Quantity
from ...model.resources import CPU_AND_MEMORY, SIDES, as_text, can_overcommit
from ...model.rules import Feature
from ..case import Action, create, patch
from ..generator_state import GeneratorState, Impossible, scale_of

PRIORITIES = ("high", "low")
RUNTIME, OVERHEAD = "sandbox", {"cpu": "50m", "memory": "10Mi"}

_TERMS: tuple[Manifest, ...] = (
    {},
    {"namespaces": ["other"]},
    {"namespaces": []},
    {"namespaceSelector": {}},
)
_INFEASIBLE = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}


def create_plain_pod(state: GeneratorState) -> Action:
    return _aimed_pod(state, _containers(state))


def _containers(state: GeneratorState) -> Manifest:
    thorough = not state.one_in(3)  # or else quotas would refuse most pods for a missing value
    spec: Manifest = {
        "containers": [
            {"name": f"app-{n}", "resources": _resources(state, thorough)}
            for n in range(state.pick((1, 1, 1, 2, 3)))
        ]
    }
    for n in range(state.pick((0, 0, 0, 1, 2, 3))):
        init = {"name": f"init-{n}", "resources": _resources(state, thorough)}
        sidecar = {"restartPolicy": "Always"} if state.one_in(2) else {}
        spec.setdefault("initContainers", []).append(init | sidecar)
    return spec


def create_pod(state: GeneratorState) -> Action:
    spec = _containers(state)
    if state.one_in(7):
        spec["resources"] = {} if state.one_in(8) else _resources(state, thorough=False, most=16)
    if state.one_in(3):
        spec["priorityClassName"] = state.pick((*PRIORITIES * 8, "missing"))
    if state.one_in(6):
        # Older releases answer an empty name with 500, which is no verdict.
        empty = "" if Feature.EMPTY_RUNTIME_CLASS in state.rules else "missing"
        spec["runtimeClassName"] = state.pick((*[RUNTIME] * 15, "missing", empty))
    if state.one_in(40):
        spec["overhead"] = state.pick((OVERHEAD, {"cpu": "51m"}))
    if state.one_in(5):
        spec["activeDeadlineSeconds"] = state.pick((*[3600] * 15, 0))
    if state.one_in(6):
        spec["affinity"] = _affinity(state)
    return _aimed_pod(state, spec)


def _aimed_pod(state: GeneratorState, spec: Manifest) -> Action:
    step = create(state.new(POD, spec=spec))
    _aim(state, step, spec["containers"][0]["resources"])
    return step


def _resources(state: GeneratorState, thorough: bool, most: int = 4) -> Manifest:
    block: Manifest = {}
    for name in state.resources:
        usual = name in CPU_AND_MEMORY
        if not (usual and thorough) and state.one_in(3) == usual:
            continue
        request = limit = state.amount(name, most)
        sides: tuple[str, ...] = state.pick((SIDES, SIDES, ("limits",)))
        if can_overcommit(name) or state.one_in(20):
            request, limit = _overcommitted(state, name, request)
            sides = sides if thorough else state.pick((sides, ("requests",)))
        for side, amount in zip(SIDES, (request, limit), strict=True):
            if side in sides:
                block.setdefault(side, {})[name] = state.spelt(amount)
    return block


def _overcommitted(state: GeneratorState, name: str, amount: Quantity) -> tuple[Quantity, Quantity]:
    """A request and a limit, of which one is `amount`."""
    usual, least = scale_of(name)
    ranges = state.namespace.all_of(LIMIT_RANGE)
    ratios = [item.ratio[name] for each in ranges for item in items_of(each) if name in item.ratio]
    if ratios and state.one_in(2):
        edge = Quantity(amount.nanos * state.pick(ratios).nanos // UNIT, amount.notation)
        return amount, state.near(edge, name)
    sound = [(amount, amount), (amount, amount), (amount, amount + usual), (amount, amount * 2)]
    return state.pick([*sound * 8, (ZERO, amount), (ZERO, ZERO), (amount + least, amount)])


def _aim(state: GeneratorState, step: Action, block: Manifest) -> None:
    """At times change one container's resources so that the step just fills a quota, or nearly."""
    charges = [c for c in state.charges(step) if c[1].split(".", 1)[-1] in state.resources]
    if not charges or not state.one_in(3):
        return
    (quota, used), key, added = state.pick(charges)
    name, side = key.split(".", 1)[-1], "limits" if key.startswith("limits.") else "requests"
    requests, limits = pods.declared({"resources": block})
    own = (limits if side == "limits" else requests).get(name, ZERO)
    amount = state.near(own + quota.hard[key] - used[key] - added, name)
    pair = [amount, amount]
    if can_overcommit(name):
        low, high = min(requests.get(name, amount), amount), max(limits.get(name, amount), amount)
        pair = [low, amount] if side == "limits" else [amount, high]
    for each, value in zip(SIDES, pair, strict=True):
        block.setdefault(each, {})[name] = str(value)


def _affinity(state: GeneratorState) -> Manifest:
    term = {"topologyKey": "zone", **state.pick(_TERMS)}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    weighted = {"weight": 1, "podAffinityTerm": term}
    terms = state.pick((required, {"preferredDuringSchedulingIgnoredDuringExecution": [weighted]}))
    return {state.pick(("podAffinity", "podAntiAffinity")): terms}


def set_deadline(state: GeneratorState) -> Action:
    pod = state.any_of(POD)
    seconds = state.pick((3600, 3600, 3600, 1800, 7200, None, 0))
    return patch(pod, {"spec": {"activeDeadlineSeconds": seconds}})


def set_phase(state: GeneratorState) -> Action:
    pod = state.any_of(POD)
    # A node never brings a finished pod back.
    if pod["status"].get("phase") in ("Succeeded", "Failed"):
        raise Impossible
    phase = state.pick(("Running", "Succeeded", "Failed", "Unknown"))
    return patch(pod, {"status": {"phase": phase}}, "status")


def resize(state: GeneratorState) -> Action:
    pod = state.any_of(POD)
    key, container = state.pick(
        [(key, each) for key in pods.CONTAINER_LISTS for each in items(pod, "spec", key)]
    )
    name = state.pick((*CPU_AND_MEMORY * 4, *state.resources))
    requests, limits = pods.declared(container)
    request, limit = _overcommitted(state, name, state.amount(name, 6))
    if not state.one_in(6):  # keep the QoS class, as a resize must
        limit = request if requests.get(name) == limits.get(name) else limit
    block: Manifest = {"requests": {name: state.spelt(request)}}
    if name in limits or state.one_in(6):
        block["limits"] = {name: None if state.one_in(12) else state.spelt(limit)}
    through = "resize" if Feature.RESIZE_SUBRESOURCE in state.rules and not state.one_in(12) else ""
    step = patch(pod, {"spec": {key: [{"name": container["name"], "resources": block}]}}, through)
    _aim(state, step, block)
    return step


def resize_pod_level(state: GeneratorState) -> Action:
    """Grow, shrink, add or remove the pod's own resources, whether or not the release allows it."""
    found = state.namespace.all_of(POD)
    if not found or Feature.RESIZE_SUBRESOURCE not in state.rules:
        raise Impossible
    own = [pod for pod in found if pod["spec"].get("resources")]
    pod = state.pick(own if own and not state.one_in(4) else found)
    name = state.pick((*CPU_AND_MEMORY * 4, *state.resources))
    needed = pods.container_total(pod, "requests").get(name, ZERO)
    amount = state.near(needed, name) if state.one_in(4) else needed + state.amount(name, 8)
    sides = state.pick((SIDES, SIDES, ("requests",), ("limits",)))
    block = {side: {name: None if state.one_in(12) else state.spelt(amount)} for side in sides}
    return patch(pod, {"spec": {"resources": block}}, "resize")


def report_resources(state: GeneratorState) -> Action:
    """The node has carried out the spec, has only allocated it, or finds it infeasible."""
    pod = state.any_of(POD)
    if Feature.RESIZE not in state.rules:
        raise Impossible
    progress = state.pick(("done", "done", "done", "allocated", "infeasible"))
    status: Manifest = {"conditions": [_INFEASIBLE] if progress == "infeasible" else None}
    if Feature.SIDECAR_RESIZE not in state.rules:
        status = {"resize": "Infeasible" if progress == "infeasible" else None}
    for key in pods.CONTAINER_LISTS:
        field = f"{key.removesuffix('s')}Statuses"
        earlier = {each["name"]: each for each in items(pod, "status", field)}
        reports = []
        for container in items(pod, "spec", key):
            requests, limits = map(as_text, pods.declared(container))
            done = {
                "name": container["name"],
                "allocatedResources": requests,
                "resources": {"requests": requests, "limits": limits},
            }
            before = earlier.get(container["name"], done)
            allocated = before | {"allocatedResources": requests}
            reports.append({"done": done, "allocated": allocated}.get(progress, before))
        status = status | merged({}, {field: reports or None})
    return patch(pod, {"status": status}, "status")
