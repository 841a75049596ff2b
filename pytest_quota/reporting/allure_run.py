"""What Allure is told about the run as a whole."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4
from xml.etree.ElementTree import Element, ElementTree, SubElement

from allure_commons.logger import AllureFileLogger
from allure_commons.model2 import TestResult

from ..text import printable
from .allure_history import milliseconds
from .allure_naming import CATEGORIES, FRAMEWORK, present
from .folder import is_ours
from .remarks import baseline_text, counts_text, verdict_text
from .summary import Summary


def complete_results(folder: Path, summary: Summary) -> None:
    """Mark the regressions, and add the tests that wrote no result, such as those never reached."""
    files = AllureFileLogger(folder)
    written = {result["fullName"] for result in results_of(folder, summary).values()}
    end = milliseconds(summary.finished)
    for name, test in summary.tests.items():
        if printable(name) not in written:
            result = TestResult(uuid=str(uuid4()), start=end, stop=end)
            result.description = "This test left no record of its steps."
            present(result, name, test)
            files.report_result(result)
    if regressions := {printable(each.test): each.change for each in summary.regressions}:
        for file, content in results_of(folder, summary).items():
            if change := regressions.get(content["fullName"]):
                details = content.setdefault("statusDetails", {})
                details["message"] = f"Regression: {change}. {details.get('message', '')}"
                file.write_text(json.dumps(content | {"name": f"Regression: {content['name']}"}))
    in_the_way = any(folder.glob("environment.*")) or (folder / "categories.json").exists()
    if not in_the_way or is_ours(folder / "environment.xml"):
        describe_run(folder, summary)


def results_of(folder: Path, summary: Summary) -> dict[Path, Any]:
    """Those of this run alone. A user's own --alluredir keeps earlier runs and other tests too."""
    found, window = {}, range(milliseconds(summary.started), milliseconds(summary.finished) + 1)
    for file in folder.glob("*-result.json"):
        with suppress(ValueError, LookupError, TypeError):  # not ours, then
            result = json.loads(file.read_bytes())
            ours = {"name": "framework", "value": FRAMEWORK} in result["labels"]
            if ours and int(result["stop"]) in window:
                found[file] = result
    return found


def describe_run(folder: Path, summary: Summary) -> None:
    categories = [
        {"name": name, "messageRegex": rf"^{opening}: [\s\S]*"}
        for name, opening in CATEGORIES.values()
    ]
    (folder / "categories.json").write_text(json.dumps(categories))
    environment = Element("environment")
    for key, value in _environment(summary):
        parameter = SubElement(environment, "parameter")
        for tag, content in (("name", key), ("key", key), ("value", value or "none")):
            SubElement(parameter, tag).text = printable(content)
    ElementTree(environment).write(folder / "environment.xml", "utf-8")


def _environment(summary: Summary) -> Iterator[tuple[str, str]]:
    """A page that someone else makes from these results has the verdict here alone."""
    yield "Result", summary.headline
    yield "Verdict", verdict_text(summary)
    if summary.baseline:
        yield "Baseline", baseline_text(summary)
    if target := summary.target:
        yield "Release", str(target)
        yield "Cluster", target.place
        yield "Stand-ins", ", ".join(target.stand_ins)
        yield "Capabilities", ", ".join(target.capabilities)
        yield "Lacks", ", ".join(target.lacks)
    yield "Tolerances", counts_text(summary.tolerances)
    yield "Tool", summary.tool
