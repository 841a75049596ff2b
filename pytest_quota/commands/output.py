"""What `check` and `audit` share: a table or JSON, and the exit code."""

import json
import sys
from argparse import ArgumentParser
from typing import Protocol

JSON_VERSION = 1


class Result(Protocol):
    @property
    def ok(self) -> bool: ...


def add_output_option(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", choices=("table", "json"), default="table")


def show(result: Result, output: str) -> int:
    if output == "json":
        content = {"version": JSON_VERSION, "ok": result.ok, **vars(result)}
        print(json.dumps(content, default=vars))
    else:
        encoding = sys.stdout.encoding or "utf-8"
        print(str(result).encode(encoding, "backslashreplace").decode(encoding))
    return 0 if result.ok else 1
