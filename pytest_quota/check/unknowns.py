"""What the input leaves open, with no bound that a second simulation could try.

Each is an unknown only where a quota or a LimitRange could feel it.
"""

from collections.abc import Iterator

from ..model import kinds
from ..model.manifest import Manifest, Ref, dig, group_kind_of, items, name_of
from ..model.workloads import CONTROLLER_REVISION, WORKLOADS, is_within, job_spec_of, pod_of
from ..simulation.admission import QuotaId
from ..simulation.adoption import not_modelled
from ..simulation.cluster import SimulatedNamespace
from ..simulation.parts import DEPLOYER_SLOT
from ..simulation.webhooks import why_injected
from .deploy import PODS_AND_CLAIMS
from .finding import Finding
from .inputs import POLICIES, QUOTAS
from .lifecycle import Lifecycle, target_of
from .plan import Doubt
from .stages import Intent, ToolWrite, listed
from .tools import argo, helm
from .writes import write

MAKE_SECRETS = {"Certificate", "ExternalSecret", "Issuer", "SealedSecret", "SecretProviderClass"}
_MAKE_NOTHING = (
    "AlertmanagerConfig AuthorizationPolicy BackendConfig BackendTLSPolicy CiliumNetworkPolicy "
    "ClusterIssuer ClusterSecretStore DestinationRule EnvoyFilter FrontendConfig GRPCRoute "
    "GatewayClass GrafanaDashboard HTTPRoute ImageStream ImageStreamTag IngressRoute "
    "ManagedCertificate Middleware PeerAuthentication PodMonitor PodMonitoring PodSecurityPolicy "
    "Probe PrometheusRule ReferenceGrant RequestAuthentication Role RoleBinding Route ScrapeConfig "
    "SecretStore SecurityContextConstraints ServiceEntry ServiceMonitor Sidecar TCPRoute TLSRoute "
    "UDPRoute VMPodScrape VMRule VMServiceScrape VirtualService VolumeSnapshot"
)
_UNDERSTOOD = {*_MAKE_NOTHING.split(), *MAKE_SECRETS, kinds.DEPLOYMENT_CONFIG.kind}
_ADD_IT = "add that to the input"
_MAKE_PODS = {kinds.POD, *WORKLOADS}
# What these hold shows in a quota's status, and they have no other say.
_ONLY_COUNTED = (kinds.VOLUME_CLAIM, CONTROLLER_REVISION, kinds.DEVICE_CLAIM_TEMPLATE)


def unknowns_of(lifecycle: Lifecycle) -> list[Finding]:
    plan, deploy, found = lifecycle.plan, lifecycle.deploy, list[Doubt]()
    for place, why in deploy.not_modelled.items():
        found.append(Doubt("not-modelled", f"not modelled: {why}", place=place))
    for action in lifecycle.sent:
        namespace = lifecycle.at_rest.namespaces[action.namespace]
        if namespace.admission.has_policies:
            doubts = _of_object(lifecycle, action, namespace)
            found += (each._replace(place=action.place) for each in doubts)
    if lifecycle.undecided:
        text = "its controllers compete for room in more orders than can be tried"
        found.append(Doubt("not-modelled", text, "deploy fewer workloads at a time"))
    unsent = (a for tool in lifecycle.tools for a in tool.actions if not tool.is_hook(a))
    if deploy.failures and any(each.place not in deploy.verdicts for each in unsent):
        text = "it stops before all objects are sent, so the rest are not checked"
        found.append(Doubt("not-modelled", text, "cure the finding at which it stops"))
    if lifecycle.at_rest.usages() or lifecycle.is_limited:
        found += (
            Doubt("unknown-rendering", *r[:2]) for r in plan.inputs.renderings if not r.objects
        )
    return list(map(plan.unknown, [*found, *_unread(lifecycle), *_unlimited(lifecycle)]))


