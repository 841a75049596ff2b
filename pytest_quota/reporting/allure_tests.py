"""Each test's Allure result. allure-pytest opens it, and the record of the test fills it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any
from uuid import uuid4

import allure_commons
import pytest
from allure_commons.logger import AllureFileLogger
from allure_commons.model2 import Attachment, Label, Link, Parameter, TestResult, TestStepResult
from allure_commons.types import AttachmentType
from allure_pytest.listener import AllureListener
from allure_pytest.utils import allure_labels, get_status
from pluggy import HookimplMarker

from ..config.options import PROFILES
from ..errors import KnownDefect, Refused
from ..harness.record import Record, Step
from ..judge.saved import as_json
from ..shipped import shipped
from ..text import lines, printable
from .allure_naming import message, present, text
from .bugs import bug_of
from .chart import Symptom, timeline
from .remarks import explained
from .reproducer.bodies import manifests
from .reproducer.script import script
from .result import TEST_CONTEXT, Result

_allure_hook: HookimplMarker = allure_commons.hookimpl
_REPLACED = ("host", "framework", "parentSuite", "suite", "subSuite")
_CAPTURED = ("log", "stdout", "stderr")
_SUITES = shipped("suites")
_TABLE = re.compile(r"^--+( |$)", re.MULTILINE)


class AllureWriter:
    """A plugin of both pytest and Allure. Without a folder, the user's --alluredir does the I/O.

    A full disk must not end the run. At its end, what is missing is retried and reported.
    """

    def __init__(self, config: pytest.Config, folder: Path | None) -> None:
        self._config, self._folder = config, folder
        self._files: Any = None
        self._listening = False
        self._item: pytest.Item | None = None
        self._result: Result | None = None
        self._trace, self._symptom = "", Symptom(0)
        self._error: BaseException | None = None
        self._attached: dict[str, str | bytes] = {}
        """Held back until the test proves to be ours: the output of others is not our business."""

    def pytest_runtest_logstart(self) -> None:
        """Not sooner: a run may learn that it uses a cluster in the middle of a test."""
        if self._listening:
            return
        self._listening = True
        self._tell_allure_of(self)
        if self._folder:
            with suppress(OSError):
                self._files = AllureFileLogger(self._folder)
            self._config.pluginmanager.register(listener := AllureListener(self._config))
            self._tell_allure_of(listener)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.when == "setup":
            self._item, self._result, self._trace = item, None, ""
        if call.excinfo and not self._trace:
            self._error = call.excinfo.value
            if isinstance(self._error, pytest.xfail.Exception):  # which only names the known defect
                self._error = self._error.__context__ or self._error
            self._symptom = _symptom(self._error, call.stop)
            # Places only: pytest's own traceback shows arguments, which may be a Secret's values.
            frames = call.excinfo.traceback.cut(path=item.path).filter(call.excinfo)
            self._trace = lines(
                f"{Path(frame.path).name}:{frame.lineno + 1} in {frame.name}" for frame in frames
            )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := Result.of(report):
            self._result = self._result.then(result) if self._result else result

    @_allure_hook(tryfirst=True)
    def report_result(self, result: TestResult) -> None:
        if self._item and self._result:
            self._fill(result, self._item, self._result)
            if self._files:
                with suppress(OSError):
                    for file_name, body in self._attached.items():
                        self._files.report_attached_data(body, file_name)
                    self._files.report_result(result)
        self._item, self._error, self._attached = None, None, {}

    @_allure_hook(tryfirst=True)
    def report_container(self, container: Any) -> None:
        """Most would only name a fixture, at a file for each."""
        stages = (*container.befores, *container.afters)
        self._withhold_from(stages)
        if self._files and any(stage.steps or stage.attachments for stage in stages):
            with suppress(OSError):
                self._files.report_container(container)

    @_allure_hook
    def report_attached_data(self, body: str | bytes, file_name: str) -> None:
        self._attached[file_name] = body

    @_allure_hook
    def report_attached_file(self, source: str, file_name: str) -> None:
        self._attached[file_name] = Path(source).read_bytes()

    def _withhold_from(self, steps: Iterable[Any]) -> None:
        """A test's own steps and fixtures keep their arguments and the text of their errors."""
        test = self._item.stash.get(TEST_CONTEXT, None) if self._item else None
        for step in steps if test and test.record.has_secret else ():
            step.statusDetails, step.parameters = None, []
            self._withhold_from(step.steps)

    def _tell_allure_of(self, plugin: object) -> None:
        allure_commons.plugin_manager.register(plugin)
        self._config.add_cleanup(lambda: allure_commons.plugin_manager.unregister(plugin))

    def _fill(self, allure: TestResult, item: pytest.Item, result: Result) -> None:
        if allure.name == item.name:
            allure.name = None
        allure.parameters = []  # the title names the case, and its values may be a Secret's
        allure.labels = [label for label in allure.labels if not _is_noise(label, item)]
        allure.links += _links([*result.bugs, *([result.defect.link] if result.defect else [])])
        present(allure, item.nodeid, result, result.bugs)
        test = item.stash.get(TEST_CONTEXT, None)
        allure.descriptionHtml = _description(allure, result, test.record.story() if test else "")
        allure.description = None
        if result.outcome in ("failed", "error"):
            allure.statusDetails.trace = self._trace

        own = [_step(step, allure.status) for step in test.record.steps] if test else []
        self._withhold_from(allure.steps)
        allure.steps = sorted([*allure.steps, *own], key=lambda step: step.start)
        if result.outcome in ("passed", "skipped"):
            # Nobody opens its captured output, and each is a file to write and to embed.
            for each in [
                each for each in allure.attachments if self._files and each.name in _CAPTURED
            ]:
                allure.attachments.remove(each)
                self._attached.pop(each.source, None)
            return
        if not any(step.status == allure.status for step in allure.steps):
            # The test's own assertion, or whatever else went wrong between two actions.
            ending = TestStepResult(name=message(result), status=allure.status)
            ending.start = ending.stop = allure.stop
            allure.steps.append(ending)
        if test:
            # The record lacks what that client wrote, so a script would expect wrong figures.
            whole, run_id = not test.record.has_own_client, test.worker.target.run_id
            commands = script(test.record, item.nodeid, self._error, run_id) if whole else ""
            allure.attachments += _evidence(test.record, self._symptom, commands)


