"""`pytest-quota report`: the last run as one HTML page."""

import sys
from argparse import ArgumentParser, Namespace

from ..errors import BadInput
from ..reporting.folder import Folder
from ..reporting.page import find_generator, make_page
from ..reporting.summary import Summary
from ..reporting.verdict import read_concluded
from .common import add_options, settings_in


def configure(parser: ArgumentParser) -> None:
    add_options(parser, "reports")


def run(arguments: Namespace) -> int:
    folder = Folder(settings_in(arguments).reports.absolute())
    if not folder.summary.exists():
        raise BadInput(
            f"{folder.path} has no summary.json: no run wrote there, or the last one never "
            "reached its cluster. For another folder, give --quota-reports DIR"
        )
    summary = read_concluded(folder.summary)
    if not (generator := find_generator()):
        print(
            "No HTML page: it takes Node.js (for npx) or an installed `allure`. Install either and "
            f"run `pytest-quota report` again. The verdict is in {folder.summary}"
        )
        return 0
    earlier = []
    for file in folder.earlier_than(summary):
        try:
            earlier.append(Summary.read(file))
        except BadInput as problem:
            print(f"pytest-quota: left out of the history: {problem}", file=sys.stderr)
    try:
        make_page(folder, summary, earlier, generator)
    except OSError as error:
        where = error.filename or folder.path
        raise BadInput(f"cannot make the page: {where}: {error.strerror}") from None
    print(folder.page)
    return 0