def _of_object(
    lifecycle: Lifecycle, action: ToolWrite, namespace: SimulatedNamespace
) -> Iterator[Doubt]:
    at, manifest, group_kind = action.at, action.manifest, action.at.ref.group_kind
    live, counts = lifecycle.plan.live.get(at, {}), namespace.admission.counts
    is_passive = group_kind.kind in _UNDERSTOOD or group_kind == ("networking.istio.io", "Gateway")
    is_unchanged = "spec" in live and is_within(manifest.get("spec"), live["spec"])
    if not (group_kind in kinds.BUILT_IN or is_passive or is_unchanged):
        yield Doubt("unknown-controller", "its controller may create or change other objects")
    if why := not_modelled(manifest):
        yield Doubt("not-modelled", f"not modelled: {why}")
    is_forced = "Force=true" in listed(action, argo.OPTIONS)
    if action.place in lifecycle.deploy.recreated and not is_forced:
        text = "the server refuses such a change to the live object, so it counts as deleted first"
        yield Doubt("unknown-tool", text, "delete the live object, or rename the new one")
    is_autoscaler = group_kind == kinds.AUTOSCALER and counts(kinds.POD)
    if is_autoscaler and target_of(at.namespace, manifest) not in lifecycle.own:
        yield Doubt("unknown-state", "its target is no known workload", _ADD_IT)
    if group_kind not in _MAKE_PODS:
        return
    pod = manifest if group_kind == kinds.POD else pod_of(manifest)
    for claim in items(pod, "spec", "resourceClaims") if counts(kinds.DEVICE_CLAIM) else ():
        name = claim.get("resourceClaimTemplateName")
        if name and not namespace.state.get(Ref(kinds.DEVICE_CLAIM_TEMPLATE, name)):
            yield Doubt("unknown-state", f"it needs the claim template {name}", _ADD_IT)
    if why := why_injected(lifecycle.at_rest, at, pod):
        text = f"a webhook may add to its pods, since {why}, and no live pod shows how much"
        yield Doubt("unknown-injection", text, "give --kube-context once it runs, or a waiver")
    records = lifecycle.own[at].fresh.records if at in lifecycle.own else ()
    for deployer in (each for each in records if each.slot == DEPLOYER_SLOT):
        if refusal := namespace.admission.review(deployer).refusal:
            why = refusal.message(kinds.BUILT_IN[kinds.POD], name_of(deployer.manifest))
            text = f"its rollouts are judged as if their deployer pod ran, but {why}"
            yield Doubt("unknown-controller", text, "set its spec.strategy.resources")
    doubts = list(_of_room(lifecycle, action, pod))
    yield from doubts if doubts and _is_selected(manifest, namespace) else ()


def _of_room(lifecycle: Lifecycle, action: ToolWrite, pod: Manifest) -> Iterator[Doubt]:
    """What may make a workload need room for more pods, or at another time."""
    at, manifest, plan = action.at, action.manifest, lifecycle.plan
    if at in lifecycle.uncounted:
        yield Doubt("unknown-nodes", "its number of nodes is unknown", "give --nodes")
    if at.ref.group_kind in (kinds.JOB, kinds.CRON_JOB):
        job, labels = job_spec_of(manifest), dig(manifest, "metadata", "labels") or ()
        if job.get("managedBy") or (job.get("suspend") and "kueue.x-k8s.io/queue-name" in labels):
            yield Doubt("unknown-controller", "another controller decides when and how it runs")
        is_gang = job.get("completionMode") == "Indexed" and dig(pod, "spec", "subdomain")
        if is_gang and any(at in each.limits for each in lifecycle.deploy.contentions):
            yield Doubt("not-modelled", "its pods may need each other, and may not all fit at once")
    versions = (manifest, plan.live.get(at, manifest)) * (at.ref.group_kind == kinds.STATEFUL_SET)
    if len({dig(each, "spec", "ordinals", "start") or 0 for each in versions}) > 1:
        yield Doubt("not-modelled", "its new ordinals get their pods before the old ones go")
    if plan.tool == "helm" and manifest["kind"] == "Pod" and "post-upgrade" in helm.events(action):
        without = write(lifecycle.surging, action.to(Intent.DELETE)).cluster
        if write(without, action).refusal:
            text = "unless Helm is given --wait, it comes while rollouts surge, and is refused"
            yield Doubt("unknown-tool", text, "make it a Job, which waits for room, or a waiver")


