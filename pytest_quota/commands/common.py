"""What the commands share: pytest's own options, a table or JSON, and the exit code."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Protocol

from ..config.settings import OPTIONS, Settings

JSON_VERSION = 1
TROUBLE = 2
CONTEXT = ("kube_context", "kubeconfig")
EMBEDDED = ("kube_version", "binaries", "mirror", "api_servers")
NAMESPACE_METADATA = ("namespace_label", "namespace_annotation")


class Showable(Protocol):
    @property
    def ok(self) -> bool: ...


def add_options(parser: ArgumentParser, *names: str, **changes: Any) -> None:
    """These fields of `Settings`, so that each has one name in every command."""
    for name in names:
        arguments: dict[str, Any] = {"dest": name, **OPTIONS[name].arguments, **changes}
        parser.add_argument(OPTIONS[name].flag, **arguments)


def add_release_option(parser: ArgumentParser, text: str) -> None:
    """For the commands that start no cluster. Users' CI jobs spell it without the prefix too."""
    parser.add_argument(
        OPTIONS["kube_version"].flag,
        "--kube-version",
        dest="kube_version",
        metavar="VERSION",
        help=text,
    )


def settings_in(arguments: Namespace) -> Settings:
    given = {each.name: getattr(arguments, each.name, None) for each in fields(Settings)}
    return Settings(**{name: value for name, value in given.items() if value is not None})


def add_output_option(parser: ArgumentParser, *others: str) -> None:
    parser.add_argument("-o", "--output", choices=("table", "json", *others), default="table")


def show(result: Showable, output: str, render: Callable[[Any], str] | None = None) -> int:
    """`render` writes an output other than those two."""
    if output == "json":
        content = {"version": JSON_VERSION, "ok": result.ok, **vars(result)}
        print(json.dumps(content, default=vars))
    else:
        print((render or str)(result))
    return 0 if result.ok else 1
