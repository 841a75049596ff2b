"""From the user's paths and options to a plan."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ..documents.manifests import kinds_with, released_rules
from ..model.context import Context
from ..model.kinds import SECRET
from ..model.rules import Rules
from ..sources.dump import Dump
from ..sources.source import Source, Unavailable
from .inputs import InputOptions, read_inputs
from .plan import DeployPlan, Present
from .present import read_present
from .tools import helm, tool_for


def read_plan(
    paths: Sequence[Path],
    options: InputOptions,
    namespace: str | None = None,
    kube_version: str | None = None,
    kube_context: str | None = None,
    dumps: Sequence[Path] = (),
) -> DeployPlan:
    rules = released_rules(kube_version)
    with _source(kube_context, dumps, rules) as (source, default):
        return _plan(paths, options, namespace or default, source, rules, kube_version)


@contextmanager
def _source(
    kube_context: str | None, dumps: Sequence[Path], rules: Rules
) -> Iterator[tuple[Source | None, str]]:
    """What the deploy starts from, and its default namespace."""
    if kube_context is None:
        yield Dump(dumps, rules) if dumps else None, "default"
        return
    from ..sources.live import Live  # the client takes long to import

    with closing(Live(kube_context)) as cluster:
        yield cluster, cluster.connection.namespace()


def _plan(
    paths: Sequence[Path],
    options: InputOptions,
    namespace: str,
    source: Source | None,
    rules: Rules,
    kube_version: str | None,
) -> DeployPlan:
    notes: list[str] = []

    def installed(release: str) -> bool:
        try:
            return bool(source and helm.revisions(release, source.objects(SECRET, namespace)))
        except Unavailable as error:
            notes.append(
                f"{release} is taken for a new release, unless --upgrade is given: {error}"
            )
            return False

    served = sorted({kind.api_version for kind in source.context.kinds}) if source else []
    version = str(source.context.rules.release) if source else kube_version
    inputs = read_inputs(paths, options, namespace, version, installed, served)
    manifests = [each.manifest for each in inputs.objects]
    if source:
        context, present = read_present(source, manifests, namespace, notes, bool(inputs.releases))
    else:
        context, present = Context(rules, kinds_with(manifests)), Present()
    places = {id(each): place for place, each in enumerate(inputs.objects)}
    releases = [
        (each, [places[id(located)] for located in each.objects]) for each in inputs.releases
    ]
    tool = tool_for(inputs.objects, bool(releases))
    notes = inputs.notes + notes
    plan = DeployPlan(
        context, inputs.objects, present, namespace, releases, tool, options.upgrade, notes=notes
    )
    return replace(plan, kubectl=source.kubectl) if source else plan
