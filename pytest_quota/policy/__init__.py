"""Judge quotas and LimitRanges by themselves, with no workload: `check --policy`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..check.finding import Finding, title_of
from ..check.inputs import read_inputs
from ..check.options import File, Options
from ..check.planning import opened
from ..documents.manifests import released_rules
from ..errors import BadInput
from ..model.context import Context
from ..model.errors import NotModelled
from ..model.kinds import LIMIT_RANGE
from ..model.manifest import dig
from ..simulation.parts import stub
from .faults import Fault, faults_of, may_be_custom
from .policy import Policy
from .reading import Policies, read_policies, with_classes
from .result import PolicyFinding, PolicyResult

__all__ = ["PolicyResult", "check_policy"]


def check_policy(paths: Sequence[File], options: Options) -> PolicyResult:
    if options.size or options.deploy_with or options.in_order or options.nodes or options.prune:
        raise BadInput("--policy judges no deploy, so it takes no option that describes one")
    has_source = options.kube_context is not None or options.dumps
    everywhere = options.all_namespaces
    if not (paths or (has_source and (everywhere or options.namespace))):
        raise BadInput("say what to judge: files, or --kube-context with -n NAMESPACE or -A")
    with opened(options) as (source, namespace):
        files = read_inputs(paths, options, namespace, source).objects if paths else []
        # Only a cluster knows all the kinds of an API group; a dump has just those that it holds.
        context = Context(released_rules(options.kube_version))
        context = source.context if source and not options.dumps else context
        context, has_all_classes = with_classes(context, files, source)
        policies = read_policies(files, source, "" if everywhere else namespace)
    if not policies:
        raise BadInput("there is no ResourceQuota, ClusterResourceQuota or LimitRange to judge")
    return _result(policies, context, has_all_classes, options)


def _result(
    policies: Policies, context: Context, has_all_classes: bool, options: Options
) -> PolicyResult:
    found = list(_findings(policies, context, has_all_classes))
    specs = (each.manifest.get("spec") for policy in policies.values() for each in policy.values())
    keys = {key for s in specs for key in dig(s, "hard") or dig(s, "quota", "hard") or ()}
    custom = sorted(key for key in keys if may_be_custom(key, context))
    notes = [f"{key} is taken to count a kind that is not known here" for key in custom]
    if options.dumps and not any(r.group_kind == LIMIT_RANGE for p in policies.values() for r in p):
        notes.append("the dump has no LimitRange, so the cluster is taken to have none")
    found += [Finding("note", note, subject="the policy") for note in notes if options.strict]
    if options.waivers:
        from ..waivers import read_waiver_file  # pydantic takes long to import

        for waiver in read_waiver_file(Path(options.waivers)).accepted or ():
            for index, each in enumerate(found):
                if waiver.covers(each.rule, each.subject, each.text):
                    found[index] = replace(each, reason=waiver.reason)
    return PolicyResult(
        str(context.rules.release),
        namespaces=tuple(policies),
        findings=tuple(each for each in found if not (each.reason or each.settled_by)),
        unknowns=tuple(each for each in found if each.settled_by and not each.reason),
        accepted=tuple(each for each in found if each.reason),
        notes=tuple(notes),
    )


def _findings(policies: Policies, context: Context, has_all_classes: bool) -> Iterator[Finding]:
    judged: dict[str, list[Fault]] = {}  # since many namespaces have the same policy
    for namespace, objects in policies.items():
        bare = [
            stub(each["apiVersion"], each["kind"], ref.name, spec=each.get("spec") or {})
            for ref, (each, *_) in objects.items()
        ]
        try:
            if (key := repr(bare)) not in judged:
                judged[key] = faults_of(Policy(context, bare, has_all_classes))
        except NotModelled as error:
            where = next(iter(objects.values())).where
            place = where.file, where.line, f"the policy in {namespace}"
            yield Finding("not-modelled", f"not modelled: {error}", *place, "check without that")
        for rule, ref, text, witness, outcome in judged.get(key, ()):
            where, subject = objects[ref].where, title_of(ref.group_kind.kind, namespace, ref.name)
            place = where.file, where.line, subject
            yield PolicyFinding(rule, text, *place, witness=witness, outcome=outcome)
