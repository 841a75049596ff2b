"""The workloads whose next rollout would stall, as the model's controllers foresee it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model import kinds
from ..model.errors import NotModelled
from ..model.manifest import Ref, ref_of
from ..model.quota import QuotaUsage
from ..model.rollout import RolloutOutcome
from ..model.state import NamespaceState
from ..model.workloads import ROLLING
from ..simulation import next_rollouts
from ..simulation.adoption import not_modelled
from .contents import NamespaceContents
from .result import AuditResult, StallingRollout

# Without these, the pods that run now could not be told to be a workload's own.
_GO_BETWEENS = {
    kinds.DEPLOYMENT: kinds.REPLICA_SET,
    kinds.DEPLOYMENT_CONFIG: kinds.REPLICATION_CONTROLLER,
}


def with_rollouts(
    result: AuditResult,
    contents: NamespaceContents,
    state: NamespaceState,
    cluster_quotas: Sequence[QuotaUsage],
) -> AuditResult:
    """A workload that cannot be judged is named in a note, so that silence means that it rolls."""
    unjudged: dict[str, list[str]] = {}
    stalls = []
    workloads = [ref_of(each) for each in contents.all_of(*sorted(ROLLING))]
    try:
        forecasts, failure = next_rollouts(state, cluster_quotas) if workloads else {}, ""
    except NotModelled as error:
        forecasts, failure = {}, f"not modelled: {error}"
    for ref in workloads:
        forecast = forecasts.get(ref)
        stalled = forecast.reason if forecast and forecast.outcome is RolloutOutcome.STALLS else ""
        if why := failure or next(_doubts(ref, stalled, contents), ""):
            unjudged.setdefault(why, []).append(str(ref))
        elif stalled:
            stalls.append(
                StallingRollout(ref.group_kind.kind, contents.namespace, ref.name, stalled)
            )
    notes = (
        f"no rollout is foreseen for {', '.join(refs)}: {why}" for why, refs in unjudged.items()
    )
    return replace(result, rollouts=tuple(stalls), notes=(*result.notes, *notes))


def _doubts(ref: Ref, stalled: str, contents: NamespaceContents) -> Iterator[str]:
    workload = contents.get(ref) or {}
    if why := not_modelled(workload):
        yield f"not modelled: {why}"
    for needed in (kinds.POD, _GO_BETWEENS.get(ref.group_kind, kinds.POD)):
        if not contents.knows(needed):
            yield f"no {needed.kind} could be read"
    if "must specify" in stalled and not contents.knows(kinds.LIMIT_RANGE):
        yield "its pods need defaults, and no LimitRange could be read"
