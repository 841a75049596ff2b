"""Why one namespace's quotas are full, and what that stops."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import Any

from ..model import kinds
from ..model.quantity import ZERO, Quantity, quantity
from ..model.quota import QuotaUsage
from ..model.resources import largest
from ..model.state import NamespaceState
from ..model.workloads import CONTROLLER_REVISION, WORKLOADS, classes_named_by, owner_of
from ..sources.source import Source
from .contents import NamespaceContents
from .reclaimable import reclaimable
from .refusals import blocked_controllers
from .result import AuditResult, Holder, KeyUsage, NotChecked
from .rollouts import stalling_rollouts
from .snapshot import ObservedUsage, Snapshot

_IN_THE_STATE = (kinds.LIMIT_RANGE, kinds.VOLUME_CLAIM, CONTROLLER_REVISION)


def explained(result: AuditResult, snapshot: Snapshot, source: Source, strict: bool) -> AuditResult:
    """What could not be told is a note. With `strict`, where it matters, it is not checked."""
    by_namespace: dict[str, list[ObservedUsage]] = defaultdict(list)
    for usage in (each for each in snapshot.usages.values() if each.is_member):
        by_namespace[usage.ref.namespace].append(usage)
    drifted = {each.namespace for each in result.drift}
    more: dict[str, list[Any]] = defaultdict(list)  # by the result's field
    for namespace, usages in sorted(by_namespace.items()):
        contents = NamespaceContents(source, namespace)
        held = contents.all_of(*_IN_THE_STATE, *sorted(WORKLOADS), kinds.POD)
        # Few tenants may list classes, and few dumps hold them.
        classes = (contents.all_of(kind) or classes_named_by(held, kind) for kind in kinds.CLASSES)
        objects = NamespaceState.of(snapshot.context.with_classes(*chain(*classes)), held)
        now, later = (_with_usage(objects, usages, may_recount) for may_recount in (False, True))
        rows = chain(*(_key_usages(each, contents, len(by_namespace) == 1) for each in usages))
        more["usage"] += sorted(rows, key=_fullness, reverse=True)
        more["reclaimable"] += reclaimable(usages, contents)
        more["controllers"] += blocked_controllers(contents, *now)
        more["rollouts"] += stalling_rollouts(contents, *later, namespace in drifted)
        for gap in _gaps(contents):
            if strict:
                more["not_checked"].append(NotChecked("Namespace", "", namespace, "*", gap))
            else:
                more["notes"].append(f"in {namespace}, {gap}")
        snapshot.missing |= contents.absent
    fields: dict[str, Any] = {name: (*getattr(result, name), *more[name]) for name in more}
    return replace(result, **fields)


def _with_usage(
    objects: NamespaceState, usages: Sequence[ObservedUsage], may_recount: bool
) -> tuple[NamespaceState, list[QuotaUsage]]:
    """Admission goes by the status, but the first pod that a rollout deletes sets off a recount."""
    own, shared = {}, []
    for usage in usages:
        counted = {key: usage.expected(key) for key in usage.quota.tracked}
        used = {key: usage.reported.used.get(key, amount) for key, amount in counted.items()}
        used = largest(used, counted) if may_recount else used
        if usage.ref.kind == kinds.RESOURCE_QUOTA:  # whose limits are enforced from its status
            enforced = replace(usage.quota, hard=usage.quota.hard | usage.reported.hard)
            own[usage.ref.name] = QuotaUsage(enforced, used)
        else:
            elsewhere = {key: usage.elsewhere(key) for key in used}
            shared.append(QuotaUsage(usage.quota, used).plus(elsewhere))
    return replace(objects, usages=own), shared


def _gaps(contents: NamespaceContents) -> Iterator[str]:
    """A dump that lacks a kind may only have had none, unless an object names one as its owner."""
    unread = {kind: why for kind, why in contents.unread.items() if kind not in kinds.CLASSES}
    for owner in filter(None, map(owner_of, contents.all_of(kinds.POD, *sorted(WORKLOADS)))):
        if owner.group_kind in WORKLOADS & contents.absent:
            unread[owner.group_kind] = "the dump has none"
    if denied := [kind.kind for kind, why in unread.items() if " is forbidden: " in why]:
        yield f"the explanation leaves out what you may not list: {', '.join(sorted(denied))}"
    for kind, why in unread.items():
        if kind.kind not in denied:
            yield f"the explanation leaves out every {kind.kind}: {why}"
    yield from contents.gaps


def _key_usages(usage: ObservedUsage, within: NamespaceContents, alone: bool) -> Iterator[KeyUsage]:
    """Who holds each key. Other namespaces are named one by one only if they have no rows."""
    reported, entries = usage.whole or (usage.reported, {})
    holders = {ref: within.holder_of(ref) for ref in usage.charges}
    for key in usage.quota.tracked:
        held: dict[str, list[Quantity]] = defaultdict(list)
        for ref, amount in usage.behind(key).items():
            held[holders[ref]].append(amount)
        shares = [(sum(amounts, ZERO), owner, len(amounts)) for owner, amounts in held.items()]
        others = {"(other namespaces)": usage.elsewhere(key)}
        if alone:
            others = {f"Namespace/{at}": s.used.get(key, ZERO) for at, s in entries.items()}
            others.pop(f"Namespace/{usage.ref.namespace}", None)
        shares += [(amount, owner, 0) for owner, amount in others.items() if amount]
        shares.sort(key=lambda share: (-share[0].nanos, share[1]))
        counted = sum((amount for amount, *_ in shares), ZERO)
        yield KeyUsage(
            *usage.ref.names,
            key,
            hard=str(reported.hard.get(key, usage.quota.hard[key])),
            reported=str(reported.used[key]) if key in reported.used else None,
            expected=None if key in usage.unknown else str(counted),
            holders=tuple(Holder(owner, str(amount), count) for amount, owner, count in shares),
        )


def _fullness(usage: KeyUsage) -> Fraction:
    used, hard = quantity(usage.reported or usage.expected or "0"), quantity(usage.hard)
    return Fraction(used.nanos, hard.nanos or 1)
