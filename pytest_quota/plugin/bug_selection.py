"""`--quota-bug`: the tests of some bugs, and no others."""

from collections.abc import Collection, Sequence

import pytest

from ..errors import BadInput
from ..reporting.bugs import KNOWN, Bug
from ..text import printable
from .configuration import settings_of
from .markers import bugs_of
from .plan import Plan, uses_cluster
from .waivers import read_waivers


def tests_of(
    asked: Collection[str], items: Sequence[pytest.Item], config: pytest.Config
) -> list[pytest.Item]:
    """A waiver's id stands for the tests that it covers."""
    try:
        path = settings_of(config).known_defects
        waivers = read_waivers(path) if path else []
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    items = list(filter(uses_cluster, items))
    for excuse, tests, symptom, _ in waivers:
        bug = Bug(excuse.id, excuse.link, symptom, intermittent=excuse.intermittent)
        for item in items if excuse.id in asked else ():
            if tests.search(item.nodeid):
                item.add_marker(pytest.mark.bug(bug))
    return [item for item in items if any(bug.names & {*asked} for bug in bugs_of(item))]


def insist_on_known(asked: Collection[str], plan: Plan) -> None:
    bugs = {bug.id: bug for bug in (*KNOWN, *(bug for test in plan.tests for bug in test.bugs))}
    if unknown := [name for name in asked if not any(name in bug.names for bug in bugs.values())]:
        known = "".join(f"\n  {printable(f'{bug.id:31}{bug.title}')}" for bug in bugs.values())
        why = f"--quota-bug: no bug is called {unknown[0]!r}. These are known:{known}"
        pytest.exit(why, pytest.ExitCode.USAGE_ERROR)
