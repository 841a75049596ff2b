"""JSON objects one after another, as `kubectl` and `jq` print them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .limits import TOO_DEEP, Unreadable, is_too_deep
from .scalars import number

_VISIBLE = re.compile(r"\S")
_DECODER = json.JSONDecoder(parse_float=number, parse_constant=number)


def json_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each document, with the line that it starts on."""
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
        yield line, document
