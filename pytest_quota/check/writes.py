"""One write of a deploy tool, on the simulated cluster."""

import re
from contextlib import suppress
from typing import NamedTuple

from ..model import kinds
from ..model.errors import NotModelled
from ..model.manifest import Manifest, dig, group_kind_of, items, merged, name_of, ref_of
from ..model.request import Create, Delete, Request, Update
from ..model.validation.quota import quota_problems
from ..model.verdict import Admitted, Cause, Refusal, Verdict
from ..model.workloads import WORKLOADS, is_within, pod_of, same_template
from ..simulation.admission import Charge, admits_at_random
from ..simulation.cluster import ControllerId, SimulatedCluster
from ..simulation.moves import needs
from ..simulation.parts import Requested
from .tools.stages import SENDING, Intent, ToolWrite


class Written(NamedTuple):
    verdicts: list[Verdict]
    """Every answer that the server may give, led by the one that is acted on."""
    cluster: SimulatedCluster
    defaults_vary: bool = False
    is_recreated: bool = False
    """Whether an object that cannot be updated had to be deleted first."""

    @property
    def refusal(self) -> Refusal | None:
        return self.verdicts[0] if isinstance(self.verdicts[0], Refusal) else None


def write(cluster: SimulatedCluster, action: ToolWrite) -> Written:
    intent, namespace, manifest, *_ = action
    if not namespace:
        return _outside(cluster, action)
    old = cluster.namespaces[namespace].state.get(ref := ref_of(manifest))
    if intent is Intent.DELETE:
        return _sent(cluster, namespace, Delete(ref, 0)) if old else _untouched(cluster, manifest)
    if intent in (Intent.KEEP, Intent.PRUNE):
        copies = action.copies if intent is Intent.KEEP else 0
        return _untouched(cluster.with_copies(action.at, copies), manifest)
    if intent is Intent.FINISH:
        if not (old and ref.group_kind == kinds.POD):
            return _untouched(cluster, manifest)
        done = merged(old, {"status": {"phase": "Succeeded"}})
        return _sent(cluster, namespace, Update(done, "status"))
    if intent is Intent.CREATE or not old:
        return _sent(cluster, namespace, Create(manifest), manifest)
    return _replaced(cluster, namespace, old, manifest)


def lack(cluster: SimulatedCluster, action: ToolWrite) -> tuple[Manifest, Charge]:
    """A refused object with its defaults, and the limits at which there would be room for it."""
    namespace = cluster.namespaces[action.namespace]
    stored = namespace.admission.judge(Requested("", action.manifest)).stored
    new = stored.manifest if stored else action.manifest
    old = namespace.state.get(ref_of(new)) if action.intent is Intent.APPLY else None
    increases = {
        (at, key): amount
        for at, quota in namespace.admission.quotas.items()
        for key, amount in quota.increase(old, new, cluster.context).items()
    }
    return new, needs(cluster, increases)


def _sent(
    cluster: SimulatedCluster, namespace: str, request: Request, prior: Manifest | None = None
) -> Written:
    transitions, after = cluster.written(namespace, request, prior)
    return Written([each.verdict for each in transitions], after, admits_at_random(transitions))


def _untouched(cluster: SimulatedCluster, manifest: Manifest) -> Written:
    return Written([Admitted(manifest)], cluster)


def _replaced(cluster: SimulatedCluster, namespace: str, old: Manifest, new: Manifest) -> Written:
    """An update if the server would take one; otherwise the old object is deleted first."""
    group_kind = group_kind_of(new)
    if group_kind == kinds.POD and is_within(new.get("spec"), old.get("spec")):
        return _untouched(cluster, old)
    if group_kind == kinds.VOLUME_CLAIM:
        update = merged(old, new)
    elif group_kind in WORKLOADS and dig(new, "spec", "replicas") is None:
        update = merged(new, {"spec": {"replicas": dig(old, "spec", "replicas")}})
    else:
        update = new
    if not _changes_a_fixed_template(old, new):
        with suppress(NotModelled):
            written = _sent(cluster, namespace, Update(update))
            causes = {each.cause for each in written.verdicts if isinstance(each, Refusal)}
            if causes.isdisjoint({Cause.INVALID, Cause.CLASS}):
                return written._replace(
                    cluster=_without_spare_claims(written.cluster, namespace, new)
                )
    without = _sent(cluster, namespace, Delete(ref_of(old), 0)).cluster
    written = _sent(without, namespace, Create(new))
    return (
        written._replace(cluster=cluster)
        if written.refusal
        else written._replace(is_recreated=True)
    )


def _changes_a_fixed_template(old: Manifest, new: Manifest) -> bool:
    if group_kind_of(new) == kinds.STATEFUL_SET:
        return not is_within(*(items(each, "spec", "volumeClaimTemplates") for each in (new, old)))
    return group_kind_of(new) == kinds.JOB and not same_template(pod_of(new), pod_of(old))


def _without_spare_claims(
    cluster: SimulatedCluster, namespace: str, new: Manifest
) -> SimulatedCluster:
    """A StatefulSet may ask that the claims of the replicas that it gives up go too."""
    controller = cluster.controller(ControllerId(namespace, ref_of(new)))
    if not controller or not controller.claim_templates or not controller.revisions:
        return cluster
    if dig(new, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") != "Delete":
        return cluster
    first = dig(new, "spec", "ordinals", "start") or 0
    pods = sum(each.pods for each in controller.revisions)
    for template in controller.claim_templates:
        pattern = re.escape(name_of(template.requested.manifest)) + "-([0-9]{1,10})"
        for claim in cluster.namespaces[namespace].state.all_of(kinds.VOLUME_CLAIM):
            found = re.fullmatch(pattern, name_of(claim))
            if found and controller.replicas <= int(found[1]) - first < pods:
                cluster = _sent(cluster, namespace, Delete(ref_of(claim))).cluster
    return cluster


def _outside(cluster: SimulatedCluster, action: ToolWrite) -> Written:
    """No quota judges an object that is in no namespace, and deleting one frees nothing."""
    intent, manifest = action.intent, action.manifest
    if intent not in SENDING:
        return _untouched(cluster, manifest)
    if group_kind_of(manifest) == kinds.CLUSTER_QUOTA:
        problems = quota_problems(None, {"spec": manifest["spec"]["quota"]}, cluster.context.rules)
        if invalid := Refusal.if_any(Cause.INVALID, problems):
            return Written([invalid], cluster)
    old = cluster.outside.get(ref_of(manifest))
    if old and intent is Intent.CREATE:
        return Written([Refusal(Cause.ALREADY_EXISTS)], cluster)
    if old and group_kind_of(old) == kinds.NAMESPACE:  # others' labels and annotations stay
        manifest = merged(old, manifest)
    return Written([Admitted(manifest)], cluster.put(manifest))
