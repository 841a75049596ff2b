"""The panel that opens the page: the headline, the bugs, and then what needs attention."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from ..text import counted, printable
from . import remarks
from .allure_naming import KNOWN_DEFECT, message, title
from .summary import Summary
from .terms import explained
from .verdict import headline_of

# Allure gives each result an id of its own, and embeds the result under that name.
_EMBEDDED = re.compile(r"""d\(["']data/test-(?:cases|results)/[^"']+["'],\s*["']([^"']*)["']\)""")


class Mention(NamedTuple):
    test: str
    title: str
    link: str
    """Empty for a test that is not in this run."""
    detail: str


def overview(summary: Summary, allure_page: str) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=printable)
    template = files(__package__).joinpath("overview.html").read_text("utf-8")
    pages = _pages(allure_page)

    def mention(test: str, detail: str) -> Mention:
        return Mention(test, *pages.get(printable(test), (title(test), "")), detail)

    sections = [
        (heading, [mention(*each) for each in tests])
        for heading, tests in _sections(summary)
        if tests
    ]
    return environment.from_string(template).render(
        summary=summary,
        headline=headline_of(summary),
        sections=sections,
        say=remarks,
        mention=mention,
        explained=explained,
        known_defect=KNOWN_DEFECT,
    )


def _sections(summary: Summary) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    tests, regressed = summary.tests.items(), {change.test for change in summary.regressions}
    changes = [
        (each.test, ": ".join(filter(None, (each.change, each.detail))))
        for each in summary.changes or ()
    ]
    yield "Regressions", changes[: len(summary.regressions)]
    yield (
        "Other failures and errors" if regressed else "Failures and errors",
        [
            (n, message(t))
            for n, t in tests
            if t.outcome in ("failed", "error") and n not in regressed
        ],
    )
    yield "Other changes since the baseline", changes[len(summary.regressions) :]
    yield (
        "Tests that were rerun",
        [(n, f"{t.outcome} after {counted(t.reruns, 'rerun')}") for n, t in tests if t.reruns],
    )
    yield (
        "Tests that needed a tolerance",
        [(n, remarks.counts_text(t.tolerances)) for n, t in tests if t.tolerances],
    )


def _pages(allure_page: str) -> dict[str, tuple[str, str]]:
    """The title and the address of each test's last attempt."""
    results = (json.loads(b64decode(each)) for each in _EMBEDDED.findall(allure_page))
    return {
        result["fullName"]: (
            result["name"].removeprefix("Regression: "),
            f"#testresult/{result['uid']}",
        )
        for result in sorted(results, key=lambda result: not result.get("retry"))
    }
