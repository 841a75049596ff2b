"""From a simulation to a result."""

from collections.abc import Iterator
from typing import Any

from ..model import kinds
from ..model.manifest import name_of
from ..model.resources import Resources, as_text, largest, total
from ..model.rollout import RolloutOutcome
from ..model.verdict import Refusal
from ..simulation.admission import Admission
from ..simulation.cluster import ControllerId
from ..simulation.controller import Controller
from ..simulation.forecast import forecast, has_rollout
from ..simulation.lone import peaks
from ..simulation.parts import POD_SLOT
from . import explaining
from .costs import cost_of, shown
from .fixes import more_quota, other_settings
from .notes import is_limited, notes_on
from .obstacles import Obstacle, RefusedWrite, Stuck
from .plan import DeployPlan
from .result import CheckResult, Fix, ObjectResult, QuotaStatus, Shortfall, Workload
from .simulation import IN_THE_END, Simulation

_MOST_REPEATED = 10
"""A fix that raises more quotas than this is not repeated beside each finding."""


class Prediction:
    def __init__(self, plan: DeployPlan, with_fixes: bool = True) -> None:
        self.simulation = simulation = Simulation(plan)
        self._first: dict[ControllerId, Obstacle] = {}
        """Of each object, as whatever follows is likely to be its consequence."""
        self._stalls: dict[ControllerId, Stuck] = {}
        self._piled: set[ControllerId] = set()
        self._refused = {
            each.action.place: each
            for each in reversed(simulation.deploy.failures)
            if isinstance(each, RefusedWrite)
        }
        for obstacle in (each for moment in simulation.moments() for each in moment):
            if IN_THE_END in obstacle.when:
                if obstacle.at not in self._first:
                    self._piled.add(obstacle.at)
                    self._first[obstacle.at] = simulation.dated(obstacle)
                continue
            self._first.setdefault(obstacle.at, obstacle)
            if isinstance(obstacle, Stuck) and (obstacle.is_rollout or _is_midway(obstacle)):
                self._stalls.setdefault(obstacle.at, obstacle)
        lacks_room = any(each.needs for each in (*self._first.values(), *self._refused.values()))
        self._limits = more_quota(simulation) if with_fixes and lacks_room else None
        self._settings = (
            dict(other_settings(simulation, self._first, self._piled)) if with_fixes else {}
        )

    def result(self) -> CheckResult:
        simulation = self.simulation
        limited = is_limited(simulation)
        return CheckResult(
            str(simulation.plan.context.rules.release),
            tuple(self._verdicts()),
            tuple(self._quotas()),
            tuple(self._workload(at, c) for at, c in simulation.own.items() if c.fresh.pod),
            tuple(self._shortfalls()),
            tuple(dict.fromkeys(notes_on(simulation, limited))),
            fixes=tuple(filter(None, [self._limits])),
            limited=limited,
        )

    def _fixes(self, at: ControllerId, obstacle: Obstacle | None) -> tuple[Fix, ...]:
        limits = self._limits if obstacle and obstacle.needs else None
        repeated = limits if limits and len(limits.hard) <= _MOST_REPEATED else None
        return tuple(filter(None, (self._settings.get(at), repeated)))

    def _explanation(self, at: ControllerId, obstacle: Obstacle | None) -> dict[str, Any]:
        if not obstacle:
            return {"fixes": self._fixes(at, None)} if at in self._settings else {}
        causes, order = explaining.causes(obstacle), explaining.order(obstacle)
        return {"fixes": self._fixes(at, obstacle), "causes": causes, "order": order}

    def _verdicts(self) -> Iterator[ObjectResult]:
        simulation = self.simulation
        for place, (manifest, where, malformed) in enumerate(simulation.plan.objects):
            action, kind = simulation.actions[place], simulation.plan.context.kinds.of(manifest)
            name = name_of(manifest) or manifest["metadata"]["generateName"]
            names, answers = (
                (kind.name, action.namespace, name),
                simulation.deploy.verdicts.get(place, []),
            )
            words = (
                a.message(kind, name) if isinstance(a, Refusal) else "admitted" for a in answers
            )
            first, *others = dict.fromkeys(words) or [""]
            if refused := self._refused.get(place):
                source = f"{where}, {malformed[0]}" if malformed else str(where)
                code, explanation = refused.refusal.code, self._explanation(action.at, refused)
                yield ObjectResult(
                    *names, False, code, first, source, tuple(others), refused.when, **explanation
                )
            else:
                yield ObjectResult(
                    *names, True, 201, "", str(where), tuple(others), sent=bool(answers)
                )

    def _quotas(self) -> Iterator[QuotaStatus]:
        simulation = self.simulation
        at_most, until_recount = simulation.busiest.usages(), simulation.until_recount
        for at, (quota, used) in simulation.at_rest.usages().items():
            kind = (kinds.RESOURCE_QUOTA if at.namespace else kinds.CLUSTER_QUOTA).kind
            seen = used if until_recount[at] == simulation.recounted[at] else until_recount[at].used
            yield QuotaStatus(kind, *at, *map(as_text, (quota.hard, used, seen, at_most[at].used)))

    def _shortfalls(self) -> Iterator[Shortfall]:
        for at, obstacle in self._first.items():
            is_verdict = (
                isinstance(obstacle, RefusedWrite)
                and obstacle.action.place is not None
                and obstacle.action.place in self._refused
            )
            if not is_verdict and obstacle is not self._stalls.get(at):
                yield Shortfall(
                    *(at.ref.group_kind.kind, at.namespace, _written_name(at)),
                    *explaining.progress(obstacle),
                    obstacle.when,
                    explaining.message(obstacle),
                    piles_up=at in self._piled,
                    **self._explanation(at, obstacle),
                )

    def _workload(self, at: ControllerId, controller: Controller) -> Workload:
        simulation = self.simulation
        admission = simulation.at_rest.namespaces[at.namespace].admission
        grown = simulation.at_maximum.controller(at) or controller
        is_due = at.ref.group_kind != kinds.CRON_JOB
        replicas = controller.replicas if is_due else 0
        pod = cost_of(controller.fresh.pod, admission)
        blueprints = (
            *controller.fresh.pod_claims,
            *(t.blueprint for t in controller.claim_templates),
        )
        claims = total(*(cost_of(each, admission) for each in blueprints))
        steady = _times(total(pod, claims) if claims else pod, replicas)
        peak = total(self._peak(at, grown, pod, admission), _times(claims, grown.replicas))

        outcome, reason = None, ""
        stall = self._stalls.get(at)
        if stall or (at in simulation.slowed and controller.rolls):
            contest, when = (stall.contest, stall.when) if stall else simulation.slowed[at]
            outcome, reason = forecast(contest, at)
            reason = f"{when}, {reason}" if when else reason
        elif has_rollout(controller):
            outcome = RolloutOutcome.COMPLETES
        return Workload(
            *(at.ref.group_kind.kind, at.namespace, _written_name(at)),
            *(replicas, grown.replicas),
            *(as_text(pod), as_text(steady), as_text(peak)),
            outcome.value if outcome else None,
            reason,
            **self._explanation(at, stall),
        )

    def _peak(
        self, at: ControllerId, grown: Controller, pod: Resources, admission: Admission
    ) -> Resources:
        """Of its next rollout, or of this one if that is dearer."""
        if not has_rollout(grown):
            return _times(pod, grown.replicas)
        peak = _times(pod, max(map(sum, peaks(grown.pace))))
        before = self.simulation.before.controller(at)
        if not before or before.revisions[-1:] == grown.revisions[-1:]:
            return peak
        pods = (stored for stored, _ in before.holdings() if stored.slot == POD_SLOT)
        old = largest(*(shown(admission.usage(stored)) for stored in pods))
        mixes = peaks(self.simulation.own[at].pace)
        return largest(peak, *(total(_times(old, m.old), _times(pod, m.new)) for m in mixes))


def _is_midway(stuck: Stuck) -> bool:
    """Whether the deploy itself started a rollout that cannot finish."""
    controller = stuck.blocked.controller
    return controller.rolls and bool(controller.old_pods)


def _written_name(at: ControllerId) -> str:
    return at.ref.name.partition("#")[0]


def _times(amounts: Resources, factor: int) -> Resources:
    return {key: amount * factor for key, amount in amounts.items()}
