"""From the user's paths to the objects that a deploy would send, each with its file and line."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...documents import Document, Position, documents_of
from ...documents.manifests import bad_input, unlisted
from ...errors import BadInput
from ...model import kinds
from ...model.manifest import Manifest, dig, group_kind_of, name_of, ref_of
from ...sources.source import Source
from ..options import File, Options
from . import helm, kustomize
from .folders import Exclusions, manifest_documents
from .objects import InputObject, as_object
from .templates import Parameters, is_template, processed

QUOTAS = {kinds.RESOURCE_QUOTA, kinds.CLUSTER_QUOTA}
POLICIES = {*QUOTAS, kinds.LIMIT_RANGE, *kinds.CLASSES}
# What kustomize's generators add to a name.
_HASH = re.compile(r"-[24-9bcdfghkmt]{10}$")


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
            found += [as_object(each, release) for each in unlisted(inner)]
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
            renamed = chart.renamed()
            objects = [o._replace(is_renamed=ref_of(o.manifest) in renamed) for o in objects]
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
        for each in objects:
            is_renamed = each.is_renamed or _has_a_hash(each.manifest)
            inputs.objects.append(each._replace(is_beside=is_beside, is_renamed=is_renamed))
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


def _has_a_hash(manifest: Manifest) -> bool:
    is_generated = group_kind_of(manifest) in (kinds.CONFIG_MAP, kinds.SECRET)
    return is_generated and bool(_HASH.search(name_of(manifest)))
