"""Whether a server's answer is the verdict that the model gave."""

import re
from collections.abc import Iterable, Sequence

from ..errors import ApiError, Refused
from ..labels import STAND_IN_WEBHOOK
from ..model import pods
from ..model.errors import MalformedQuantity
from ..model.kinds import LIMIT_RANGE, POD, RESOURCE_QUOTA, VOLUME_CLAIM, Kind
from ..model.limit_range import FIELDS
from ..model.manifest import Manifest, dig, group_kind_of, items
from ..model.quantity import quantity
from ..model.resources import SIDES, Resources, resources
from ..model.scopes import scopes_of
from ..model.usage import storage_class_of
from ..model.verdict import Admitted, Ground, Reason, Refusal, Verdict
from ..model.wording import CLAUSE, MODELLED_FIELD, NODE_REFUSAL
from .tables import table

Answer = Manifest | ApiError
"""The stored object, or the error."""

# The server echoes spellings such as `+1` and `1.`, so a figure takes any full stop with it.
_FIGURE = re.compile(r"(?:(?<==)|(?<= is )|(?<= value ))([-+]?[0-9](?:[\w.+-]*\w)?)\.*")
_POLICY = re.compile(
    r"ValidatingAdmissionPolicy '[^']*'|admission webhook \"[^\"]*\"(?= denied)"
    r"|(?<=violates )PodSecurity \"[^\"]*\""
)
_NAMED_QUOTA = re.compile(r"(?:exceeded|failed|status unknown for) quota: ([^,:]+)")
_QUOTED = re.compile(r"exceeded quota: (\S+), requested: \S+, used: (\S+), limited: ")
_CONSTRAINTS = "unable to validate against any security context constraint"
# The constraints that the user may not use are listed too, with their names in quotes.
_OBJECTION = re.compile(r'provider ([^\s":]+): (.*?)(?=, provider |\]$)')


def agrees(answer: Answer, verdict: Verdict) -> bool:
    if isinstance(verdict, Admitted):
        return not isinstance(answer, ApiError) and not _departures(answer, verdict.manifest)
    if not isinstance(answer, ApiError):
        return False
    if policy_behind(answer.message):
        return False
    code = 400 if _is_malformed(answer) else answer.code
    return (code, _grounds_given(answer)) == (verdict.code, _grounds_predicted(verdict))


def is_verdict(error: ApiError) -> bool:
    """Whether it gives a ground that the model could have predicted."""
    return bool(_grounds_given(error)) and not policy_behind(error.message)


def policy_behind(message: str) -> str:
    """The name of the policy or the webhook that refused, if one did."""
    if (found := _POLICY.search(message)) and STAND_IN_WEBHOOK not in found[0]:
        return found[0]
    return "the node" if NODE_REFUSAL.search(message) else ""


def quota_named_in(message: str) -> str:
    named = _NAMED_QUOTA.search(message)
    return named[1] if named else ""


def quoted_usage(message: str) -> tuple[str, Resources] | None:
    """The quota that a refusal names, and the usage that it says it went by."""
    if not (found := _QUOTED.search(message)):
        return None
    pairs = (pair.partition("=") for pair in found[2].split(","))
    return found[1], {key: quantity(amount) for key, _, amount in pairs}


def constraints_behind(message: str) -> str:
    """Which of OpenShift's security context constraints refused a pod and why, if they did."""
    if _CONSTRAINTS not in message:
        return ""
    objections = "; ".join(f"{name}: {why}" for name, why in _OBJECTION.findall(message))
    return f"no security context constraint admits our pod: {objections or message}"


def reverse_patch(old: Manifest, patch: Manifest) -> Manifest:
    """The merge patch that takes `patch` back."""
    return {
        key: reverse_patch(old[key], value)
        if isinstance(value, dict) and isinstance(old.get(key), dict)
        else old.get(key)
        for key, value in patch.items()
    }


def is_quota_conflict(answer: Answer) -> bool:
    """Admission lost a race to write a quota's status. That is no refusal."""
    return (
        isinstance(answer, ApiError)
        and answer.code == 409
        and answer.status.get("reason") != "AlreadyExists"
        and "resourcequotas" in answer.message
    )


def as_refused(error: ApiError) -> Refused:
    fields = {cause.get("field") or "" for cause in items(error.status, "details", "causes")}
    return Refused(error.code, error.message, tuple(sorted(fields)))


def describe(answer: Answer) -> str:
    return (
        f"refused, {answer.code}: {answer.message}" if isinstance(answer, ApiError) else "admitted"
    )


