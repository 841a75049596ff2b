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
from ..model.workloads import ROLLING
from ..simulation import next_rollouts
from ..simulation.adoption import not_modelled
from .contents import NamespaceContents
from .remedies import remedy_for
from .result import StallingRollout

# Without these, the pods that run now could not be told to be a workload's own.
_GO_BETWEENS = {
    kinds.DEPLOYMENT: kinds.REPLICA_SET,
    kinds.DEPLOYMENT_CONFIG: kinds.REPLICATION_CONTROLLER,
}
_NO_SURGE = {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}
_DRIFTED = "; the status has drifted, and admission goes by it until a recount"
_AS_A_SERVER_WOULD = re.compile(r'^\S+ "[^"]*" is (forbidden|invalid):')


def stalling_rollouts(
    contents: NamespaceContents, state: NamespaceState, shared: Sequence[QuotaUsage], drifted: bool
) -> Iterator[StallingRollout]:
    """A workload that cannot be judged is added to `contents.gaps`, so silence means it rolls."""
    workloads = contents.all_of(*sorted(ROLLING), kinds.CRON_JOB)
    try:
        stalls = _stalls(state, shared) if workloads else {}
        slower = [merged(m, _NO_SURGE) for m in state.all_of(kinds.DEPLOYMENT) if stalls]
        still = _stalls(reduce(NamespaceState.put, slower, state), shared) if slower else stalls
    except NotModelled as error:
        return contents.gaps.append(f"no rollout is foreseen: not modelled: {error}")
    for each in workloads:
        stall = stalls.get(ref := ref_of(each), "")
        if why := next(_doubts(each, stall, contents), ""):
            contents.gaps.append(f"no rollout is foreseen for {ref}: {why}")
        elif stall:
            reason = _AS_A_SERVER_WOULD.sub("what it creates would be refused:", stall)
            reason += _DRIFTED if drifted else ""
            remedy = "set maxSurge 0 and maxUnavailable 1, so that an old pod goes first"
            remedy = remedy_for(still[ref], state) if ref in still else remedy
            yield StallingRollout(ref.group_kind.kind, contents.namespace, ref.name, reason, remedy)


def _stalls(state: NamespaceState, shared: Sequence[QuotaUsage]) -> dict[Ref, str]:
    found = next_rollouts(state, shared).items()
    return {ref: each.reason for ref, each in found if each.outcome is RolloutOutcome.STALLS}


def _doubts(workload: Manifest, stall: str, contents: NamespaceContents) -> Iterator[str]:
    if why := not_modelled(workload):
        yield f"not modelled: {why}"
    for needed in (kinds.POD, _GO_BETWEENS.get(ref_of(workload).group_kind, kinds.POD)):
        if not contents.knows(needed):
            yield f"no {needed.kind} could be read"
    if "must specify" in stall and not contents.knows(kinds.LIMIT_RANGE):
        yield "its pods need defaults, and no LimitRange could be read"
