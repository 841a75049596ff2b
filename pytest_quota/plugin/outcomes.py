"""The five outcomes, never blurred: passed, failed, error, skipped and known defect."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from textwrap import shorten

import pytest

from ..errors import ClusterError, ClusterLost, Disagreement, KnownDefect, Lacking, Refused
from ..harness.probe.permissions import Right
from ..harness.record import Record
from ..harness.session.context import TestContext
from ..model.errors import NotModelled
from ..model.manifest import group_kind_of
from ..model.unmet import unmet_in
from ..reporting.result import TEST_CONTEXT, Result
from ..reporting.summary import DefectRef, Outcome
from ..text import printable
from ..waivers import DefectEntry
from .markers import bugs_of, is_conformance, is_slow, profile_of
from .plan import uses_cluster
from .tracebacks import source_lines, trimmed

_DEFECT = pytest.StashKey[DefectRef]()
_HAS_SECRET = pytest.StashKey[set[str]]()
"""It outlasts a rerun, as the captured output of the first run does."""
_PHASE = "quota_phase"
_FAILURES = (AssertionError, Refused, pytest.fail.Exception)
_SELF_EXPLAINING = (*_FAILURES, pytest.skip.Exception, ClusterError, NotModelled)
_LONG = 400
_ANSWERS = re.compile(r"^ *((?:expected|live): .*)", re.MULTILINE)
_MISSING_RIGHT = re.compile(r'cannot (\w+) resource \\?"([\w/]+)\\?" in API group \\?"([\w.-]*)')


class Outcomes:
    """The plugin that gives each test one of them, and its `Result`."""

    def __init__(self, strict: bool, waivers: Sequence[DefectEntry]) -> None:
        self._strict, self._waivers = strict, waivers

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        with self._classifying(item):
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        with self._classifying(item):
            yield
            if TEST_CONTEXT in item.stash:
                item.stash[TEST_CONTEXT].finish()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        test = item.stash.get(TEST_CONTEXT, None)
        record = test.record if test else Record()
        if record.has_secret:
            item.stash[_HAS_SECRET] = record.secret_texts
        if test and call.excinfo:
            call.excinfo = trimmed(call.excinfo.value, has_secret=_HAS_SECRET in item.stash)
        report = yield
        if not (uses_cluster(item) or test) or (report.passed and call.when != "call"):
            return report
        error = call.excinfo.value if call.excinfo else None
        outcome = _outcome(report, error, call.when, _DEFECT in item.stash)
        if outcome == "error" and isinstance(error, ClusterError | NotModelled):
            report.longrepr = f"could not find out: {_reason(report, error)}"
        # pytest and JUnit tell an error from a failure by the phase alone.
        if report.failed and call.when != "teardown":
            report.when = "call" if outcome == "failed" else "setup"
            vars(report)[_PHASE] = call.when
        if outcome == "known defect" and error:
            error = error.__context__  # the difference, which the xfail only names
        phase = "in teardown: " if call.when == "teardown" else ""
        headline, _, details = (phase + _reason(report, error)).strip().partition("\n")
        result = Result(
            outcome=outcome,
            reason=printable(": ".join(filter(None, (headline, _figures(error))))),
            details=details,
            profile=profile_of(item),
            slow=is_slow(item),
            bugs=tuple(bug.link or bug.id for bug in bugs_of(item)),
            category=error.category.value if isinstance(error, Disagreement) else "",
            defect=item.stash.get(_DEFECT, None),
            latencies=tuple(record.latencies),
            delays=record.delays,
            tolerances=dict(record.tolerances),
            rates=record.rates,
            stand_ins=tuple(sorted(record.stand_ins)),
            fatal=isinstance(error, ClusterLost)
            or (isinstance(error, Disagreement) and error.fatal),
        )
        result.attach(report)
        if result.tested_stand_ins:
            label = ("stand-in", ", ".join(result.tested_stand_ins))
            # JUnit reads the last report's properties, and each report copies the item's.
            for properties in (item.user_properties, report.user_properties):
                if label not in properties:
                    properties.append(label)
        if test and report.failed:
            report.sections.append(("quota actions", record.story()))
        return report

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_runtest_makereport")
    def pytest_runtest_makereport_innermost(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Before any other plugin reads the report."""
        report = yield
        if _HAS_SECRET in item.stash:
            report.sections.clear()  # the captured output
            if call.excinfo and report.failed:
                report.longrepr = source_lines(call.excinfo.value, item.stash[_HAS_SECRET])
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> Generator[None, pytest.TestShortLogReport, pytest.TestShortLogReport]:
        category, letter, word = yield
        result = Result.of(report)
        if result and result.outcome == "error" and category == "failed":
            category, letter, word = "error", "E", "ERROR"
        if result and result.tested_stand_ins and isinstance(word, str) and word:
            word = f"{word} (stand-in)"
        return pytest.TestShortLogReport(category, letter, word)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter
    ) -> Generator[None, None, None]:
        """All is counted by now, so an error's heading can name the phase that it was in."""
        for report in terminalreporter.stats.get("error", ()):
            report.when = vars(report).get(_PHASE, report.when)
        yield

    @contextmanager
    def _classifying(self, item: pytest.Item) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            yield
        except Lacking as lack:
            raise _skip(lack) from None
        except (Exception, pytest.fail.Exception) as error:
            test = item.stash.get(TEST_CONTEXT, None)
            if test is None or isinstance(error, pytest.xfail.Exception):
                raise
            gone = test.worker.client.transport.gone
            if gone and isinstance(error, Disagreement):  # the run was stopped, which explains it
                raise gone from None
            if is_conformance(item) and (lacking := _obstacle(error, test)):
                raise _skip(lacking) from None
            excuse = self._known_defect(item, test, error)
            if not excuse and test.worker.target.rules.is_newer_than_the_model:
                _allow_for_newer_release(error, test)
            if excuse:
                item.stash[_DEFECT] = excuse
            if excuse and not self._strict:
                pytest.xfail(f"known defect {excuse.id} ({excuse.link})")
            test.fail()
            raise

    def _known_defect(
        self, item: pytest.Item, test: TestContext, error: BaseException
    ) -> DefectRef | None:
        if isinstance(error, KnownDefect):
            entry = error.defect.value
            return DefectRef(error.defect.id, entry.link, entry.intermittent)
        if not isinstance(error, _FAILURES):
            return None
        for waiver in self._waivers:
            if waiver.covers(item.nodeid, test.worker.target.rules.release, str(error)):
                return DefectRef(waiver.id, waiver.link, bool(waiver.intermittent))
        return None


