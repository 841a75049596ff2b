"""YAML to JSON's values, straight from libyaml's events.

PyYAML's own loaders read scalars differently from kubectl, know no limits and take thrice as long.
"""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any

import yaml

from .values import DEEPEST, LISTS_OF_OBJECTS, TOO_DEEP, Scalar, Unreadable, is_too_deep, plain

MOST_ALIASED = 1_000_000
"""How many values the aliases of one file may stand for."""
_STANDARD = "tag:yaml.org,2002:"
_TYPED = {_STANDARD + name for name in ("null", "bool", "int", "float")}


def yaml_documents(text: str) -> Iterator[tuple[int, Any, list[int]]]:
    """Each document, with the line that it starts on and the lines of the objects that it lists."""
    try:
        yield from _Builder(text).documents()
    except yaml.MarkedYAMLError as error:
        # Never the error's own text: that quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unreadable(line, f"{error.problem} {error.context or ''}".strip()) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise Unreadable(line, error.reason) from None


class _Builder:
    def __init__(self, text: str) -> None:
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._scalars: dict[str, Scalar] = {}  # saves time, and memory: equal keys are shared
        self._values = self._aliased = 0
        self._inner_lines: list[int] = []

    def documents(self) -> Iterator[tuple[int, Any, list[int]]]:
        while event := self._next():
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                first, self._inner_lines = self._next(), []
                line, document = first.start_mark.line + 1, self._value(first, 1)
                if self._anchors and is_too_deep(document):
                    raise Unreadable(line, TOO_DEEP)
                yield line, document, self._inner_lines

    def _value(self, event: Any, depth: int, lists_objects: bool = False) -> Any:
        kind, before = type(event), self._values
        self._values += 1
        try:
            if kind is yaml.ScalarEvent:
                value: Any = self._scalar(event)
            elif kind is yaml.AliasEvent:
                return self._alias(event.anchor)
            elif depth > DEEPEST:
                raise ValueError(TOO_DEEP)
            elif kind is yaml.MappingStartEvent:
                value = self._mapping(depth + 1)
            else:
                value = []
                while type(item := self._next()) is not yaml.SequenceEndEvent:
                    if lists_objects:
                        self._inner_lines.append(item.start_mark.line + 1)
                    value.append(self._value(item, depth + 1))
        except ValueError as error:
            raise Unreadable(event.start_mark.line + 1, str(error)) from None
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _scalar(self, event: Any) -> Scalar:
        text: str = event.value
        if event.tag:
            if event.tag == _STANDARD + "binary":
                return b64decode(text).decode(errors="replace")
            return plain(text) if event.tag in _TYPED else text
        if event.style:
            return text
        if text not in self._scalars:
            self._scalars[text] = plain(text)
        return self._scalars[text]

    def _alias(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise ValueError("an alias names no anchor that ends before it in this document")
        value, size = self._anchors[anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MOST_ALIASED:
            raise ValueError(f"aliases expand to more than {MOST_ALIASED:,} values")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        """As in kubectl, whatever comes last wins, be it a repeated key or a merge."""
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            value = self._value(self._next(), depth, depth == 2 and key in LISTS_OF_OBJECTS)
            if key == "<<" and not getattr(event, "style", None):
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise Unreadable(event.start_mark.line + 1, "only mappings can be merged")
                    mapping.update(source)
            else:
                mapping[key if type(key) is str else _as_key(key)] = value
        return mapping


def _as_key(value: object) -> str:
    if value is None or isinstance(value, dict | list):
        why = "a key must be text"
        raise ValueError(f"{why} (is this a template?)" if isinstance(value, dict) else why)
    return str(value).lower() if isinstance(value, bool) else str(value)
