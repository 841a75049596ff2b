"""Pods: their creation, their edits, and what a node would report of them."""

from ...model import pods
from ...model.kinds import LIMIT_RANGE, POD
from ...model.limit_range import items_of
from ...model.manifest import Manifest, items, merged
from ...model.quantity import UNIT, ZERO, Quantity
from ...model.resources import CPU_AND_MEMORY, SIDES, as_text, can_overcommit
from ...model.rules import Feature
from ..case import Step, create, patch
from ..scene import Scene, scale_of

PRIORITIES = ("high", "low")
RUNTIME, OVERHEAD = "sandbox", {"cpu": "50m", "memory": "10Mi"}

_TERMS: tuple[Manifest, ...] = (
    {},
    {"namespaces": ["other"]},
    {"namespaces": []},
    {"namespaceSelector": {}},
)
_INFEASIBLE = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}


def create_pod(scene: Scene) -> Step:
    thorough = not scene.one_in(3)  # or else quotas would refuse most pods for a missing value
    spec: Manifest = {
        "containers": [
            {"name": f"app-{n}", "resources": _resources(scene, thorough)}
            for n in range(scene.pick((1, 1, 1, 2, 3)))
        ]
    }
    for n in range(scene.pick((0, 0, 0, 1, 2, 3))):
        init = {"name": f"init-{n}", "resources": _resources(scene, thorough)}
        sidecar = {"restartPolicy": "Always"} if scene.one_in(2) else {}
        spec.setdefault("initContainers", []).append(init | sidecar)
    if scene.one_in(7):
        spec["resources"] = _resources(scene, thorough=False, most=16)
    if scene.one_in(3):
        spec["priorityClassName"] = scene.pick((*PRIORITIES * 8, "missing"))
    if scene.one_in(6):
        spec["runtimeClassName"] = scene.pick((*[RUNTIME] * 15, "missing"))
    if scene.one_in(40):
        spec["overhead"] = scene.pick((OVERHEAD, {"cpu": "51m"}))
    if scene.one_in(5):
        spec["activeDeadlineSeconds"] = scene.pick((*[3600] * 15, 0))
    if scene.one_in(6):
        spec["affinity"] = _affinity(scene)
    step = create(scene.new(POD, spec=spec))
    _aim(scene, step, spec["containers"][0]["resources"])
    return step


def _resources(scene: Scene, thorough: bool, most: int = 4) -> Manifest:
    block: Manifest = {}
    for name in scene.resources:
        usual = name in CPU_AND_MEMORY
        if not (usual and thorough) and scene.one_in(3) == usual:
            continue
        request = limit = scene.amount(name, most)
        sides: tuple[str, ...] = scene.pick((SIDES, SIDES, ("limits",)))
        if can_overcommit(name) or scene.one_in(20):
            request, limit = _overcommitted(scene, name, request)
            sides = sides if thorough else scene.pick((sides, ("requests",)))
        for side, amount in zip(SIDES, (request, limit), strict=True):
            if side in sides:
                block.setdefault(side, {})[name] = scene.spelt(amount)
    return block


def _overcommitted(scene: Scene, name: str, amount: Quantity) -> tuple[Quantity, Quantity]:
    """A request and a limit, of which one is `amount`."""
    usual, least = scale_of(name)
    ranges = scene.ledger.all_of(LIMIT_RANGE)
    ratios = [item.ratio[name] for each in ranges for item in items_of(each) if name in item.ratio]
    if ratios and scene.one_in(2):
        edge = Quantity(amount.nanos * scene.pick(ratios).nanos // UNIT, amount.notation)
        return amount, scene.near(edge, name)
    sound = [(amount, amount), (amount, amount), (amount, amount + usual), (amount, amount * 2)]
    return scene.pick([*sound * 8, (ZERO, amount), (ZERO, ZERO), (amount + least, amount)])


def _aim(scene: Scene, step: Step, block: Manifest) -> None:
    """At times change one container's resources so that the step just fills a quota, or nearly."""
    charges = [c for c in scene.charges(step) if c[1].split(".", 1)[-1] in scene.resources]
    if not charges or not scene.one_in(3):
        return
    (quota, used), key, added = scene.pick(charges)
    name, side = key.split(".", 1)[-1], "limits" if key.startswith("limits.") else "requests"
    requests, limits = pods.declared({"resources": block})
    own = (limits if side == "limits" else requests).get(name, ZERO)
    amount = scene.near(own + quota.hard[key] - used[key] - added, name)
    pair = [amount, amount]
    if can_overcommit(name):
        low, high = min(requests.get(name, amount), amount), max(limits.get(name, amount), amount)
        pair = [low, amount] if side == "limits" else [amount, high]
    for each, value in zip(SIDES, pair, strict=True):
        block.setdefault(each, {})[name] = str(value)


def _affinity(scene: Scene) -> Manifest:
    term = {"topologyKey": "zone", **scene.pick(_TERMS)}
    terms = scene.pick(
        (
            {"requiredDuringSchedulingIgnoredDuringExecution": [term]},
            {
                "preferredDuringSchedulingIgnoredDuringExecution": [
                    {"weight": 1, "podAffinityTerm": term}
                ]
            },
        )
    )
    return {scene.pick(("podAffinity", "podAntiAffinity")): terms}


def set_deadline(scene: Scene) -> Step | None:
    if not (pod := scene.any_of(POD)):
        return None
    seconds = scene.pick((3600, 3600, 3600, 1800, 7200, None, 0))
    return patch(pod, {"spec": {"activeDeadlineSeconds": seconds}})


def set_phase(scene: Scene) -> Step | None:
    pod = scene.any_of(POD)
    # A node never brings a finished pod back.
    if not pod or pod["status"].get("phase") in ("Succeeded", "Failed"):
        return None
    phase = scene.pick(("Running", "Succeeded", "Failed", "Unknown"))
    return patch(pod, {"status": {"phase": phase}}, "status")


def resize(scene: Scene) -> Step | None:
    if not (pod := scene.any_of(POD)):
        return None
    key, container = scene.pick(
        [(key, each) for key in pods.CONTAINER_LISTS for each in items(pod, "spec", key)]
    )
    name = scene.pick((*CPU_AND_MEMORY * 4, *scene.resources))
    requests, limits = pods.declared(container)
    request, limit = _overcommitted(scene, name, scene.amount(name, 6))
    if not scene.one_in(6):  # keep the QoS class, as a resize must
        limit = request if requests.get(name) == limits.get(name) else limit
    block: Manifest = {"requests": {name: scene.spelt(request)}}
    if name in limits or scene.one_in(6):
        block["limits"] = {name: None if scene.one_in(12) else scene.spelt(limit)}
    through = "resize" if Feature.RESIZE_SUBRESOURCE in scene.rules and not scene.one_in(12) else ""
    step = patch(pod, {"spec": {key: [{"name": container["name"], "resources": block}]}}, through)
    _aim(scene, step, block)
    return step


def report_resources(scene: Scene) -> Step | None:
    """The node has carried out the spec, has only allocated it, or finds it infeasible."""
    if not (pod := scene.any_of(POD)) or Feature.RESIZE not in scene.rules:
        return None
    progress = scene.pick(("done", "done", "done", "allocated", "infeasible"))
    status: Manifest = {"conditions": [_INFEASIBLE] if progress == "infeasible" else None}
    if Feature.SIDECAR_RESIZE not in scene.rules:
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
