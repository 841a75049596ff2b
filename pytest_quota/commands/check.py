"""`pytest-quota check`"""

import gc
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from typing import Any

from ..check import CheckResult, check_manifests
from ..check.formats import FORMATS
from ..check.options import TOOLS, Options
from ..model.release import NEWEST_RUN
from ..policy import PolicyResult, check_policy
from .common import TROUBLE, add_options, add_output_option, add_release_option, show

_REPEATED: dict[str, Any] = {"action": "append", "default": []}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    what = "a file, folder, chart or kustomization, or - for standard input"
    add("paths", nargs="*", metavar="PATH", help=what)
    add("--policy", action="store_true", help="judge the quotas and LimitRanges by themselves")
    add("-A", "--all-namespaces", action="store_true", help="in each namespace that has a policy")
    add("-n", "--namespace", help="of objects that name none (default: as kubectl)")
    add_release_option(parser, f"the release to predict (default: {NEWEST_RUN})")
    add_options(parser, "kube_context", help="start from this cluster's quotas and objects")
    add_options(parser, "kubeconfig")
    add("--from", dest="dumps", metavar="PATH", help="start from this dump of one", **_REPEATED)
    add("--deploy-with", choices=TOOLS, help="the tool that sends the objects")
    add("--prune", action="store_true", help="the tool deletes what the deploy no longer has")
    add("--in-order", action="store_true", help="create strictly in the order given")
    add("--nodes", type=int, metavar="N", help="how many nodes a DaemonSet runs on")
    add("--size", action="store_true", help="print the smallest quota that is enough")
    add("--strict", action="store_true", help="make every note a finding")
    add_options(parser, "known_defects", dest="waivers", help="your waivers, which accept findings")
    add_output_option(parser, *FORMATS)

    add = parser.add_argument_group("folders, Helm charts and OpenShift Templates").add_argument
    add("--exclude", metavar="PATTERN", help="leave out files, as in .gitignore", **_REPEATED)
    add("-f", "--values", metavar="FILE", help="values for a chart", **_REPEATED)
    add("--set", dest="set_values", metavar="KEY=VALUE", help="a value for a chart", **_REPEATED)
    add("--release", metavar="NAME", help="the Helm release (default: the chart's name)")
    add("--upgrade", action="store_true", help="render for an upgrade, not an install")
    what = "how many revisions Helm keeps (default: %(default)s)"
    add("--history-max", type=int, default=Options.history_max, metavar="N", help=what)
    what = "a parameter of a Template"
    add("-p", "--param", dest="params", type=_pair, metavar="NAME=VALUE", help=what, **_REPEATED)
    add("--param-file", dest="param_files", metavar="FILE", help="lines of NAME=VALUE", **_REPEATED)


def run(arguments: Namespace) -> int:
    gc.set_threshold(1_000_000)  # nearly all that is allocated stays, so collecting is wasted time
    keywords = {each.name: getattr(arguments, each.name) for each in fields(Options)}
    keywords["params"] = dict(arguments.params)
    result: CheckResult | PolicyResult
    if arguments.policy:
        result = check_policy(arguments.paths, Options(**keywords))
    else:
        result = check_manifests(*arguments.paths, **keywords)
    render = FORMATS.get(arguments.output)
    code = show(result, arguments.output, (lambda _: render(result.report())) if render else None)
    return TROUBLE if result.unknowns and not result.findings else code


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError("write it as NAME=VALUE")
    return name, value
