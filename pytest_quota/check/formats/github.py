"""GitHub Actions' workflow commands, which it shows beside the lines of a pull request."""

from ...text import printable
from ..finding import Report, message_of, path_of

_IN_MESSAGES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_MESSAGE = str.maketrans(_IN_MESSAGES)
_PROPERTY = str.maketrans(_IN_MESSAGES | {":": "%3A", ",": "%2C"})


def as_annotations(report: Report) -> str:
    """Every line is a command, as the runner would also obey one in a line of plain output."""
    commands = []
    for finding in report.findings:
        place = {"file": path_of(finding).as_posix(), "line": finding.line} if finding.file else {}
        commands.append(_command("error", message_of(finding), **place, title=finding.rule))
    commands += [_command("notice", printable(note), title="note") for note in report.notes]
    return "\n".join([*commands, _command("notice", report.summary, title="pytest-quota check")])


def _command(name: str, message: str, **properties: object) -> str:
    written = (
        f"{key}={printable(value).translate(_PROPERTY)}" for key, value in properties.items()
    )
    return f"::{name} {','.join(written)}::{message.translate(_MESSAGE)}"
