"""`make soak`: the whole default run, again and again and in every condition. None may go red.

Name conditions to run only those, and join them with `+` to have several at once. `repeat` takes
`--runs N`, and `founding` plants the founding bugs under three conditions in turn.
Arguments after `--` go to pytest.
"""

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import product, takewhile
from pathlib import Path
from time import monotonic

from tests.rigs.conditions import NAMES, ONE_NAMESPACE, restricted_servers, rigged
from tests.rigs.disturbances import busy_cores
from tests.rigs.runs import Run, run
from tests.trust import founding

EXAMPLE = Path(__file__).parents[1] / "benchmarks" / "scenario" / "with_fixture.py"
MOSTLY_WAITING = {"latency", "throttling", "very-late-server"}
DISTURBANCES = (
    *NAMES,
    "late-server+template+namespace-label",
    "template+limits-422+namespace-label",
    "late-template+filled-in-requests+node-selectors",
    f"{ONE_NAMESPACE}+template+limits-403",
)


def example(folder, _):
    with busy_cores():
        yield "4 workers, busy cores", run(folder, EXAMPLE, "-n", 4, REPEATS="500")


def repeat(folder, given):
    for number in range(given.runs):
        workers, busy = (0 if number % 3 == 0 else 4), number % 5 == 4
        with busy_cores() if busy else ExitStack():
            result = run(folder, "-n", workers, *given.for_pytest)
            yield f"-n {workers}{', busy cores' if busy else ''}", result


def founding_bugs(folder, _):
    """Green if the bug is caught."""
    with restricted_servers(folder, several=True) as servers:
        for condition, bug in product(("late-server", "template", ONE_NAMESPACE), founding.REPORTS):
            if founding.can_show(bug, [condition]):
                found = founding.replay(bug, servers, folder, [condition])
                missed = int(found.verdict != "caught")
                yield f"{bug}, {condition}", Run(missed, found.output, {bug: found.verdict})


def disturbed(names, folder, given):
    with rigged(folder, *names) as (connection, options):
        if ONE_NAMESPACE not in names:
            options += ["-n", "3" if MOSTLY_WAITING.isdisjoint(names) else "8"]
        yield " ".join(options), run(folder, *options, *given.for_pytest, connection=connection)


def runs_under(name):
    if name in (plain := {"example": example, "founding": founding_bugs, "repeat": repeat}):
        return plain[name]
    if unknown := set(name.split("+")) - set(NAMES):
        sys.exit(f"no condition is called {unknown.pop()}; there are: {', '.join(NAMES)}")
    return partial(disturbed, name.split("+"))


def main():
    own = list(takewhile("--".__ne__, sys.argv[1:]))
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "conditions", nargs="*", default=["example", *DISTURBANCES, "founding", "repeat"]
    )
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--verbose", action="store_true", help="show a green run's output too")
    given = parser.parse_args(own, Namespace(for_pytest=sys.argv[len(own) + 2 :]))
    red = 0
    for name, runs in {name: runs_under(name) for name in given.conditions}.items():
        with tempfile.TemporaryDirectory() as folder:
            started = monotonic()
            for how, result in runs(Path(folder), given):
                if result.code or given.verbose:
                    print(result.output, flush=True)
                red += bool(result.code)
                counts = ", ".join(
                    f"{n} {o}" for o, n in Counter(result.outcomes.values()).most_common()
                )
                print(f"{name} ({how}): {counts}, in {monotonic() - started:.0f} s", flush=True)
                started = monotonic()
    return int(red > 0)


if __name__ == "__main__":
    sys.exit(main())
