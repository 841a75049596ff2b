"""One write of a deploy tool, on the simulated cluster."""

from contextlib import suppress
from dataclasses import dataclass

from ..model import kinds
from ..model.errors import NotModelled
from ..model.manifest import Manifest, Ref, dig, group_kind_of, items, merged, ref_of
from ..model.quantity import Quantity
from ..model.request import Create, Delete, Update
from ..model.validation.quota import quota_problems
from ..model.verdict import Admitted, Ground, Refusal
from ..model.workloads import WORKLOADS, is_within, pod_of, same_template
from ..simulation.admission import Limit
from ..simulation.adoption import existing_claims
from ..simulation.cluster import ControllerId, SimulatedCluster, Written
from ..simulation.moves import Obstacle, needs
from ..simulation.parts import Requested
from .stages import SENDING, Intent, ToolWrite


@dataclass(frozen=True)
class RefusedWrite(Obstacle):
    place: int | None
    is_raced: bool = False
    """Whether it is admitted if it comes before the pods of the workloads sent just before it."""


def write(cluster: SimulatedCluster, action: ToolWrite) -> Written:
    intent, namespace, manifest, *_ = action
    if not namespace:
        return _outside(cluster, action)
    old = cluster.namespaces[namespace].state.get(ref := ref_of(manifest))
    match intent:
        case Intent.APPLY if old:
            return _replaced(cluster, namespace, old, manifest)
        case Intent.APPLY | Intent.CREATE:
            return cluster.written(namespace, Create(manifest), manifest)
        case Intent.DELETE if old:
            return cluster.written(namespace, Delete(ref, 0))
        case Intent.FINISH if old and ref.group_kind == kinds.POD:
            done = merged(old, {"status": {"phase": "Succeeded"}})
            return cluster.written(namespace, Update(done, "status"))
        case Intent.KEEP:
            cluster = cluster.with_copies(action.at, action.copies)
    return Written([Admitted(manifest)], cluster)


def refused(cluster: SimulatedCluster, action: ToolWrite, why: Refusal, when: str) -> RefusedWrite:
    requested, sent = Requested("", action.manifest), action.manifest
    charge: dict[Limit, Quantity] = {}
    if why.ground is Ground.EXCEEDED:
        namespace = cluster.namespaces[action.namespace]
        sent = namespace.admission.review(requested).stored.manifest
        old = namespace.state.get(ref_of(sent)) if action.intent is Intent.APPLY else None
        for at, quota in namespace.admission.quotas.items():
            charge |= {(at, k): n for k, n in quota.increase(old, sent, cluster.context).items()}
    lacking = needs(cluster, charge)
    return RefusedWrite(action.at, cluster, requested, sent, why, lacking, when, action.place)


def _replaced(cluster: SimulatedCluster, namespace: str, old: Manifest, new: Manifest) -> Written:
    """An update if the server would take one; otherwise the old object is deleted first."""
    group_kind = group_kind_of(new)
    if group_kind == kinds.POD and is_within(new.get("spec"), old.get("spec")):
        return Written([Admitted(old)], cluster)
    if group_kind == kinds.VOLUME_CLAIM:
        update = merged(old, new)
    elif group_kind in WORKLOADS and dig(new, "spec", "replicas") is None:
        update = merged(new, {"spec": {"replicas": dig(old, "spec", "replicas")}})
    else:
        update = new
    if not _changes_a_fixed_template(old, new):
        with suppress(NotModelled):
            verdicts, after, _ = cluster.written(namespace, Update(update))
            causes = {each.ground for each in verdicts if isinstance(each, Refusal)}
            if causes.isdisjoint({Ground.INVALID, Ground.CLASS}):
                return Written(verdicts, _without_spare_claims(after, namespace, new))
    without = cluster.written(namespace, Delete(ref_of(old), 0)).cluster
    verdicts, after, _ = written = without.written(namespace, Create(new))
    return Written(verdicts, cluster) if written.refusal else Written(verdicts, after, True)


def _changes_a_fixed_template(old: Manifest, new: Manifest) -> bool:
    if group_kind_of(new) == kinds.STATEFUL_SET:
        return not is_within(*(items(each, "spec", "volumeClaimTemplates") for each in (new, old)))
    return group_kind_of(new) == kinds.JOB and not same_template(pod_of(new), pod_of(old))


def _without_spare_claims(
    cluster: SimulatedCluster, namespace: str, new: Manifest
) -> SimulatedCluster:
    """A StatefulSet may ask that the claims of the replicas that it gives up go too."""
    policy = "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"
    if group_kind_of(new) == kinds.STATEFUL_SET and dig(new, *policy) == "Delete":
        controller = cluster.controller(ControllerId(namespace, ref_of(new)))
        spare = range(controller.replicas, sum(each.pods for each in controller.revisions))
        for names in existing_claims(controller, cluster.namespaces[namespace].state, spare):
            for name in names.values():
                cluster = cluster.written(namespace, Delete(Ref(kinds.VOLUME_CLAIM, name))).cluster
    return cluster


def _outside(cluster: SimulatedCluster, action: ToolWrite) -> Written:
    """No quota judges an object that is in no namespace, and deleting one frees nothing."""
    intent, manifest = action.intent, action.manifest
    if intent not in SENDING:
        return Written([Admitted(manifest)], cluster)
    if group_kind_of(manifest) == kinds.CLUSTER_QUOTA:
        problems = quota_problems(None, {"spec": manifest["spec"]["quota"]}, cluster.context.rules)
        if invalid := Refusal.if_any(Ground.INVALID, problems):
            return Written([invalid], cluster)
    old = cluster.outside.get(ref_of(manifest))
    if old and intent is Intent.CREATE:
        return Written([Refusal(Ground.ALREADY_EXISTS)], cluster)
    if old and group_kind_of(old) == kinds.NAMESPACE:  # others' labels and annotations stay
        manifest = merged(old, manifest)
    return Written([Admitted(manifest)], cluster.put(manifest))
