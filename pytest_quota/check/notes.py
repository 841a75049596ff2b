"""What a prediction assumes or leaves out, and what looks like an oversight."""

from collections import Counter
from collections.abc import Iterator

from ..model import kinds
from ..model.defects import Defect
from ..model.kinds import BUILT_IN, Kind
from ..model.manifest import Ref, group_kind_of, items, name_of, ref_of
from ..model.release import NEWEST_KNOWN, NEWEST_RUN, OLDEST_RUN
from ..model.rollout import RolloutOutcome
from ..model.rules import Feature
from ..model.workloads import owner_of
from ..simulation.adoption import missing_templates
from ..simulation.cluster import ControllerId
from ..simulation.forecast import forecast, has_rollout, next_rollout
from ..simulation.parts import DEPLOYER_SLOT
from ..sources.source import wake_command
from ..text import counted
from .costs import created_by
from .simulation import Simulation
from .tools import argo, helm
from .tools.stages import listed

NOTHING_LIMITED = "no quota or LimitRange applied to anything"
_POLICIES = (kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE)


def is_limited(simulation: Simulation) -> bool:
    for action, located in zip(simulation.actions, simulation.plan.objects, strict=True):
        namespace = simulation.at_rest.namespaces.get(action.namespace)
        if not namespace or located.malformed or action.at.ref.group_kind in _POLICIES:
            continue
        has_ranges = bool(namespace.state.objects.get(kinds.LIMIT_RANGE))
        if has_ranges or namespace.admission.quotas:
            for stored in created_by(action.manifest, namespace):
                is_ranged = group_kind_of(stored.manifest) in (kinds.POD, kinds.VOLUME_CLAIM)
                quotas, rules = namespace.admission.quotas.values(), namespace.state.context.rules
                if (has_ranges and is_ranged) or any(
                    q.selects(stored.manifest, rules) for q in quotas
                ):
                    return True
    for name in simulation.plan.present.namespaces:  # a quota that is given for what runs already
        for quota, used in simulation.at_rest.namespaces[name].state.usages.values():
            if (name, Ref(kinds.RESOURCE_QUOTA, quota.name)) in simulation.places and any(
                used.values()
            ):
                return True
    stores = (simulation.at_rest.usages_in(each.namespace) for each, _ in simulation.plan.releases)
    return any(kinds.SECRET in quota.kinds for usages in stores for quota, _ in usages)


def notes_on(simulation: Simulation, limited: bool) -> Iterator[str]:
    plan = simulation.plan
    yield from plan.notes
    if plan.context.rules.is_newer_than_the_model:
        yield f"this release is newer than the model, so the rules of {NEWEST_KNOWN} are used"
    if not OLDEST_RUN <= plan.context.rules.release <= NEWEST_RUN:
        yield f"the model was compared with real servers from {OLDEST_RUN} to {NEWEST_RUN} only"
    yield from _on_the_deploy(simulation)
    yield from _on_controllers(simulation)
    yield from _on_neighbours(simulation)
    yield from _on_back_off(simulation)
    yield from _on_kinds(simulation)
    yield from _on_quotas(simulation)
    if not limited:
        yield NOTHING_LIMITED


def _on_the_deploy(simulation: Simulation) -> Iterator[str]:
    plan, deploy = simulation.plan, simulation.deploy
    if simulation.exported:
        yield "objects whose owner is in the input are taken to exist, and count with that owner"
    if len(simulation.places) < len(simulation.actions) and not plan.in_order:
        for (namespace, ref), times in Counter(each.at for each in simulation.actions).items():
            if times > 1 and namespace and plan.tool == "kubectl":
                yield f"{ref} in {namespace} is in the input {times} times, and the last one counts"
    exported = {each.place for each in simulation.exported}
    unsent = [
        each
        for each in (simulation.actions if deploy.failures else ())
        if each.place not in deploy.verdicts and each.place not in exported
        if not (listed(each, helm.HOOK) or listed(each, argo.HOOK))
    ]
    if unsent:
        yield f"the deploy fails with {counted(len(unsent), 'object')} not yet sent or checked"
    if simulation.undecided:
        yield "the rollouts have too many orders to try them all; those that were tried finish"


