"""The verdict on a write, stage by stage: defaults, validation, LimitRanges, quotas, storage.

`predict` returns every verdict that a correct server may give. There is more than one only
where Kubernetes is arbitrary: which of several failing quotas or ranges is named, and which of
several ranges supplies a default.
"""

import re
from collections.abc import Sequence

from . import defaulting, devices, kinds, pods
from .context import Context
from .defects import Defect
from .errors import MalformedQuantity, NotModelled
from .limit_range import items_of, possible_defaults, range_refusals
from .manifest import Manifest, Ref, dig, group_kind_of, merged, ref_of
from .pods import Demand
from .quota import QuotaUsage, quota_refusals, uncovered, unspecified
from .request import Create, Update
from .resources import SIDES, resources
from .rules import Feature, Rules
from .state import NamespaceState
from .usage import size_of, storage_class_of, with_prepaid_claims
from .validation import problems
from .verdict import Admitted, Ground, Refusal, Verdict

_QUANTITY_SHAPE = "^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$"
_UNEXPANDABLE = Refusal.because(
    Ground.CLASS,
    "only dynamically provisioned pvc can be resized and "
    "the storageclass that provisions the pvc must support resize",
)


def predict(
    state: NamespaceState, request: Create | Update, cluster_quotas: Sequence[QuotaUsage] = ()
) -> list[Verdict]:
    old, new, subresource, rules = None, request.manifest, "", state.context.rules
    if isinstance(request, Update):
        old, subresource = state.get(ref_of(new)), request.subresource
        if old is None:
            raise NotModelled(f"an update of {ref_of(new)}, which does not exist")
        if subresource == "status":
            return [_with_status(old, new)]
        if subresource not in ("", "resize"):
            raise NotModelled(f"the subresource {subresource!r}")
        if subresource and Defect.RESIZE_ESCAPES_CLUSTER_QUOTA in rules:
            cluster_quotas = ()
    new = {**new, "status": old.get("status") if old else {}}
    verdicts: list[Verdict] = []
    try:
        _read_amounts(new, rules)
        for candidate in _defaulted(state, old, new, subresource):
            if isinstance(candidate, Refusal):
                verdicts.append(candidate)
            else:
                refusals = _refusals(state, old, candidate, subresource, cluster_quotas)
                verdicts.extend(refusals or [_admitted(candidate, rules)])
    except MalformedQuantity as error:
        return [malformed(str(error))]
    return [verdict for index, verdict in enumerate(verdicts) if verdict not in verdicts[:index]]


def malformed(text: str) -> Refusal:
    """The answer to a manifest that holds `text` where a quantity belongs."""
    why = f"quantities must match the regular expression '{_QUANTITY_SHAPE}'"
    if re.search(_QUANTITY_SHAPE, text) and text.count(".") < 2:
        why = "unable to parse quantity's suffix"
    return Refusal.because(Ground.MALFORMED, why)


def _with_status(old: Manifest, new: Manifest) -> Admitted:
    sizes = (resources(new, "status", field) for field in ("capacity", "allocatedResources"))
    if any(size.is_past_64_bits for amounts in sizes for size in amounts.values()):
        raise NotModelled("a claim's status with a size that is past 64 bits")
    return Admitted({**old, "status": new.get("status")})


def _admitted(new: Manifest, rules: Rules) -> Admitted:
    is_pod = group_kind_of(new) == kinds.POD
    return Admitted(defaulting.with_pod_level_defaults(new, rules) if is_pod else new)


def _read_amounts(new: Manifest, rules: Rules) -> None:
    """The server parses them before anything else, even in a field that it then drops."""
    group_kind = group_kind_of(new)
    holders = list(pods.containers(new)) if group_kind == kinds.POD else []
    if group_kind == kinds.VOLUME_CLAIM or (
        group_kind == kinds.POD and Feature.POD_LEVEL_FIELD in rules
    ):
        holders.append(new.get("spec") or {})
    lists = [resources(holder, "resources", side) for holder in holders for side in SIDES]
    if group_kind == kinds.LIMIT_RANGE:
        lists = [amounts for item in items_of(new) for amounts in item.by_field().values()]
    for amounts in lists:
        for name, amount in amounts.items():
            if amount.is_past_largest_suffix and Defect.LARGEST_SUFFIX_LOST in rules.known_defects:
                raise NotModelled(f"{amount} of {name}, which Kubernetes stores without its suffix")


