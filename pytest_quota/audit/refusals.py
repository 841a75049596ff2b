"""The controllers that lack something because a quota or a LimitRange refused it.

A controller's conditions and events say that it was refused, but not whether it still would be:
they keep their first message, and more room does not wake it. The model says what happens now.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..model import kinds
from ..model.errors import MalformedQuantity, NotModelled
from ..model.manifest import Manifest, Ref, dig, group_kind_of, items, merged, name_of, ref_of
from ..model.quantity import quantity
from ..model.quota import QuotaUsage
from ..model.request import Create
from ..model.state import NamespaceState
from ..model.step import step
from ..model.verdict import Admitted, Cause, Refusal
from ..model.workloads import WORKLOADS, pod_of, wanted_pods
from ..sources.source import wake_command
from .contents import NamespaceContents, condition, is_finished
from .result import BlockedController

_REQUESTED = re.compile(r"exceeded quota: ([^,]+), requested: (\S+), used")
_OUR_WORDS = re.compile(
    r"(exceeded|failed|unknown for) quota|(usage|ratio) per (Container|Pod|Pers)"
)
_NEW_NAME = {"metadata": {"name": None}}


class _Lack(NamedTuple):
    what: str
    creates: Sequence[Manifest]
    """What the controller sends next, in order."""
    is_trying: bool = True
    """False if it may be waiting for something else, unless it says that it was refused."""


def blocked_controllers(
    contents: NamespaceContents, state: NamespaceState, cluster_quotas: Sequence[QuotaUsage]
) -> Iterator[BlockedController]:
    """The usage in `state` and `cluster_quotas` is the reported one, by which admission judges."""
    for workload in contents.all_of(*sorted(WORKLOADS)):
        if dig(workload, "metadata", "deletionTimestamp") or not workload.get("status"):
            continue
        if not (lack := _lack(workload, contents)):
            continue
        ref, said = ref_of(workload), _last_refusal(workload, contents)
        if not (said or lack.is_trying):
            continue
        refusal = _refusal_now(lack.creates, state, cluster_quotas, contents, said)
        if not refusal and _still_exceeds(said, [*state.usages.values(), *cluster_quotas]):
            refusal = said
        names = ref.group_kind.kind, contents.namespace, ref.name, contents.holder_of(ref)
        wake = wake_command(contents.source.kubectl, contents.namespace, ref)
        if refusal:
            remedy = f"make room or change what it asks for, and then wake it: {wake}"
            yield BlockedController(*names, "refused", lack.what, refusal, remedy)
        elif said:
            remedy = f"it fits now, but may not try again for 1,000 s; wake it: {wake}"
            yield BlockedController(*names, "back-off", lack.what, said, remedy)


def _lack(workload: Manifest, contents: NamespaceContents) -> _Lack | None:
    group_kind, status = group_kind_of(workload), workload["status"]
    if group_kind in (kinds.DEPLOYMENT, kinds.DEPLOYMENT_CONFIG):
        is_config = group_kind == kinds.DEPLOYMENT_CONFIG
        made = ("v1", "ReplicationController") if is_config else ("apps/v1", "ReplicaSet")
        reason = dig(condition(workload, "Progressing", "False"), "reason")
        return _one(workload, *made) if reason == f"{made[1]}CreateError" else None
    if group_kind == kinds.CRON_JOB:
        return None if dig(workload, "spec", "suspend") else _one(workload, "batch/v1", "Job")
    wanted, has = wanted_pods(workload), status.get("replicas") or 0
    creates, is_trying = [pod_of(workload)], True
    if group_kind == kinds.DAEMON_SET:
        has = status.get("currentNumberScheduled") or 0
    elif group_kind == kinds.JOB:
        done, completions = status.get("succeeded") or 0, dig(workload, "spec", "completions")
        left = (0 if done else wanted) if completions is None else completions - done
        wanted, has = 0 if is_finished(workload) else min(wanted, left), status.get("active") or 0
        is_trying = not status.get("failed")  # a failed pod is replaced only after a delay
    elif group_kind == kinds.STATEFUL_SET and has < wanted:
        creates = [*_missing_claims(workload, contents), *creates]
        in_order = dig(workload, "spec", "podManagementPolicy") != "Parallel"
        is_trying = not in_order or (status.get("readyReplicas") or 0) == has
    return (
        _Lack(f"{wanted - has:,} of {wanted:,} pods", creates, is_trying) if has < wanted else None
    )


def _one(workload: Manifest, api_version: str, kind: str) -> _Lack:
    spec = dig(workload, "spec", "jobTemplate", "spec") or workload.get("spec") or {}
    made = {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name_of(workload)},
        "spec": {"template": spec.get("template")},
    }
    return _Lack(f"a new {kind}", [made], is_trying=False)


def _missing_claims(stateful_set: Manifest, contents: NamespaceContents) -> Iterator[Manifest]:
    """Those of its first missing pod."""
    templates = items(stateful_set, "spec", "volumeClaimTemplates")
    if not (templates and contents.knows(kinds.POD) and contents.knows(kinds.VOLUME_CLAIM)):
        return
    name, ordinal = name_of(stateful_set), dig(stateful_set, "spec", "ordinals", "start") or 0
    while contents.get(Ref(kinds.POD, f"{name}-{ordinal}")):
        ordinal += 1
    for template in templates:
        claim = Ref(kinds.VOLUME_CLAIM, f"{name_of(template)}-{name}-{ordinal}")
        if not contents.get(claim):
            typed = {"apiVersion": "v1", "kind": claim.group_kind.kind}
            yield merged(template, typed | {"metadata": {"name": claim.name}})


def _last_refusal(workload: Manifest, contents: NamespaceContents) -> str:
    """In the controller's own words, unless it has created something since."""
    conditions = (
        condition(workload, "ReplicaFailure"),
        condition(workload, "Progressing", "False"),
    )
    messages = [dig(each, "message") for each in conditions]
    if group_kind_of(workload) not in (kinds.REPLICA_SET, kinds.DEPLOYMENT):
        since = dig(workload, "status", "lastScheduleTime") or ""
        since = max(since, dig(workload, "metadata", "creationTimestamp") or "")
        creates = [
            (
                event.get("lastTimestamp") or "",
                event["reason"] == "FailedCreate",
                event.get("message") or "",
            )
            for event in contents.all_of(kinds.EVENT)
            if event.get("reason") in ("FailedCreate", "SuccessfulCreate")
            if dig(event, "involvedObject", "kind") == workload["kind"]
            if dig(event, "involvedObject", "name") == name_of(workload)
        ]
        seen, _, message = max(creates, default=("", False, ""))
        messages.append(message if seen >= since else "")
    return next((each for each in messages if each and _OUR_WORDS.search(each)), "")


