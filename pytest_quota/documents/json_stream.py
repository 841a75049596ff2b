"""JSON objects one after another, as `kubectl` and `jq` print them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .values import LISTS_OF_OBJECTS, TOO_DEEP, Unreadable, is_too_deep, number

_VISIBLE = re.compile(r"\S")
_PAST_SEPARATORS = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder(parse_float=number, parse_constant=number)


def json_documents(text: str) -> Iterator[tuple[int, Any, list[int]]]:
    """Each document, with the line that it starts on and the lines of the objects that it lists."""
    line, start, end = 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise Unreadable(error.lineno, error.msg) from None
        except RecursionError:
            raise Unreadable(line, TOO_DEEP) from None
        except ValueError:
            raise Unreadable(line, "this document holds a number that is out of range") from None
        if is_too_deep(document):
            raise Unreadable(line, TOO_DEEP)
        lists_objects = type(document) is dict and any(map(document.get, LISTS_OF_OBJECTS))
        yield line, document, list(_inner_lines(text, start, line)) if lists_objects else []


def _inner_lines(text: str, start: int, line: int) -> Iterator[int]:
    """The decoder tells no positions, so this steps through a valid object a value at a time."""

    def after_value(at: int) -> int:
        return _next_value(text, _DECODER.raw_decode(text, at)[1])

    at = _next_value(text, start + 1)
    while text[at] != "}":
        key, at = _DECODER.raw_decode(text, at)[0], after_value(at)
        if key in LISTS_OF_OBJECTS and text[at] == "[":
            at = _next_value(text, at + 1)
            while text[at] != "]":
                line += text.count("\n", start, start := at)
                yield line
                at = after_value(at)
            return
        at = after_value(at)


def _next_value(text: str, at: int) -> int:
    found = _PAST_SEPARATORS.search(text, at)
    return found.start() if found else at