def _skip(why: Lacking | str) -> BaseException:
    return pytest.skip.Exception(str(why), _use_item_location=True)


def _obstacle(error: BaseException, test: TestContext) -> Lacking | None:
    """What kept a conformance test from its question, if that is not the cluster's quota."""
    if isinstance(error, _FAILURES):
        return None if isinstance(error, Disagreement) else test.record.altered
    if right := _MISSING_RIGHT.search(str(error)):
        verb, resource, group = right.groups()
        return Right(verb, group, resource).lacking()
    return None


def _allow_for_newer_release(error: BaseException, test: TestContext) -> None:
    """Skip what the model cannot know. Any other difference stands, and says what to suspect."""
    __tracebackhide__ = True
    if not isinstance(error, Disagreement | ClusterError | NotModelled):
        return
    rules = test.worker.target.rules
    unmet = dict.fromkeys(
        name
        for step in test.record.steps
        for body in filter(None, (step.body, *step.creates))
        for name in unmet_in(step.group_kind or group_kind_of(body), body, step.subresource, rules)
    )
    if unmet and not isinstance(error, ClusterLost):
        why = f"the model, which ends at {rules.release.modelled}, has not met {', '.join(unmet)}"
        raise _skip(why) from None
    if isinstance(error, Disagreement):
        error.args = (f"{error}\n\nKubernetes {rules.caveat}. They may be out of date.",)


def _reason(report: pytest.TestReport, error: BaseException | None) -> str:
    if error is None:
        return report.longreprtext
    if isinstance(error, NotModelled):
        return f"not supported by pytest-quota: {error}"
    if isinstance(error, _SELF_EXPLAINING) and str(error):
        return str(error).removeprefix("Skipped: ")
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _figures(error: BaseException | None) -> str:
    """What was expected and what was live, on one line."""
    if isinstance(error, AssertionError) and (found := vars(error).get("differences")):
        quota, part, key, expected, live = found[0]
        amounts = ("none" if each is None else each for each in (expected, live))
        more = f", and {len(found) - 1} more" if found[1:] else ""
        return "{} {} {} should be {}, and is {}{}".format(quota, part, key, *amounts, more)
    answers = _ANSWERS.findall(str(error)) if isinstance(error, Disagreement) else ()
    # A long refusal differs in a few of its clauses, which may well be the last.
    clauses = [each.rstrip("]").split(", ") for each in answers]
    shared = set(clauses[0]).intersection(*clauses) if len("".join(answers)) > _LONG else set()
    rest = (", ".join(clause for clause in each if clause not in shared) for each in clauses)
    return "; ".join(
        shorten(each, _LONG // 2) for each in rest
    ) + " (both gave other reasons too)" * bool(shared)


def _outcome(
    report: pytest.TestReport, error: BaseException | None, when: str, excused: bool
) -> Outcome:
    if report.passed:
        return "passed"
    if report.skipped:
        return "known defect" if excused else "skipped"
    asserted = error is None or (isinstance(error, _FAILURES) and when == "call")
    differs = isinstance(error, Disagreement) and when != "teardown"
    return "failed" if asserted or differs else "error"
