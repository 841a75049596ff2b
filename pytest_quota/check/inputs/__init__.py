"""From the user's paths to the objects that a deploy would send, each with its file and line."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...documents import Document, Position, documents_of
from ...documents.manifests import bad_input, shaped, unlisted
from ...documents.spelling import refuse_misspelt_kind
from ...errors import BadInput
from ...model import kinds
from ...model.manifest import Manifest, dig, group_kind_of, name_of, ref_of
from ...sources.source import Source
from ..options import File, Options
from . import helm, kustomize
from .folders import Exclusions, manifest_documents
from .templates import Parameters, is_template, processed

QUOTAS = {kinds.RESOURCE_QUOTA, kinds.CLUSTER_QUOTA}
POLICIES = {*QUOTAS, kinds.LIMIT_RANGE, *kinds.CLASSES}
# What kustomize's generators add to a name.
_HASH = re.compile(r"-[24-9bcdfghkmt]{10}$")


class InputObject(NamedTuple):
    manifest: Manifest
    where: Position
    malformed: tuple[str, str] | None = None
    release: str | None = None
    """If Helm rendered it, the release, or empty if that is not named."""
    is_beside: bool = False
    """Whether its path holds policies alone, which then stand for those that exist already."""
    is_renamed: bool = False
    """Whether each deploy may give it a new name."""


class HelmRelease(NamedTuple):
    name: str
    upgrade: bool
    where: Position


class Rendering(NamedTuple):
    """What a chart may render instead, because of something that Helm could not ask."""

    why: str
    settled_by: str
    objects: list[InputObject]
    """Empty if they cannot be told."""


class Inputs(NamedTuple):
    objects: list[InputObject]
    releases: list[HelmRelease]
    renderings: list[Rendering]


def read_inputs(
    given: Sequence[File | Mapping[str, Any]],
    options: Options,
    namespace: str,
    source: Source | None = None,
) -> Inputs:
    if not given:
        raise BadInput("give at least one file or folder to check")
    exclusions, parameters = Exclusions(options.exclude), Parameters(options)
    paths = [each if isinstance(each, Mapping) else Path(each) for each in given]
    kept = [each for each in paths if isinstance(each, Mapping) or not exclusions.cover(each)]
    if not kept:
        raise bad_input(", ".join(map(str, paths)), "--exclude leaves no manifest to check")
    charts = [p for p in kept if isinstance(p, Path) and exclusions.spare(helm.chart_file(p), p)]
    if (options.values or options.set_values) and not charts:
        raise BadInput("--values and --set are for a Helm chart, and no path is one")
    if options.release and len(charts) > 1:
        raise BadInput("--release names one release, but several paths are charts")

    def read(documents: Iterable[Document], release: str) -> list[InputObject]:
        found = []
        for outer in unlisted(documents):
            inner = processed(outer, parameters) if is_template(outer.content) else [outer]
            found += [_as_object(each, release) for each in unlisted(inner)]
        return found

    inputs, named = Inputs([], [], []), "" if charts else options.release or ""
    for number, path in enumerate(kept, 1):
        name = "standard input" if str(path) == "-" else path
        if isinstance(path, Mapping):
            name = f"argument {number}"
            objects = read(documents_of(_as_json(path, name), name, file=""), "")
        elif path in charts:
            chart = helm.Chart(path, options, namespace, source)
            objects = read(chart.documents, chart.release)
            objects = _marked_as_renamed(objects, read(chart.next_revision, chart.release))
            inputs.releases.append(HelmRelease(chart.release, chart.upgrade, chart.where))
            for why, how, documents in chart.other_renderings():
                inputs.renderings.append(Rendering(why, how, read(documents, chart.release)))
        elif exclusions.spare(kustomization := kustomize.kustomization_in(path), path):
            objects = read(kustomize.build(kustomization or path), "")
        else:
            objects = read(helm.traced(manifest_documents(path, exclusions)), named)
        if not objects:  # a failed `helm template` must not pass because another path fits
            raise bad_input(str(name), "there is no manifest to check")
        is_beside = {group_kind_of(o.manifest) for o in objects} <= {*POLICIES, kinds.NAMESPACE}
        inputs.objects.extend(each._replace(is_beside=is_beside) for each in objects)
    parameters.check_all_are_declared()
    if named:
        if not (rendered := [each for each in inputs.objects if each.release]):
            raise BadInput("--release needs a chart, or the output of `helm template`")
        upgrade = options.upgrade or helm.is_installed(named, namespace, source)
        inputs.releases.append(HelmRelease(named, upgrade, rendered[0].where))
    return inputs


def namespace_for(manifest: Manifest, default: str) -> str:
    return dig(manifest, "metadata", "namespace") or default


def _as_json(manifest: Mapping[str, Any], name: str) -> str:
    """So that a dict is copied, and has the meaning and the limits of a file."""
    try:
        return json.dumps(dict(manifest))
    except (TypeError, ValueError, RecursionError) as error:
        raise bad_input(name, error) from None


def _as_object(document: Document, release: str) -> InputObject:
    """It refuses what is well-shaped, but no object that a server could take."""
    manifest, where, _ = located = shaped(document)
    if (group_kind := group_kind_of(manifest)).group == "kustomize.config.k8s.io":
        raise bad_input(where, "this is for kustomize: give the folder of its kustomization.yaml")
    refuse_misspelt_kind(manifest, where)
    if not (name_of(manifest) or dig(manifest, "metadata", "generateName")):
        raise bad_input(where, "metadata.name is required")
    is_hashed = group_kind in (kinds.CONFIG_MAP, kinds.SECRET) and _HASH.search(name_of(manifest))
    return InputObject(*located, release if document.template else None, is_renamed=bool(is_hashed))


def _marked_as_renamed(now: list[InputObject], later: list[InputObject]) -> list[InputObject]:
    """Those of a chart's objects that its next revision would give another name."""
    old, new = ({ref_of(each.manifest) for each in objects} for objects in (now, later))
    new_kinds = {ref.group_kind for ref in new - old}
    renamed = {ref for ref in old - new if ref.group_kind in new_kinds}
    return [o._replace(is_renamed=True) if ref_of(o.manifest) in renamed else o for o in now]
