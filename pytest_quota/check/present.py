"""What a cluster, or a dump of one, holds of all that bears on the manifests."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from ..documents.manifests import kinds_with
from ..errors import BadInput
from ..model import kinds, workloads
from ..model.cluster_quota import ClusterQuotaIndex, ClusterStatus
from ..model.context import Context
from ..model.errors import MalformedQuantity
from ..model.manifest import GroupKind, Manifest, group_kind_of, merged, name_of
from ..model.quota import Quota, Status
from ..model.resources import as_pairs, as_text, increase, total
from ..model.usage import COMPUTE_KEYS, kinds_behind
from ..model.workloads import CONTROLLER_REVISION, OWNS_PODS_THROUGH, WORKLOADS, owner_of
from ..simulation.cluster import Existing
from ..simulation.parts import stub
from ..simulation.webhooks import WEBHOOKS
from ..sources.source import Source, Unavailable
from ..text import printable
from .inputs import QUOTAS, namespace_for
from .plan import Present

_Unread = dict[tuple[str, GroupKind], str]
_WHOLE = {*WORKLOADS, CONTROLLER_REVISION, kinds.AUTOSCALER, kinds.DEVICE_CLAIM_TEMPLATE}
_ALWAYS = {*_WHOLE, kinds.LIMIT_RANGE, kinds.POD, kinds.VOLUME_CLAIM}


def read_present(
    source: Source, manifests: Sequence[Manifest], default: str, helm: bool
) -> tuple[Context, Present]:
    notes: list[str] = []
    unread: _Unread = {}
    context = replace(source.context, kinds=kinds_with(manifests, source.context.kinds))
    written: dict[str, set[GroupKind]] = {default: {kinds.SECRET}} if helm else {}
    for manifest in manifests:
        if context.kinds.of(manifest).namespaced:
            wanted = written.setdefault(namespace_for(manifest, default), set())
            wanted |= {group_kind_of(manifest), *_counted_by(manifest, context)}
    cluster_wide = [each for each in manifests if not context.kinds.of(each).namespaced]
    counted = {kind for each in cluster_wide for kind in _counted_by(each, context)}
    coming = {name_of(each) for each in cluster_wide if group_kind_of(each) == kinds.NAMESPACE}

    found = {name: source.namespaces(name) for name in written}
    existing = [name for name in written if _exists(source, name, found[name], coming)]
    shared = _cluster_quotas(source, {name: found[name] is not None for name in existing}, unread)
    index = reduce(ClusterQuotaIndex.with_quota, shared.values(), ClusterQuotaIndex())
    namespaces, outside = {}, list(_unnamespaced(source, manifests, unread))
    for name in existing:
        manifest = (found[name] or {}).get(name) or stub("v1", "Namespace", name)
        outside += (found[name] or {}).values()
        over = [shared[each] for each in (index.selecting(manifest) if found[name] else shared)]
        objects, missing = _contents(source, context, name, written[name] | counted, over)
        namespaces[name] = seen = _as_admission_sees(name, objects, over, missing, context, notes)
        # A dump is taken at its word, unless it shows that something is left out of it.
        shown = {owner.group_kind for owner in map(owner_of, objects) if owner}
        shown |= {kinds.POD for used in seen.unseen.values() if {"pods", *COMPUTE_KEYS} & {*used}}
        for kind, why in missing.items():
            if kind in _ALWAYS and (why or kind in shown):
                unread[name, kind] = why or "the dump has none"
    elsewhere = {
        name: total(*(s.used for at, s in ClusterStatus.read(each)[1].items() if at not in written))
        for name, each in shared.items()
    }
    cluster = [*outside, *shared.values()]
    return context, Present(cluster, namespaces, elsewhere, unread, notes, source.kubectl)


def _exists(source: Source, name: str, found: object, coming: Container[str]) -> bool:
    """A misspelt namespace has no quota, and so would pass."""
    holds = (kinds.RESOURCE_QUOTA, kinds.LIMIT_RANGE, kinds.POD)
    if found or (found is None and any(source.covers(kind, name) for kind in holds)):
        return True
    if name not in coming:
        how = "correct -n or the manifests, or add its Namespace to them"
        raise BadInput(printable(f"there is no namespace {name}: {how}"))
    return False


def _counted_by(manifest: Manifest, context: Context) -> frozenset[GroupKind]:
    if group_kind_of(manifest) in QUOTAS:
        with suppress(MalformedQuantity):
            return Quota.read(manifest, context).kinds
    return frozenset()


def _cluster_quotas(
    source: Source, labelled: dict[str, bool], unread: _Unread
) -> dict[str, Manifest]:
    """`labelled` tells of each namespace whether its labels can be read."""
    try:
        listed = source.cluster_quotas("")
    except Unavailable:  # a tenant may still see those that apply to it
        listed = []
        for name in labelled:
            try:
                listed += source.cluster_quotas(name)
            except Unavailable as error:
                unread[name, kinds.CLUSTER_QUOTA] = str(error)
    by_labels = all(labelled.values())
    return {name_of(each): _as_seen_from(each, labelled, by_labels) for each in listed}


def _as_seen_from(quota: Manifest, namespaces: Container[str], by_labels: bool) -> Manifest:
    """Where labels cannot be read, a cluster quota selects the namespaces that it lists."""
    quota = {**quota, "kind": kinds.CLUSTER_QUOTA.kind}
    if by_labels:
        return quota
    listed = [name for name in ClusterStatus.read(quota).namespaces if name in namespaces]
    by_name = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": listed}
    selector = {"labels": {"matchExpressions": [by_name]}}
    return {**quota, "spec": {**quota["spec"], "selector": selector}}


def _unnamespaced(
    source: Source, manifests: Sequence[Manifest], unread: _Unread
) -> Iterator[Manifest]:
    """A class that cannot be read is taken to exist."""
    for group_kind in (*kinds.CLASSES, WEBHOOKS):
        try:
            yield from source.objects(group_kind, "", whole=True)
        except Unavailable as error:
            unread["", group_kind] = str(error)
            yield from workloads.classes_named_by(manifests, group_kind)


def _contents(
    source: Source, context: Context, namespace: str, wanted: set[GroupKind], shared: list[Manifest]
) -> tuple[list[Manifest], dict[GroupKind, str]]:
    """The objects, and the kinds that are missing, each with the error if there was one."""
    objects, missing = list(source.objects(kinds.RESOURCE_QUOTA, namespace)), {}
    counted = {kind for each in (*objects, *shared) for kind in _counted_by(each, context)}
    for group_kind in sorted((_ALWAYS | wanted | counted) - QUOTAS):
        if not source.covers(group_kind, namespace):
            missing[group_kind] = ""
        try:
            whole = group_kind in _WHOLE or group_kind not in kinds.BUILT_IN
            objects += list(source.objects(group_kind, namespace, whole))
        except Unavailable as error:
            missing[group_kind] = str(error)
    return objects, missing


def _as_admission_sees(
    namespace: str,
    objects: list[Manifest],
    shared: list[Manifest],
    missing: dict[GroupKind, str],
    context: Context,
    notes: list[str],
) -> Existing:
    """Admission goes by a quota's status. Where that is the kinder, a recount may come first."""
    unseen, lowered = {}, []
    for each in [*shared, *(m for m in objects if group_kind_of(m) == kinds.RESOURCE_QUOTA)]:
        quota, title = Quota.read(each, context), f"{name_of(each)} in {namespace}"
        if group_kind_of(each) == kinds.CLUSTER_QUOTA:
            status = ClusterStatus.read(each).namespaces.get(namespace, Status({}, {}))
        else:
            status = Status.read(each.get("status"))
        if excess := quota.share(increase(quota.count(objects, context), status.used)):
            unseen[quota.name] = excess
        for key, amount in excess.items():
            lacking = [kind.kind for kind in kinds_behind(key, context) if kind in missing]
            why = f"no {lacking[0]} could be read" if lacking else "it has drifted"
            notes.append(
                f"the status of {title} has {key}={amount} more than the objects explain, "
                f"because {why}; that counts, as admission goes by the status"
            )
        lower = {key: n for key, n in status.hard.items() if n < quota.hard.get(key, n)}
        if lower and group_kind_of(each) == kinds.RESOURCE_QUOTA:
            notes.append(f"the status of {title} has drifted: it still limits {as_pairs(lower)}")
            lowered.append(merged(each, {"spec": {"hard": as_text(lower)}}))
    # Without these, a controller would not find its pods, and would make them all again.
    held = {group_kind_of(each) for each in objects}
    links = {kinds.POD} | {link for owner, link in OWNS_PODS_THROUGH.items() if owner in held}
    return Existing([*objects, *lowered], unseen, links.isdisjoint(missing))
