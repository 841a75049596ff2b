"""The smallest quotas under which an application installs, upgrades and reaches its maximum."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..documents import Position
from ..model import kinds
from ..model.devices import DEVICE_CLASS_KEY
from ..model.errors import NotModelled
from ..model.manifest import Manifest, Ref, merged
from ..model.quota import Quota, unspecified
from ..model.resources import Resources
from ..simulation.admission import QuotaId
from ..simulation.parts import stub
from .costs import created_by
from .inputs.objects import InputObject
from .lifecycle import Lifecycle
from .limits import lasting_usage, sufficient, with_limits
from .plan import FOREVER, DeployPlan

NAME = "quota"
_AMOUNTS = ("requests.", "limits.")
_COUNTS = ("pods", "persistentvolumeclaims", "services.loadbalancers", "services.nodeports")


def sized(plan: DeployPlan) -> tuple[DeployPlan, tuple[Manifest, ...]]:
    """The plan under those quotas, and the quotas. One that exists keeps its keys and scopes."""
    missing = _missing_quotas(Lifecycle(plan))
    new = [InputObject(each, Position("--size"), is_beside=True) for each in missing]
    plan = plan.sending([*plan.inputs.objects, *new])
    floors = lasting_usage(Lifecycle(plan))
    if not (found := sufficient(plan, floors, floors)):
        raise NotModelled("a deploy that comes to rest under none of the limits that were tried")
    limits, lifecycle = found
    cluster = lifecycle.at_rest

    def stored(at: QuotaId) -> Manifest:
        state = cluster.namespaces[at.namespace].state if at.namespace else cluster.outside
        kind = kinds.RESOURCE_QUOTA if at.namespace else kinds.CLUSTER_QUOTA
        manifest = state.get(Ref(kind, at.name)) or {}
        is_named = at.namespace and not at.namespace == plan.namespace == "default"
        metadata = {"name": at.name} | ({"namespace": at.namespace} if is_named else {})
        spec = manifest.get("spec")
        return stub(manifest["apiVersion"], kind.kind, "", metadata=metadata, spec=spec)

    quotas = tuple(map(stored, cluster.usages()))
    return replace(with_limits(plan, limits), most_copies=FOREVER), quotas


def _missing_quotas(lifecycle: Lifecycle) -> Iterator[Manifest]:
    """One for each namespace that has none, with a key for each resource that is asked for."""
    context = lifecycle.plan.context
    costs: dict[str, list[tuple[Manifest, Resources]]] = defaultdict(list)
    for action, located in zip(lifecycle.actions, lifecycle.plan.inputs.objects, strict=True):
        namespace = lifecycle.at_rest.namespaces.get(action.namespace)
        if namespace and not (namespace.admission.quotas or located.malformed):
            for stored in created_by(action.manifest, namespace):
                costs[namespace.name].append((stored.manifest, namespace.admission.usage(stored)))

    def quota(namespace: str, *keys: str) -> Manifest:
        manifest = stub("v1", "ResourceQuota", NAME, spec={"hard": dict.fromkeys(keys, "0")})
        return merged(manifest, {"metadata": {"namespace": namespace}})

    for name, objects in costs.items():
        asked = {key for _, cost in objects for key, amount in cost.items() if amount}
        keys = [
            key
            for key in sorted(asked)
            if key in _COUNTS or key.startswith(_AMOUNTS) or key.endswith(DEVICE_CLASS_KEY)
        ]
        # A key such as limits.cpu refuses every pod that has a container without that value.
        kept = [
            key
            for key in keys
            if (alone := [Quota.read(quota(name, key), context)])
            if not any(unspecified(alone, each, context.rules) for each, _ in objects)
        ]
        if kept:
            yield quota(name, *kept)
