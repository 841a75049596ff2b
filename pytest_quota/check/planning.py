"""From the user's paths and options to a plan."""

from collections.abc import Mapping, Sequence
from contextlib import closing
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
    if options.kube_context is None:
        rules, dumps = released_rules(options.kube_version), list(map(Path, options.dumps))
        return _plan(given, options, "default", Dump(dumps, rules) if dumps else None)
    from ..sources.live import Live  # the client takes long to import

    kubeconfig = Path(options.kubeconfig) if options.kubeconfig else None
    with closing(Live(options.kube_context, kubeconfig)) as cluster:
        return _plan(given, options, cluster.connection.namespace(), cluster)


def _plan(given: Given, options: Options, default: str, source: Source | None) -> DeployPlan:
    namespace = options.namespace or default
    inputs = read_inputs(given, options, namespace, source)
    manifests = [each.manifest for each in inputs.objects]
    context, present = Context(released_rules(options.kube_version)), Present()
    if source:
        context, present = read_present(source, manifests, namespace, bool(inputs.releases))
    manifests += (each.manifest for other in inputs.renderings for each in other.objects)
    context = replace(context, kinds=kinds_with(manifests, context.kinds))
    return DeployPlan(options, context, inputs, present, namespace).sending(inputs.objects)
