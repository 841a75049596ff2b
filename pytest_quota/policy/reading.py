"""Each namespace's policy: from files, from a cluster or a dump, or from files on top of either."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

from ..check.inputs import InputObject, namespace_for
from ..documents import Position
from ..documents.manifests import bad_input
from ..model import kinds
from ..model.cluster_quota import ClusterQuotaIndex, ClusterStatus
from ..model.context import Context
from ..model.kinds import NAMESPACED_POLICIES
from ..model.manifest import Manifest, Ref, group_kind_of, merged, name_of, ref_of
from ..sources.source import Source, Unavailable, namespace_of

Policies = dict[str, dict[Ref, InputObject]]


def read_policies(files: Sequence[InputObject], source: Source | None, default: str) -> Policies:
    """By namespace. If `default` is empty, an object that names none is for all that have one."""
    own = [each for each in files if group_kind_of(each.manifest) in NAMESPACED_POLICIES]
    wanted = {namespace_for(each.manifest, default) for each in own} or {default}
    found: Policies = defaultdict(dict, {name: {} for name in wanted - {""}})
    shared: dict[str, InputObject] = {}
    labelled: dict[str, Manifest] = {}
    for only in wanted if default else {""}:
        if not source:
            break
        for stored in (each for kind in NAMESPACED_POLICIES for each in source.objects(kind, only)):
            found[namespace_of(stored)][ref_of(stored)] = InputObject(stored, Position(""))
        for stored in source.cluster_quotas(only):
            stored = stored | {"kind": kinds.CLUSTER_QUOTA.kind}  # a tenant gets the applied view
            shared[name_of(stored)] = InputObject(stored, Position(""))
        labelled |= source.namespaces(only) or {}
    for each in own:
        for name in [named] if (named := namespace_for(each.manifest, default)) else found:
            found[name][ref_of(each.manifest)] = each
    for each in files:
        if group_kind_of(each.manifest) == kinds.CLUSTER_QUOTA:
            if each.malformed:
                raise bad_input(each.where, f"{each.malformed[0]} is not a quantity")
            shared[name_of(each.manifest)] = each
        elif each.manifest["kind"] in ("Namespace", "Project"):
            labelled[name_of(each.manifest)] = each.manifest
    _add_cluster_quotas(found, shared, labelled)
    return {name: policy for name, policy in sorted(found.items()) if policy}


def _add_cluster_quotas(
    found: Policies, shared: dict[str, InputObject], labelled: dict[str, Manifest]
) -> None:
    """Without a namespace's labels, a status says where one applies; without that, everywhere."""
    unlabelled = found.keys() - labelled.keys()
    manifests = [each.manifest for each in shared.values()]
    for each in shared.values():
        members = ClusterStatus.read(each.manifest).namespaces.keys()
        for name in unlabelled & members if each.manifest.get("status") else unlabelled:
            found[name][ref_of(each.manifest)] = each
    index = reduce(ClusterQuotaIndex.with_quota, manifests, ClusterQuotaIndex())
    for name, namespace in labelled.items():
        named = merged(namespace, {"metadata": {"labels": {"kubernetes.io/metadata.name": name}}})
        found[name] |= {ref_of(shared[q].manifest): shared[q] for q in index.selecting(named)}


def with_classes(
    context: Context, files: Sequence[InputObject], source: Source | None
) -> tuple[Context, bool]:
    """With the classes that are known, and whether those are all the priority classes."""
    manifests, has_all = [each.manifest for each in files], False
    for kind in kinds.CLASSES:
        with suppress(Unavailable):  # few tenants may list them
            manifests[:0] = source.objects(kind, "") if source else ()
            has_all |= kind == kinds.PRIORITY_CLASS and bool(source and source.covers(kind, ""))
    classes = (each for each in manifests if group_kind_of(each) in kinds.CLASSES)
    return context.with_classes(*classes), has_all
