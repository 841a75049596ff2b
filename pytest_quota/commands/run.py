"""`pytest-quota run`: the installed suites, from any folder."""

import os
from argparse import ArgumentParser
from collections.abc import Generator, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import pytest

from ..config.options import CASE_SUFFIX
from ..config.settings import OPTIONS
from ..shipped import shipped
from .common import add_options

_TAKE_A_VALUE = ("-k", "-m", "-n", "-p", "--deselect", "--ignore", "--ignore-glob")
_WORKERS = 3
# With any of these, a run is not on the embedded control plane, is short, or is being debugged.
_IN_ONE_PROCESS = (
    *("--kube-context", "quota_namespace", "quota_model"),
    *("keyword", "markexpr", "quota_bug", "lf", "stepwise"),
    *("usepdb", "trace", "setupplan", "setuponly"),
)


def configure(parser: ArgumentParser) -> None:
    """Only for `--help`."""
    parser.usage = "%(prog)s [TEST ...] [options] [pytest's options]"
    parser.epilog = (
        "A TEST is a file, folder or id, of the suites or of your own. All other options are "
        "passed on to pytest, such as -k, -n, --junitxml and pytest-kind's --kind-image and "
        "--keep-cluster. `pytest --help` lists them."
    )
    add_options(parser, *OPTIONS)


def run(arguments: Sequence[str], *plugins: object) -> int:
    suites = shipped("suites")
    named = {
        index: _located(argument, suites)
        for index, (previous, argument) in enumerate(pairwise(["", *arguments]))
        if _names_tests(previous, argument)
    }
    root = _root(named.values(), suites)
    plugins += () if named else (_Workers(),)
    return pytest.main(
        [
            # No ini file or conftest.py that happens to lie near the suites applies.
            *("-c", os.devnull, "--rootdir", str(root), "--confcutdir", str(suites)),
            *("-o", f"cache_dir={Path.cwd() / '.pytest_cache'}"),
            *([] if named else [str(suites)]),
            *(named.get(index, argument) for index, argument in enumerate(arguments)),
        ],
        plugins=plugins,
    )


class _Workers:
    """A whole run on the embedded control plane overlaps its waits, unless `-n` says otherwise."""

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        option = config.option
        if (
            config.pluginmanager.has_plugin("xdist")
            and option.numprocesses is None
            and not option.tx
            and option.capture != "no"
            and (option.quota_cluster or config.getini("quota_cluster")) != "kind"
            and not any(config.getoption(name, None) for name in _IN_ONE_PROCESS)
        ):
            option.numprocesses = _WORKERS
        return (yield)


def _root(tests: Iterable[str], suites: Path) -> Path:
    """Test ids start here. The suites' never change, so that summaries compare."""
    paths = [Path(os.path.normpath(Path.cwd() / test.partition("::")[0])) for test in tests]
    if not paths or any(path.is_relative_to(suites) for path in paths):
        return suites.parent
    if all(path.is_relative_to(Path.cwd()) for path in paths):
        return Path.cwd()
    return Path(os.path.commonpath([path.parent for path in paths]))


def _names_tests(previous: str, argument: str) -> bool:
    """pytest has no default paths outside its root, so we must tell whether any were given."""
    if argument.startswith("-") or previous in _TAKE_A_VALUE:
        return False
    if argument.partition("::")[0].endswith((".py", CASE_SUFFIX)):
        return True
    may_be_a_value = previous.startswith("--") and "=" not in previous
    return Path(argument).is_dir() and not may_be_a_value


def _located(test: str, suites: Path) -> str:
    """A test as the output names it, such as `suites/test_scopes.py`, or a file of yours."""
    file = test.partition("::")[0]
    return str(
        next((f / test for f in (Path(), suites.parent, suites) if (f / file).exists()), test)
    )
