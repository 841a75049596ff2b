"""Recompute a cluster's quotas from the objects that exist. Nothing is ever written."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..documents.manifests import bad_input, released_rules
from ..errors import BadInput
from ..model.manifest import dig, ref_of
from ..sources.dump import Dump
from ..text import lines
from .explanation import explained
from .findings import result_of, strictly
from .mismatches import confirmed, mismatches
from .result import AuditResult
from .snapshot import Snapshot

__all__ = ["AuditResult", "audit_cluster"]

_Path = str | PathLike[str]
_MOST_SKIPPED = 5
_NEVER_STORED = "it has no status, so it is a manifest: use `pytest-quota check --policy`"


def audit_cluster(
    kube_context: str | None = None,
    *,
    namespace: str | None = None,
    dump: _Path | Sequence[_Path] = (),
    kube_version: str | None = None,
    strict: bool = False,
    kubeconfig: _Path | None = None,
) -> AuditResult:
    """Audit a context of a kubeconfig, or a dump; one namespace, or by default all."""
    paths = [Path(dump)] if isinstance(dump, str | PathLike) else [Path(each) for each in dump]
    if (kube_context is None) != bool(paths):
        raise BadInput("give either a context (--kube-context) or a dump (--from)")
    if kubeconfig and paths:
        raise BadInput("--kubeconfig goes with --kube-context, not with a dump")
    if namespace == "":
        raise BadInput("the namespace's name is empty")
    if kube_context is None:
        result = _audit_dump(paths, namespace or "", kube_version, strict)
    elif kube_version:
        raise BadInput("--quota-kube-version is for dumps: a cluster tells its own")
    else:
        result = _audit_live(kube_context, kubeconfig, namespace or "", strict)
    return strictly(result) if strict else result


def _audit_live(context: str, file: _Path | None, namespace: str, strict: bool) -> AuditResult:
    from ..sources.live import Live

    with closing(Live(context, Path(file) if file else None)) as cluster:
        cluster.probe_limited_resources(namespace)
        cluster.keep_lists(not namespace)  # so that one list serves the count and the explanation
        snapshot = Snapshot(cluster, namespace)
        if namespace and not snapshot.usages and cluster.namespaces(namespace) == {}:
            raise bad_input(context, f"there is no namespace {namespace}")
        if suspects := mismatches(snapshot):
            cluster.keep_lists(False)
        lasting, moving = confirmed(cluster, namespace, suspects)
        doubts = dict.fromkeys(moving, "it changed between every two readings; try again")
        result = result_of(cluster, snapshot, lasting, doubts, whole=not namespace)
        if suspects:
            cluster.keep_lists(not namespace)
        if suspects.keys() - lasting.keys():  # the first reading is out of date
            snapshot = Snapshot(cluster, namespace)
        return explained(result, snapshot, cluster, strict)


def _audit_dump(paths: list[Path], namespace: str, minor: str | None, strict: bool) -> AuditResult:
    dump = Dump(paths, released_rules(minor))
    snapshot = Snapshot(dump, namespace)
    if not snapshot.usages and not snapshot.cluster_quotas:
        raise BadInput(lines(_no_quota(dump, paths, namespace)))
    for quota in (each.manifest for each in snapshot.usages.values()):
        if not (quota.get("status") or dig(quota, "metadata", "creationTimestamp")):
            raise bad_input(str(ref_of(quota)), _NEVER_STORED)
    found = mismatches(snapshot)
    doubts = {
        each: "terminating pods may still have counted when the dump was taken; take another"
        for each, usage in found.items()
        if each.column == "used" and usage.may_be_terminating(each.key)
    }
    lasting = {each: usage for each, usage in found.items() if each not in doubts}
    result = result_of(dump, snapshot, lasting, doubts, whole=not namespace)
    result = explained(result, snapshot, dump, strict)
    notes, known = [*result.notes, *_skipped(dump)], dump.context.kinds
    if resources := sorted(known[each].resource for each in snapshot.missing if each in known):
        command = _get(resources, {ref.namespace for ref in snapshot.usages}, "more.yaml")
        notes.append(f"if there are any of the kinds that the dump lacks, add them: {command}")
    return replace(result, notes=tuple(notes))


def _no_quota(dump: Dump, paths: Sequence[Path], namespace: str) -> Iterator[str]:
    where = f" for the namespace {namespace}" if namespace else ""
    yield f"{', '.join(map(str, paths))}: the dump holds no quota{where}."
    yield from _skipped(dump)
    yield "kubectl cluster-info dump, oc adm inspect and must-gather leave quotas out. To add them:"
    namespaces = [namespace] if namespace else dump.namespace_names()
    yield "  " + _get(["resourcequotas", "limitranges"], namespaces, "quotas.yaml")
    again = ["pytest-quota", "audit", "--from", *map(str, paths), "quotas.yaml"]
    yield "  " + shlex.join([*again, *(["-n", namespace] if namespace else [])])
    yield "On OpenShift, also get clusterresourcequotas or appliedclusterresourcequotas."


def _skipped(dump: Dump) -> Iterator[str]:
    yield from (f"skipped {each}" for each in dump.skipped[:_MOST_SKIPPED])
    if more := dump.skipped[_MOST_SKIPPED:]:
        yield f"skipped {len(more):,} more"


def _get(resources: Sequence[str], namespaces: Collection[str], file: str) -> str:
    reach = ["-n", *namespaces] if len(namespaces) == 1 else ["-A"]
    return f"{shlex.join(['kubectl', 'get', ','.join(resources), *reach, '-o', 'yaml'])} > {file}"
