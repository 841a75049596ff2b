"""From a simulated lifecycle to a result."""

from collections.abc import Iterator
from typing import Any

from ..model import kinds
from ..model.resources import COMPUTE, Resources, as_text, is_hugepages, largest, total
from ..model.rollout import RolloutOutcome
from ..model.verdict import Refusal
from ..simulation.admission import Admission
from ..simulation.cluster import ControllerId
from ..simulation.controller import Controller
from ..simulation.forecast import forecast
from ..simulation.moves import Obstacle, peaks_of, surging
from ..simulation.parts import Requested, Stored
from ..simulation.settling import Stuck
from . import explaining
from .finding import Finding, title_of
from .fixes import own_fixes
from .inputs import POLICIES
from .lifecycle import Lifecycle, Moment
from .limits import more_quota
from .notes import notes_on
from .plan import DeployPlan
from .result import CheckResult, Explained, ObjectResult, QuotaStatus, Shortfall, Workload
from .stages import RELEASE
from .writes import RefusedWrite

_MOST_REPEATED = 10
"""A fix that raises more quotas than this is not repeated beside each finding."""


class Description:
    def __init__(self, lifecycle: Lifecycle, with_fixes: bool = False) -> None:
        self._lifecycle, failures = lifecycle, lifecycle.deploy.failures
        self._refused = {f.place: f for f in reversed(failures) if isinstance(f, RefusedWrite)}
        self._stalls: dict[ControllerId, Stuck] = {}
        for each in (o for m in Moment if m is not Moment.HISTORY for o in lifecycle.obstacles(m)):
            if isinstance(each, Stuck) and each.stalls_a_rollout:
                self._stalls.setdefault(each.at, each)
        first = (each for _, each in lifecycle.failures.values())
        lacks_room = with_fixes and any(each.needs for each in (*first, *failures))
        self._limits, self._cures_all = more_quota(lifecycle) if lacks_room else (None, False)
        self._own_fixes = own_fixes(lifecycle) if with_fixes else {}

    def result(self) -> CheckResult:
        lifecycle = self._lifecycle
        listed = (at for at in lifecycle.own if at in lifecycle.places or at in lifecycle.failures)
        return CheckResult(
            str(lifecycle.plan.context.rules.release),
            tuple(self._verdicts()),
            tuple(self._quotas()),
            tuple(self._workload(at, c) for at in listed if (c := lifecycle.own[at]).fresh.pod),
            tuple(self._shortfalls()),
            tuple(dict.fromkeys(notes_on(lifecycle))),
            tool=lifecycle.plan.tool,
            fixes=(self._limits,) if self._limits and self._cures_all else (),
            limited=lifecycle.is_limited,
        )

    def _explanation(self, at: ControllerId, obstacle: Obstacle | None) -> dict[str, Any]:
        fixes = self._own_fixes.get(at, [])
        if not obstacle:
            return {"fixes": tuple(f for f in fixes if at not in self._lifecycle.failures)}
        if obstacle.needs and self._limits and len(self._limits.hard) <= _MOST_REPEATED:
            fixes = [*fixes, self._limits]
        causes, order = explaining.causes(obstacle), explaining.order(obstacle)
        if at not in self._lifecycle.places and at in self._lifecycle.plan.live:
            causes = ("it is not in the input, and does not meet this without it", *causes)
        return {"fixes": tuple(fixes), "causes": causes, "order": order}

    def _verdicts(self) -> Iterator[ObjectResult]:
        lifecycle = self._lifecycle
        for place, (manifest, where, malformed, *_) in enumerate(lifecycle.plan.inputs.objects):
            action, kind = lifecycle.plan.actions[place], lifecycle.plan.context.kinds.of(manifest)
            names = kind.name, action.namespace, (name := _written_name(action.at))
            answers = lifecycle.deploy.verdicts.get(place, [])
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
        lifecycle = self._lifecycle
        crons = [at for at in lifecycle.own if at.ref.group_kind == kinds.CRON_JOB]
        at_most, until_recount = (
            surging(lifecycle.at_maximum, crons).usages(),
            lifecycle.until_recount,
        )
        for at, (quota, used) in lifecycle.at_rest.usages().items():
            kind = (kinds.RESOURCE_QUOTA if at.namespace else kinds.CLUSTER_QUOTA).kind
            seen = used if until_recount[at] == lifecycle.recounted[at] else until_recount[at].used
            yield QuotaStatus(kind, *at, *map(as_text, (quota.hard, used, seen, at_most[at].used)))

    def _shortfalls(self) -> Iterator[Shortfall]:
        for at, (moment, first) in self._lifecycle.failures.items():
            place = first.place if isinstance(first, RefusedWrite) else None
            if (place is None or place not in self._refused) and first is not self._stalls.get(at):
                obstacle = self._lifecycle.dated(first) if moment is Moment.HISTORY else first
                yield Shortfall(
                    *(at.ref.group_kind.kind, at.namespace, _written_name(at)),
                    *explaining.progress(obstacle),
                    obstacle.when,
                    obstacle.message,
                    piles_up=moment is Moment.HISTORY,
                    **self._explanation(at, obstacle),
                )

    def _workload(self, at: ControllerId, controller: Controller) -> Workload:
        lifecycle = self._lifecycle
        admission, grown = lifecycle.at_rest.admission(at), lifecycle.at_maximum.controller(at)
        is_due = at.ref.group_kind != kinds.CRON_JOB
        replicas = controller.replicas if is_due else 0
        pod = _cost(admission, controller.fresh.pod)
        own_claims = (template.requested for template in controller.claim_templates)
        claims = _cost(admission, *controller.fresh.pod_claims, *own_claims)
        steady = _times(total(pod, claims), replicas)
        peak = total(self._peak(at, grown, pod), _times(claims, grown.replicas))

        outcome, reason = None, ""
        stall = self._stalls.get(at)
        if stall or (at in lifecycle.slowed and controller.rolls):
            contention, when = (stall.contention, stall.when) if stall else lifecycle.slowed[at]
            outcome, reason, _ = forecast(contention, at)
            reason = f"{when}, {reason}" if when else reason
        elif controller.has_rollout:
            outcome = RolloutOutcome.COMPLETES
        return Workload(
            *(at.ref.group_kind.kind, at.namespace, _written_name(at)),
            *(replicas, grown.replicas),
            *(as_text(pod), as_text(steady), as_text(peak)),
            outcome.value if outcome else None,
            reason,
            **self._explanation(at, stall),
        )

    def _peak(self, at: ControllerId, grown: Controller, pod: Resources) -> Resources:
        """Of its next rollout, or of this one if that is dearer."""
        if not grown.has_rollout:
            return _times(pod, grown.replicas)
        peak = _times(pod, max(map(sum, peaks_of(grown.rolled()))))
        before, admission = self._lifecycle.before, self._lifecycle.at_rest.admission(at)
        live = before.controller(at) if before.has_controller(at) else grown
        if live.revisions[-1:] == grown.revisions[-1:]:
            return peak
        old = largest(*(_shown(admission, stored) for stored, _ in live.pods()))
        peaks = peaks_of(self._lifecycle.own[at].rolled())
        return largest(peak, *(total(_times(old, m.old), _times(pod, m.new)) for m in peaks))