def _symptom(error: BaseException, ended: float) -> Symptom:
    if isinstance(error, AssertionError) and hasattr(error, "differences"):
        return Symptom(vars(error).get("at", ended), error.differences)
    return Symptom(ended)


def _is_noise(label: Label, item: pytest.Item) -> bool:
    """allure-pytest's own guesses, and the markers that only steer a run."""
    if (label.name, label.value) in allure_labels(item):
        return False
    if label.name == "tag":
        return label.value in PROFILES or item.path.is_relative_to(_SUITES)
    return label.name in _REPLACED


def _description(allure: TestResult, result: Result, story: str) -> str:
    """The rest of the message, what the bug was, the docstring, and the terms that these use."""
    details = text(result.details.strip("\n")).split("\n\n")
    bugs = (bug for bug in map(bug_of, reversed(result.bugs)) if bug.title)
    about = [f"Bug {bug.id}: {bug.title}. {bug.story}" for bug in bugs]
    own = [" ".join(each.split()) for each in (allure.description or "").split("\n\n")]
    used = (
        allure.name,
        result.reason + result.details,
        story,
        any(details) and "model",
        result.stand_ins and "stand-in",
        result.tolerances and "tolerance",
    )
    return "".join(
        (
            *(_tagged("pre" if _TABLE.search(each) else "p", each) for each in (*details, *about)),
            allure.descriptionHtml or "".join(_tagged("p", each) for each in own),
            _tagged("em", " ".join(explained(*used))),
        )
    )


def _tagged(tag: str, content: str) -> str:
    return content and f"<{tag}>{escape(content)}</{tag}>"


def _links(urls: Iterable[str]) -> list[Link]:
    web = (url for url in dict.fromkeys(urls) if url.startswith(("https://", "http://")))
    return [Link("issue", url, url.partition("://")[2]) for url in web]


def _step(step: Step, status_of_test: str) -> TestStepResult:
    facts = [
        ("answer", step.answer),
        ("settled in", "" if step.latency is None else f"{step.latency * 1000:.0f} ms"),
        *((f"note {number}", note) for number, note in enumerate(step.notes, 1)),
    ]
    # A refusal is what the model expected too.
    error = None if isinstance(step.error, Refused) else step.error
    excused = isinstance(error, KnownDefect) and status_of_test != "failed"
    return TestStepResult(
        name=printable(step.title),
        status="skipped" if excused else get_status(error),
        parameters=[Parameter(name, printable(value)) for name, value in facts if value],
        start=round(step.started * 1000),
        stop=round(step.ended * 1000),
    )


def _evidence(record: Record, symptom: Symptom, commands: str) -> Iterator[Attachment]:
    for name, kind, body in (
        ("Status timeline", AttachmentType.SVG, timeline(record, symptom)),
        ("Manifests", AttachmentType.YAML, manifests(record)),
        ("Events", AttachmentType.TEXT, text("\n".join(record.events))),
        ("Reproduce with kubectl", AttachmentType.TEXT, commands),
        (
            "history.json",
            AttachmentType.JSON,
            as_json(record.histories) if record.histories else "",
        ),
    ):
        if body:
            file_name = f"{uuid4()}-attachment.{kind.extension}"
            allure_commons.plugin_manager.hook.report_attached_data(body=body, file_name=file_name)
            yield Attachment(name, file_name, kind.mime_type)
