"""The workloads whose next rollout would stall, or whose next run would, if they are CronJobs."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce

from ..model import kinds
from ..model.errors import NotModelled
from ..model.manifest import Manifest, Ref, merged, ref_of
from ..model.quota import QuotaUsage
from ..model.rollout import RolloutOutcome
from ..model.state import NamespaceState
from ..model.workloads import OWNS_PODS_THROUGH, ROLLING
from ..simulation.adoption import not_modelled
from ..simulation.forecast import COMPLETES, Forecast, next_rollouts
from .contents import NamespaceContents
from .refusals import remedy_for
from .result import StallingRollout

_NO_SURGE = {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}
_DRIFTED = "; the status has drifted, and admission goes by it until a recount"
_AS_A_SERVER_WOULD = re.compile(r'^\S+ "[^"]*" is (forbidden|invalid):')


def stalling_rollouts(
    contents: NamespaceContents, state: NamespaceState, shared: Sequence[QuotaUsage], drifted: bool
) -> Iterator[StallingRollout]:
    """A workload that cannot be judged is added to `contents.gaps`, so silence means it rolls."""
    workloads = contents.all_of(*sorted(ROLLING), kinds.CRON_JOB)
    try:
        forecasts = next_rollouts(state, shared) if workloads else {}
        stalls = _stalls(forecasts)
        slower = [merged(m, _NO_SURGE) for m in state.all_of(kinds.DEPLOYMENT) if stalls]
        changed = reduce(NamespaceState.put, slower, state)
        still = _stalls(next_rollouts(changed, shared)) if slower else stalls
    except NotModelled as error:
        return contents.gaps.append(f"no rollout is foreseen: not modelled: {error}")
    for each in workloads:
        stall = stalls.get(ref := ref_of(each), "")
        if why := next(_doubts(each, stall, contents), forecasts.get(ref, COMPLETES).doubt):
            contents.gaps.append(f"no rollout is foreseen for {ref}: {why}")
        elif stall:
            reason = _AS_A_SERVER_WOULD.sub("what it creates would be refused:", stall)
            reason += _DRIFTED if drifted else ""
            remedy = "set maxSurge 0 and maxUnavailable 1, so that an old pod goes first"
            remedy = remedy_for(still[ref], state) if ref in still else remedy
            yield StallingRollout(ref.group_kind.kind, contents.namespace, ref.name, reason, remedy)


def _stalls(forecasts: dict[Ref, Forecast]) -> dict[Ref, str]:
    return {ref: f.reason for ref, f in forecasts.items() if f.outcome is RolloutOutcome.STALLS}


def _doubts(workload: Manifest, stall: str, contents: NamespaceContents) -> Iterator[str]:
    if why := not_modelled(workload):
        yield f"not modelled: {why}"
    for needed in (kinds.POD, OWNS_PODS_THROUGH.get(ref_of(workload).group_kind, kinds.POD)):
        if not contents.knows(needed):
            yield f"no {needed.kind} could be read"
    if "must specify" in stall and not contents.knows(kinds.LIMIT_RANGE):
        yield "its pods need defaults, and no LimitRange could be read"