def findings_of(result: CheckResult, plan: DeployPlan) -> Iterator[Finding]:
    """One on a live workload points at the input's first policy, or else at its first object."""
    objects, pairs = plan.inputs.objects, zip(plan.ids, plan.inputs.objects, strict=True)
    blamed = next((each for at, each in pairs if at.ref.group_kind in POLICIES), objects[0]).where
    own = {id(v): each.where for v, each in zip(result.verdicts, objects, strict=True)}
    named = {v.title: own[id(v)] for v in result.verdicts}
    named |= {title_of(RELEASE.kind, plan.namespace, r.name): r.where for r in plan.inputs.releases}
    for each in result.problems():
        where = own.get(id(each)) or named.get(each.title, blamed)
        text = "\n".join([each.headline, *each.explanation()])
        yield Finding(_rule(each), text, where.file, where.line, each.title)


def _rule(problem: Explained) -> str:
    if isinstance(problem, Shortfall):
        return "history-fills-quota" if problem.piles_up else "controller-refused"
    return "object-refused" if isinstance(problem, ObjectResult) else "rollout-stalls"


def _cost(admission: Admission, *objects: Requested | None) -> Resources:
    return total(*(_shown(admission, admission.review(each).stored) for each in objects if each))


def _shown(admission: Admission, stored: Stored) -> Resources:
    """Its usage, without the keys that repeat another."""
    return {
        key: amount
        for key, amount in admission.usage(stored).items()
        if not (key in COMPUTE or is_hugepages(key) or key.startswith("count/"))
    }


def _written_name(at: ControllerId) -> str:
    return at.ref.name.partition("#")[0]


def _times(amounts: Resources, factor: int) -> Resources:
    return {key: amount * factor for key, amount in amounts.items()}