def _unread(lifecycle: Lifecycle) -> Iterator[Doubt]:
    plan, cluster = lifecycle.plan, lifecycle.at_rest
    have_a_say = {*_MAKE_PODS, *POLICIES, kinds.VOLUME_CLAIM}
    touched = {at.namespace for at in plan.ids if at.ref.group_kind in have_a_say} - {""}
    for (name, kind), why in plan.present.unread.items():
        if kind in (kinds.RUNTIME_CLASS, kinds.CLUSTER_QUOTA):
            matters = kind == kinds.CLUSTER_QUOTA or bool(cluster.context.classes_of(kind))
        elif matters := name in touched and kind not in _ONLY_COUNTED:
            matters = cluster.namespaces[name].admission.counts(kinds.POD)
            matters |= kind == kinds.LIMIT_RANGE
        if matters:
            how = "use a context that may list them, or add them to the dump"
            yield Doubt("unknown-state", f"{kind.kind} objects may have a say, but {why}", how)
    for name in (at.ref.name for at in plan.ids if at.ref.group_kind == kinds.CLUSTER_QUOTA):
        if any(plan.present.elsewhere.get(name, {}).values()):
            text = f"the cluster quota {name} also limits what runs in other namespaces"
            yield Doubt("unknown-state", text, "add an object of each to the input")
    for name in sorted(touched - plan.present.namespaces.keys()) if cluster.shared else ():
        if not cluster.outside.get(Ref(kinds.NAMESPACE, name)):
            text = f"the labels of {name} are unknown, and so are its cluster quotas"
            yield Doubt("unknown-state", text, "add the Namespace to the input")


def _unlimited(lifecycle: Lifecycle) -> Iterator[Doubt]:
    """A quota that was given is meant to limit the workloads."""
    plan, namespaces = lifecycle.plan, lifecycle.at_rest.namespaces
    ids = {QuotaId(at.namespace, at.ref.name) for at in plan.ids if at.ref.group_kind in QUOTAS}
    given = [quota for at, (quota, _) in lifecycle.at_rest.usages().items() if at in ids]
    workloads = [each for each in lifecycle.sent if each.at.ref.group_kind in _MAKE_PODS]
    bare = {a.namespace: a for a in workloads if not namespaces[a.namespace].admission.quotas}
    for name in sorted(bare.keys() - plan.present.namespaces.keys()) if given else ():
        text = f"a quota was given, but none for the namespace {name}"
        yield Doubt("nothing-limited", text, f"give -n {name}, or a quota there", bare[name].place)
    selected = (_is_selected(each.manifest, namespaces[each.namespace]) for each in workloads)
    all_escape = workloads and any(kinds.POD in q.kinds for q in given) and not any(selected)
    is_policy_change = plan.live and {at.ref.group_kind for at in plan.ids} <= POLICIES
    are_idle = all_escape or not (is_policy_change or lifecycle.is_limited)
    for quota in given:
        if not quota.tracked or (are_idle and bare.keys() <= plan.present.namespaces.keys()):
            text = f"the quota {quota.name} limits none of the workloads"
            yield Doubt("nothing-limited", text, "correct its spec.hard, scopes or namespace")


def _is_selected(manifest: Manifest, namespace: SimulatedNamespace) -> bool:
    """Whether a quota selects a pod or a claim that is made for it."""
    made = (each.manifest for each in namespace.created_by(manifest))
    return any(namespace.admission.selects(m) for m in made if group_kind_of(m) in PODS_AND_CLAIMS)
