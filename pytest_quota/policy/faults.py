"""A policy's holes, contradictions and dead ends, each with an object that shows it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..model import kinds
from ..model.context import Context
from ..model.limit_range import items_of, possible_defaults
from ..model.manifest import Manifest, Ref, name_of, ref_of
from ..model.pods import is_best_effort
from ..model.quantity import ONE
from ..model.resources import CPU_AND_MEMORY
from ..model.usage import STORAGE_CLASS_KEY, kinds_behind, usage
from ..model.verdict import Admitted, Ground, Verdict
from ..simulation.adoption import RECORDS
from ..simulation.parts import stub
from ..text import listed
from .candidates import NAME, PLAIN, Traits, pod, smallest, smallest_claims, undefaulted, workload
from .policy import Policy, resource_of

Outcome = Literal["admitted", "refused", "sometimes refused", "uncounted", "stalls"]
_HOLE, _CONTRADICTION, _DEAD_END = "policy-hole", "policy-contradiction", "policy-dead-end"


class Fault(NamedTuple):
    rule: str
    subject: Ref
    text: str
    witness: Manifest
    outcome: Outcome
    """What becomes of the witness in a new namespace with this policy."""


def faults_of(policy: Policy) -> list[Fault]:
    """Until every object of a policy is valid, there is no telling what the rest amounts to."""
    invalid = []
    for ref, refusal in policy.invalid.items():
        text = f"the API server refuses it: {', '.join(map(str, refusal.reasons))}"
        invalid.append(Fault("object-refused", ref, text, policy.written[ref], "refused"))
    return invalid or [*_holes(policy), *_contradictions(policy), *_dead_ends(policy)]


def _holes(policy: Policy) -> Iterator[Fault]:
    found: list[tuple[Traits, str]] = []
    for traits in policy.combinations:
        for sent, stored in policy.admitted(traits):
            # What a pod with fewer traits has shown is no second hole.
            known = {name for plainer, name in found if plainer.keys() <= traits.keys()}
            if names := sorted(_escaped(policy, stored) - known):
                found += [(traits, name) for name in names]
                noun = "BestEffort pod" if is_best_effort(stored, policy.context.rules) else "pod"
                text = f"a {noun}{_with(traits)} escapes every quota on {listed(names)}"
                text += ", which the policy limits for other pods"
                yield Fault(_HOLE, policy.limited[names[0]], text, sent, "admitted")


def _escaped(policy: Policy, stored: Manifest) -> set[str]:
    selecting = [q for q in policy.quotas.values() if q.selects(stored, policy.context.rules)]
    used = {resource_of(key) for key, amount in usage(stored, policy.context).items() if amount}
    if not selecting:  # a pod that asks for neither still uses both
        used |= set(CPU_AND_MEMORY)
    counted = {resource_of(key) for quota in selecting for key in quota.tracked}
    return (used - counted) & policy.limited.keys()


def _contradictions(policy: Policy) -> Iterator[Fault]:
    """One for each object of the policy that refuses a pod, and one if it refuses a claim."""
    keys = (key for quota in policy.quotas.values() for key in quota.tracked)
    classes = {key.partition(STORAGE_CLASS_KEY)[0] for key in keys if STORAGE_CLASS_KEY in key}
    claims = (each for each in smallest_claims(policy.items, classes) if not _bans(policy, each))
    asked = [each for traits in policy.combinations for each in _plain_or_smallest(policy, traits)]
    found: dict[tuple[Ref, str], Fault] = {}
    for what, sent in [*asked, *(("even the smallest claim", each) for each in claims)]:
        verdicts = policy.verdicts(sent)
        is_sure = not any(isinstance(each, Admitted) for each in verdicts)
        how = "refused" if is_sure else "refused at random, as the LimitRanges' defaults differ"
        for why in filter(None, map(_objection, verdicts)):
            subject, text = _blamed(policy, why), f"{what} is {how}: {why}"
            outcome: Outcome = "refused" if is_sure else "sometimes refused"
            fault = Fault(_CONTRADICTION, subject, text + _sources(policy, subject), sent, outcome)
            found.setdefault((subject, sent["kind"]), fault)
    return iter(found.values())


def _plain_or_smallest(policy: Policy, traits: Traits) -> Iterator[tuple[str, Manifest]]:
    least = smallest(policy.items, CPU_AND_MEMORY)
    small, plain = pod(traits, least), pod(traits, PLAIN)
    if _bans(policy, small):  # which is meant, unless it leaves no pod for the other limits
        admitted = (each for other in policy.combinations for each in policy.admitted(other))
        if policy.limited and not traits and not any(admitted):
            yield "every pod", small
        return
    yield f"even the smallest pod{_with(traits)} that meets each minimum", small
    if "pods" not in map(resource_of, _bans(policy, plain)):
        yield f"a pod{_with(traits)} that takes the defaults", plain
        own = undefaulted(least, *possible_defaults(policy.ranges)[0])
        yield f"a pod{_with(traits)} that takes the defaults", pod(traits, [own])


def _objection(verdict: Verdict) -> str:
    """A demand to specify a value is none, since a policy need not supply defaults."""
    if isinstance(verdict, Admitted):
        return ""
    is_a_bound = verdict.ground in (Ground.LIMIT_RANGE, Ground.EXCEEDED)
    reasons = (each for each in verdict.reasons if is_a_bound or ".resources." in each.field)
    return "; ".join(sorted({str(each) for each in reasons if " is specified" not in each.text}))


def _bans(policy: Policy, manifest: Manifest) -> list[str]:
    """The keys that refuse it with a limit of zero."""
    limits = (_objection(each).partition(" limited: ")[2] for each in policy.verdicts(manifest))
    return re.findall(r"([^,]+)=0,", "".join(f"{each}," for each in limits))


def _blamed(policy: Policy, why: str) -> Ref:
    """The quota or the LimitRange whose bound the refusal quotes."""
    quotes = {f"exceeded quota: {ref.name},": ref for ref in policy.quotas}
    for each in policy.ranges:
        for item in items_of(each):
            for name, bound in (*item.min.items(), *item.max.items()):
                quotes[f"{name} usage per {item.type} is {bound},"] = ref_of(each)
    fallback = ref_of(policy.ranges[0]) if policy.ranges else next(iter(policy.written))
    return next((ref for words, ref in quotes.items() if words in why), fallback)


def _sources(policy: Policy, subject: Ref) -> str:
    others = [name_of(each) for each in policy.ranges if ref_of(each) != subject]
    return f"\n  see also the LimitRange {listed(others)}" if others else ""


def _dead_ends(policy: Policy) -> Iterator[Fault]:
    context, least = policy.context, smallest(policy.items, CPU_AND_MEMORY)
    for ref, (quota, used) in policy.usages.items():
        spec = policy.written[ref]["spec"]
        whole = stub("v1", "ResourceQuota", NAME, spec=spec.get("quota") or spec)
        for key, why, remedy in quota.unenforced(context):
            alone = whole | {"spec": whole["spec"] | {"hard": {key: "0"}}}
            if not may_be_custom(key, context):
                yield Fault(_DEAD_END, ref, f"{key}: {why}; {remedy}", alone, "uncounted")
        is_for_pods = quota.kinds == {kinds.POD} and not quota.out_of_scope(context)
        if not quota.hard or (is_for_pods and not policy.selects_a_pod(quota)):
            why = "its scopes select no pod that can exist" if quota.hard else "spec.hard is empty"
            yield Fault(_DEAD_END, ref, why, whole, "uncounted")
        for key in (key for key, amount in used.items() if amount > quota.hard[key]):
            text = f"a new namespace has {key}={used[key]}, above the limit of {quota.hard[key]}"
            kind = context.kinds[kinds_behind(key, context)[0]]
            yield Fault(_DEAD_END, ref, text, stub(kind.api_version, kind.name, NAME), "refused")
        for owner in (kinds.DEPLOYMENT, kinds.STATEFUL_SET):
            # A rollout makes the record of its new revision while the old one still exists.
            record, sent = stub(*RECORDS[owner][0], NAME), workload(owner.kind, pod({}, least))
            for key in quota.charge(record, context):
                if quota.hard[key] < ONE * 2 and not _bans(policy, sent):
                    text = f"no {owner.kind} can ever roll: that takes {key}=2"
                    yield Fault(_DEAD_END, ref, f"{text}, not {quota.hard[key]}", sent, "stalls")


def may_be_custom(key: str, context: Context) -> bool:
    """Whether the key may count a kind that is not known here, such as a custom resource."""
    group = key.partition(".")[2] if key.startswith("count/") else ""
    is_custom = "." in group and all(kind.group_kind.group != group for kind in context.kinds)
    return not kinds_behind(key, context) and (is_custom or key.startswith("openshift.io/"))


def _with(traits: Traits) -> str:
    return f" with {listed(list(traits))}" if traits else ""