def _defaulted(
    state: NamespaceState, old: Manifest | None, new: Manifest, subresource: str
) -> list[Manifest | Refusal]:
    context, group_kind = state.context, group_kind_of(new)
    if group_kind == kinds.POD:
        ranged = _ranges_apply(old, new, subresource, context.rules)
        options = possible_defaults(state.all_of(kinds.LIMIT_RANGE)) if ranged else [Demand({}, {})]
        found = [defaulting.defaulted_pod(new, option, context.rules) for option in options]
        if old is None:
            return [_classified(pod, context) for pod in found]
        change = defaulting.resized if subresource == "resize" else defaulting.updated
        return [change(old, pod, context.rules) for pod in found]
    if group_kind == kinds.VOLUME_CLAIM:
        claim = defaulting.without_gated_attributes(new, context.rules)
        return [claim if old else defaulting.defaulted_claim(claim, context)]
    if group_kind == kinds.LIMIT_RANGE:
        return [defaulting.completed_range(new)]
    if group_kind == kinds.RESOURCE_QUOTA:
        return [defaulting.stored_quota(new, context.rules)]
    if group_kind == kinds.SERVICE and old:
        return [defaulting.with_kept_node_ports(old, new)]
    return [new]


def _classified(pod: Manifest, context: Context) -> Manifest | Refusal:
    found = defaulting.with_classes(pod, context)
    if isinstance(found, Refusal):
        return found
    found = defaulting.with_last_defaults(found, context.rules)
    return merged(found, {"status": {"qosClass": pods.qos_class(found, context.rules)}})


def _refusals(
    state: NamespaceState,
    old: Manifest | None,
    new: Manifest,
    subresource: str,
    cluster_quotas: Sequence[QuotaUsage],
) -> list[Refusal]:
    context, rules = state.context, state.context.rules
    if invalid := Refusal.if_any(Ground.INVALID, problems(old, new, subresource, rules)):
        return [invalid]
    if _ranges_apply(old, new, subresource, rules) and (
        refusals := range_refusals(state.all_of(kinds.LIMIT_RANGE), old, new, rules)
    ):
        return refusals
    if old and (unexpandable := _unexpandable(old, new, context)):
        return [unexpandable]
    is_new_pod = not old and group_kind_of(new) == kinds.POD
    if is_new_pod and (unfounded := defaulting.unfounded_overhead(new, context)):
        return [unfounded]
    duplicate = [Refusal(Ground.ALREADY_EXISTS)] if not old and state.get(ref_of(new)) else []
    if duplicate and Defect.DUPLICATE_FORBIDDEN not in rules:
        return duplicate
    if not quotas_apply(old, new, subresource, rules):
        return []
    if devices.is_generated(new):
        claims = [*state.all_of(kinds.DEVICE_CLAIM), new]
        context = with_prepaid_claims(context, claims, state.all_of(kinds.POD))
    quotas = [each.quota for each in state.usages.values()] if context.limited else []
    if lacking := uncovered(quotas, old, new, context):
        return unspecified(quotas, new, rules) or lacking
    return (
        quota_refusals(state.usages.values(), old, new, context)
        or quota_refusals(cluster_quotas, old, new, context)
        or duplicate
    )


def _ranges_apply(old: Manifest | None, new: Manifest, subresource: str, rules: Rules) -> bool:
    if old is None:
        return group_kind_of(new) in (kinds.POD, kinds.VOLUME_CLAIM)
    if dig(old, "metadata", "deletionTimestamp"):
        return False
    if group_kind_of(new) == kinds.VOLUME_CLAIM:
        return size_of(old) != size_of(new) or Defect.RANGE_BLOCKS_CLAIM_EDIT in rules
    return subresource == "resize" and Feature.RESIZE_SUBRESOURCE in rules


def quotas_apply(old: Manifest | None, new: Manifest, subresource: str, rules: Rules) -> bool:
    """Whether quota admission judges and charges this write."""
    if old is None or group_kind_of(new) != kinds.POD:
        return old is None or subresource != "status"
    if Feature.RESIZE in rules and Feature.RESIZE_SUBRESOURCE not in rules:
        return subresource != "status"  # any update could be a resize
    moves = pods.has_deadline(old) != pods.has_deadline(new)
    return subresource == "resize" or (moves and Defect.DEADLINE_MOVE_UNCHECKED not in rules)


def _unexpandable(old: Manifest, new: Manifest, context: Context) -> Refusal | None:
    if group_kind_of(new) != kinds.VOLUME_CLAIM or size_of(new) <= size_of(old):
        return None
    storage_class = context.classes.get(Ref(kinds.STORAGE_CLASS, storage_class_of(old) or ""))
    return None if dig(storage_class, "allowVolumeExpansion") else _UNEXPANDABLE
