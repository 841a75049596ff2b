"""Running drawn cases until one disagrees, and then cutting that one down."""

import re
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import replace
from math import ceil, inf, log
from time import monotonic
from typing import NamedTuple

from ..errors import ClusterError, ClusterLost, Disagreement, KnownDefect, Lacking
from ..harness.session.context import TestContext
from ..harness.session.worker import Worker
from ..kube.transport import OutcomeUnknown
from ..model.defects import Defect
from ..model.errors import NotModelled
from ..scenarios.custom_resources import define_for_the_run
from .case import MOST_TRIES, Action, Concurrently, Steps, is_concurrent
from .coverage import Coverage
from .generation import OPTIONAL, cases
from .runner import Absent, CaseRunner
from .shrinking import shrunk

# A stale status proves itself by a recount, so it need not also last for long.
_BRIEF = 0.05
# Most tries that still disagree wait out a timeout. The result is confirmed with the full one.
_TIMEOUT_WHILE_SHRINKING = 1.0
# With concurrent clients a smaller case must show within this many tries, or is too rare.
_TRIES_WHILE_SHRINKING = 4
_SECONDS_FOR_SHRINKING = 120
_TRIES_TO_MEASURE = 20
_CHANCE_OF_A_MISS = 0.001


class Counterexample(NamedTuple):
    steps: Steps
    disagreement: Disagreement
    shown: int = 0
    tried: int = 0
    """Of this many tries with these very steps, it showed in `shown`."""

    @property
    def symptom(self) -> tuple[object, ...]:
        """What must stay the same while the case shrinks, so that it does not become another."""
        text = str(self.disagreement)
        verdicts = re.findall(r"(?:expected|live): (admitted|refused, \d+)", text)
        return self.disagreement.category, re.split(r"[/(\n]", text)[0], *verdicts

    @property
    def tries_to_replay(self) -> int:
        """Enough to miss it once in a thousand replays, were it half as frequent as measured."""
        if not is_concurrent(self.steps):
            return 1
        rate = max(self.shown, 1) / (self.tried or _TRIES_TO_MEASURE) / 2
        return min(MOST_TRIES, ceil(log(_CHANCE_OF_A_MISS) / log(1 - rate)))


class Exploration:
    def __init__(self, worker: Worker, without: Collection[Defect] = ()) -> None:
        """The known defects `without` count as disagreements."""
        self._worker, self._without = worker, without
        worker.timeouts.brief = min(worker.timeouts.brief, _BRIEF)

    def search(
        self, seed: int, steps: int, clients: int, coverage: Coverage
    ) -> Counterexample | None:
        """Concurrent clients always finish, so they can pass the number of steps by a little."""
        target = self._worker.target
        capabilities = [each for each in OPTIONAL if target.has(each)]
        if "custom-resources" in capabilities:
            define_for_the_run(target)
        drawn = cases(self._worker.context, seed, clients, capabilities)
        while (left := steps - coverage.steps) > 0:
            if found := self.attempt(next(drawn).steps[:left], coverage):
                return found
        return None

    def attempt(self, steps: Steps, coverage: Coverage) -> Counterexample | None:
        """Run in a fresh namespace, as far as the first disagreement."""
        done: list[Action | Concurrently] = []
        with TestContext.open(self._worker) as test:
            try:
                runner = CaseRunner(test, steps, self._without)
                for step in steps:
                    done.append(step)
                    try:
                        if isinstance(step, Action):
                            coverage.add(step, runner.do(step), runner.state(step.namespace))
                        else:
                            coverage.add_history(runner.do_concurrently(step), runner.state())
                    except Absent:  # where Kubernetes is arbitrary, the case was drawn otherwise
                        done.pop()
                with suppress(KnownDefect):
                    test.finish()
            except Disagreement as disagreement:
                return Counterexample(tuple(done), disagreement)
            except (NotModelled, Lacking, OutcomeUnknown) as error:
                coverage.cut_short[str(error)] += 1
        return None

    def shrink(self, found: Counterexample) -> Counterexample:
        """The smallest case that shows the same, with a count of how often it does.

        After Ctrl-C it is the smallest so far, with no count.
        """
        settings = self._worker.settings
        hurried = replace(settings, timeout=min(settings.timeout, _TIMEOUT_WHILE_SHRINKING))
        worker = Worker(self._worker.target, hurried)
        exploration, by_chance = Exploration(worker, self._without), is_concurrent(found.steps)
        deadline = monotonic() + (_SECONDS_FOR_SHRINKING if by_chance else inf)
        smallest = found

        def shows(steps: Steps) -> Steps | None:
            nonlocal smallest
            if monotonic() > deadline or is_concurrent(steps) != by_chance:
                return None
            for _ in range(_TRIES_WHILE_SHRINKING if by_chance else 1):
                if again := exploration.repeat(found, steps):
                    smallest = again
                    return again.steps
            return None

        try:
            with closing(worker):
                if by_chance or shows(found.steps):
                    shrunk(found.steps, shows)
            tried = _TRIES_TO_MEASURE if by_chance else 1
            shown = [again for _ in range(tried) if (again := self.repeat(found, smallest.steps))]
        except KeyboardInterrupt:
            return smallest
        return (shown[0] if shown else found)._replace(shown=len(shown), tried=tried)

    def repeat(self, found: Counterexample, steps: Steps) -> Counterexample | None:
        try:
            again = self.attempt(steps, Coverage())
        except ClusterLost:
            raise
        except ClusterError:  # what is left of some manifest is no longer valid
            return None
        return again if again and again.symptom == found.symptom else None
