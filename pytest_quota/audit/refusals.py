"""The controllers that lack something because a quota or a LimitRange refused it.

A controller's conditions and events say that it was refused, but not whether it still would be,
since more room does not wake it. The model says what happens now. Only the cluster is quoted: a
webhook can make a pod cost more than its template says.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from ..model import kinds
from ..model.errors import MalformedQuantity, NotModelled
from ..model.limited import LimitedResources
from ..model.manifest import Manifest, Ref, dig, group_kind_of, items, merged, name_of, ref_of
from ..model.quantity import quantity
from ..model.quota import QuotaUsage
from ..model.request import Create
from ..model.state import NamespaceState
from ..model.step import step
from ..model.verdict import Admitted, Ground, Refusal
from ..model.workloads import WORKLOADS, condition, is_finished, pod_of, wanted_pods
from ..simulation.parts import stub
from ..sources.source import wake_command
from .contents import NamespaceContents
from .result import BlockedController

_REQUESTED = re.compile(r"exceeded quota: ([^,]+), requested: (\S+), used.*")
_CONTROLLERS_WORDS = re.compile(r'^.*: (?=\S+ "[^"]*" is (forbidden|invalid): )')
_FAILURES = ("FailedCreate", "FailedBinding", "FailedResourceClaimCreation")
_BOUNDS = r"(usage|ratio) per (Container|Pod|Pers)|less than or equal to \S+ limit"
_REFUSAL = re.compile(rf"(exceeded|failed|unknown for|insufficient) quota|{_BOUNDS}")
"""Tells a refusal by a quota or a LimitRange from any other failure."""

# What a workload's owner can do, by the first words that match. Few of them may raise a quota.
_REMEDIES = {
    _BOUNDS: "set requests and limits within the LimitRange {}, which supplies those not set",
    "must specify": "give each container the requests and limits that the quota names",
    "insufficient quota": "drop its priority class, or ask for a quota that covers that class",
    "count/(replicasets|controllerrevisions|jobs)|replicationcontrollers": (
        "delete old revisions or finished Jobs, and lower the history limits of their owners"
    ),
    "": "lower its requests, limits or replicas, or free some of the quota",
}


class _Lack(NamedTuple):
    what: str
    creates: Sequence[Manifest] = ()
    """What the controller sends next, in order."""
    is_trying: bool = False
    """False if it may be waiting for something else, unless it says that it was refused."""


def blocked_controllers(
    contents: NamespaceContents, state: NamespaceState, cluster_quotas: Sequence[QuotaUsage]
) -> Iterator[BlockedController]:
    """The usage in `state` and `cluster_quotas` is the reported one, by which admission judges."""
    for each in contents.all_of(*sorted(WORKLOADS), kinds.POD):
        is_live = each.get("status") and not dig(each, "metadata", "deletionTimestamp")
        if not (is_live and (lack := _lack(each, contents))):
            continue
        ref, said = ref_of(each), _last_refusal(each, contents)
        if not (said or lack.is_trying):
            continue
        refusal = _refusal_now(lack.creates, state, cluster_quotas, contents, said)
        if not refusal and _still_exceeds(said, [*state.usages.values(), *cluster_quotas]):
            refusal = said
        names = ref.group_kind.kind, contents.namespace, ref.name, contents.holder_of(ref)
        wake = f"wake it: {wake_command(contents.source.kubectl, contents.namespace, ref)}"
        if ref.group_kind == kinds.POD:  # no edit of a pod wakes the controllers of its claims
            wake = "wait for that"
        if refusal:
            why = _REQUESTED.sub(r"it needs \2, for which the quota \1 has no room", refusal)
            message = said or f"predicted from its template: {why}"
            remedy = f"{remedy_for(refusal, state)}. It tries again within 1,000 s; {wake}"
            yield BlockedController(*names, "refused", lack.what, message, remedy)
        elif said:
            remedy = f"it fits now, and tries again within 1,000 s; {wake}"
            yield BlockedController(*names, "back-off", lack.what, said, remedy)


def remedy_for(refusal: str, state: NamespaceState) -> str:
    remedy = next(text for words, text in _REMEDIES.items() if re.search(words, refusal))
    return remedy.format(" and ".join(map(name_of, state.all_of(kinds.LIMIT_RANGE))))


def _lack(owner: Manifest, contents: NamespaceContents) -> _Lack | None:
    group_kind, status, name = group_kind_of(owner), owner["status"], name_of(owner)
    if group_kind == kinds.POD:
        return _lack_of_claims(owner, contents) if status.get("phase") == "Pending" else None
    if group_kind in (kinds.DEPLOYMENT, kinds.DEPLOYMENT_CONFIG):
        reason = dig(condition(owner, "Progressing", "False"), "reason") or ""
        made = reason.removesuffix("CreateError")
        return _Lack(f"a new {made}") if made != reason else None
    if group_kind == kinds.CRON_JOB:
        return None if dig(owner, "spec", "suspend") else _Lack("a new Job")
    wanted, has = wanted_pods(owner), status.get("replicas") or 0
    creates, is_trying = [pod_of(owner)], True
    if group_kind == kinds.DAEMON_SET:
        has = status.get("currentNumberScheduled") or 0
    elif group_kind == kinds.JOB:
        done, completions = status.get("succeeded") or 0, dig(owner, "spec", "completions")
        left = (0 if done else wanted) if completions is None else completions - done
        wanted, has = 0 if is_finished(owner) else min(wanted, left), status.get("active") or 0
        is_trying = not status.get("failed")  # a failed pod is replaced only after a delay
    elif group_kind == kinds.STATEFUL_SET and has < wanted:
        names = (f"{name}-{n}" for n in count(dig(owner, "spec", "ordinals", "start") or 0))
        first = next(each for each in names if not contents.get(Ref(kinds.POD, each)))
        templates = items(owner, "spec", "volumeClaimTemplates")
        creates[:0] = _missing({f"{name_of(t)}-{first}": t for t in templates}, contents)
        in_order = dig(owner, "spec", "podManagementPolicy") != "Parallel"
        is_trying = not in_order or (status.get("readyReplicas") or 0) == has
    what = f"{wanted - has:,} of {wanted:,} pods"
    return _Lack(what, creates, is_trying) if has < wanted else None


def _lack_of_claims(pod: Manifest, contents: NamespaceContents) -> _Lack | None:
    """The claims of its ephemeral volumes and of its devices are made once the pod exists."""
    templates = {
        f"{name_of(pod)}-{volume.get('name')}": template
        for volume in items(pod, "spec", "volumes")
        if (template := dig(volume, "ephemeral", "volumeClaimTemplate"))
    }
    if missing := _missing(templates, contents):
        return _Lack(f"the claim {name_of(missing[0])}", missing, is_trying=True)
    devices = [c for c in items(pod, "spec", "resourceClaims") if not c.get("resourceClaimName")]
    has_all = len(items(pod, "status", "resourceClaimStatuses")) >= len(devices)
    return None if has_all else _Lack("a ResourceClaim")


def _missing(templates: dict[str, Manifest], contents: NamespaceContents) -> list[Manifest]:
    """Of the claims with these names, those that are known not to exist."""
    return [
        merged(template, stub("v1", kinds.VOLUME_CLAIM.kind, name))
        for name, template in templates.items()
        if contents.knows(kinds.POD) and contents.knows(kinds.VOLUME_CLAIM)
        if not contents.get(Ref(kinds.VOLUME_CLAIM, name))
    ]


def _last_refusal(owner: Manifest, contents: NamespaceContents) -> str:
    """In the server's words. An event has the latest figures; a condition keeps the first."""
    creates = [
        (event.get("lastTimestamp") or "", event["reason"] in _FAILURES, event.get("message"))
        for event in contents.events.get((owner["kind"], name_of(owner)), ())
        if event.get("reason") in (*_FAILURES, "SuccessfulCreate") and event.get("message")
    ]
    seen, _, latest = max(creates, default=("", False, ""))
    times = dig(owner, "status", "lastScheduleTime"), dig(owner, "metadata", "creationTimestamp")
    conditions = condition(owner, "ReplicaFailure"), condition(owner, "Progressing", "False")
    is_current = all(seen >= time for time in times if time)
    messages = (latest if is_current else "", *(dig(each, "message") for each in conditions))
    said = next((each for each in messages if each and _REFUSAL.search(each)), "")
    return _CONTROLLERS_WORDS.sub("", said, count=1)


def _refusal_now(
    creates: Sequence[Manifest],
    state: NamespaceState,
    cluster_quotas: Sequence[QuotaUsage],
    contents: NamespaceContents,
    said: str,
) -> str:
    """Empty if they would be admitted. Where the model cannot tell, what was last said stands."""
    knows_ranges = contents.knows(kinds.LIMIT_RANGE)
    # A dump, or a user who may send no dry run, learns of `limitedResources` only from refusals.
    limited = (state.context.limited or LimitedResources()).with_quoted(said)
    state = replace(state, context=replace(state.context, limited=limited))
    try:
        for manifest in creates:
            unnamed = merged(manifest, {"metadata": {"name": None}})
            transitions = step(state, Create(unnamed), cluster_quotas)
            verdict, state = max(transitions, key=lambda each: isinstance(each.verdict, Admitted))
            if isinstance(verdict, Refusal):
                why = ", ".join(map(str, verdict.reasons))
                is_sure = verdict.ground is Ground.EXCEEDED or (
                    knows_ranges and _REFUSAL.search(why)
                )
                return why if is_sure else said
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
