"""How a rollout fares, in a word and a sentence."""

from collections.abc import Sequence
from typing import NamedTuple

from ..model.manifest import Ref
from ..model.quantity import ZERO
from ..model.quota import QuotaUsage
from ..model.rollout import RolloutOutcome
from ..model.state import NamespaceState
from .cluster import ControllerId, Existing, SimulatedCluster
from .injection import injected
from .moves import Blocked, fits_at_once
from .parts import DEPLOYER_SLOT, POD_SLOT
from .settling import Contention, settle
from .webhooks import why_injected


class Forecast(NamedTuple):
    outcome: RolloutOutcome
    reason: str = ""
    doubt: str = ""
    """What was not seen, and could make it stall."""


COMPLETES = Forecast(RolloutOutcome.COMPLETES)


def next_rollouts(
    state: NamespaceState, cluster_quotas: Sequence[QuotaUsage] = ()
) -> dict[Ref, Forecast]:
    """For each workload that rolls, what a restart would do while the others stand still.

    A CronJob's next run counts as its rollout.

    `state` holds the workloads and all that they own. `cluster_quotas` are the totals of the
    ClusterResourceQuotas that select the namespace.
    """
    name = "namespace"
    cluster = SimulatedCluster(NamespaceState(state.context)).opened(name, Existing(list(state)))
    cluster = cluster.under(name, state.usages, cluster_quotas)
    found = {}
    for controller in sorted(cluster.namespaces[name].controllers.values(), key=lambda c: c.turn):
        at, pod = ControllerId(name, controller.ref), controller.fresh.pod
        if pod and controller.runs_again:
            contention = next_rollout(cluster, at)
            outcome, reason, _ = forecast(contention, at) if contention else COMPLETES
            may_matter = controller.replicas and outcome != RolloutOutcome.STALLS
            why = why_injected(cluster, at, pod.template or {}) if may_matter else ""
            doubt = why and f"a webhook may add to its pods, since {why}"
            found[at.ref] = Forecast(outcome, reason and "; ".join((reason, *injected(pod))), doubt)
    return found


def next_rollout(cluster: SimulatedCluster, at: ControllerId) -> Contention | None:
    """Or a CronJob's next run, while the others stand still. None if nothing can be refused."""
    controller = cluster.controller(at).rolled()
    if fits_at_once(cluster, cluster.admission(at), controller):
        return None
    return next(iter(settle(cluster.enqueued(at, controller), [at])[1]), None)


def forecast(contention: Contention, at: ControllerId) -> Forecast:
    if blocked := contention.ending.blocked.get(at):
        return Forecast(RolloutOutcome.STALLS, _why_stalled(blocked))
    if not is_slowed(contention, at):
        return COMPLETES
    quota, key = contention.limits[at][0]
    who = "it and the others need" if len(contention.limits) > 1 else "it needs"
    hard = contention.start.usage(quota).quota.hard[key]
    why = f"at its full pace {who} more than {key}={hard} of {quota.name}, so some pods must wait"
    return Forecast(RolloutOutcome.SLOWED, why)


def is_slowed(contention: Contention, at: ControllerId) -> bool:
    """Whether a rollout finishes, but may have pods refused on its way."""
    controller, limits = contention.start.controller(at), contention.limits[at]
    if at in contention.ending.blocked or len(controller.revisions) < 2 or not limits:
        return False
    # One that waits for each whole step can get room only from others.
    return len(contention.limits) > 1 or not controller.pace.surges_first


def _why_stalled(blocked: Blocked) -> str:
    controller, want, needs = blocked.controller, blocked.want, blocked.needs
    if not needs:
        return blocked.message
    if (slot := want.requested.slot) != POD_SLOT:
        needed = "a deployer pod" if slot == DEPLOYER_SLOT else f"a new {blocked.sent['kind']}"
        keys = ", ".join(f"{key} of {quota.name}" for quota, key in needs)
        return f"it needs {needed}, and there is no room in {keys}"
    limit = min(needs)
    held = blocked.cluster.admission(blocked.at).total(controller.pods()).get(limit, ZERO)
    quota, used = blocked.cluster.usage(limit[0])
    others = used[key := limit[1]] - held
    new = controller.revisions[-1].pods + (want.copies if controller.pace.surges_first else 1)
    old, room = controller.old_pods, max(quota.hard[key] - others, ZERO)
    who = f"{old} old and {new} new pods need" if old else f"{new} pods need"
    who = "its first pod needs" if (old, new) == (0, 1) else who
    return f"{who} {key}={needs[limit] - others}, and {quota.name} leaves room for {key}={room}"
