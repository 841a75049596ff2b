"""`pytest-quota judge FILE`: judge the saved history of a failed test again, with no cluster."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import BadInput
from ..judge.fold import replayed
from ..judge.saved import from_json
from ..judge.standing import DIFFERS, standing
from ..judge.tables import difference_table
from ..model.errors import NotModelled
from ..text import lines, paragraphs


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a failed test's history.json")


def run(arguments: Namespace) -> int:
    try:
        histories = from_json(arguments.file.read_bytes())
        standings = [(each.namespace, [*map(standing, replayed(each))]) for each in histories]
    except OSError as error:
        raise BadInput(f"cannot read {arguments.file}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, NotModelled) as error:
        raise BadInput(f"{arguments.file} is not a test's history: {error}") from None
    code = 0
    for namespace, found in standings:
        # Whatever the last episode still awaits, the harness has waited for in vain.
        differences = (*found[-1].awaited, *found[-1].stale)
        text = paragraphs(DIFFERS, difference_table(differences)) if differences else ""
        if wrong := next((each for episode in found for each in episode.violations), None):
            table = difference_table(wrong.differences) if wrong.differences else ""
            text = paragraphs(wrong.headline, table, wrong.why)
        causes = sorted({each.cause.id for episode in found for each in episode.excuses})
        forgiven = f"forgiven: {', '.join(causes)}" if causes else ""
        told = paragraphs(f"{namespace}: {text or 'all is explained'}", forgiven)
        print(lines(told.splitlines()))
        code |= bool(text)
    return code
