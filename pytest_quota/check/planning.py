"""From the user's paths and options to a plan."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..documents.manifests import kinds_with, released_rules
from ..model.context import Context
from ..sources.dump import Dump
from ..sources.source import Source
from .inputs import read_inputs
from .options import File, Options
from .plan import DeployPlan, Present
from .present import read_present

Given = Sequence[File | Mapping[str, Any]]


def read_plan(given: Given, options: Options) -> DeployPlan:
    with opened(options) as (source, namespace):
        return _plan(given, options, namespace, source)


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


def _plan(given: Given, options: Options, namespace: str, source: Source | None) -> DeployPlan:
    inputs = read_inputs(given, options, namespace, source)
    manifests = [each.manifest for each in inputs.objects]
    context, present = Context(released_rules(options.kube_version)), Present()
    if source:
        context, present = read_present(source, manifests, namespace, bool(inputs.releases))
    manifests += (each.manifest for other in inputs.renderings for each in other.objects)
    context = replace(context, kinds=kinds_with(manifests, context.kinds))
    return DeployPlan(options, context, inputs, present, namespace).sending(inputs.objects)
