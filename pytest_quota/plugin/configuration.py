"""From pytest's command line and ini file to Settings."""

import os
import shlex
from argparse import ArgumentTypeError
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from ..config.options import NAMESPACE_METADATA, NOT_IN_FILES, OF_KUBECTL, OPTIONS, Option
from ..config.settings import Settings
from ..documents import read_documents
from ..errors import BadInput
from .fixtures import OwnCluster
from .shared_options import GIVEN

_CHOOSERS = {"kube_context", "cluster", "kube_version", "binaries"}
_OF_PYTEST_KIND = ("kind_image", "kind_bin", "keep_cluster")


def settings_of(config: pytest.Config) -> Settings:
    given = {option.name: config.getoption(option.key, None) for option in OPTIONS}
    given |= dict.fromkeys(OF_KUBECTL) | config.stash.get(GIVEN, {})
    given = {name: value for name, value in given.items() if value is not None}
    _insist_on_no_addopts(config, given)
    # A cluster chosen on the command line replaces the ini file's choice as a whole.
    settled = {*NOT_IN_FILES, *given, *(_CHOOSERS if _CHOOSERS & given.keys() else ())}
    if "model" in given:  # which still takes its release from the file
        settled |= {"cluster", "binaries"}
    if "namespace" in given:  # which makes no namespace for the ini file's metadata to go on
        settled |= {option.name for option in NAMESPACE_METADATA}
        if config.getoption("dist", "no") != "no":
            raise BadInput("--quota-namespace runs one test at a time: leave out -n and --dist")
    for option in OPTIONS:
        if option.name not in settled and (value := _from_ini(config, option)):
            given[option.name] = value
    given |= {name: value for name in _OF_PYTEST_KIND if (value := config.getoption(name, None))}
    given["require"] = tuple(given.get("require", ()))
    given["reports"] = config.invocation_params.dir / given.get("reports", Settings.reports)
    return Settings(**given)


def _insist_on_no_addopts(config: pytest.Config, given: Collection[str]) -> None:
    """pytest puts the ini file's `addopts` among the arguments, where they look like the user's."""
    typed = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *config.invocation_params.args]
    flags = {str(each).partition("=")[0] for each in typed}
    for option in OPTIONS:
        if option.name in NOT_IN_FILES and option.name in given and option.flag not in flags:
            raise BadInput(
                f"{option.flag} comes from a file, as through `addopts`, and no file may choose a "
                "run's cluster. Give it on the command line, or in PYTEST_ADDOPTS"
            )


def _from_ini(config: pytest.Config, option: Option) -> Any:
    try:
        written = config.getini(option.key)
        if not written or option.action == "store_true":
            return written
        if option.action == "append":
            return [option.parse(each) for each in written]
        value = option.parse(written)
    except (ArgumentTypeError, TypeError, ValueError) as error:
        raise BadInput(f"{option.key} in the ini file: {error}") from None
    in_file = isinstance(value, Path) and config.inipath and config.inipath.parent / value
    return in_file or value


def settings_for(cluster: OwnCluster, usual: Settings) -> Settings:
    """For the cluster that an overridden `quota_cluster` brings, whatever the options choose."""
    kubeconfig, context = cluster if isinstance(cluster, tuple) else (cluster, "")
    path = Path(kubeconfig or "")
    context = context or (read_documents(path) or [{}])[0].get("current-context")
    if not context:
        raise BadInput(f"{path} has no current context: return one from quota_cluster beside it")
    unchosen = {name: getattr(Settings, name) for name in (*_CHOOSERS, "api_servers", "mirror")}
    unchosen.update(kube_context=context, kubeconfig=path)
    return replace(usual, **unchosen)
