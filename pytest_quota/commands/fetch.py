"""`pytest-quota fetch`: fill the cache now, so that later runs need no network."""

import sys
from argparse import ArgumentParser, Namespace

from ..clusters.binaries import control_plane_programs
from ..errors import ClusterError
from ..standins.deployer import deployer_program
from .common import add_options


def configure(parser: ArgumentParser) -> None:
    add_options(parser, "kube_version", "mirror")


def run(arguments: Namespace) -> int:
    print(control_plane_programs(arguments.kube_version, mirror=arguments.mirror))
    try:
        print(deployer_program(None, arguments.mirror).parent)
    except ClusterError as error:
        print(f"pytest-quota: the DeploymentConfig tests will skip: {error}", file=sys.stderr)
    return 0
