"""Signs that a webhook adds more to a workload's pods than any live pod has shown."""

from ..model.cluster_quota import selects
from ..model.manifest import GroupKind, Manifest, items, name_of
from ..model.quota import Quota
from ..model.usage import COMPUTE_KEYS
from .cluster import ControllerId, SimulatedCluster
from .injection import injector_settings, opts_out

WEBHOOKS = GroupKind("admissionregistration.k8s.io", "MutatingWebhookConfiguration")


def why_injected(cluster: SimulatedCluster, at: ControllerId, pod: Manifest) -> str:
    """Nothing if no policy could feel it."""
    admission = cluster.admission(at)
    if not (admission.ranges or any(map(_feels_containers, admission.quotas.values()))):
        return ""
    namespace, seen = cluster.labelled(at.namespace), cluster.namespaces[at.namespace].injections
    settings, own = injector_settings(pod), seen.get(at.ref)
    own = own if own and own.settings == settings else None
    if opts_out(pod) or (own and own.adds_resources):
        return ""
    if injector_settings(namespace) and not opts_out(namespace):
        return f"their namespace has {min(injector_settings(namespace))}"
    if own or settings:
        return "" if own else f"they have {min(settings)}"
    if others := [ref for ref, each in seen.items() if each.adds_resources]:
        return f"one does so for {min(others)}"
    for configuration in cluster.outside.all_of(WEBHOOKS):
        for webhook in items(configuration, "webhooks"):
            # The pods of other workloads show what it does, unless it picks pods by their labels.
            is_shown = seen and not items(webhook, "objectSelector", "matchLabels")
            if not is_shown and _is_called(webhook, pod, namespace):
                return f"{name_of(configuration)} is called for them"
    return ""


def _feels_containers(quota: Quota) -> bool:
    by_class = any(scope.name.endswith("BestEffort") for scope in quota.scopes)
    return by_class or not COMPUTE_KEYS.isdisjoint(quota.tracked)


def _is_called(webhook: Manifest, pod: Manifest, namespace: Manifest) -> bool:
    creates = (r for r in items(webhook, "rules") if {"CREATE", "*"} & {*items(r, "operations")})
    subjects = {"objectSelector": pod, "namespaceSelector": namespace}.items()
    return any({"pods", "*", "*/*"} & {*items(rule, "resources")} for rule in creates) and all(
        selects({"spec": {"selector": {"labels": webhook.get(key)}}}, of) for key, of in subjects
    )
