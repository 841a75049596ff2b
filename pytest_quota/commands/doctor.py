"""`pytest-quota doctor`"""

import io
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout

import pytest

from ..errors import ClusterError, Lacking
from ..harness.probe.target import Target
from ..harness.session.run import open_run
from ..plugin.markers import needs_of
from ..text import counted, lines
from .common import NAMESPACE_METADATA, add_options, settings_in
from .run import run as run_suites

_IF_NOTHING_IS_FOUND = {
    "rights": "none is missing",
    "templates": "no quota or LimitRange came with the namespace",
    "policies": "none refuses a plain pod",
    "webhooks": "none changes a plain pod",
}


def configure(parser: ArgumentParser) -> None:
    add_options(parser, "kube_context", required=True)
    add_options(parser, "kubeconfig", "namespace", "allow_running_pods", *NAMESPACE_METADATA)
    parser.add_argument("-v", "--verbose", action="store_true", help="name each test that skips")


def run(arguments: Namespace) -> int:
    with open_run(settings_in(arguments), {"cluster-quota"}, suites=True) as target:
        print(lines(_description(target)), end="\n\n", flush=True)
    print(lines(_skips(target, verbose=arguments.verbose)))
    return 0


class _Needs:
    """A plugin that collects the default run, and notes what each test's markers ask for."""

    def __init__(self) -> None:
        self.by_test: dict[str, list[str]] = {}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.by_test = {item.nodeid: needs_of(item) for item in session.items}


def _needs_of_the_suites() -> dict[str, list[str]]:
    with redirect_stdout(io.StringIO()) as output:
        code = run_suites(["--collect-only", "-n0", "-p", "no:cacheprovider"], needs := _Needs())
    if code == pytest.ExitCode.INTERRUPTED and "KeyboardInterrupt" in output.getvalue():
        raise KeyboardInterrupt
    if code != pytest.ExitCode.OK:
        raise ClusterError(f"cannot collect the suites:\n{output.getvalue()}")
    return needs.by_test


def _description(target: Target) -> Iterator[str]:
    found = list(target.findings())
    clear = [each for each in _IF_NOTHING_IS_FOUND.items() if each[0] not in dict(found)]
    for topic, text in [("cluster", target.description), *found, *clear]:
        yield f"{topic:11}{text}"


def _skips(target: Target, *, verbose: bool) -> Iterator[str]:
    tests, skips = _needs_of_the_suites(), defaultdict(list)
    for test, needs in tests.items():
        if lack := next((need for need in needs if not target.has(need)), None):
            skips[str(Lacking(target.capabilities[lack], lack))].append(test)
    total = sum(map(len, skips.values()))
    yield f"{total} of the default run's {counted(len(tests), 'test')} will be skipped."
    for why, skipped in sorted(skips.items(), key=lambda each: -len(each[1])):
        yield f"{len(skipped):5}  {why}"
        yield from (f"       {test.removeprefix('suites/')}" for test in skipped if verbose)
    if any(target.findings()):
        yield "What is found above may skip more. Only a run can tell which, and it says why."
