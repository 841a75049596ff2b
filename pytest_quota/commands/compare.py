"""`pytest-quota compare A B`: two runs side by side, with no cluster at hand."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import BadInput
from ..reporting.comparison import RunComparison
from ..reporting.folder import Folder
from ..reporting.summary import Summary
from ..reporting.verdict import read_concluded
from .common import add_output_option, show


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", type=Path, help="a summary.json, or its reports folder")
    parser.add_argument("b", metavar="B", type=Path, help="another, which is judged against A")
    add_output_option(parser)


def run(arguments: Namespace) -> int:
    return show(RunComparison.of(_read(arguments.a), _read(arguments.b)), arguments.output)


def _read(path: Path) -> Summary:
    summary = read_concluded(Folder(path).summary if path.is_dir() else path)
    if not any(test.ran for test in summary.tests.values()):
        raise BadInput(f"no test ran in {path}, so there is nothing to compare")
    return summary
