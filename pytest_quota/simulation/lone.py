"""One controller by itself, which is how the suites hold real controllers to the simulated ones."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ..model.manifest import Manifest, ref_of
from ..model.quota import QuotaUsage
from ..model.rollout import PodCounts, Rollout, RolloutOutcome
from ..model.state import NamespaceState
from .adoption import updated
from .cluster import ControllerId, Existing, SimulatedCluster
from .controller import Controller, PodRevision
from .forecast import forecast, next_rollout
from .parts import POD_SLOT, Requested, Stored, stub
from .settling import settle

_OWNER = stub("apps/v1", "Deployment", "")
_AT = ControllerId("namespace", ref_of(_OWNER))


def pods_that_fit(
    state: NamespaceState,
    cluster_quotas: Sequence[QuotaUsage],
    owner: Manifest,
    pod: Manifest,
    pods: PodCounts,
    undone: Sequence[Manifest],
) -> int:
    """The old pods stay, and the new ones must fit. What is `undone` is taken out of `state`."""
    rest = reduce(NamespaceState.without, map(ref_of, undone), state)
    # Under another kind's name, a Job's pods do not finish, and in the suites they do not.
    controller = updated(None, owner, sum(pods), rest)._replace(ref=_AT.ref)
    holder = controller._replace(claims={Stored("", each): 1 for each in undone})
    cluster = _alone(rest, state, cluster_quotas).enqueued(_AT, holder)
    cluster = cluster.with_controllers({_AT: None})
    made = {Stored(POD_SLOT, pod): pods.old}
    revision = PodRevision(Requested(POD_SLOT, pod), started=True, size=sum(pods), made=made)
    after, _ = settle(cluster.enqueued(_AT, controller._replace(revisions=(revision,))))
    return after.controller(_AT).revisions[-1].pods


class LoneRollout(NamedTuple):
    outcome: RolloutOutcome
    stall: tuple[PodCounts, NamespaceState] | None = None
    """The pods that it asks for when it stalls, and the namespace with the usage of that moment."""


def rollout_of(
    state: NamespaceState, pace: Rollout, old_pod: Manifest, new_pod: Manifest
) -> LoneRollout:
    """`state` holds none of the workload's pods."""
    made = {Stored(POD_SLOT, old_pod): pace.replicas}
    old = PodRevision(None, started=True, size=pace.replicas, made=made)
    new = PodRevision(Requested(POD_SLOT, new_pod))
    controller = Controller(_AT.ref, _OWNER, pace, new, (old,))
    cluster = _alone(state, state, ()).with_controllers({_AT: controller})
    if not (contention := next_rollout(cluster, _AT)):
        return LoneRollout(RolloutOutcome.COMPLETES)
    if not (blocked := contention.ending.blocked.get(_AT)):
        return LoneRollout(forecast(contention, _AT).outcome)
    asked = PodCounts(blocked.controller.old_pods, blocked.controller.revisions[-1].size)
    stalled = blocked.cluster.namespaces[_AT.namespace].state
    return LoneRollout(RolloutOutcome.STALLS, (asked, stalled))


def _alone(
    held: NamespaceState, counted: NamespaceState, cluster_quotas: Sequence[QuotaUsage]
) -> SimulatedCluster:
    contents = Existing(list(held), whole=False)
    cluster = SimulatedCluster(NamespaceState(held.context)).opened(_AT.namespace, contents)
    return cluster.under(_AT.namespace, counted.usages, cluster_quotas)
