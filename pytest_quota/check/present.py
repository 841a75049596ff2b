"""What a cluster, or a dump of one, holds of all that bears on the manifests."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from ..documents.manifests import kinds_with
from ..errors import BadInput
from ..model import kinds
from ..model.cluster_quota import ClusterStatus
from ..model.context import Context
from ..model.errors import MalformedQuantity
from ..model.manifest import GroupKind, Manifest, group_kind_of, name_of
from ..model.quota import Quota, Status
from ..model.resources import total
from ..model.selection import ClusterQuotaIndex
from ..model.usage import kinds_behind
from ..model.workloads import CONTROLLER_REVISION, WORKLOADS, pod_of
from ..simulation.cluster import Existing
from ..simulation.parts import stub
from ..sources.source import Source, Unavailable
from ..text import printable
from .inputs import namespace_for
from .plan import Present

_QUOTAS = {kinds.RESOURCE_QUOTA, kinds.CLUSTER_QUOTA}
_WHOLE = {*WORKLOADS, CONTROLLER_REVISION, kinds.AUTOSCALER, kinds.DEVICE_CLAIM_TEMPLATE}
_ALWAYS = {*_WHOLE, kinds.LIMIT_RANGE, kinds.POD, kinds.VOLUME_CLAIM}
_LINKS = {
    kinds.DEPLOYMENT: kinds.REPLICA_SET,
    kinds.DEPLOYMENT_CONFIG: kinds.REPLICATION_CONTROLLER,
}
_CLASS_FIELDS = {
    kinds.PRIORITY_CLASS: ("scheduling.k8s.io/v1", "priorityClassName"),
    kinds.RUNTIME_CLASS: ("node.k8s.io/v1", "runtimeClassName"),
}


def read_present(
    source: Source, manifests: Sequence[Manifest], default: str, notes: list[str], helm: bool
) -> tuple[Context, Present]:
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
    shared = _cluster_quotas(source, {name: found[name] is not None for name in existing}, notes)
    index = reduce(ClusterQuotaIndex.with_quota, shared.values(), ClusterQuotaIndex())
    namespaces, outside = {}, list(_classes(source, manifests, notes))
    for name in existing:
        manifest = (found[name] or {}).get(name) or stub("v1", "Namespace", name)
        outside += (found[name] or {}).values()
        over = (
            [shared[each] for each in index.selecting(manifest)]
            if found[name]
            else [*shared.values()]
        )
        namespaces[name] = _contents(source, context, name, written[name] | counted, over, notes)
    elsewhere = {
        name: total(*(s.used for at, s in ClusterStatus.read(each)[1].items() if at not in written))
        for name, each in shared.items()
    }
    return context, Present([*outside, *shared.values()], namespaces, elsewhere)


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
    if group_kind_of(manifest) in _QUOTAS:
        with suppress(MalformedQuantity):
            return Quota.read(manifest, context).kinds
    return frozenset()


def _cluster_quotas(
    source: Source, labelled: dict[str, bool], notes: list[str]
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
                notes.append(f"cluster quotas are left out: {error}")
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


def _classes(source: Source, manifests: Sequence[Manifest], notes: list[str]) -> Iterator[Manifest]:
    for group_kind in kinds.CLASSES:
        try:
            yield from source.objects(group_kind, "")
        except Unavailable as error:
            notes.append(f"any {group_kind.kind} is taken to exist and to change nothing: {error}")
            with suppress(KeyError):
                api_version, field = _CLASS_FIELDS[group_kind]
                pods = (pod_of(m) if group_kind_of(m) in WORKLOADS else m for m in manifests)
                specs = (pod.get("spec") or {} for pod in pods if group_kind_of(pod) == kinds.POD)
                for name in sorted(filter(None, {spec.get(field) for spec in specs})):
                    yield stub(api_version, group_kind.kind, name)


def _contents(
    source: Source,
    context: Context,
    namespace: str,
    wanted: set[GroupKind],
    shared: Sequence[Manifest],
    notes: list[str],
) -> Existing:
    quotas = list(source.objects(kinds.RESOURCE_QUOTA, namespace))
    counted = {kind for each in (*quotas, *shared) for kind in _counted_by(each, context)}
    objects = list(quotas)
    unknown: set[GroupKind] = set()
    for group_kind in sorted((_ALWAYS | wanted | counted) - _QUOTAS):
        why = "" if source.covers(group_kind, namespace) else "the dump has none"
        try:
            objects += list(source.objects(group_kind, namespace, whole=group_kind in _WHOLE))
        except Unavailable as error:
            why = str(error)
        if why:
            unknown.add(group_kind)
        if why and (group_kind in counted or source.covers(group_kind, namespace)):
            notes.append(f"in {namespace}, only quotas' status tells of {group_kind.kind}: {why}")

    reported = {name_of(each): Status.read(each.get("status")) for each in quotas}
    for each in shared:
        if entry := ClusterStatus.read(each).namespaces.get(namespace):
            reported.setdefault(name_of(each), entry)
    unseen = {
        name: {k: v for k, v in status.used.items() if unknown & set(kinds_behind(k, context))}
        for name, status in reported.items()
    }
    # Without these, a controller would not find its pods, and would make them all again.
    held = {group_kind_of(each) for each in objects}
    links = {kinds.POD} | {link for owner, link in _LINKS.items() if owner in held}
    if not (whole := links.isdisjoint(unknown)) and held & WORKLOADS:
        missing = " and ".join(sorted(kind.kind for kind in links & unknown))
        notes.append(f"in {namespace}, new pods count beside all old ones: no {missing} is known")
    return Existing(objects, {name: used for name, used in unseen.items() if used}, whole)
