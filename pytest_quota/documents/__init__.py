"""Users' YAML and JSON, read with the meaning that kubectl gives it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..errors import BadInput
from .json_stream import json_documents
from .limits import MOST_BYTES, Unreadable
from .yaml_stream import yaml_documents


class Document(NamedTuple):
    content: Any
    where: str
    """Its file, number and line, for messages."""


def read_documents(path: Path) -> list[Any]:
    """The documents of one file, without the empty ones. Aliases share their anchor's value."""
    return [document.content for document in read_file(path)]


def read_file(path: Path) -> list[Document]:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str) -> list[Document]:
    try:
        found = [(line, each) for line, each in _parse(_text(stream, name)) if each is not None]
    except Unreadable as error:
        raise BadInput(f"{name}, {error}") from None
    return [
        Document(content, f"{name}, document {number} (line {line})")
        for number, (line, content) in enumerate(found, 1)
    ]


def _text(stream: BinaryIO, name: str) -> str:
    data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise BadInput(f"{name} is larger than {MOST_BYTES >> 20} MiB")
    # Files joined by `cat` keep their byte-order marks.
    return data.decode(json.detect_encoding(data), "replace").replace("\n\ufeff", "\n")


def _parse(text: str) -> list[tuple[int, Any]]:
    if not re.match(r"\s*\{", text) or "\n---" in text:
        return list(yaml_documents(text))
    try:
        return list(json_documents(text))
    except Unreadable:
        with suppress(Unreadable):  # YAML's flow style starts with a brace too
            return list(yaml_documents(text))
        raise
