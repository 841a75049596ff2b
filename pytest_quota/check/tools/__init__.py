"""Which tool sends which of the plan's objects."""

from collections.abc import Iterator, Sequence

from ...model import kinds
from ...model.manifest import Manifest, annotation
from ...simulation.cluster import ControllerId
from ..inputs import POLICIES, QUOTAS, InputObject
from ..options import MOST_REVISIONS
from ..plan import DeployPlan
from ..stages import Intent, Tool, ToolWrite
from . import argo, helm

# Pods wait for these, and the simulation reads them only once.
_ALWAYS_FIRST = (kinds.NAMESPACE, kinds.DEVICE_CLAIM_TEMPLATE)


def likely_tools(plan: DeployPlan) -> list[str]:
    """Those that the input is written for."""
    options, objects = plan.options, plan.inputs.objects
    if options.in_order or options.deploy_with or options.release:
        return ["kubectl" if options.in_order else options.deploy_with or "helm"]
    marks = {key for each in objects for key in _marks(each.manifest)}
    is_helms = helm.HOOK in marks or any(each.release is not None for each in objects)
    tools = ["helm"] * is_helms + ["argocd"] * bool(marks - {helm.HOOK})
    return tools if is_helms or argo.HOOK in marks else [*tools, "kubectl"]


def possible_tools(plan: DeployPlan) -> list[str]:
    """Whatever its annotations say, what Helm has not rendered may be applied as it is."""
    is_rendered = any(each.release is not None for each in plan.inputs.objects)
    is_plain = not (plan.options.deploy_with or is_rendered)
    return list(dict.fromkeys(likely_tools(plan) + ["kubectl"] * is_plain))


def has_policies_out_of_turn(plan: DeployPlan) -> bool:
    """Whether it makes a difference to send the policies before all else."""
    started: set[str] = set()
    for at, each in zip(plan.ids, plan.inputs.objects, strict=True):
        if at.ref.group_kind not in POLICIES:
            started |= {at.namespace, ""} if at.namespace else set()
        elif _may_come_late(plan, at, each) and (plan.tool != "kubectl" or at.namespace in started):
            return True
    return False


def _may_come_late(plan: DeployPlan, at: ControllerId, policy: InputObject) -> bool:
    """A new quota is at its worst if it is there from the start."""
    return not policy.is_beside and (at.ref.group_kind not in QUOTAS or at in plan.live)


def tools_of(plan: DeployPlan, actions: Sequence[ToolWrite]) -> Iterator[Tool]:
    """In the order in which they run. One that fails does not hold back the next."""
    options = plan.options
    if options.in_order:
        held = set(plan.live)  # as by `kubectl create`, but what exists is replaced once
        for each in actions:
            yield Tool([each if each.at in held else each.to(Intent.CREATE)], options.prune)
            held.discard(each.at)
        return
    first: list[ToolWrite] = []
    rest: dict[str, list[ToolWrite]] = {"": []} | {each.name: [] for each in plan.inputs.releases}
    for action in actions:
        given, group_kind = plan.inputs.objects[action.place or 0], action.at.ref.group_kind
        has_turn = plan.tool != "kubectl" and (given.release is not None or _marks(given.manifest))
        is_late = not plan.policies_first and _may_come_late(plan, action.at, given)
        if group_kind in _ALWAYS_FIRST or (group_kind in POLICIES and not (has_turn or is_late)):
            first.append(action)
        else:
            rest[(given.release or "") if plan.tool == "helm" else ""].append(action)
    yield Tool(sorted(first, key=lambda each: bool(each.namespace)))
    others = rest[""]
    if plan.tool == "argocd":
        yield argo.Argo(others, options.prune)
    elif plan.tool == "kubectl" or (len(rest) > 1 and not any(map(helm.events, others))):
        yield Tool(others, options.prune)
    else:
        upgrade = options.upgrade or any(each.at in plan.live for each in others)
        yield helm.Helm(others, True, None, plan.namespace, upgrade)
    for name, upgrade, _ in plan.inputs.releases if plan.tool == "helm" else ():
        most = options.history_max or MOST_REVISIONS
        yield helm.Helm(rest[name], True, name, plan.namespace, upgrade, most)


def _marks(manifest: Manifest) -> list[str]:
    return [key for key in (argo.HOOK, argo.WAVE, helm.HOOK) if annotation(manifest, key)]
