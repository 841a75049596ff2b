"""How a test is named, grouped and categorised in Allure."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from allure_commons.model2 import Label, Parameter, StatusDetails, TestResult
from allure_commons.utils import md5

from ..text import lines, printable
from .bugs import REPLAY, bug_of
from .remarks import OWN_TESTS, counts_text
from .summary import ResultSummary

FRAMEWORK = "pytest-quota"
STATUSES = {
    "passed": "passed",
    "failed": "failed",
    "error": "broken",
    "skipped": "skipped",
    "known defect": "skipped",
    "not run": "unknown",
}
PAGE_STATUSES = STATUSES | {"known defect": "broken"}
"""A bug must not look like a skip. The raw results keep that, since CI plugins gate on them."""
KNOWN_DEFECT = "Known defect: "


class AllureCategory(NamedTuple):
    name: str
    opening: str
    """Allure sorts by message, so each message opens with one of these."""


CATEGORIES = {
    "regression": AllureCategory("Regressions", "Regression"),
    "wrong accounting": AllureCategory("Wrong accounting", "Wrong accounting"),
    "wrong admission": AllureCategory("Wrong admission", "Wrong admission"),
    "slow convergence": AllureCategory("Slow convergence", "Slow convergence"),
    "known defect": AllureCategory("Known defects", "Known defect"),
    "error": AllureCategory("Infrastructure errors", "Could not find out"),
    "failed": AllureCategory("Other failures", "Failed"),
    "skipped": AllureCategory("Skipped", "Skipped"),
    "not run": AllureCategory("Not run", "Not run"),
}


def present(
    allure: TestResult, test_id: str, test: ResultSummary, bugs: Sequence[str] = ()
) -> None:
    """Fill in all that follows from a test's id and outcome. A user's own title and labels stay."""
    file, *classes, _ = test_id.partition("[")[0].split("::")
    allure.name = allure.name or title(test_id, bugs)
    if defect := test.shown_defect:
        unnamed = "" if defect.id in allure.name else f" ({printable(defect.id)})"
        allure.name = f"{KNOWN_DEFECT}{allure.name}{unnamed}"
    allure.name += " (stand-in)" if test.tested_stand_ins else ""
    allure.fullName = printable(test_id)
    allure.testCaseId, allure.historyId = md5(allure.fullName), history_id(test_id)
    allure.status, allure.statusDetails = STATUSES[test.outcome], None
    if test.outcome != "passed":
        allure.statusDetails = StatusDetails(message=message(test))
    if test.tolerances:
        # Excluded, or Allure would take a run that needed others for another test.
        allure.parameters.append(Parameter("tolerances", counts_text(test.tolerances), True))

    group = test.profile or OWN_TESTS
    labels = {
        "parentSuite": group,
        "suite": _topic(file),
        "subSuite": " > ".join(name.removeprefix("Test") for name in classes),
        "epic": group,
        "feature": _topic(file),
        "framework": FRAMEWORK,
        "severity": "critical" if bugs else "minor" if test.slow else "normal",
    }
    own = {label.name for label in allure.labels} - {"framework"}
    allure.labels += [Label(k, printable(v)) for k, v in labels.items() if v and k not in own]
    allure.labels += [Label("tag", f"stand-in: {name}") for name in test.stand_ins]


def title(test_id: str, bugs: Sequence[str] = ()) -> str:
    """With the numbers and ids of its bugs, since Allure's search looks at titles."""
    path, bracket, case = test_id.partition("[")
    file, *_, function = path.split("::") if "::" in path else (path, path)
    words = f"{_words(function)} {bracket}{case}".strip()
    # The innermost marker comes first, and the module's own report should.
    names = (name for bug in map(bug_of, reversed(bugs)) for name in (bug.id, bug.number))
    numbers = ", ".join(dict.fromkeys(name for name in names if name and ":" not in name))
    if function.startswith(REPLAY):
        words = f"{_topic(file)}: {words[0].lower()}{words[1:]}"
        return printable(f"Bug {numbers}. {words}" if numbers else words)
    return printable(f"{words} (bug {numbers})" if numbers else words)


def history_id(test_id: str) -> str:
    """Allure 2 takes any. Allure 3 derives its own from the case's id and parameters, thus."""
    return f"{md5(md5(printable(test_id)))}.{md5('')}"


def category_of(test: ResultSummary) -> AllureCategory:
    kind = "known defect" if test.shown_defect else test.category or test.outcome
    return CATEGORIES.get(kind, CATEGORIES["failed"])


def message(test: ResultSummary) -> str:
    """One line, because Allure wraps it and makes it the title of a group in Categories."""
    return text(f"{category_of(test).opening}: {test.reason}")


def text(message: str) -> str:
    """Allure takes even a spelt-out escape character for the start of a colour."""
    return lines(message.replace("\x1b", "\N{SYMBOL FOR ESCAPE}").split("\n"))


def _topic(file: str) -> str:
    return "Case files" if file.endswith(".yaml") else _words(PurePosixPath(file).stem)


def _words(identifier: str) -> str:
    words = identifier.removeprefix("test_").replace("_", " ").replace("-", " ")
    words = re.sub(r"^the reports ", "the report's ", words)
    return words[:1].upper() + words[1:]
