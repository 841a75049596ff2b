"""The panel that opens the page: the headline, the bugs, and then what needs attention."""

import json
import re
from base64 import b64decode
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from ..text import printable
from . import remarks
from .allure_naming import KNOWN_DEFECT, message
from .summary import Summary

# Allure gives each result an id of its own, and embeds the result under that name.
_EMBEDDED = re.compile(r"""d\(["']data/test-(?:cases|results)/[^"']+["'],\s*["']([^"']*)["']\)""")


def overview(summary: Summary, allure_page: str) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=printable)
    template = files(__package__).joinpath("overview.html").read_text("utf-8")
    pages = _pages(allure_page)  # a test that is not in this run has none
    return environment.from_string(template).render(
        summary=summary,
        sections=_sections(summary),
        say=remarks,
        page_of=lambda test: pages.get(printable(test), (test, "")),
        known_defect=KNOWN_DEFECT,
    )


def _sections(summary: Summary) -> dict[str, list[tuple[str, str]]]:
    """By heading, tests and what to say of each."""
    regressed = [change.test for change in summary.regressions]
    changes = [
        (each.test, ": ".join(filter(None, (each.change, each.detail))))
        for each in summary.changes or ()
    ]
    failures = [
        (name, message(test))
        for name, test in summary.tests.items()
        if test.outcome in ("failed", "error") and name not in regressed
    ]
    return {
        "Regressions": changes[: len(regressed)],
        "Other failures and errors" if regressed else "Failures and errors": failures,
        "Other changes since the baseline": changes[len(regressed) :],
        "Tests that were rerun": remarks.reruns(summary),
        "Tests that needed a tolerance": remarks.tolerated(summary),
    }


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
