"""`pytest-quota audit`"""

from argparse import ArgumentParser, Namespace

from ..audit import audit_cluster
from ..config.settings import OPTIONS
from ..errors import BadInput
from .common import TROUBLE, add_options, add_output_option, add_release_option, show


def configure(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--kube-context", **OPTIONS["kube_context"].arguments)
    source.add_argument(
        "--from",
        dest="dump",
        metavar="PATH",
        action="extend",
        nargs="+",
        help="read what kubectl get, cluster-info dump or oc adm inspect saved, or - for stdin",
    )
    add_options(parser, "kubeconfig")
    reach = parser.add_mutually_exclusive_group()
    reach.add_argument("-n", "--namespace", help="audit this namespace")
    reach.add_argument("-A", "--all-namespaces", action="store_true", help="audit every namespace")
    add_release_option(parser, "the release that a dump is from, such as 1.32")
    parser.add_argument(
        "--strict",
        action="store_true",
        help="also fail on what was not checked, on refused controllers and on stalling rollouts",
    )
    add_output_option(parser)


def run(arguments: Namespace) -> int:
    if not (arguments.dump or arguments.namespace or arguments.all_namespaces):
        raise BadInput("say what to audit: -n NAMESPACE, or -A for all")
    result = audit_cluster(
        arguments.kube_context,
        namespace=arguments.namespace,
        dump=arguments.dump or (),
        kube_version=arguments.kube_version,
        strict=arguments.strict,
        kubeconfig=arguments.kubeconfig,
    )
    code = show(result, arguments.output)
    return code if result.ok or result.drift or result.findings else TROUBLE