def _on_controllers(simulation: Simulation) -> Iterator[str]:
    cluster = simulation.at_rest
    for at, controller in simulation.own.items():
        namespace = cluster.namespaces[at.namespace]
        if controller.is_paused:
            yield f"{at.ref} is paused, so it does not roll"
        for template in missing_templates(controller.owner, namespace.state):
            yield f"the devices of {at.ref.name} are left out: no template {template} is known"
        for deployer in (each for each in controller.fresh.records if each.slot == DEPLOYER_SLOT):
            if refusal := namespace.admission.judge(deployer).refusal:
                why = refusal.message(BUILT_IN[kinds.POD], name_of(deployer.manifest))
                yield (
                    f"the rollout of {at.ref.name} assumes that its deployer runs; "
                    f"see to its spec.strategy.resources: {why}"
                )
    for at in simulation.uncounted:
        yield f"the pods of {at.ref} are not counted: give --nodes"
    scaled = {(at.namespace, at.ref.group_kind.kind, at.ref.name) for at in simulation.own}
    for action in simulation.actions:
        if action.at.ref.group_kind == kinds.AUTOSCALER:
            target = action.manifest["spec"]["scaleTargetRef"]
            if (action.namespace, target["kind"], target["name"]) not in scaled:
                why = "its target is not among the admitted manifests"
                yield f"the maximum of the autoscaler {name_of(action.manifest)} is left out: {why}"


def _on_neighbours(simulation: Simulation) -> Iterator[str]:
    """Workloads that are not in the input are no finding, but the deploy may take their room."""
    cluster = simulation.at_rest
    for name in simulation.plan.present.namespaces:
        controllers = cluster.namespaces[name].controllers.values()
        for controller in sorted(controllers, key=lambda each: each.turn):
            if (at := ControllerId(name, controller.ref)) in simulation.places:
                continue
            title = f"{at.ref} in {name} is not in the input"
            if at in simulation.deploy.stuck:
                yield f"{title}, and is refused what it needs"
            elif has_rollout(controller) and (contest := next_rollout(cluster, at)):
                outcome, reason = forecast(contest, at)
                if outcome is RolloutOutcome.STALLS:
                    yield f"{title}, and its next rollout would stall: {reason}"


def _on_back_off(simulation: Simulation) -> Iterator[str]:
    """Room that comes free does not wake a ReplicaSet that has been refused."""
    for name, contents in simulation.plan.present.namespaces.items():
        for each in (m for m in contents.objects if group_kind_of(m) == kinds.REPLICA_SET):
            conditions = {
                (c.get("type"), c.get("status")) for c in items(each, "status", "conditions")
            }
            at = name, owner_of(each) or ref_of(each)
            is_refused = ("ReplicaFailure", "True") in conditions
            if is_refused and at not in simulation.deploy.stuck:
                wake = wake_command(simulation.plan.kubectl, name, ref_of(each))
                yield (
                    f"{ref_of(each)} has been refused pods, and its back-off may last 1,000 s "
                    f"after there is room; wake it with `{wake}`"
                )


def _on_kinds(simulation: Simulation) -> Iterator[str]:
    context, cluster = simulation.plan.context, simulation.at_rest
    written = dict.fromkeys(at.ref.group_kind for at in simulation.places)
    for group_kind in written:
        if group_kind not in BUILT_IN and group_kind not in (
            kinds.DEPLOYMENT_CONFIG,
            kinds.CLUSTER_QUOTA,
        ):
            resource = context.kinds[group_kind].resource
            yield f"{resource} count as objects; what their controller creates is not modelled"
    if kinds.DEVICE_CLAIM in written and Feature.DEVICE_CLAIMS not in context.rules:
        yield "this release does not serve ResourceClaims by default: their devices are left out"
    tracked = {group_kind for quota, _ in cluster.usages().values() for group_kind in quota.kinds}
    defect = Defect.NEW_KIND_STATUS_UNKNOWN
    for definition in cluster.outside.all_of(kinds.CUSTOM_RESOURCE_DEFINITION):
        if (kind := Kind.defined_by(definition)).group_kind in tracked:
            link = f"known defect {defect.id}, {defect.value.link}"
            yield f"if {kind.resource} is only just defined: {defect.value.symptom} ({link})"


def _on_quotas(simulation: Simulation) -> Iterator[str]:
    cluster = simulation.at_rest
    for (where, name), (quota, used) in cluster.usages().items():
        title = f"the quota {name}" + (f" in {where}" if where else "")
        idle = [key for key in quota.hard if key not in quota.tracked]
        for key in (*idle, *quota.out_of_scope(cluster.context)):
            yield f"{title} limits {key}, which nothing that is known here adds to"
        for key in (key for key, amount in used.items() if amount > quota.hard[key]):
            yield f"{title} is above its limit of {key}"
    for name, namespace in sorted(cluster.namespaces.items()):
        if not namespace.admission.quotas:
            yield f"no quota applies in the namespace {name}"
        if cluster.shared and not cluster.outside.get(Ref(kinds.NAMESPACE, name)):
            yield f"the labels and annotations of {name} are unknown, so cluster quotas may miss it"
        if name in simulation.deploy.varying or namespace.admission.varies:
            yield f"LimitRanges in {name} supply different defaults, at random; the worst counts"
