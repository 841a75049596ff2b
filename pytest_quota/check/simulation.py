"""One application over time: its deploy, and then all that is bound to follow.

That is its next rollouts, runs and upgrade; its autoscalers at their maximum, with those again;
those once more after its history has piled up; and once all its pods have today's defaults.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce

from ..documents.position import Position
from ..model import kinds
from ..model.manifest import Manifest, Ref
from ..model.rollout import Rollout
from ..model.workloads import owner_of
from ..simulation.adoption import has_controller
from ..simulation.cluster import ControllerId, SimulatedCluster
from ..simulation.controller import Controller
from ..simulation.forecast import has_rollout, is_slowed, next_rollout
from ..simulation.moves import aged, surged
from ..simulation.parts import POD_SLOT
from ..simulation.settling import Contest, Settled, settle
from ..text import counted
from .deploy import Deploy, blamed_on
from .obstacles import Obstacle, Stuck, stuck_in
from .plan import DeployPlan
from .tools import actions_of, tools_of
from .tools.helm import KEPT_REVISIONS
from .tools.stages import Stage

AT_MAXIMUM = "at its autoscaler's maximum"
IN_THE_END = "in the end"
_RENEWED = "once all have today's defaults"
_FOREVER = 2**31


class Simulation:
    def __init__(self, plan: DeployPlan) -> None:
        self.plan, self.actions = plan, actions_of(plan)
        self.places = {action.at: place for place, action in enumerate(self.actions)}
        owners = {action.at for action in self.actions if has_controller(action.manifest)}
        self.exported = [
            action
            for action, located in zip(self.actions, plan.objects, strict=True)
            if (action.namespace, owner_of(action.manifest)) in owners and not located.malformed
        ]
        """Objects that their owner's controller has made. They exist already, and are not sent."""
        unsent = {action.place for action in self.exported}
        self.tools = list(tools_of(plan, [a for a in self.actions if a.place not in unsent]))
        self.slowed: dict[ControllerId, tuple[Contest, str]] = {}
        self.undecided = False

        start = SimulatedCluster.of(plan.context, plan.present.elsewhere, plan.nodes)
        self.deploy = Deploy(
            plan, reduce(SimulatedCluster.put, plan.present.cluster, start), self.exported
        )
        self.before = start
        """With the policies in force, but before any workload is written."""
        self._deploy()
        self.at_rest = self.deploy.cluster
        self.own = {
            at: controller for at in self.places if (controller := self.at_rest.controller(at))
        }
        """The controllers of the plan's objects."""
        self._note(self.deploy.contests, "")
        self._aged: dict[int, SimulatedCluster] = {}

    def moments(self) -> Iterator[list[Obstacle]]:
        """What goes wrong at each, in order. None is simulated until it is asked for."""
        yield self._ours(self.deploy.obstacles)
        yield self._next(self.at_rest, "", self.own)
        yield self._on_one_node() + self._all_at_once()
        grown, obstacles = self._grown
        if grown is not self.at_rest:
            yield obstacles
            yield self._next(grown, "with every autoscaler at its maximum", self.own)
        piled = []
        if self.oldest is not grown:
            yield (piled := self._next(self.oldest, IN_THE_END, self.own, noting=False))
        # A rollout adds to the history too, so those that it stops are not reported twice.
        yield self._after_renewal(grown, {each.at for each in piled})

    @property
    def at_maximum(self) -> SimulatedCluster:
        return self._grown[0]

    @property
    def oldest(self) -> SimulatedCluster:
        """At the maximum, and with all the history that is kept."""
        return self._after(_FOREVER)

    @cached_property
    def busiest(self) -> SimulatedCluster:
        """At the maximum, and with every CronJob running, as far as they fit."""
        cluster = self.at_maximum
        for at, controller in self.own.items():
            if at.ref.group_kind == kinds.CRON_JOB and controller.replicas:
                cluster = surged(cluster.woken(at, controller.rolled()), at)
        return cluster

    def where(self, at: ControllerId) -> Position:
        return self.plan.objects[self.places[at]].where

    def dated(self, obstacle: Obstacle) -> Obstacle:
        """One that history causes, as it is when it is first met."""

        def met(rollouts: int) -> Obstacle | None:
            subjects = [obstacle.at] if obstacle.at in self.own else []
            found = self._next(self._after(rollouts), "", subjects, noting=False)
            return next((each for each in found if each.at == obstacle.at), None)

        most = next(2**power for power in range(32) if met(2**power))
        rollouts = bisect_left(range(most), True, lo=most // 2, key=lambda n: bool(met(n)))
        first = met(rollouts) or obstacle
        noun = "more run" if obstacle.at.ref.group_kind == kinds.CRON_JOB else "more upgrade"
        noun = "more rollout" if isinstance(first, Stuck) and first.is_rollout else noun
        return first._replace(when=f"after {counted(rollouts, noun)}")

    @cached_property
    def autoscalers(self) -> dict[ControllerId, Manifest]:
        """By target. An autoscaler leaves a workload at zero replicas alone."""
        cluster = self.deploy.cluster
        specs = {
            (
                name,
                each["spec"]["scaleTargetRef"]["kind"],
                each["spec"]["scaleTargetRef"]["name"],
            ): each["spec"]
            for name, namespace in cluster.namespaces.items()
            for each in namespace.state.all_of(kinds.AUTOSCALER)
        }
        return {
            at: spec
            for at in (self.places if specs else ())
            if (spec := specs.get((at.namespace, at.ref.group_kind.kind, at.ref.name)))
            if (controller := cluster.controller(at))
            and controller.fresh.pod
            and controller.replicas
        }

    def _deploy(self) -> None:
        deploy = self.deploy
        for turn, tool in enumerate(self.tools):
            if turn == 1 and not self.plan.in_order:  # what is in no namespace came first
                self._open_all()
                self.before = deploy.cluster
            deploy.run(tool.stages(deploy.cluster))
        self._open_all()
        self.until_recount = deploy.cluster.usages()
        stale = [name for name, each in deploy.cluster.namespaces.items() if each.state.stale]
        deploy.cluster = reduce(SimulatedCluster.recounted, stale, deploy.cluster)
        self.recounted = deploy.cluster.usages()
        before = deploy.cluster
        for at, spec in self.autoscalers.items():
            least, most = spec.get("minReplicas") or 1, spec["maxReplicas"]
            replicas = deploy.cluster.namespaces[at.namespace].controllers[at.ref].replicas
            deploy.cluster = _scaled(deploy.cluster, at, min(max(replicas, least), most))
        if stale or deploy.cluster is not before or deploy.cluster.busy:
            deploy.settle()

    def _open_all(self) -> None:
        written = (each.namespace for each in self.actions)
        released = (release.namespace for release, _ in self.plan.releases)
        for namespace in dict.fromkeys((*written, *released)):
            self.deploy.open(namespace)

    @cached_property
    def _grown(self) -> tuple[SimulatedCluster, list[Obstacle]]:
        cluster = self.at_rest
        for at, spec in self.autoscalers.items():
            cluster = _scaled(cluster, at, spec["maxReplicas"])
        if cluster is self.at_rest:
            return cluster, []
        with blamed_on():
            cluster, contests = settle(cluster)
        return cluster, self._ours(each for c in contests for each in stuck_in(c, AT_MAXIMUM))

    def _next(
        self,
        cluster: SimulatedCluster,
        when: str,
        subjects: Iterable[ControllerId],
        noting: bool = True,
    ) -> list[Obstacle]:
        """Each next rollout and run by itself, and the next upgrade's hooks."""
        found: list[Obstacle] = []
        for at in subjects:
            controller = self.own[at]
            runs = at.ref.group_kind == kinds.CRON_JOB and controller.replicas
            if runs or has_rollout(controller):
                with blamed_on(self.where(at)):
                    contest = next_rollout(cluster, at)
                if contest:
                    found += stuck_in(contest, when or ("when it runs" if runs else ""), not runs)
                    self._note([contest] if noting else [], when)
        for tool in self.tools:
            if again := self._run(tool.next_stages(cluster), cluster):
                for each in again.failures:
                    parts = each.when, "at the next upgrade", when
                    found.append(each._replace(when=" ".join(filter(None, parts))))
        return found

    def _run(self, stages: Sequence[Stage], cluster: SimulatedCluster) -> Deploy | None:
        if not stages:
            return None
        again = Deploy(self.plan, cluster.stilled())
        again.run(stages)
        return again

    @cached_property
    def uncounted(self) -> list[ControllerId]:
        """The DaemonSets whose number of nodes is unknown."""
        daemons = (at for at in self.own if at.ref.group_kind == kinds.DAEMON_SET)
        return [at for at in daemons if self.plan.nodes is None and not self.own[at].replicas]

    def _on_one_node(self) -> list[Obstacle]:
        contests = (
            c for at in self.uncounted for c in settle(_scaled(self.at_rest, at, 1), [at]).contests
        )
        return [each for contest in contests for each in stuck_in(contest, "on even one node")]

    def _all_at_once(self) -> list[Obstacle]:
        """Rollouts that change no cost cannot block each other, but new defaults change it."""
        drifted = self._drifted(self.at_rest)
        if len(drifted) < 2:
            return []
        contests = _rolled_out(self.at_rest, drifted).contests
        self._note(contests, _RENEWED)
        return [each for contest in contests for each in stuck_in(contest, _RENEWED, True)]

    def _after_renewal(
        self, cluster: SimulatedCluster, spared: set[ControllerId]
    ) -> list[Obstacle]:
        """Pods that have taken on dearer defaults leave less room for every later rollout."""
        if not (drifted := self._drifted(cluster)):
            return []
        renewed, contests = _rolled_out(cluster, drifted)
        stuck = [each for contest in contests for each in stuck_in(contest, _RENEWED, True)]
        subjects = (at for at in self.own if at not in spared)
        found = stuck or self._next(renewed, _RENEWED, subjects, noting=False)
        return [each for each in found if each.at not in spared]

    def _drifted(self, cluster: SimulatedCluster) -> list[ControllerId]:
        """The workloads whose pods were made under other defaults than today's."""
        return [
            at
            for at in (self.own if self.plan.present.namespaces or self.exported else ())
            if (controller := cluster.controller(at)) and controller.rolls
            if at not in cluster.busy and _has_old_defaults(cluster, at, controller)
        ]

    def _after(self, rollouts: int) -> SimulatedCluster:
        if rollouts not in self._aged:
            cluster = self.at_maximum
            changed: dict[str, dict[Ref, Controller]] = defaultdict(dict)
            for name, ref in self.own:
                namespace = cluster.namespaces[name]
                young = namespace.controllers[ref]
                if (old := aged(young, namespace.admission, rollouts)) is not young:
                    changed[name][ref] = old
            for name, controllers in changed.items():
                cluster = cluster.with_controllers(name, controllers)
            for tool in self.tools:
                for upgrade in range(min(rollouts, KEPT_REVISIONS)):
                    # The first upgrade's hooks may leave objects that an install does not.
                    whole = self._run(tool.next_stages(cluster), cluster) if upgrade == 0 else None
                    if whole and not whole.failures:
                        cluster = whole.cluster
                    elif only_history := self._run(tool.history(cluster), cluster):
                        cluster = only_history.cluster
            self._aged[rollouts] = cluster
        return self._aged[rollouts]

    def _note(self, contests: Iterable[Contest], when: str) -> None:
        for contest in contests:
            self.undecided |= not (contest.decided or contest.ending.blocked)
            for at in contest.limits:
                if is_slowed(contest, at):
                    self.slowed.setdefault(at, (contest, when))

    def _ours(self, obstacles: Iterable[Obstacle]) -> list[Obstacle]:
        """Others' controllers take part, but their troubles are not this deploy's."""
        return [each for each in obstacles if not isinstance(each, Stuck) or each.at in self.places]


def _scaled(cluster: SimulatedCluster, at: ControllerId, replicas: int) -> SimulatedCluster:
    controller = cluster.namespaces[at.namespace].controllers[at.ref]
    if replicas == controller.replicas:
        return cluster
    return cluster.woken(
        at, controller.scaled(Rollout.read(controller.owner, cluster.context.rules, replicas))
    )


def _rolled_out(cluster: SimulatedCluster, together: Sequence[ControllerId]) -> Settled:
    for at in together:
        cluster = cluster.woken(at, cluster.namespaces[at.namespace].controllers[at.ref].rolled())
    with blamed_on():
        return settle(cluster, together)


def _has_old_defaults(cluster: SimulatedCluster, at: ControllerId, controller: Controller) -> bool:
    admission = cluster.namespaces[at.namespace].admission
    new = admission.admitted(controller.fresh.pod) if controller.fresh.pod else None
    held = (stored for stored, _ in controller.holdings() if stored.slot == POD_SLOT)
    return bool(new and any(admission.charge(each) != admission.charge(new) for each in held))
