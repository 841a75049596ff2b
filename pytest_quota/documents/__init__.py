"""Users' YAML and JSON, read with the meaning that kubectl gives it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..errors import BadInput
from .json_stream import json_documents
from .values import MOST_BYTES, Unreadable
from .yaml_stream import yaml_documents

_TOO_LARGE = f"is larger than {MOST_BYTES >> 20} MiB"


@dataclass(frozen=True, slots=True)
class Position:
    text: str
    """For messages, such as `app.yaml, document 2 (line 7)`."""
    file: str = ""
    """Empty where there is no file to point at, as with standard input."""
    line: int = 1

    def __str__(self) -> str:
        return self.text


class Document(NamedTuple):
    content: Any
    where: Position
    inner_lines: Sequence[int] = ()
    """Where each object starts that it holds, if it is a List or a Template."""
    template: str = ""
    """The chart's file that it was rendered from, as Helm's `# Source:` comment names it."""

    def inner(self, field: str) -> Iterator["Document"]:
        lines = iter(self.inner_lines)
        for index, content in enumerate(self.content.get(field) or ()):
            text, line = f"{self.where}, {field}[{index}]", next(lines, self.where.line)
            yield Document(content, Position(text, self.where.file, line), (), self.template)


def read_documents(path: Path) -> list[Any]:
    """The documents of one file, without the empty ones. Aliases share their anchor's value."""
    return [document.content for document in read_file(path)]


def read_file(path: Path) -> list[Document]:
    return documents_of(read_text(path), str(path), file=str(path))


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise BadInput(f"{path} {_TOO_LARGE}")
        with path.open("rb") as stream:
            return stream_text(stream, str(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str) -> list[Document]:
    return documents_of(stream_text(stream, name), name, file="")


def documents_of(text: str, name: str, file: str) -> list[Document]:
    try:
        found = [each for each in _parse(text) if each[1] is not None]
    except Unreadable as error:
        raise BadInput(f"{name}, {error}") from None
    documents, comments = [], list(_source_comments(text))[::-1]
    for number, (line, content, inner_lines) in enumerate(found, 1):
        template = ""
        while comments and comments[-1][0] < line:
            template = comments.pop()[1]
        where = Position(f"{name}, document {number} (line {line})", file, line)
        documents.append(Document(content, where, inner_lines, template))
    return documents


def _source_comments(text: str) -> Iterator[tuple[int, str]]:
    line, start = 2, 0
    for found in re.finditer(r"---\r?\n# Source: ([^\r\n]+)", text):
        line += text.count("\n", start, start := found.start())
        yield line, found[1]


def stream_text(stream: BinaryIO, name: str) -> str:
    data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise BadInput(f"{name} {_TOO_LARGE}")
    # Files joined by `cat` keep their byte-order marks.
    return data.decode(json.detect_encoding(data), "replace").replace("\n\ufeff", "\n")


def _parse(text: str) -> list[tuple[int, Any, Sequence[int]]]:
    if not re.match(r"\s*\{", text) or "\n---" in text:
        return list(yaml_documents(text))
    try:
        return list(json_documents(text))
    except Unreadable:
        with suppress(Unreadable):  # YAML's flow style starts with a brace too
            return list(yaml_documents(text))
        raise
