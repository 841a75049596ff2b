"""What objects cost, and who in a pod sets that."""

from collections.abc import Iterator, Sequence

from ..model import pods
from ..model.kinds import POD
from ..model.limit_range import possible_defaults
from ..model.manifest import Manifest, group_kind_of, items, name_of
from ..model.quantity import ZERO, Quantity
from ..model.resources import COMPUTE, Resources, is_hugepages, resources
from ..model.rules import Rules
from ..simulation.admission import Admission
from ..simulation.adoption import has_controller, not_modelled, updated
from ..simulation.cluster import SimulatedNamespace
from ..simulation.parts import Blueprint, Stored


def created_by(manifest: Manifest, namespace: SimulatedNamespace) -> Iterator[Stored]:
    """The object and one of each thing that is made for it, with their defaults."""
    blueprints = [Blueprint("", manifest)]
    if has_controller(manifest) and not not_modelled(manifest):
        controller = updated(None, manifest, 1, namespace.state)
        fresh, claims = controller.fresh, (each.blueprint for each in controller.claim_templates)
        blueprints += filter(None, (fresh.pod, *fresh.records, *fresh.pod_claims, *claims))
    return (_as_stored(each, namespace.admission) for each in blueprints)


def cost_of(blueprint: Blueprint | None, admission: Admission) -> Resources:
    return shown(admission.usage(_as_stored(blueprint, admission))) if blueprint else {}


def _as_stored(blueprint: Blueprint, admission: Admission) -> Stored:
    """As it is written, if it is refused before it gets its defaults."""
    return admission.judge(blueprint).stored or Stored(blueprint.slot, blueprint.manifest)


def shown(cost: Resources) -> Resources:
    """Without the keys that repeat another."""
    return {
        key: amount
        for key, amount in cost.items()
        if not (key in COMPUTE or is_hugepages(key) or key.startswith("count/"))
    }


def origin(
    written: Manifest, stored: Manifest, key: str, ranges: Sequence[Manifest], rules: Rules
) -> str:
    """The container that sets a pod's cost in one key, and where its figure comes from."""
    side, name = (
        ("limits", key[7:])
        if key.startswith("limits.")
        else ("requests", key.removeprefix("requests."))
    )
    if group_kind_of(stored) != POD or not (
        cost := getattr(pods.demand(stored, rules), side).get(name)
    ):
        return ""
    head = f"a pod costs {side}.{name}={cost}"
    if name in pods.pod_level(stored, side, rules):
        return f"{head}, set by the pod's own resources"

    def amount(container: Manifest) -> Quantity:
        return resources(container, "resources", side).get(name, ZERO)

    starting = [
        each for each in items(stored, "spec", "initContainers") if not pods.is_sidecar(each)
    ]
    running = [each for each in pods.containers(stored) if each not in starting]
    together = sum(map(amount, running), ZERO)
    is_init = pods.container_total(stored, side).get(name, ZERO) > together
    largest = max(starting if is_init else running, key=amount, default=None)
    if largest is None or not amount(largest):
        return f"{head}, all of it its RuntimeClass's overhead"
    who = f"the {'init container' if is_init else 'container'} {largest['name']}"
    text = (
        f"{head}, set by {who}"
        if amount(largest) == cost
        else f"{head}, of which {who} has {amount(largest)}"
    )
    own = next(pods.declared(c) for c in pods.containers(written) if c["name"] == largest["name"])
    if name in getattr(own, side):
        return text
    if name in own.limits:
        return f"{text}, which names no request and so requests its limit"
    suppliers = (
        name_of(each)
        for each in ranges
        if any(
            getattr(offer, side).get(name) == amount(largest) for offer in possible_defaults([each])
        )
    )
    return f"{text}, by the default of the LimitRange {next(suppliers, '')}".strip()
