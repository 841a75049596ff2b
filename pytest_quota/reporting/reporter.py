"""The pytest plugin that gathers results, writes the summary and applies the gates."""

import os
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

import pytest
from pytest import ExitCode

from ..config.options import PROFILES
from ..config.settings import Settings
from ..errors import BadInput, Lacking
from ..harness.probe.target import Target
from ..judge.causes import too_often
from ..model.release import NEWEST_RUN
from ..model.rules import Feature, Rules
from ..text import counted, printable
from .allure_run import complete_results
from .allure_tests import AllureWriter
from .baseline import compare, read_baseline, uncovered
from .bug_states import bug_states
from .bugs import Bug, bug_of
from .folder import Folder, write_whole
from .result import Result
from .summary import BaselineSummary, BugSummary, ClusterSummary, Latency, ResultSummary, Summary
from .terminal import TerminalLine, closing_lines, verdict_lines
from .verdict import Circumstances, concluded, profile_verdict

_NOT_REACHED = "the run ended first"


class Reporter:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._settings, self._folder = settings, Folder(settings.reports)
        chosen = config.getoption("allure_report_dir", None)
        self._alluredir = (config.invocation_params.dir / chosen).resolve() if chosen else None
        self._allure_results = self._alluredir or self._folder.results.resolve()
        path = settings.baseline
        self._replaces_baseline = path and path.resolve() == self._folder.summary.resolve()
        self._started: datetime | None = None
        self._selected: dict[str, ResultSummary] = {}
        self._unselected: list[str | None] = []
        self._marks: dict[str, Sequence[Bug]] = {}
        self._results: dict[str, Result] = {}
        self._reruns: Counter[str] = Counter()
        self._code_of_stop: ExitCode | None = None
        self._circumstances = Circumstances()
        self._target: ClusterSummary | None = None
        self._rules = Rules.of()
        self._not_in_release: set[str] = set()
        """The reasons for which a test is skipped on every default cluster of this release."""
        self._baseline: Summary | None = None
        self._summary: Summary | None = None
        if config.pluginmanager.has_plugin("allure_pytest"):
            writer = AllureWriter(config, None if chosen else self._folder.results)
            config.pluginmanager.register(writer, "quota-allure")

    def begin(self, tests: Sequence[tuple[str, str | None, bool, bool, Sequence[Bug]]]) -> None:
        """Before any cluster starts; not called in xdist workers."""
        try:
            self._retire_the_last_run()
            self._folder.prepare(self._alluredir)
        except OSError as error:
            raise BadInput(f"--quota-reports: {self._cannot_write(error)}") from None
        self._started = datetime.now(UTC)
        for name, profile, slow, selected, bugs in tests:
            self._marks[name] = bugs
            if selected:
                self._selected[name] = ResultSummary("not run", profile, slow, _NOT_REACHED)
            elif self._settings.slow or not slow:
                self._unselected.append(profile)

    def name_target(self, target: Target) -> None:
        """Once the cluster is up; not called in xdist workers."""
        if not self._started:  # a test asked for its fixture at run time
            self.begin(())
        cluster, by_default = target.cluster, Rules.of(target.rules.release, target.rules.emulated)
        self._rules = target.rules
        self._not_in_release = {
            str(Lacking(target.capabilities[feature.id], feature.id))
            for feature in Feature
            if feature not in by_default
        }
        self._target = ClusterSummary(
            cluster=cluster.provider,
            context="" if cluster.ours else cluster.connection.context,
            kubernetes=target.version,
            openshift=target.openshift_version,
            capabilities=tuple(sorted(filter(target.has, target.capabilities))),
            lacks=tuple(sorted(name for name in target.capabilities if not target.has(name))),
            stand_ins=tuple(sorted(target.stand_ins)),
        )

    def stopped_by(self, result: Result) -> None:
        failed = result.outcome == "failed"
        self._code_of_stop = ExitCode.TESTS_FAILED if failed else ExitCode.INTERNAL_ERROR
        self._circumstances = self._circumstances._replace(stopped=result.reason)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name, result = report.nodeid, Result.of(report)
        # pytest-rerunfailures numbers a test's attempts, and pytest counts only the last.
        if (attempt := getattr(report, "rerun", 0)) > self._reruns[name]:
            self._reruns[name] = attempt
            self._results.pop(name, None)
        if not result and report.failed and (planned := self._selected.get(name)):
            # Only xdist reports without a result: for a worker that crashed.
            result = Result("error", planned.profile, planned.slow, printable(report.longrepr))
        if result:
            earlier = self._results.get(name)
            self._results[name] = earlier.then(result) if earlier else result
        elif report.failed:
            self._circumstances = self._circumstances._replace(others_failed=True)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """After other plugins have had their say on the exit code, and before the terminal."""
        yield
        if not self._started or (self._selected and not self._target):
            return  # a worker, or a run that never reached its cluster
        gathered = self._gather(self._started, self._status(session))
        self._summary = concluded(gathered, self._circumstances)
        try:
            complete_results(self._allure_results, self._summary)
            self._folder.save(self._summary)
        except OSError as error:
            self._circumstances = self._circumstances._replace(unwritten=self._cannot_write(error))
            self._summary = concluded(gathered, self._circumstances)
            with suppress(OSError):
                write_whole(self._folder.summary, self._summary.as_json())
        session.exitstatus = self._summary.exit_code

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter
    ) -> Generator[None, None, None]:
        yield
        if not (summary := self._summary):
            return
        terminalreporter.section(printable(f"quota: {summary.target or 'no test selected'}"))
        for text, style in (
            *closing_lines(summary, whole=terminalreporter.verbosity > 0),
            *self._about_files(summary),
            *verdict_lines(summary),
        ):
            terminalreporter.write_line(printable(text), **{style: True} if style else {})

    def _status(self, session: pytest.Session) -> int:
        """pytest's exit code. xdist calls every early end an interruption, even that of `-x`."""
        enough = 0 < (session.config.getoption("maxfail") or 0) <= session.testsfailed
        stopped = enough and session.exitstatus == ExitCode.INTERRUPTED
        return self._code_of_stop or (ExitCode.TESTS_FAILED if stopped else session.exitstatus)

    def _gather(self, started: datetime, status: int) -> Summary:
        settings, results = self._settings, self._results
        finished = {name: self._summary_of(name, each) for name, each in results.items()}
        tests = dict(sorted((self._selected | finished).items()))
        latency = Latency.of([seconds for each in results.values() for seconds in each.latencies])
        # A test that asks for its fixture at run time was not in the plan.
        late = {n: [*map(bug_of, r.bugs)] for n, r in results.items() if n not in self._marks}
        bugs = bug_states(self._marks | late, tests, settings.bug)
        baseline = changes = None
        if old := self._baseline:
            new = uncovered(tests, by=old.tests)
            baseline = BaselineSummary(str(settings.baseline), old.started, old.target, new)
            changes = compare(old, tests, latency, slow=settings.slow)
        return Summary(
            tool=f"pytest-quota {version('pytest-quota')}",
            started=started,
            finished=datetime.now(UTC),
            exit_code=int(status),
            allure_results=os.path.relpath(self._allure_results, self._folder.path.resolve()),
            target=self._target,
            latency=latency,
            delays=Latency.by_sort([each.delays for each in results.values()]),
            tolerances=dict(sum((Counter(t.tolerances) for t in tests.values()), Counter[str]())),
            too_often=too_often(each.rates for each in results.values()),
            absent_defects=tuple(self._fixed_unawares(bugs)),
            bugs=bugs,
            required=tuple(dict.fromkeys(settings.require)),
            profiles={
                name: profile_verdict(
                    [test for test in tests.values() if test.profile == name],
                    self._unselected.count(name),
                )
                for name in PROFILES
            },
            baseline=baseline,
            changes=changes,
            unselected=len(self._unselected),
            tests=tests,
        )

    def _fixed_unawares(self, bugs: Mapping[str, BugSummary]) -> Iterator[str]:
        """Defects with no known fix that are absent from a release where nobody has seen them."""
        rules, absent = self._rules, {bug.link for bug in bugs.values() if bug.state == "absent"}
        if rules.release > NEWEST_RUN or rules.is_newer_than_the_model:
            for defect in rules.known_defects:
                if defect.value.link in absent and not defect.value.releases.last:
                    yield defect.id

    def _summary_of(self, name: str, result: Result) -> ResultSummary:
        applies = not (result.reason in self._not_in_release or result.is_for_embedded_only)
        latency = Latency.of(result.latencies)
        return replace(result, latency=latency, reruns=self._reruns[name], applies=applies)

    def _cannot_write(self, error: OSError) -> str:
        return f"cannot write the reports in {self._folder.path}: {error.strerror}"

    def _about_files(self, summary: Summary) -> Iterator[TerminalLine]:
        if self._circumstances.unwritten:
            return
        yield TerminalLine(f"summary: {self._folder.summary}")
        old = self._baseline
        if old and self._replaces_baseline and (lost := uncovered(old.tests, by=summary.tests)):
            kept = self._folder.in_history(old)
            yield TerminalLine(
                f"this summary replaces the baseline, but lacks {counted(lost, 'test')} that ran "
                f"there; the old one is {kept if kept.exists() else self._folder.previous_summary}",
                "yellow",
            )

    def _retire_the_last_run(self) -> None:
        path = self._settings.baseline
        try:
            self._baseline = read_baseline(path) if path else None
        finally:  # a baseline that we refuse stays where the message says it is
            if self._baseline or not self._replaces_baseline:
                self._folder.clear(self._alluredir)
