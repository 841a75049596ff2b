"""One application over time: its deploy, and then all that is bound to follow."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from functools import cached_property, reduce
from itertools import chain

from rpds import HashTrieSet

from ..model import kinds
from ..model.manifest import Manifest, Ref, group_kind_of, ref_of
from ..model.state import NamespaceState
from ..model.workloads import WORKLOADS, owner_of, pod_of
from ..simulation.adoption import has_controller
from ..simulation.cluster import ControllerId, SimulatedCluster
from ..simulation.controller import Controller
from ..simulation.forecast import is_slowed, next_rollout
from ..simulation.moves import Obstacle, aged, surging
from ..simulation.parts import stub
from ..simulation.settling import Contention, Stuck, settle, stuck_in
from ..text import counted
from .deploy import PODS_AND_CLAIMS, Deploy
from .inputs import POLICIES, Inputs
from .plan import FOREVER, DeployPlan
from .stages import Stage, ToolWrite
from .tools import has_policies_out_of_turn, tools_of

_RENEWED = "once all have today's defaults"


class Moment(IntEnum):
    DEPLOY = auto()
    NEXT = auto()
    """Each next rollout and run by itself, and the next upgrade."""
    GROWTH = auto()
    """All autoscalers reach their maximum."""
    MAXIMUM = auto()
    """What comes next there."""
    HISTORY = auto()
    """What comes next once all history has piled up."""
    RENEWAL = auto()
    """All rollouts that change what a pod costs, together, and what comes next after them."""


def simulated(plan: DeployPlan) -> Lifecycle:
    """Where a policy may exist already or be part of the deploy, the worse holds."""
    lifecycle = Lifecycle(plan)
    if has_policies_out_of_turn(plan):
        in_turn = Lifecycle(replace(plan, policies_first=False))
        if len(in_turn.failures) > len(lifecycle.failures):
            return in_turn
    return lifecycle


def with_neighbours(plan: DeployPlan) -> DeployPlan:
    """Knowing how the live workloads fare without the input, which is not to blame for that."""
    before = Lifecycle(replace(plan, inputs=Inputs([], [], []), neighbours=None))
    ends = {at: before.failures[at][0] if at in before.failures else FOREVER for at in before.own}
    return replace(plan, neighbours=ends)


class Lifecycle:
    def __init__(self, plan: DeployPlan) -> None:
        self.plan = plan
        self.places = {at: place for place, at in enumerate(plan.ids)}
        owners = {action.at for action in plan.actions if has_controller(action.manifest)}
        self.exported = [a for a in plan.readable if (a.namespace, owner_of(a.manifest)) in owners]
        """Objects that their owner's controller has made. They exist already, and are not sent."""
        unsent = {action.place for action in self.exported}
        self.tools = list(tools_of(plan, [a for a in plan.actions if a.place not in unsent]))
        self.slowed: dict[ControllerId, tuple[Contention, str]] = {}
        self.undecided = False
        """Whether controllers finished in all orders that were tried, of too many to try all."""
        outside, present = NamespaceState(plan.context), plan.present
        start = SimulatedCluster(outside, present.elsewhere, plan.options.nodes)
        self.before = reduce(SimulatedCluster.put, present.cluster, start)
        """With the policies in force, but before any workload is written."""
        self.deploy = Deploy(plan, self.before, self.exported)
        self._deploy()
        self.at_rest = self.deploy.cluster
        self.own = {
            at: controller
            for at in filter(self.at_rest.has_controller, self.places | plan.live)
            if (controller := self.at_rest.controller(at)).fresh.pod or at in self.places
        }
        """The controllers of the input's objects, and of the other live workloads."""
        self._note(self.deploy.contentions, "")
        self._aged: dict[int, SimulatedCluster] = {}
        self._obstacles: dict[Moment, list[Obstacle]] = {}

    def obstacles(self, moment: Moment) -> list[Obstacle]:
        """No moment is simulated until it is asked for."""
        if moment not in self._obstacles:
            found = self._simulate(moment)
            self._obstacles[moment] = [each for each in found if self._counts(each.at, moment)]
        return self._obstacles[moment]

    @cached_property
    def failures(self) -> dict[ControllerId, tuple[Moment, Obstacle]]:
        """The first of each object, as whatever follows is likely to be its consequence."""
        found: dict[ControllerId, tuple[Moment, Obstacle]] = {}
        for moment in Moment:
            for each in self.obstacles(moment):
                found.setdefault(each.at, (moment, each))
        return found

    @cached_property
    def sent(self) -> list[ToolWrite]:
        """What the tool sends to a namespace now or at an upgrade, and the model can judge."""
        later = (stage for tool in self.tools for stage in tool.next_stages(self.at_rest))
        places = {*self.deploy.verdicts, *(each.place for stage in later for each in stage.actions)}
        places -= self.deploy.not_modelled.keys()
        return [each for each in self.plan.readable if each.place in places and each.namespace]

    @cached_property
    def is_limited(self) -> bool:
        """Whether any quota or LimitRange applies to anything."""
        plan, subjects = self.plan, [(each.at, each.manifest) for each in self.sent]
        if any(at.ref.group_kind in POLICIES for at in plan.ids):  # which may be for what runs
            subjects += ((at, each.owner) for at, each in self.own.items())
        if plan.tool == "helm" and plan.inputs.releases:
            secret = stub("v1", "Secret", "")
            subjects.append((ControllerId(plan.namespace, ref_of(secret)), secret))
        for at, manifest in (each for each in subjects if each[0].ref.group_kind not in POLICIES):
            namespace = self.at_rest.namespaces[at.namespace]
            admission = namespace.admission
            for made in namespace.created_by(manifest) if admission.has_policies else ():
                is_ranged = admission.ranges and group_kind_of(made.manifest) in PODS_AND_CLAIMS
                if is_ranged or admission.selects(made.manifest):
                    return True
        return False

    @property
    def at_maximum(self) -> SimulatedCluster:
        return self._grown[0]

    @cached_property
    def surging(self) -> SimulatedCluster:
        """At the first step of a rollout of each of the input's workloads."""
        rolling = [at for at, each in self.own.items() if at in self.places and each.has_rollout]
        return surging(self.at_rest, rolling)

    def dated(self, obstacle: Obstacle) -> Obstacle:
        """One that history causes, as it is when it is first met."""

        def met(rollouts: int) -> Obstacle | None:
            found = self._next(self.after(rollouts), "", self.own.keys() & {obstacle.at})
            return next((each for each in found if each.at == obstacle.at), None)

        most = next(2**power for power in range(32) if met(2**power))
        rollouts = bisect_left(range(most), True, lo=most // 2, key=lambda n: bool(met(n)))
        first = met(rollouts) or obstacle
        noun = "more run" if obstacle.at.ref.group_kind == kinds.CRON_JOB else "more upgrade"
        noun = "more rollout" if isinstance(first, Stuck) and first.is_rollout else noun
        return replace(first, when=f"after {counted(rollouts, noun)}")

    @cached_property
    def autoscalers(self) -> dict[ControllerId, Manifest]:
        """By target. An autoscaler leaves a workload at zero replicas alone."""
        cluster = self.deploy.cluster
        return {
            at: each
            for name in sorted(cluster.namespaces)
            for each in cluster.namespaces[name].state.all_of(kinds.AUTOSCALER)
            if (at := target_of(name, each)) and cluster.has_controller(at)
            if cluster.controller(at).replicas
        }

    @cached_property
    def uncounted(self) -> dict[ControllerId, Controller]:
        """The DaemonSets of the input that no live one tells the number of nodes for."""

        def placement(daemon_set: Manifest) -> list[object]:
            spec = pod_of(daemon_set)["spec"]
            return [spec.get(key) or None for key in ("nodeSelector", "affinity", "tolerations")]

        return {
            at: each
            for at, each in (self.own.items() if self.plan.options.nodes is None else ())
            if at.ref.group_kind == kinds.DAEMON_SET and at in self.places
            if not each.replicas
            or placement(each.owner) != placement(self.plan.live.get(at, each.owner))
        }

    def _counts(self, at: ControllerId, moment: Moment) -> bool:
        """The input is not to blame for what a workload that it lacks would meet anyway."""
        if at in self.places or at not in self.plan.live or self.plan.neighbours is None:
            return True
        return moment < self.plan.neighbours.get(at, 0)

    def _subjects(self, moment: Moment) -> list[ControllerId]:
        return [at for at in self.own if self._counts(at, moment)]

    def _simulate(self, moment: Moment) -> Sequence[Obstacle]:
        rest, subjects = self.at_rest, self._subjects(moment)
        match moment:
            case Moment.DEPLOY:
                return self.deploy.obstacles
            case Moment.NEXT:
                new = (at for at, each in self.uncounted.items() if not each.replicas)
                single = (settle(rest.scaled(at, 1), [at])[1] for at in new)
                stuck = stuck_in(chain(*single), "on even one node")
                return [*self._next(rest, "", subjects, noting=True), *stuck]
            case Moment.GROWTH:
                return self._grown[1]
            case Moment.MAXIMUM if self.at_maximum is not rest:
                when = "with every autoscaler at its maximum"
                return self._next(self.at_maximum, when, subjects, noting=True)
            case Moment.HISTORY if self.after(FOREVER) is not self.at_maximum:
                return self._next(self.after(FOREVER), "in the end", subjects)
            case Moment.RENEWAL if repriced := self._repriced(subjects):
                renewed, contentions = settle(self.at_maximum.rolled(repriced), repriced)
                self._note(contentions, _RENEWED if len(repriced) > 1 else None)
                stuck = stuck_in(contentions, _RENEWED, True)
                # A rollout adds to the history too, so those that it stops are not reported twice.
                spared = {each.at for each in self.obstacles(Moment.HISTORY)}
                found = stuck or self._next(renewed, _RENEWED, subjects)
                return [each for each in found if each.at not in spared]
        return []

    def _deploy(self) -> None:
        deploy, plan = self.deploy, self.plan
        written = [at.namespace for at in plan.ids] + [plan.namespace] * len(plan.inputs.releases)
        namespaces = dict.fromkeys((*written, *plan.present.namespaces))
        for turn, tool in enumerate(self.tools):
            if turn == 1 and not plan.options.in_order:  # what is in no namespace came first
                deploy.open(*namespaces)
                self.before = deploy.cluster
            deploy.run(list(tool.stages(deploy.cluster)))
        deploy.open(*namespaces)
        self.until_recount = deploy.cluster.usages()
        stale = [name for name, each in deploy.cluster.namespaces.items() if each.state.stale]
        deploy.cluster = reduce(SimulatedCluster.recounted, stale, deploy.cluster)
        self.recounted = deploy.cluster.usages()
        for at, spec in ((at, each["spec"]) for at, each in self.autoscalers.items()):
            least, most = spec.get("minReplicas") or 1, spec["maxReplicas"]
            replicas = deploy.cluster.controller(at).replicas
            deploy.cluster = deploy.cluster.scaled(at, min(max(replicas, least), most))
        if stale or deploy.cluster.busy:
            deploy.settle()

    @cached_property
    def _grown(self) -> tuple[SimulatedCluster, list[Stuck]]:
        cluster = self.at_rest
        for at, autoscaler in self.autoscalers.items():
            if self._counts(at, Moment.GROWTH):
                cluster = cluster.scaled(at, autoscaler["spec"]["maxReplicas"])
        if cluster is self.at_rest:
            return cluster, []
        cluster, contentions = settle(cluster)
        self._note(contentions, None)
        return cluster, stuck_in(contentions, "at its autoscaler's maximum")

    def _next(
        self,
        cluster: SimulatedCluster,
        when: str,
        subjects: Iterable[ControllerId],
        noting: bool = False,
    ) -> list[Obstacle]:
        found: list[Obstacle] = []
        for at in subjects:
            runs = at.ref.group_kind == kinds.CRON_JOB
            if self.own[at].runs_again and (contention := next_rollout(cluster, at)):
                found += stuck_in([contention], when or ("when it runs" if runs else ""), not runs)
                self._note([contention], when if noting else None)
        for tool in self.tools:
            again = self._run(tool.next_stages(cluster), cluster)
            for each in again.obstacles if again else ():
                parts = each.when, "at the next upgrade", when
                found.append(replace(each, when=" ".join(filter(None, parts))))
        return found

    def _run(self, stages: Sequence[Stage], cluster: SimulatedCluster) -> Deploy | None:
        if not any(stage.actions for stage in stages):
            return None
        # The controllers that are refused now are left out, since they have been reported.
        again = Deploy(self.plan, cluster._replace(busy=HashTrieSet()))
        again.run(stages)
        return again

    def _repriced(self, among: list[ControllerId]) -> list[ControllerId]:
        """The workloads whose pods were made under other defaults than today's."""
        cluster = self.at_maximum
        among = among if self.plan.live or self.exported else []
        return [at for at in among if at not in cluster.busy and _has_old_defaults(cluster, at)]

    def after(self, rollouts: int) -> SimulatedCluster:
        """At the maximum, and with the history that is kept of so many rollouts."""
        if rollouts not in self._aged:
            cluster = self.at_maximum
            changed = {
                at: old
                for at in self._subjects(Moment.HISTORY)
                if (old := aged(cluster.controller(at), cluster.admission(at), rollouts))
            }
            cluster = cluster.with_controllers(changed)
            for tool in self.tools if rollouts else ():
                # The first upgrade's hooks may leave objects that an install does not.
                first, more = self._run(tool.next_stages(cluster), cluster), rollouts
                if first and not first.obstacles:
                    cluster, more = first.cluster, rollouts - 1
                history = tool.history(cluster, more, self.plan.most_copies) if more else ()
                cluster = rest.cluster if (rest := self._run(history, cluster)) else cluster
            self._aged[rollouts] = cluster
        return self._aged[rollouts]

    def _note(self, contentions: Iterable[Contention], when: str | None) -> None:
        """Without a `when`, it is of no interest who is slowed."""
        for contention in contentions:
            self.undecided |= not (contention.decided or contention.ending.blocked)
            for at in contention.limits:
                if when is not None and at in self.places and is_slowed(contention, at):
                    self.slowed.setdefault(at, (contention, when))


def target_of(namespace: str, autoscaler: Manifest) -> ControllerId | None:
    target = autoscaler["spec"]["scaleTargetRef"]
    found = (kind for kind in WORKLOADS if kind.kind == target["kind"])
    return next((ControllerId(namespace, Ref(kind, target["name"])) for kind in found), None)


def _has_old_defaults(cluster: SimulatedCluster, at: ControllerId) -> bool:
    controller, admission = cluster.controller(at), cluster.admission(at)
    new = controller.rolls and controller.fresh.pod and admission.admitted(controller.fresh.pod)
    charges = (admission.charge(stored) for stored, _ in controller.pods())
    return bool(new and any(each != admission.charge(new) for each in charges))
