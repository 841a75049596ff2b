"""What one controller does with the room that there is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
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
from .cluster import ControllerId, SimulatedCluster
from .controller import Controller, PodRevision, Want
from .parts import DEPLOYER_SLOT, POD_SLOT, Requested, Stored

MOST_MOVES = 20_000
"""How often one controller may have to stop and look at the quota."""

Nanos = dict[Limit, int]
"""A charge in plain numbers, where only sums and comparisons matter."""


class Creation(NamedTuple):
    at: ControllerId
    want: Want
    stored: Stored
    copies: int = 1


@dataclass(frozen=True)
class Obstacle:
    """A create or an update that is refused."""

    at: ControllerId
    cluster: SimulatedCluster
    requested: Requested
    sent: Manifest
    """With its defaults, if it got as far."""
    refusal: Refusal
    needs: Charge
    """The limits at which there would be room. It is empty where room is not what is lacking."""
    when: str

    @property
    def said(self) -> str:
        return " ".join(map(str, self.refusal.reasons))

    @property
    def message(self) -> str:
        """The API server's, without what the simulation has added to a generated name."""
        name = name_of(self.sent).partition("#")[0]
        return self.refusal.message(self.cluster.context.kinds.of(self.sent), name)


@dataclass(frozen=True)
class Blocked(Obstacle):
    """A controller that wants something, and is refused it."""

    controller: Controller
    want: Want


