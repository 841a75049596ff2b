"""From the user's paths and options to a plan."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..documents.manifests import kinds_with, released_rules
from ..errors import BadInput
from ..model.context import Context
from ..model.kinds import NAMESPACED_POLICIES
from ..model.manifest import merged
from ..sources.dump import Dump
from ..sources.source import Source, namespace_of
from .inputs import Inputs, namespace_for, read_inputs
from .options import File, Options
from .plan import DeployPlan, Present
from .present import read_present


def read_plan(given: Sequence[File | Mapping[str, Any]], options: Options) -> DeployPlan:
    with opened(options) as (source, namespace):
        inputs = read_inputs(given, options, namespace, source)
        if source and options.all_namespaces:
            inputs = _in_all_namespaces(inputs, source)
        manifests = [each.manifest for each in inputs.objects]
        context, present = Context(released_rules(options.kube_version)), Present()
        if source:
            context, present = read_present(source, manifests, namespace, bool(inputs.releases))
    manifests += (each.manifest for other in inputs.renderings for each in other.objects)
    context = replace(context, kinds=kinds_with(manifests, context.kinds))
    return DeployPlan(options, context, inputs, present, namespace).sending(inputs.objects)


@contextmanager
def opened(options: Options) -> Iterator[tuple[Source | None, str]]:
    """The cluster or the dump, if there is one, and the namespace of objects that name none."""
    if options.kube_context is None:
        rules, dumps = released_rules(options.kube_version), list(map(Path, options.dumps))
        yield Dump(dumps, rules) if dumps else None, options.namespace or "default"
        return
    from ..sources.live import Live  # the client takes long to import

    kubeconfig = Path(options.kubeconfig) if options.kubeconfig else None
    with closing(Live(options.kube_context, kubeconfig)) as cluster:
        namespace = options.namespace or cluster.connection.namespace()
        cluster.probe_limited_resources(namespace)
        yield cluster, namespace


def _in_all_namespaces(inputs: Inputs, source: Source) -> Inputs:
    """An object that names no namespace is sent to each that has a quota or a LimitRange."""
    if inputs.releases:
        raise BadInput("a Helm release has one namespace, so -A cannot go with it")
    policies = (each for kind in NAMESPACED_POLICIES for each in source.objects(kind, ""))
    if not (names := sorted(set(map(namespace_of, policies)))):
        raise BadInput("-A finds no namespace that has a ResourceQuota or a LimitRange")
    known = kinds_with([each.manifest for each in inputs.objects], source.context.kinds)
    objects = []
    for each in inputs.objects:
        if namespace_for(each.manifest, "") or not known.of(each.manifest).namespaced:
            objects.append(each)
        else:
            copies = (merged(each.manifest, {"metadata": {"namespace": name}}) for name in names)
            objects += (each._replace(manifest=copy) for copy in copies)
    return inputs._replace(objects=objects)
