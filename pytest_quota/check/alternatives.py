"""What else may be true, where the input does not say. Each is a plan that can be simulated."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..model import kinds
from ..model.manifest import GroupKind, Manifest, Ref, annotation, dig, group_kind_of, merged
from ..model.quota import Quota, Status
from ..model.resources import Resources, increase
from ..model.usage import STORAGE_CLASS_KEY
from ..model.workloads import WORKLOADS, is_within, pod_of
from ..simulation.cluster import ControllerId, Existing
from ..simulation.parts import stub
from ..simulation.webhooks import why_injected
from .inputs import POLICIES, HelmRelease, InputObject
from .lifecycle import Lifecycle, with_neighbours
from .plan import FRESH, DeployPlan, Doubt
from .tools import possible_tools
from .unknowns import MAKE_SECRETS

Alternatives = Iterator[tuple[Doubt, DeployPlan]]
"""Each with the unknown that it is, if it does not fit."""

_ASK_FOR_SECRETS = ("cert-manager.io/", "kubernetes.io/tls-acme", "serving-cert-secret-name")
_IS_DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
_AS_DEFAULT: dict[GroupKind, Manifest] = {
    kinds.STORAGE_CLASS: {"metadata": {"annotations": _IS_DEFAULT}},
    kinds.PRIORITY_CLASS: {"globalDefault": True},
}


def alternatives_to(lifecycle: Lifecycle) -> Alternatives:
    plan, objects = lifecycle.plan, lifecycle.plan.inputs.objects
    for tool in (each for each in possible_tools(plan) if each != plan.tool):
        text = f"it fits if {plan.tool} deploys it, but {tool} may do so"
        yield Doubt("unknown-tool", text, "give --deploy-with"), replace(plan, tool=tool)
    if plan.tool == "helm" and not plan.inputs.releases:
        upgrade = plan.options.upgrade or not plan.live.keys().isdisjoint(plan.ids)
        owned = [each._replace(release=_owner(each)) for each in objects]
        inputs = plan.inputs._replace(releases=[HelmRelease("NAME", upgrade, objects[0].where)])
        text, how = "Helm stores each revision in a Secret", "give --release NAME"
        yield Doubt("unknown-tool", text, how), replace(plan, inputs=inputs).sending(owned)
    for text, how, rendered in (each for each in plan.inputs.renderings if each.objects):
        others = [each for each in objects if each.release != rendered[0].release]
        yield Doubt("unknown-rendering", text, how), plan.sending([*others, *rendered])
    if added := list(_side_effects(lifecycle)):
        text = "controllers may add Secrets or EndpointSlices for some of its objects"
        yield Doubt("unknown-controller", text), plan.sending([*objects, *added])
    if injected := _idle_with_sidecars(lifecycle):
        text = "live CronJobs that have no pod now may get what a webhook adds to other pods"
        edited = plan.edited(lambda at, each: injected.get(at, each), present=True)
        how = "check while they have a pod"
        yield Doubt("unknown-injection", text, how), with_neighbours(edited)
    for kind, name in _possible_defaults(lifecycle):
        made = merged(stub(kinds.BUILT_IN[kind].api_version, kind.kind, name), _AS_DEFAULT[kind])
        present = plan.present._replace(cluster=[*plan.present.cluster, made])
        text, how = f"the {kind.kind} {name} may be the default", "add that class to the input"
        yield Doubt("unknown-state", text, how), replace(plan, present=present)
    if not plan.live and (used := _reported_usage(lifecycle)):
        text, how = "the usage in its quota's status may stay", "give --kube-context or --from"
        present = plan.present._replace(namespaces=used)
        yield Doubt("unknown-state", text, how), replace(plan, present=present)
    if not plan.live.keys().isdisjoint(plan.ids):
        text = "settings that the live objects have, and the input lacks, may stay"
        kept = plan.edited(lambda at, new: _with_live_settings(at, plan.live.get(at), new))
        yield Doubt("unknown-tool", text, "state them in the input"), kept


def _owner(given: InputObject) -> str | None:
    return None if given.release is None and group_kind_of(given.manifest) in POLICIES else "NAME"


def _side_effects(lifecycle: Lifecycle) -> Iterator[InputObject]:
    """The Secrets and EndpointSlices that well-known controllers add, at their most."""
    plan, pods = lifecycle.plan, max((c.replicas for c in lifecycle.own.values()), default=0)
    is_openshift = any(".openshift.io/" in kind.api_version for kind in plan.context.kinds)
    counted = {kind for quota, _ in lifecycle.at_rest.usages().values() for kind in quota.kinds}
    for action in (each for each in lifecycle.sent if each.at not in plan.live):
        kind, manifest = action.manifest["kind"], action.manifest
        keys = dig(manifest, "metadata", "annotations") or ()
        asks = any(word in key for key in keys for word in _ASK_FOR_SECRETS)
        makers = {*MAKE_SECRETS, *["ServiceAccount"] * is_openshift, *["Service", "Ingress"] * asks}
        made = [stub("v1", "Secret", "")] * 3 if kind in makers else []
        if kind == "Service":  # one slice for each family of addresses and each 100 pods
            families = 1 + ("Dual" in str(dig(manifest, "spec", "ipFamilyPolicy")))
            more = min(100, families * (1 + pods // 101) - 1)
            made += [stub("discovery.k8s.io/v1", "EndpointSlice", "")] * more
        for number, each in enumerate(m for m in made if group_kind_of(m) in counted):
            name = f"{action.at.ref.name}#{action.place}-{number}"
            named = merged(each, {"metadata": {"name": name, "namespace": action.namespace}})
            yield InputObject(named, plan.inputs.objects[action.place or 0].where)


def _idle_with_sidecars(lifecycle: Lifecycle) -> dict[ControllerId, Manifest]:
    found, cluster = {}, lifecycle.at_rest
    for at in lifecycle.own.keys() - lifecycle.places.keys():
        pod = pod_of(owner := lifecycle.own[at].owner)
        if at.ref.group_kind == kinds.CRON_JOB and why_injected(cluster, at, pod):
            for _, injection in sorted(cluster.namespaces[at.namespace].injections.items()):
                pod = injection._replace(raised={}, fields={}).into(pod)
            job = {"spec": {"template": {"spec": pod["spec"]}}}
            found[at] = merged(owner, {"spec": {"jobTemplate": job}})
    return found


def _possible_defaults(lifecycle: Lifecycle) -> list[Ref]:
    """Any class that a quota names may be the default, unless the classes are known."""
    plan, classes, named = lifecycle.plan, lifecycle.at_rest.context.classes, set[Ref]()
    for quota, _ in lifecycle.at_rest.usages().values():
        keys = (key.partition(STORAGE_CLASS_KEY) for key in quota.hard)
        named |= {Ref(kinds.STORAGE_CLASS, name) for name, has_class, _ in keys if has_class}
        values = (n for s in quota.scopes if s.name == "PriorityClass" for n in s.values or ["any"])
        named |= {Ref(kinds.PRIORITY_CLASS, n) for n in values if not n.startswith("system-")}
    unread = {kind for _, kind in plan.present.unread}
    named = {ref for ref in named if ref not in classes or ref.group_kind in unread}
    known = {kind for (kind, _), c in classes.items() if is_within(_AS_DEFAULT.get(kind, c), c)}
    known |= set() if plan.options.kube_context is None else _AS_DEFAULT.keys() - unread
    return sorted(ref for ref in named if ref.group_kind not in known)


def _reported_usage(lifecycle: Lifecycle) -> dict[str, Existing]:
    """An exported quota tells of usage beyond that of the objects that were exported with it."""
    stored: dict[str, list[Manifest]] = defaultdict(lambda: list(FRESH.objects))
    for action in (*lifecycle.sent, *lifecycle.exported):
        if dig(action.manifest, "metadata", "uid"):
            stored[action.namespace].append(action.manifest)
    unseen: dict[str, dict[str, Resources]] = defaultdict(dict)
    for action in (a for a in lifecycle.sent if a.at.ref.group_kind == kinds.RESOURCE_QUOTA):
        quota = Quota.read(action.manifest, context := lifecycle.plan.context)
        if used := Status.read(action.manifest.get("status")).used:
            own = quota.count(stored[action.namespace], context)
            unseen[action.namespace][quota.name] = increase(own, used)
    return {name: FRESH._replace(unseen=each) for name, each in unseen.items()}


def _with_live_settings(at: ControllerId, live: Manifest | None, new: Manifest) -> Manifest:
    """A tool removes only the fields that it set itself, and only kubectl notes which those are."""
    if not live or at.ref.group_kind not in (*WORKLOADS, kinds.RESOURCE_QUOTA):
        return new
    last, applied = None, annotation(live, "kubectl.kubernetes.io/last-applied-configuration")
    with suppress(ValueError, AttributeError, RecursionError):
        last = json.loads(applied or "").get("spec")
    return new | {"spec": _three_way(live.get("spec"), last, new.get("spec"))}


def _three_way(live: Any, last: Any, new: Any) -> Any:
    def by_name(value: Any) -> dict[str, Any]:
        if isinstance(value, list):
            return {str(each.get("name")): each for each in value if isinstance(each, dict)}
        return value if isinstance(value, dict) else {}

    held, applied, sent = map(by_name, (live, last, new))
    if type(live) is not type(new) or not held or len(sent) < len(new):
        return new
    found = {key: value for key, value in held.items() if key not in applied}
    for key, own in sent.items():  # a strategy is replaced as a whole
        found[key] = own if key == "strategy" else _three_way(held.get(key), applied.get(key), own)
    return found if isinstance(new, dict) else list(found.values())
