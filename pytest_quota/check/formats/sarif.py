"""SARIF 2.1.0, which code-scanning services read."""

import json
from importlib.metadata import version
from urllib.parse import quote

from ...text import printable
from ..finding import RULES, Finding, Report, message_of, path_of

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_HELP = "The message of each result gives its figures, and what would cure or settle it."
# In a message, square brackets would make a link and braces a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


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
    path = path_of(finding)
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