def _refusal_now(
    creates: Sequence[Manifest],
    state: NamespaceState,
    cluster_quotas: Sequence[QuotaUsage],
    contents: NamespaceContents,
    said: str,
) -> str:
    """Empty if they would be admitted. Where the model cannot tell, what was last said stands."""
    knows_ranges = contents.knows(kinds.LIMIT_RANGE)
    try:
        for manifest in creates:
            transitions = step(state, Create(merged(manifest, _NEW_NAME)), cluster_quotas)
            verdict, state = max(transitions, key=lambda each: isinstance(each.verdict, Admitted))
            if isinstance(verdict, Refusal):
                is_sure = verdict.cause is Cause.EXCEEDED or (
                    knows_ranges and verdict.cause in (Cause.MUST_SPECIFY, Cause.LIMIT_RANGE)
                )
                kind = state.context.kinds.of(manifest)
                return verdict.message(kind, name_of(manifest)) if is_sure else said
    except NotModelled:
        return said
    return "" if knows_ranges or _REQUESTED.search(said) else said


def _still_exceeds(said: str, usages: Iterable[QuotaUsage]) -> bool:
    """What the server was asked for includes what webhooks add, which the template does not."""
    found = _REQUESTED.search(said)
    requested = re.findall(r"([^,=]+)=([^,]+)", found[2]) if found else []
    with suppress(MalformedQuantity, NotModelled):
        return any(
            used[key] + quantity(amount) > quota.hard[key]
            for quota, used in usages
            for key, amount in requested
            if found and quota.name == found[1] and key in used
        )
    return False