def contrast(answer: Answer, verdicts: Sequence[Verdict], kind: Kind, name: str) -> str:
    """Expected against live, for a failure message."""
    admitted = [verdict for verdict in verdicts if isinstance(verdict, Admitted)]
    if admitted and not isinstance(answer, ApiError):
        rows = min((_departures(answer, verdict.manifest) for verdict in admitted), key=len)
        return "admitted, but stored otherwise:\n\n" + table(rows, "field", "expected", "live")
    expected = dict.fromkeys(
        f"refused, {v.code}: {v.message(kind, name)}" if isinstance(v, Refusal) else "admitted"
        for v in verdicts
    )
    return "expected: " + "\n      or: ".join(expected) + f"\n    live: {describe(answer)}"


def _grounds_predicted(refusal: Refusal) -> frozenset[object]:
    if refusal.ground in (Ground.MALFORMED, Ground.ALREADY_EXISTS):
        return frozenset({refusal.ground})
    if refusal.ground is Ground.INVALID:
        return _invalid_fields(refusal.reasons)
    return frozenset(_by_value(reason.text.rstrip("]")) for reason in refusal.reasons)


def _grounds_given(error: ApiError) -> frozenset[object]:
    if error.status.get("reason") == "AlreadyExists":
        return frozenset({Ground.ALREADY_EXISTS})
    if _is_malformed(error):
        return frozenset({Ground.MALFORMED})
    if first := re.search(CLAUSE, error.message):
        clauses = re.split(f", (?={CLAUSE})", error.message[first.start() :].rstrip("]"))
        return frozenset(map(_by_value, clauses))
    causes = items(error.status, "details", "causes") if error.code == 422 else []
    return _invalid_fields(Reason(c.get("message") or "", c.get("field") or "") for c in causes)


def _is_malformed(error: ApiError) -> bool:
    """What is a bad request in a create is an invalid field named `patch` in a patch."""
    fields = [cause.get("field") for cause in items(error.status, "details", "causes")]
    unread = error.code == 400 or (error.code, fields) == (422, ["patch"])
    return unread and "quantit" in error.message


def _invalid_fields(reasons: Iterable[Reason]) -> frozenset[object]:
    """Validation's wording changes between releases; its field paths do not.

    One LimitRange field can be out of order with several others, so there the words count too.
    """
    return frozenset(
        (
            field.strip("[]"),
            _by_value(text.rpartition(": ")[2])
            if " value " in text and " is greater than " in text
            else "",
        )
        for text, field in reasons
        if MODELLED_FIELD.search(field)
    )


def _by_value(text: str) -> str:
    def value(figure: re.Match[str]) -> str:
        try:
            return str(quantity(figure[1]).nanos)
        except MalformedQuantity:
            return figure[0]

    return _FIGURE.sub(value, text)


def _departures(stored: Manifest, predicted: Manifest) -> list[tuple[str, object, object]]:
    live, expected = quota_fields(stored), quota_fields(predicted)
    return [
        (field, expected.get(field), live.get(field))
        for field in sorted({*expected, *live})
        if expected.get(field) != live.get(field)
    ]


def quota_fields(manifest: Manifest) -> dict[str, object]:
    """The fields of an object that bear on quota, by path."""
    group_kind, spec = group_kind_of(manifest), manifest.get("spec") or {}
    lists: dict[str, Manifest | None] = {}
    plain: dict[str, object] = {}
    if group_kind == POD:
        holders = {"pod": spec} | {f"container {c['name']}": c for c in pods.containers(manifest)}
        lists = {
            f"{n} {side}": dig(h, "resources", side) for n, h in holders.items() for side in SIDES
        }
        lists["overhead"] = spec.get("overhead")
        plain = {
            f"{name} is a sidecar": pods.is_sidecar(c)
            for name, c in holders.items()
            if c is not spec
        }
        plain |= {key: spec.get(key) for key in ("priorityClassName", "activeDeadlineSeconds")}
        plain["QoS class"] = dig(manifest, "status", "qosClass")
    elif group_kind == LIMIT_RANGE:
        limits = enumerate(items(spec, "limits"))
        lists = {f"limits[{n}].{field}": item.get(field) for n, item in limits for field in FIELDS}
    elif group_kind == RESOURCE_QUOTA:
        lists, plain = {"hard": spec.get("hard")}, {"scopes": scopes_of(spec)}
    elif group_kind == VOLUME_CLAIM:
        lists = {"requests": dig(spec, "resources", "requests")}
        plain = {"storage class": storage_class_of(manifest)}
        plain["attributes class"] = spec.get("volumeAttributesClassName")
    amounts = {
        f"{p}[{name}]": v for p, found in lists.items() for name, v in resources(found).items()
    }
    return {**amounts, **{field: value for field, value in plain.items() if value}}
