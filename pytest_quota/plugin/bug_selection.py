"""`--quota-bug`: the tests of some bugs, and no others."""

from collections.abc import Collection, Sequence
from itertools import product

import pytest

from ..errors import BadInput
from ..reporting.bugs import KNOWN, Bug
from ..text import printable
from ..waivers import read_waivers
from .configuration import settings_of
from .markers import bugs_of
from .plan import Plan, uses_cluster


def tests_of(
    asked: Collection[str], items: Sequence[pytest.Item], config: pytest.Config
) -> list[pytest.Item]:
    """A waiver's id stands for the tests that it covers."""
    try:
        waivers = read_waivers(settings_of(config).known_defects)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    items = list(filter(uses_cluster, items))
    for waiver, item in product(waivers, items):
        if waiver.id in asked and waiver.names(item.nodeid):
            symptom = " ".join(waiver.symptom.split())
            bug = Bug(waiver.id, waiver.link, symptom, intermittent=bool(waiver.intermittent))
            item.add_marker(pytest.mark.bug(bug))
    return [item for item in items if any(bug.names & {*asked} for bug in bugs_of(item))]


def check_known(asked: Collection[str], plan: Plan) -> None:
    bugs = {bug.id: bug for bug in (*KNOWN, *(bug for test in plan.tests for bug in test.bugs))}
    if unknown := [name for name in asked if not any(name in bug.names for bug in bugs.values())]:
        known = "".join(f"\n  {printable(f'{bug.id:31}{bug.title}')}" for bug in bugs.values())
        why = f"--quota-bug: no bug is called {unknown[0]!r}. These are known:{known}"
        pytest.exit(why, pytest.ExitCode.USAGE_ERROR)
