"""What one controller does with the room that there is."""

from __future__ import annotations

from typing import NamedTuple

from ..model.errors import NotModelled
from ..model.kinds import CRON_JOB
from ..model.manifest import Manifest, name_of
from ..model.quantity import Quantity
from ..model.quota import quota_refusals
from ..model.rollout import PodCounts
from ..model.verdict import Refusal
from ..model.workloads import history_limit
from .admission import Admission, Charge, Limit
from .cluster import ControllerId, SimulatedCluster, summed
from .controller import Controller, PodRevision, Want
from .parts import DEPLOYER_SLOT, POD_SLOT, Stored

MOST_MOVES = 20_000
"""How often one controller may have to stop and look at the quota."""

Nanos = dict[Limit, int]
"""A charge in plain numbers, where only sums and comparisons matter."""


class Creation(NamedTuple):
    at: ControllerId
    want: Want
    copies: int = 1


class Blocked(NamedTuple):
    """A controller that wants something, and is refused it."""

    controller: Controller
    want: Want
    sent: Manifest
    """With its defaults, if it got as far."""
    refusal: Refusal
    needs: Charge
    """The limits at which it would go on. It is empty where room is not what is lacking."""


def moved(cluster: SimulatedCluster, move: Creation) -> SimulatedCluster:
    namespace = cluster.namespaces[move.at.namespace]
    stored = namespace.admission.admitted(move.want.requested)
    assert stored
    controller = namespace.controllers[move.at.ref].given(move.want, stored, move.copies)
    return cluster.with_controllers(namespace.name, {move.at.ref: controller.synced()})


