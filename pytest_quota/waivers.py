"""The waiver file: a user's own known defects, and what they accept of `check`'s findings."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError

from .documents import read_documents
from .errors import BadInput
from .model.release import Release, Span

VERSION = 1
_LISTS = {
    "defects": ("defect", "id, link, tests and symptom"),
    "accepted": ("accepted item", "rule, subject and reason"),
}


def _pattern(written: str) -> re.Pattern[str]:
    """Only `*` is special, since ids are full of brackets."""
    return re.compile(".*".join(map(re.escape, written.split("*"))))


def _text(written: object) -> str:
    if type(written) not in (str, int) or not str(written).strip():
        raise ValueError("it must be given, as text")
    return str(written).strip()


def _minor(written: object) -> int | None:
    if written is None:
        return None
    if not isinstance(written, str):
        raise ValueError('put the release in quotes, as in "1.30", or YAML reads it as 1.3')
    return Release.parse(written).minor


_Text = Annotated[str, BeforeValidator(_text)]
_Minor = Annotated[int | None, BeforeValidator(_minor)]


class DefectEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: _Text
    link: _Text
    tests: _Text
    symptom: _Text
    first: _Minor = Field(None, alias="from")
    last: _Minor = Field(None, alias="to")
    intermittent: StrictBool | None = None

    def names(self, test: str) -> bool:
        return bool(_pattern(self.tests).search(test))

    def covers(self, test: str, release: Release, message: str) -> bool:
        """As with the built-in ones, a failure with any other symptom stays a failure."""
        is_named = self.names(test) and Span(self.first, self.last).covers(release)
        return is_named and " ".join(self.symptom.split()) in " ".join(message.split())


class AcceptedEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rule: _Text
    subject: _Text
    reason: _Text
    symptom: _Text = ""

    def covers(self, rule: str, subject: str, text: str) -> bool:
        is_named = rule == self.rule and bool(_pattern(self.subject).fullmatch(subject))
        return is_named and " ".join(self.symptom.split()) in " ".join(text.split())


class WaiverFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    defects: list[DefectEntry] | None = None
    accepted: list[AcceptedEntry] | None = None


def read_waiver_file(path: Path) -> WaiverFile:
    match read_documents(path):
        case [{"version": int(version)}] if version > VERSION:
            raise BadInput(f"{path}: version {version} needs a newer pytest-quota")
        case [{"version": _} as document]:
            try:
                return WaiverFile.model_validate(document)
            except ValidationError as error:
                raise BadInput(f"{path}: {_first_problem(error)}") from None
    raise BadInput(
        f"{path}: expected one document with `version: {VERSION}` and `defects` or `accepted`"
    )


def read_waivers(path: Path | None) -> list[DefectEntry]:
    return (path and read_waiver_file(path).defects) or []


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    path, where = list(problem["loc"]), ""
    if len(path) > 1:
        noun, fields = _LISTS[str(path[0])]
        path, where = path[2:], f"{noun} {int(path[1]) + 1}: "
        if not path:
            return f"{where}expected the fields {fields}"
    if problem["type"] == "extra_forbidden":
        return f"{where}unknown field {path[0]!r}"
    return f"{where}`{path[0]}`: {problem['msg'].removeprefix('Value error, ')}"
