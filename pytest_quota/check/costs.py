"""What objects cost, and who in a pod sets that."""

from collections.abc import Iterator, Sequence

from ..model import pods
from ..model.kinds import LIMIT_RANGE, POD, SECRET, VOLUME_CLAIM
from ..model.limit_range import items_of, possible_defaults
from ..model.manifest import Manifest, Ref, group_kind_of, items, name_of
from ..model.quantity import ZERO, Quantity
from ..model.resources import COMPUTE, Resources, as_pairs, is_hugepages, resources
from ..model.rules import Rules
from ..model.workloads import WORKLOADS, pod_of
from ..simulation.admission import Admission
from ..simulation.adoption import has_controller, updated
from ..simulation.cluster import ControllerId, SimulatedNamespace
from ..simulation.parts import Requested, Stored, stub
from .inputs import POLICIES
from .lifecycle import Lifecycle

_RANGED = (POD, VOLUME_CLAIM)


def created_by(manifest: Manifest, namespace: SimulatedNamespace) -> Iterator[Stored]:
    """The object and one of each thing that is made for it, with their defaults."""
    requests = [Requested("", manifest)]
    if has_controller(manifest):
        controller = updated(None, manifest, 1, namespace.state)
        fresh, claims = controller.fresh, (each.requested for each in controller.claim_templates)
        requests += filter(None, (fresh.pod, *fresh.records, *fresh.pod_claims, *claims))
    elif group_kind_of(manifest) in WORKLOADS:
        requests.append(Requested("", pod_of(manifest)))
    return (_as_stored(each, namespace.admission) for each in requests)


def is_selected(manifest: Manifest, namespace: SimulatedNamespace) -> bool:
    """Whether a quota selects a pod or a claim that is made for it."""
    quotas, rules = namespace.admission.quotas.values(), namespace.state.context.rules
    made = (each.manifest for each in created_by(manifest, namespace))
    return any(q.selects(m, rules) for m in made if group_kind_of(m) in _RANGED for q in quotas)


def is_limited(lifecycle: Lifecycle) -> bool:
    """Whether any quota or LimitRange applies to anything."""
    plan, subjects = lifecycle.plan, [(each.at, each.manifest) for each in lifecycle.sent]
    if any(at.ref.group_kind in POLICIES for at in plan.ids):  # which may be for what runs already
        subjects += plan.live.items()
    if plan.inputs.releases:
        subjects.append((ControllerId(plan.namespace, Ref(SECRET, "")), stub("v1", "Secret", "")))
    for at, manifest in (each for each in subjects if each[0].ref.group_kind not in POLICIES):
        if namespace := lifecycle.at_rest.namespaces.get(at.namespace):
            quotas, ranges = namespace.admission.quotas, namespace.state.objects.get(LIMIT_RANGE)
            for made in (s.manifest for s in created_by(manifest, namespace) if quotas or ranges):
                is_ranged = ranges and group_kind_of(made) in _RANGED
                if is_ranged or any(q.selects(made, plan.context.rules) for q in quotas.values()):
                    return True
    return False


def cost_of(requested: Requested | None, admission: Admission) -> Resources:
    return shown(admission.usage(_as_stored(requested, admission))) if requested else {}


def _as_stored(requested: Requested, admission: Admission) -> Stored:
    """As it is written, if it is refused before it gets its defaults."""
    return admission.judge(requested).stored or Stored(requested.slot, requested.manifest)


def shown(cost: Resources) -> Resources:
    """Without the keys that repeat another."""
    return {
        key: amount
        for key, amount in cost.items()
        if not (key in COMPUTE or is_hugepages(key) or key.startswith("count/"))
    }


def side_and_name(key: str) -> tuple[str, str]:
    """Where a container states what a quota's key counts."""
    side = "limits" if key.startswith("limits.") else "requests"
    return side, key.removeprefix(f"{side}.")


def origin(
    written: Manifest, stored: Manifest, key: str, ranges: Sequence[Manifest], rules: Rules
) -> str:
    """The container that sets a pod's cost in one key, and where its figure comes from."""
    side, name = side_and_name(key)
    is_pod = group_kind_of(stored) == POD
    if not (cost := is_pod and getattr(pods.demand(stored, rules), side).get(name)):
        return ""
    head = f"a pod costs {side}.{name}={cost}"
    if name in pods.pod_level(stored, side, rules):
        return f"{head}, set by the pod's own resources"

    def amount(container: Manifest) -> Quantity:
        return resources(container, "resources", side).get(name, ZERO)

    starting = [c for c in items(stored, "spec", "initContainers") if not pods.is_sidecar(c)]
    running = [each for each in pods.containers(stored) if each not in starting]
    together = sum(map(amount, running), ZERO)
    is_init = pods.container_total(stored, side).get(name, ZERO) > together
    largest = max(starting if is_init else running, key=amount, default=None)
    if largest is None or not amount(largest):
        return f"{head}, all of it its RuntimeClass's overhead"
    who = f"the {'init container' if is_init else 'container'} {largest['name']}"
    share = f"set by {who}" if amount(largest) == cost else f"of which {who} has {amount(largest)}"
    text = f"{head}, {share}"
    own = next(pods.declared(c) for c in pods.containers(written) if c["name"] == largest["name"])
    if name in getattr(own, side):
        return text
    if name in own.limits:
        return f"{text}, which names no request and so requests its limit"
    for each in ranges:
        if getattr(possible_defaults([each])[0], side).get(name) == amount(largest):
            return f"{text}, by the default of the LimitRange {name_of(each)}"
    return text


def range_origins(written: Manifest, said: str, ranges: Sequence[Manifest]) -> Iterator[str]:
    """For the resources that a refusal names, the LimitRanges that bound them or give defaults."""
    for each in ranges:
        title, (requests, limits) = f"the LimitRange {name_of(each)}", possible_defaults([each])[0]
        for container in pods.containers(written):
            own = pods.declared(container)
            got = {f"limits.{n}": limits[n] for n in limits.keys() - own.limits if n in said}
            unset = requests.keys() - own.requests - own.limits.keys()
            if got := got | {f"requests.{n}": requests[n] for n in unset if n in said}:
                who = f"the container {container['name']}"
                yield f"{who} gets {as_pairs(got)}, by the default of {title}"
        if any(
            name in said for item in items_of(each) for name in item.min | item.max | item.ratio
        ):
            yield f"the bounds are those of {title}"