def possible(
    cluster: SimulatedCluster, at: ControllerId, controller: Controller
) -> Iterator[Creation]:
    """What it wants, with as many copies as would be admitted."""
    admission = cluster.admission(at)
    for want in controller.wants():
        if stored := admission.admitted(want.requested):
            rooms = (cluster.room(k) // n.nanos for k, n in admission.charge(stored).items())
            if (copies := min((want.copies, *rooms))) > 0:
                yield Creation(at, want, stored, copies)


def moved(cluster: SimulatedCluster, move: Creation) -> SimulatedCluster:
    controller = cluster.controller(move.at).given(move.want, move.stored, move.copies)
    return cluster.with_controllers({move.at: controller.synced()})


def run(cluster: SimulatedCluster, at: ControllerId) -> tuple[SimulatedCluster, list[Creation]]:
    """After one controller has gone as far as it can, with its moves."""
    moves: list[Creation] = []
    while len(moves) < MOST_MOVES:
        if not (move := next(possible(cluster, at, cluster.controller(at)), None)):
            return cluster, moves
        cluster = moved(cluster, move)
        moves.append(move)
    raise NotModelled(f"{at.ref}, which takes more than {MOST_MOVES:,} steps in a tight quota")


def surged(cluster: SimulatedCluster, at: ControllerId) -> SimulatedCluster:
    """The moment when a controller has created all that it may, and nothing has gone yet."""
    for _ in range(MOST_MOVES):
        controller = cluster.controller(at).resized(shrink=False)
        if not (move := next(possible(cluster, at, controller), None)):
            break
        cluster = cluster.with_controllers(
            {at: controller.given(move.want, move.stored, move.copies)}
        )
    return cluster


def surging(cluster: SimulatedCluster, together: Sequence[ControllerId]) -> SimulatedCluster:
    """At the first step of their next rollouts or runs, as far as they fit."""
    return reduce(surged, together, cluster.rolled(together))


def blocked(cluster: SimulatedCluster, at: ControllerId) -> Blocked | None:
    """For a controller that has gone as far as it can."""
    controller, admission = cluster.controller(at), cluster.admission(at)
    if not (wants := controller.wants()):
        return None
    # What the current revision lacks says more than what an old one does.
    want = max(wants, key=lambda w: len(controller.revisions) if w.revision is None else w.revision)
    (stored, refusal), lacking = admission.review(want.requested), {}
    named = {} if name_of(stored.manifest) else {"metadata": {"name": at.ref.name}}
    sent = stored.manifest | named
    if not refusal:
        refusal = quota_refusals(cluster.usages_in(at.namespace), None, sent, cluster.context)[0]
        copies = want.copies if controller.pace.surges_first else 1
        lacking = needs(cluster, admission.total([(stored, copies)]))
    return Blocked(at, cluster, want.requested, sent, refusal, lacking, "", controller, want)


def needs(cluster: SimulatedCluster, charge: Charge) -> dict[Limit, Quantity]:
    """The limits that are too low for a further charge, each at the figure that would do."""
    return {
        (quota, key): cluster.usage(quota).used[key] + amount
        for (quota, key), amount in charge.items()
        if amount.nanos > max(0, cluster.room((quota, key)))
    }


def finished(controller: Controller, admission: Admission) -> Controller:
    """Where it ends up if nothing is refused."""
    for want, stored in _lacking(controller, admission) or ():
        controller = controller.given(want, stored, want.copies)
    return controller.synced()


def aged(controller: Controller, admission: Admission, rollouts: int) -> Controller | None:
    """With the history that so many more rollouts, or runs, leave behind, if it is charged."""
    is_cron_job = controller.ref.group_kind == CRON_JOB
    most = history_limit(controller.owner) + (not is_cron_job) - len(controller.revisions)
    fresh, copies = controller.fresh, min(rollouts, most)
    if copies <= 0 or not (is_cron_job or controller.rolls):
        return None
    left = dict.fromkeys(fresh.records, copies)
    if is_cron_job and fresh.pod:
        left |= dict.fromkeys((fresh.pod, *fresh.pod_claims), copies * controller.final_size)
    made = {
        stored.finished if stored.slot in (POD_SLOT, DEPLOYER_SLOT) else stored: n
        for requested, n in left.items()
        if n and (stored := admission.admitted(requested))
    }
    if not admission.total(made.items()):
        return None
    history = PodRevision(None, started=True, made=made)
    return controller._replace(revisions=(history, *controller.revisions))


def fits_at_once(cluster: SimulatedCluster, admission: Admission, controller: Controller) -> bool:
    """Whether there is room for all that a controller lacks, even if it deletes nothing."""
    lacking = _lacking(controller, admission)
    asked = _nanos(admission, ((stored, want.copies) for want, stored in lacking or ()))
    return lacking is not None and all(n <= cluster.room(limit) for limit, n in asked.items())


def headroom(controller: Controller, admission: Admission) -> Nanos | None:
    """The most that it can hold on its way, beyond what it holds now, of each limit that it asks.

    None if something that it needs is refused whatever room there is.
    """
    if (lacking := _lacking(controller, admission)) is None:
        return None
    is_job = controller.runs_to_completion
    old = [r for r in controller.revisions[:-1] if r.size and not (is_job or controller.is_paused)]
    staying, replacing = list[tuple[Stored, int]](), []
    for want, stored in lacking:
        current = controller.revisions[-1]
        if old and want.requested in (current.pod, *current.pod_claims):
            replacing.append((stored, want.copies))
        elif is_job and stored.slot == POD_SLOT:
            running = min(want.copies, controller.replicas)
            staying += (stored, running), (stored.finished, want.copies - running)
        else:
            staying.append((stored, want.copies))
    found = _nanos(admission, staying)
    for limit, most in _surge(controller, admission, old, replacing) if replacing else ():
        found[limit] += most
    return found


def peaks_of(controller: Controller) -> list[PodCounts]:
    """The dearest moments of the rollout that is under way. Cost is linear between them."""
    replicas, surge, *_ = controller.pace
    old, goal = sum(each.size for each in controller.revisions[:-1]), controller.final_size
    first = max(controller.revisions[-1].size, min(goal, replicas + surge - old))
    return [PodCounts(old, first), PodCounts(min(old, replicas + surge - goal), goal)]


def _surge(
    controller: Controller,
    admission: Admission,
    old: list[PodRevision],
    new: list[tuple[Stored, int]],
) -> Iterator[tuple[Limit, int]]:
    """The most that new pods add while they replace old ones, of which the dearest may stay."""
    records = {record.slot for revision in old for record in revision.records}
    held = [each for r in old for each in r.made.items() if each[0].slot not in records]
    short = (each for r in old if r.size > r.pods for each in (r.pod, *r.pod_claims) if each)
    coming = [(stored, 0) for stored in map(admission.admitted, short) if stored]
    dearest: dict[Limit, dict[str, int]] = defaultdict(dict)
    for stored, _ in held + coming:
        for limit, amount in admission.charge(stored).items():
            dearest[limit][stored.slot] = max(dearest[limit].get(stored.slot, 0), amount.nanos)
    now, peaks = _nanos(admission, held), []
    for counts in peaks_of(controller):
        later = controller.final_size - counts.new
        made = _nanos(admission, [*((s, max(0, n - later)) for s, n in new), *coming])
        kept = {limit: sum(dearest[limit].values()) * counts.old for limit in made}
        peaks.append({limit: made[limit] + kept[limit] - now[limit] for limit in made})
    return ((limit, max(0, *(peak[limit] for peak in peaks))) for limit in peaks[0])


def _lacking(controller: Controller, admission: Admission) -> list[tuple[Want, Stored]] | None:
    """All that it must still create, unless some of that is refused whatever room there is."""
    wants = controller.outstanding()
    found = [(want, stored) for want in wants if (stored := admission.admitted(want.requested))]
    return found if len(found) == len(wants) else None


def _nanos(admission: Admission, objects: Iterable[tuple[Stored, int]]) -> Nanos:
    found: Nanos = defaultdict(int)
    for stored, copies in objects:
        for limit, amount in admission.charge(stored).items():
            found[limit] += amount.nanos * copies
    return found
