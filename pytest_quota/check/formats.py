"""Findings, in the formats that CI systems read."""

import json
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..text import lines, printable
from .finding import RULES, Finding, Report, message_of

_IN_MESSAGES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_MESSAGE = str.maketrans(_IN_MESSAGES)
_PROPERTY = str.maketrans(_IN_MESSAGES | {":": "%3A", ",": "%2C"})
_TITLE = "pytest-quota check"
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_HELP = "The message of each result gives its figures, and what would cure or settle it."
# In a SARIF message, square brackets would make a link and braces a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def as_annotations(report: Report) -> str:
    """GitHub Actions' workflow commands. Every line is one, as it would obey one in plain text."""
    commands = []
    for finding in report.findings:
        place = {"file": _path_of(finding).as_posix(), "line": finding.line} if finding.file else {}
        commands.append(_command("error", message_of(finding), **place, title=finding.rule))
    commands += [_command("notice", printable(note), title="note") for note in report.notes]
    return "\n".join([*commands, _command("notice", report.summary, title=_TITLE)])


def _command(name: str, message: str, **properties: object) -> str:
    written = (f"{key}={printable(each).translate(_PROPERTY)}" for key, each in properties.items())
    return f"::{name} {','.join(written)}::{message.translate(_MESSAGE)}"


def as_junit(report: Report) -> str:
    """A failed case for each finding, and a passed one for each other object."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=_TITLE, errors="0", skipped="0")
    for finding in report.findings:
        name = printable(f"{finding.subject}: {finding.rule}".removeprefix(": "))
        case = SubElement(suite, "testcase", classname=_TITLE, name=name)
        if finding.file:
            case.attrib |= {"file": printable(_path_of(finding)), "line": str(finding.line)}
        message = message_of(finding)
        headline = message.partition("\n")[0]
        SubElement(case, "failure", type=finding.rule, message=headline).text = message
    failed = {finding.subject for finding in report.findings}
    for title in dict.fromkeys(each for each in report.checked if each not in failed):
        SubElement(suite, "testcase", classname=_TITLE, name=printable(title))
    suite.attrib |= {"tests": str(len(suite)), "failures": str(len(report.findings))}
    SubElement(suite, "system-out").text = lines(f"note: {note}" for note in report.notes)
    indent(root)
    return str(tostring(root, "us-ascii", xml_declaration=True), "ascii")


def as_sarif(report: Report) -> str:
    rules = [_rule(rule, text) for rule, text in RULES.items()]
    driver = {"name": "pytest-quota", "version": version("pytest-quota"), "rules": rules}
    notes = [{"level": "note", "message": _message(printable(note))} for note in report.notes]
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [_result(finding) for finding in report.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1)


def _rule(rule: str, text: str) -> dict[str, object]:
    """GitHub's code scanning asks for all three texts."""
    texts = {"shortDescription": text, "fullDescription": text, "help": f"{text} {_HELP}"}
    return {"id": rule} | {key: _message(each) for key, each in texts.items()}


def _result(finding: Finding) -> dict[str, object]:
    path = _path_of(finding)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    # GitHub refuses a whole upload in which one result has no file.
    physical = {
        "artifactLocation": {"uri": uri if finding.file else "-"},
        "region": {"startLine": finding.line or 1},
    }
    return {
        "ruleId": finding.rule,
        "level": "error",
        "message": _message(message_of(finding)),
        "locations": [{"physicalLocation": physical}],
    }


def _message(text: str) -> dict[str, str]:
    return {"text": text.translate(_ESCAPES)}


def _path_of(finding: Finding) -> Path:
    """From the working directory if it lies within, as CI systems match paths to the checkout."""
    path, here = Path(finding.file).resolve(), Path.cwd().resolve()
    return path.relative_to(here) if path.is_relative_to(here) else path


FORMATS = {"sarif": as_sarif, "junit": as_junit, "github": as_annotations}
