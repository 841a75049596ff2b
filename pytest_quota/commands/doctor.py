"""`pytest-quota doctor`"""

import io
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, redirect_stdout

import pytest

from ..config.options import KUBE_CONTEXT, KUBECONFIG, NAMESPACE_METADATA, SINGLE_NAMESPACE
from ..config.settings import Settings
from ..errors import ClusterError
from ..forecast.plugin import Forecast
from ..harness.probe.target import Target
from ..harness.session.run import open_run
from ..harness.session.worker import Worker
from ..text import counted, lines
from .run import run as run_suites

_OPTIONS = (KUBECONFIG, *SINGLE_NAMESPACE, *NAMESPACE_METADATA)
_IF_NOTHING_IS_FOUND = {
    "rights": "none is missing",
    "templates": "no quota or LimitRange came with the namespace",
    "policies": "none refuses a plain pod",
    "webhooks": "none changes a plain pod",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(KUBE_CONTEXT.flag, required=True, **KUBE_CONTEXT.arguments)
    for option in _OPTIONS:
        parser.add_argument(option.flag, **option.arguments)
    parser.add_argument("-v", "--verbose", action="store_true", help="name each test that skips")


def run(arguments: Namespace) -> int:
    given = {option.name: getattr(arguments, option.key) for option in (KUBE_CONTEXT, *_OPTIONS)}
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    with (
        open_run(settings, {"cluster-quota"}, suites=True) as target,
        closing(Worker(target, settings)) as worker,
    ):
        print(lines(_description(target)), end="\n\n", flush=True)
        print(lines(_skips(_forecast(worker), verbose=arguments.verbose)))
    return 0


def _forecast(worker: Worker) -> Forecast:
    forecast = Forecast(worker)
    with redirect_stdout(io.StringIO()) as output:
        code = run_suites(["-qs", "-n0", "--assert=plain", "-p", "no:cacheprovider"], forecast)
    if code == pytest.ExitCode.INTERRUPTED and "KeyboardInterrupt" in output.getvalue():
        raise KeyboardInterrupt
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise ClusterError(f"cannot go through the suites:\n{output.getvalue()}")
    return forecast


def _description(target: Target) -> Iterator[str]:
    found = list(target.findings())
    clear = [each for each in _IF_NOTHING_IS_FOUND.items() if each[0] not in dict(found)]
    for topic, text in [("cluster", target.description), *found, *clear]:
        yield f"{topic:11}{text}"


def _skips(forecast: Forecast, *, verbose: bool) -> Iterator[str]:
    def named(tests: Iterable[str]) -> Iterator[str]:
        return (f"       {test.removeprefix('suites/')}" for test in tests if verbose)

    skips, unknown = forecast.skips, forecast.unknown
    yield f"{len(skips)} of the default run's {counted(forecast.total, 'test')} will be skipped."
    for why, count in Counter(skips.values()).most_common():
        yield f"{count:5}  {why}"
        yield from named(test for test in skips if skips[test] == why)
    if unknown:
        yield f"Of {len(unknown)} more, only a run can tell: the model alone does not decide them."
        yield from named(unknown)
