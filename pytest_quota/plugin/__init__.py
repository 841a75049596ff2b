"""pytest's entry point. Nothing heavy is imported until a collected test uses a cluster."""

from __future__ import annotations

import pickle
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..config.options import CASE_SUFFIX
from ..config.settings import OPTIONS
from .configuration import NOT_IN_FILES, define_shared_options, read_shared_options
from .markers import MARKERS, is_conformance, is_slow, profile_of
from .plan import Plan, uses_cluster

if TYPE_CHECKING:
    from .run import ClusterRun

pytest_plugins = ["pytest_quota.plugin.fixtures"]

_COLLECTED = pytest.StashKey[list[pytest.Item]]()
_CHANNEL = "quota_channel"
_RUN_NO_TEST = ("collectonly", "setupplan", "showfixtures", "show_fixtures_per_test")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("quota", "quota conformance")
    for option in OPTIONS.values():
        if not option.is_shared:
            group.addoption(option.flag, **option.arguments)
        if option.name not in NOT_IN_FILES:
            kind: Any = {"store_true": "bool", "append": "args"}.get(option.action, "string")
            parser.addini(option.key, option.help, kind)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    """`--kube-context` and `--kubeconfig` wait for the project, which may define them itself."""
    read_shared_options(early_config, parser, args)
    yield
    define_shared_options(early_config, parser)


def pytest_configure(config: pytest.Config) -> None:
    for line in MARKERS:
        config.addinivalue_line("markers", line)


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.getoption("quota_model"):
        from .model_alone import ModelAlone

        # This late, so that its fixtures override ours.
        session.config.pluginmanager.register(ModelAlone(session.config))


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.getoption("quota_cleanup"):
        return None
    from .cleanup import clean_up

    return clean_up(config)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith(CASE_SUFFIX):
        return None
    from .cases import CaseFile

    return CaseFile.from_parent(parent, path=file_path)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    config.stash[_COLLECTED] = [item for item in items if uses_cluster(item)]
    for item in items:
        if profile := profile_of(item):
            item.add_marker(profile)  # so that `-m core` selects it
    yield
    kept = items
    if bugs := config.getoption("quota_bug"):  # with their slow tests, which may be the only ones
        from .bug_selection import tests_of

        kept = tests_of(bugs, items, config)
    elif not (
        config.getoption("quota_slow")
        or config.getini("quota_slow")
        or "slow" in config.getoption("markexpr")
    ):
        kept = [item for item in items if not (is_conformance(item) and is_slow(item))]
    if left_out := set(items).difference(kept):
        config.hook.pytest_deselected(items=[item for item in items if item in left_out])
        items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_collection_finish(session: pytest.Session) -> Generator[None, None, None]:
    config = session.config
    plan = Plan.of(config.stash.get(_COLLECTED, []), session.items)
    # Before xdist reports this worker's collection, so that the plan is there when that arrives.
    if channel := getattr(config, "workerinput", {}).get(_CHANNEL):
        channel.send(pickle.dumps(plan))
    yield
    if channel:
        if plan.needs_cluster:
            _run(config).channel = channel
    else:
        doomed = session.testsfailed and not config.getoption("continue_on_collection_errors")
        _begin(config, plan, start=not doomed)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[_CHANNEL] = node.gateway.newchannel()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    """The controller collects nothing, so the first worker tells it whether to start a cluster."""
    channel = node.workerinput[_CHANNEL]
    plan = pickle.loads(channel.receive(timeout=60))
    try:
        _begin(node.config, plan)
    finally:  # a worker that waits for its target must hear even that there is none
        if plan.needs_cluster:
            channel.send(pickle.dumps(_run(node.config).started))


def _begin(config: pytest.Config, plan: Plan, *, start: bool = True) -> None:
    if bugs := config.getoption("quota_bug"):
        from .bug_selection import check_known

        check_known(bugs, plan)
    gating = any(
        config.getoption(key) or config.getini(key) for key in ("quota_require", "quota_baseline")
    )
    looking = any(config.getoption(name, False) for name in _RUN_NO_TEST)
    if (plan.needs_cluster or gating or bugs) and not looking:
        _run(config).begin(plan, start=start and plan.starts_cluster)


def _run(config: pytest.Config) -> ClusterRun:
    from .run import ClusterRun

    return ClusterRun.of(config)
