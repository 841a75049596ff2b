"""What is worth knowing, but could not change the answer."""

from collections import Counter
from collections.abc import Iterator

from ..model import kinds
from ..model.defects import Defect
from ..model.kinds import Kind
from ..model.manifest import items
from ..model.workloads import owner_of
from ..simulation.cluster import ControllerId
from ..simulation.forecast import next_rollout
from ..sources.source import wake_command
from .lifecycle import Lifecycle

NOTHING_LIMITED = "no quota or LimitRange applied to anything"


def notes_on(lifecycle: Lifecycle) -> Iterator[str]:
    plan = lifecycle.plan
    yield from plan.present.notes
    yield from filter(None, [plan.context.rules.caveat])
    if lifecycle.exported:
        yield "objects whose owner is in the input are taken to exist, and count with that owner"
    for (namespace, ref), times in Counter(plan.ids).items():
        if times > 1 and namespace and plan.tool == "kubectl" and not plan.options.in_order:
            yield f"{ref} in {namespace} is in the input {times} times, and the last one counts"
    for at, controller in lifecycle.own.items():
        if at in lifecycle.places and controller.is_paused:
            yield f"{at.ref} is paused, so it does not roll"
        elif not (at in lifecycle.places or at in lifecycle.failures) and _is_stuck(lifecycle, at):
            yield f"{at.ref} in {at.namespace} cannot roll or run, but nor can it without the input"
    yield from _on_back_off(lifecycle)
    yield from _on_quotas(lifecycle)
    if not lifecycle.is_limited:
        yield NOTHING_LIMITED


def _is_stuck(lifecycle: Lifecycle, at: ControllerId) -> bool:
    contention = next_rollout(lifecycle.at_rest, at) if lifecycle.own[at].has_rollout else None
    return at in lifecycle.deploy.stuck or bool(contention and contention.ending.blocked)


def _on_back_off(lifecycle: Lifecycle) -> Iterator[str]:
    """Room that comes free does not wake a ReplicaSet that has been refused."""
    for (name, ref), each in lifecycle.plan.live.items():
        conditions = items(each, "status", "conditions") if ref[0] == kinds.REPLICA_SET else ()
        is_refused = any(c.get("type") == "ReplicaFailure" for c in conditions)
        if is_refused and (name, owner_of(each) or ref) not in lifecycle.deploy.stuck:
            wake = wake_command(lifecycle.plan.present.kubectl, name, ref)
            yield f"{ref} was refused, and may wait 1,000 s to try again; wake it with `{wake}`"


def _on_quotas(lifecycle: Lifecycle) -> Iterator[str]:
    cluster = lifecycle.at_rest
    for (where, name), (quota, used) in cluster.usages().items():
        title = f"the quota {name}" + (f" in {where}" if where else "")
        idle = [key for key in quota.hard if key not in quota.tracked]
        for key in (*idle, *quota.out_of_scope(cluster.context)):
            yield f"{title} limits {key}, but no known kind of object counts towards that"
        for key in (key for key, amount in used.items() if amount > quota.hard[key]):
            yield f"{title} is above its limit of {key}"
    tracked = {group_kind for quota, _ in cluster.usages().values() for group_kind in quota.kinds}
    defect = Defect.NEW_KIND_STATUS_UNKNOWN
    for definition in cluster.outside.all_of(kinds.CUSTOM_RESOURCE_DEFINITION):
        if (kind := Kind.defined_by(definition)).group_kind in tracked:
            link = f"known defect {defect.id}, {defect.value.link}"
            yield f"if {kind.resource} is only just defined: {defect.value.symptom} ({link})"
    for name, namespace in sorted(cluster.namespaces.items()):
        if not namespace.admission.quotas:
            yield f"no quota applies in the namespace {name}"
        if namespace.admission.varies:
            yield f"LimitRanges in {name} supply different defaults, at random; the worst counts"
