"""The model's one step: a state and a request give each allowed verdict, with its next state."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .admission import predict
from .defects import Defect
from .deletion import is_gone, marked_for_deletion
from .errors import NotModelled
from .kinds import CLASSES
from .manifest import Manifest, group_kind_of, merged, ref_of
from .quota import QuotaUsage
from .recounts import AdmittedWrite, left_stale
from .request import Create, Delete, Request, Update
from .state import NamespaceState
from .verdict import Admitted, Ground, Verdict


class Transition(NamedTuple):
    verdict: Verdict
    state: NamespaceState
    """Once the quota controller has done what it does without a recount."""


def step(
    state: NamespaceState, request: Request, cluster_quotas: Sequence[QuotaUsage] = ()
) -> list[Transition]:
    """There is more than one transition only where Kubernetes is arbitrary.

    `cluster_quotas` are the totals of the ClusterResourceQuotas that select the namespace.
    """
    if isinstance(request, Delete):
        return [_deleted(state, request)]
    verdicts = predict(state, request, cluster_quotas)
    return [Transition(v, after) for v in verdicts for after in _next_states(state, request, v)]


def _next_states(
    state: NamespaceState, request: Create | Update, verdict: Verdict
) -> list[NamespaceState]:
    if request.dry_run:
        return [state]
    if isinstance(verdict, Admitted):
        subresource = request.subresource if isinstance(request, Update) else ""
        old = state.get(ref_of(request.manifest)) if isinstance(request, Update) else None
        write = AdmittedWrite(old, verdict.manifest, subresource)
        return [left_stale(state, write, _stored(state, verdict.manifest))]
    is_duplicate = verdict.ground is Ground.ALREADY_EXISTS
    if not (is_duplicate and Defect.FAILED_CREATE_CHARGED in state.context.rules):
        return [state]
    # Storage refuses a duplicate only after admission, which may have given it any default.
    verdicts = predict(state, Create(merged(request.manifest, {"metadata": {"name": None}})))
    writes = [
        AdmittedWrite(None, v.manifest, stored=False) for v in verdicts if isinstance(v, Admitted)
    ]
    return [left_stale(state, write, state) for write in writes] or [state]


def _deleted(state: NamespaceState, request: Delete) -> Transition:
    old = state.get(request.ref)
    if old is None:
        raise NotModelled(f"a delete of {request.ref}, which does not exist")
    marked = marked_for_deletion(old, request.grace_seconds, state.context.now)
    return Transition(Admitted(marked), _stored(state, marked))


def _stored(state: NamespaceState, manifest: Manifest) -> NamespaceState:
    group_kind = group_kind_of(manifest)
    if group_kind in CLASSES:
        return replace(state, context=state.context.with_classes(manifest))
    if not is_gone(manifest):
        return state.put(manifest)
    after = state.without(ref_of(manifest))
    # The end of an object makes the controller count again, which also mends stale usage.
    noticed = after.stale and any(group_kind in quota.kinds for quota, _ in after.usages.values())
    return after.recounted() if noticed else after
