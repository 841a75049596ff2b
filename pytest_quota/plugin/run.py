"""The part of the plugin that exists only in runs that use a cluster."""

from __future__ import annotations

import pickle
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from os import PathLike
from typing import Any

import pytest

from ..config.settings import Settings
from ..errors import BadInput, ClusterError, ClusterLost
from ..harness.probe.target import Target
from ..harness.session.context import TestContext
from ..harness.session.run import open_run
from ..harness.session.worker import Worker
from ..reporting.reporter import Reporter
from ..reporting.result import TEST_CONTEXT, Result
from ..scenarios.custom_resources import define_for_the_run
from ..waivers import read_waivers
from .configuration import OwnCluster, settings_for, settings_of
from .markers import is_conformance, needs_of
from .outcomes import Outcomes
from .plan import Plan

_NAME = "quota-run"


class ClusterRun:
    """One for each process. Under xdist the controller holds the cluster and workers borrow it."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._stack = ExitStack()
        self.channel: Any = None
        """In an xdist worker, where the target will arrive."""
        self._session: pytest.Session | None = None
        self._begun = False
        self._brought: dict[OwnCluster, Worker] = {}
        self._brought_stack = self._stack.enter_context(ExitStack())
        self.started: Target | None = None
        with _as_exit():
            self.settings = settings_of(config)
            outcomes = Outcomes(self.settings.strict, read_waivers(self.settings.known_defects))
            self._reporter = Reporter(config, self.settings)
        config.add_cleanup(self._stack.close)
        config.pluginmanager.register(outcomes, "quota-outcomes")
        config.pluginmanager.register(self._reporter, "quota-reporter")

    @staticmethod
    def of(config: pytest.Config) -> ClusterRun:
        run: ClusterRun | None = config.pluginmanager.get_plugin(_NAME)
        if run is None:
            config.pluginmanager.register(run := ClusterRun(config), _NAME)
        return run

    def begin(self, plan: Plan, *, start: bool) -> None:
        """Clear the last run's reports and start the cluster, once."""
        if self._begun:
            return
        self._begun = True
        with _as_exit():
            self._reporter.begin(plan.tests)
            if start:
                self.started = self._open(self.settings, plan, self._stack)

    @cached_property
    def worker(self) -> Worker:
        if self.channel:
            self.started = pickle.loads(self.channel.receive())
            self.channel = None
        elif self.started is None and not hasattr(self._config, "workerinput"):
            # The fixture was asked for by name at run time, so collection could not see it.
            plan = Plan((), frozenset({"cluster-quota"}))
            self.started = self._open(self.settings, plan, self._stack)
        if self.started is None:
            raise ClusterLost(
                "no cluster was started; under xdist, name the fixture as an argument"
            )
        return self._stack.enter_context(closing(Worker(self.started, self.settings)))

    @contextmanager
    def test(self, request: pytest.FixtureRequest, cluster: OwnCluster) -> Iterator[TestContext]:
        item, self._session = request.node, request.session
        worker = self.worker if cluster is None else self._worker_on(cluster, request.session)
        with TestContext.open(worker, needs_of(item), conformance=is_conformance(item)) as test:
            item.stash[TEST_CONTEXT] = test
            yield test

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """pytest keeps every item to the end of the run, and a test's record is large."""
        result = yield
        if TEST_CONTEXT in item.stash:
            del item.stash[TEST_CONTEXT]
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest
    ) -> Generator[None, Any, Any]:
        """The run on a cluster that `quota_cluster` brings must end before that fixture does."""
        value = yield
        if fixturedef.argname == "quota_cluster" and value is not None:
            request.addfinalizer(self._brought_stack.close)  # the last added runs first
        return value

    def _worker_on(self, cluster: OwnCluster, session: pytest.Session) -> Worker:
        if not isinstance(cluster, str | PathLike | tuple):
            raise TypeError("quota_cluster must return a kubeconfig's path, or that and a context")
        if cluster not in self._brought:
            stack = self._brought_stack
            with _as_exit():
                settings = settings_for(cluster, self.settings)
                needs = frozenset(need for item in session.items for need in needs_of(item))
                target = self._open(settings, Plan((), needs), stack)
            self._brought[cluster] = stack.enter_context(closing(Worker(target, settings)))
            stack.callback(self._brought.pop, cluster)
        return self._brought[cluster]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Stop at the first sign that no later test could tell us anything new."""
        result = Result.of(report)
        if not (result and result.fatal and report.failed):  # one that is rerun has not failed
            return
        self._reporter.stopped_by(result)
        why = f"pytest-quota stopped the run: {result.reason}"
        if controller := self._config.pluginmanager.get_plugin("dsession"):
            controller.shouldstop = why
        elif self._session:
            self._session.shouldfail = why

    def _open(self, settings: Settings, plan: Plan, stack: ExitStack) -> Target:
        target = stack.enter_context(open_run(settings, plan.needs, suites=plan.has_suites))
        if "custom-resources" in plan.needs and target.has("custom-resources"):
            define_for_the_run(target)
        self._reporter.name_target(target)
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            for line in target.header():
                terminal.write_line(line)
        return target


@contextmanager
def _as_exit() -> Iterator[None]:
    """One clear message, and no error for each test."""
    try:
        yield
    except BadInput as error:
        pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
    except ClusterError as error:
        pytest.exit(str(error), pytest.ExitCode.INTERNAL_ERROR)
