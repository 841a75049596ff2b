"""From pytest's command line and ini file to Settings."""

import os
import shlex
from argparse import ArgumentError, ArgumentParser, ArgumentTypeError
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from ..config.options import Option
from ..config.settings import OPTIONS, Settings
from ..errors import BadInput

OwnCluster = str | os.PathLike[str] | tuple[str | os.PathLike[str], str] | None
"""What an overridden `quota_cluster` returns."""
_SHARED = [option for option in OPTIONS.values() if option.is_shared]
NOT_IN_FILES = {"namespace", "allow_running_pods", "cleanup", "model", "bug"} | {
    option.name for option in _SHARED
}
"""A file must never point a run at someone's cluster, narrow it, or make it delete things."""
_SHARED_VALUES = pytest.StashKey[dict[str, Any]]()
_CHOOSERS = {"kube_context", "cluster", "kube_version", "binaries"}
_OF_PYTEST_KIND = ("kind_image", "kind_bin", "keep_cluster")


def read_shared_options(config: pytest.Config, parser: pytest.Parser, args: list[str]) -> None:
    """By ourselves, since a project's own definition may have another name, type or default."""
    ours = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for option in _SHARED:
        ours.add_argument(option.flag, **option.arguments)
    try:
        given, others = ours.parse_known_args(args)
    except ArgumentError as error:
        raise pytest.UsageError(str(error)) from None
    config.stash[_SHARED_VALUES] = vars(given)
    if others != args:  # or pytest would look for conftest.py files under a context's name
        config.known_args_namespace.file_or_dir = parser.parse_known_args(others).file_or_dir


def define_shared_options(config: pytest.Config, parser: pytest.Parser) -> None:
    """Only those that are used: pytest refuses a second definition, as in a later conftest.py."""
    for option in _SHARED:
        is_unknown = parser.parse_known_and_unknown_args([f"{option.flag}=any"])[1]
        is_given = config.stash[_SHARED_VALUES][option.name] is not None
        if is_unknown and (is_given or config.known_args_namespace.help):
            parser.getgroup("quota").addoption(option.flag, **option.arguments)


def settings_of(config: pytest.Config) -> Settings:
    given = {name: config.getoption(option.key, None) for name, option in OPTIONS.items()}
    given |= config.stash.get(_SHARED_VALUES, {option.name: None for option in _SHARED})
    given = {name: value for name, value in given.items() if value is not None}
    _check_arguments(config, given)
    # A cluster chosen on the command line replaces the ini file's choice as a whole.
    settled = {*NOT_IN_FILES, *given, *(_CHOOSERS if _CHOOSERS & given.keys() else ())}
    if "model" in given:  # which still takes its release from the file
        settled |= {"cluster", "binaries"}
    if "namespace" in given:  # which makes no namespace for the ini file's metadata to go on
        settled |= {"namespace_label", "namespace_annotation"}
        if config.getoption("dist", "no") != "no":
            raise BadInput("--quota-namespace runs one test at a time: leave out -n and --dist")
    for name, option in OPTIONS.items():
        if name not in settled and (value := _from_ini(config, option)):
            given[name] = value
    given |= {name: value for name in _OF_PYTEST_KIND if (value := config.getoption(name, None))}
    given["reports"] = config.invocation_params.dir / given.get("reports", Settings.reports)
    return Settings(**given)


def _check_arguments(config: pytest.Config, given: Collection[str]) -> None:
    typed = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    typed += map(str, config.invocation_params.args)
    flags = {each.partition("=")[0] for each in typed}
    for option in map(OPTIONS.__getitem__, given):
        # pytest puts the ini file's `addopts` among the arguments, where they look like the user's.
        if option.name in NOT_IN_FILES and option.flag not in flags:
            raise BadInput(
                f"{option.flag} comes from a file, as through `addopts`, and no file may choose a "
                "run's cluster. Give it on the command line, or in PYTEST_ADDOPTS"
            )
        for flag, value in pairwise(typed):
            if flag == option.flag and _may_have_moved_the_root(config, value):
                raise BadInput(
                    f"write {flag}={shlex.quote(value)}, with `=`: pytest has taken that path for "
                    "a test's, which can lose the ini file and change every test's id"
                )


def _may_have_moved_the_root(config: pytest.Config, value: str) -> bool:
    """pytest picks its root and ini file from the paths that exist, before it knows our options."""
    here, root = config.invocation_params.dir, config.rootpath
    if config.getoption("inifilename") or root == here or not os.path.lexists(here / value):
        return False
    return not (here.is_relative_to(root) and (here / value).resolve().is_relative_to(here))


def _from_ini(config: pytest.Config, option: Option) -> Any:
    try:
        written = config.getini(option.key)
        if not written or option.action == "store_true":
            return written
        if option.action == "append":
            return tuple(map(option.parse, written))
        value = option.parse(written)
    except (ArgumentTypeError, TypeError, ValueError) as error:
        raise BadInput(f"{option.key} in the ini file: {error}") from None
    return config.inipath.parent / value if isinstance(value, Path) and config.inipath else value


def settings_for(cluster: OwnCluster, usual: Settings) -> Settings:
    """For the cluster that an overridden `quota_cluster` brings, whatever the options choose."""
    from ..documents import read_documents

    kubeconfig, context = cluster if isinstance(cluster, tuple) else (cluster, "")
    path = Path(kubeconfig or "")
    context = context or (read_documents(path) or [{}])[0].get("current-context")
    if not context:
        raise BadInput(f"{path} has no current context: return one from quota_cluster beside it")
    unchosen = {name: getattr(Settings, name) for name in (*_CHOOSERS, "api_servers", "mirror")}
    unchosen.update(kube_context=context, kubeconfig=path)
    return replace(usual, **unchosen)