def fitting(cluster: SimulatedCluster, namespace: str, want: Want) -> int:
    """How many of the copies would be admitted."""
    admission = cluster.namespaces[namespace].admission
    if not (stored := admission.admitted(want.requested)):
        return 0
    rooms = (cluster.room(at) // n.nanos for at, n in admission.charge(stored).items())
    return max(0, min((want.copies, *rooms)))


def run(cluster: SimulatedCluster, at: ControllerId) -> tuple[SimulatedCluster, list[Creation]]:
    """After one controller has gone as far as it can, with its moves."""
    moves: list[Creation] = []
    while len(moves) < MOST_MOVES:
        wants = cluster.namespaces[at.namespace].controllers[at.ref].wants()
        possible = (
            Creation(at, want, n) for want in wants if (n := fitting(cluster, at.namespace, want))
        )
        if not (move := next(possible, None)):
            return cluster, moves
        cluster = moved(cluster, move)
        moves.append(move)
    raise NotModelled(f"{at.ref}, which takes more than {MOST_MOVES:,} steps in a tight quota")


def surged(cluster: SimulatedCluster, at: ControllerId) -> SimulatedCluster:
    """The moment when a controller has created all that it may, and nothing has gone yet."""
    admission = cluster.namespaces[at.namespace].admission
    for _ in range(MOST_MOVES):
        controller = cluster.namespaces[at.namespace].controllers[at.ref].resized(shrink=False)
        possible = ((w, n) for w in controller.wants() if (n := fitting(cluster, at.namespace, w)))
        want, copies = next(possible, (None, 0))
        if not (want and (stored := admission.admitted(want.requested))):
            break
        cluster = cluster.with_controllers(
            at.namespace, {at.ref: controller.given(want, stored, copies)}
        )
    return cluster


def blocked(cluster: SimulatedCluster, at: ControllerId) -> Blocked | None:
    """For a controller that has gone as far as it can."""
    namespace = cluster.namespaces[at.namespace]
    controller, admission = namespace.controllers[at.ref], namespace.admission
    if not (wants := controller.wants()):
        return None
    # What the current revision lacks says more than what an old one does.
    want = max(
        wants,
        key=lambda each: len(controller.revisions) if each.revision is None else each.revision,
    )
    stored, refusal, _ = admission.judge(want.requested)
    sent = stored.manifest if stored else want.requested.manifest
    if not name_of(sent):
        sent = sent | {"metadata": {"name": at.ref.name}}
    if refusal or not stored:
        assert refusal
        return Blocked(controller, want, sent, refusal, {})
    refusal = quota_refusals(cluster.usages_in(at.namespace), None, sent, cluster.context)[0]
    copies = want.copies if controller.pace.surges_first else 1
    return Blocked(
        controller, want, sent, refusal, needs(cluster, summed(admission, [(stored, copies)]))
    )


def needs(cluster: SimulatedCluster, charge: Charge) -> dict[Limit, Quantity]:
    """The limits that are too low for a further charge, each at the figure that would do."""
    return {
        (quota, key): cluster.usage(quota).used[key] + amount
        for (quota, key), amount in charge.items()
        if amount.nanos > max(0, cluster.room((quota, key)))
    }


def finished(controller: Controller, admission: Admission) -> Controller:
    """Where it ends up if nothing is refused."""
    for want in controller.outstanding():
        stored = admission.admitted(want.requested)
        assert stored
        controller = controller.given(want, stored, want.copies)
    return controller.synced()


def aged(controller: Controller, admission: Admission, rollouts: int) -> Controller:
    """With the history that so many more rollouts, or runs, leave behind. Nothing judges it."""
    is_cron_job = controller.ref.group_kind == CRON_JOB
    most = history_limit(controller.owner) + (not is_cron_job) - len(controller.revisions)
    fresh, copies = controller.fresh, min(rollouts, most)
    if copies <= 0 or not (is_cron_job or controller.rolls):
        return controller
    left = dict.fromkeys(fresh.records, copies)
    if is_cron_job and fresh.pod:
        left |= dict.fromkeys((fresh.pod, *fresh.pod_claims), copies * controller.final_size)
    made = {
        stored.finished if stored.slot in (POD_SLOT, DEPLOYER_SLOT) else stored: n
        for requested, n in left.items()
        if n and (stored := admission.admitted(requested))
    }
    if not summed(admission, made.items()):
        return controller
    history = PodRevision(None, started=True, made=made)
    return controller._replace(revisions=(history, *controller.revisions))


def fits_at_once(cluster: SimulatedCluster, admission: Admission, controller: Controller) -> bool:
    """Whether there is room for all that a controller lacks, even if it deletes nothing."""
    found: Nanos = {}
    for want in controller.outstanding():
        if not (stored := admission.admitted(want.requested)):
            return False
        _add(found, admission, stored, want.copies)
    return all(most <= cluster.room(limit) for limit, most in found.items())


def headroom(controller: Controller, admission: Admission) -> Nanos | None:
    """The most that it can hold on its way, beyond what it holds now, of each limit that it asks.

    None if something that it needs is refused whatever room there is.
    """
    found: Nanos = {}
    last = len(controller.revisions) - 1
    old = [] if controller.is_paused else [r for r in controller.revisions[:-1] if r.size]
    if controller.runs_to_completion:
        old = []
    per_pod: list[tuple[Stored, int]] = []
    for want in controller.outstanding():
        if not (stored := admission.admitted(want.requested)):
            return None
        current = controller.revisions[last]
        if old and (want.requested is current.pod or want.requested in current.pod_claims):
            per_pod.append((stored, want.copies))
        elif controller.runs_to_completion and stored.slot == POD_SLOT:
            running = min(want.copies, controller.replicas)
            _add(found, admission, stored, running)
            _add(found, admission, stored.finished, want.copies - running)
        else:
            _add(found, admission, stored, want.copies)
    if not per_pod:
        return found
    peaks = [
        _at_peak(controller, admission, counts, old, per_pod) for counts in peaks_of(controller)
    ]
    for limit in peaks[0]:
        found[limit] = found.get(limit, 0) + max(0, *(peak[limit] for peak in peaks))
    return found


def peaks_of(controller: Controller) -> list[PodCounts]:
    """The dearest moments of the rollout that is under way. Cost is linear between them."""
    replicas, surge, *_ = controller.pace
    old, goal = sum(each.size for each in controller.revisions[:-1]), controller.final_size
    first = max(controller.revisions[-1].size, min(goal, replicas + surge - old))
    return [PodCounts(old, first), PodCounts(min(old, replicas + surge - goal), goal)]


def _at_peak(
    controller: Controller,
    admission: Admission,
    counts: PodCounts,
    old: list[PodRevision],
    per_pod: list[tuple[Stored, int]],
) -> Nanos:
    found: Nanos = {}
    for stored, missing in per_pod:
        _add(found, admission, stored, max(0, missing - (controller.final_size - counts.new)))
    held: Nanos = {}
    dearest: dict[str, Nanos] = {}
    for revision in old:
        short = revision.size > revision.pods
        requests = (revision.pod, *revision.pod_claims) if short else ()
        coming = filter(None, (admission.admitted(each) for each in requests if each))
        for stored, copies in (*revision.made.items(), *((each, 0) for each in coming)):
            if all(record.slot != stored.slot for record in revision.records):
                _add(held, admission, stored, copies)
                most = dearest.setdefault(stored.slot, {})
                for limit, amount in admission.charge(stored).items():
                    most[limit] = max(most.get(limit, 0), amount.nanos)
                    if not copies:
                        found.setdefault(limit, 0)
    for limit in found:
        each = sum(most.get(limit, 0) for most in dearest.values())
        found[limit] += each * counts.old - held.get(limit, 0)
    return found


def _add(found: Nanos, admission: Admission, stored: Stored, copies: int) -> None:
    for limit, amount in admission.charge(stored).items():
        found[limit] = found.get(limit, 0) + amount.nanos * copies
