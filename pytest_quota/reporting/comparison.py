"""Two runs side by side, such as two releases or two clusters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

from ..text import counted, lines, paragraphs, table
from .baseline import compare, uncovered
from .remarks import counts_text, time_text
from .summary import Summary


@dataclass(frozen=True)
class ComparedFact:
    name: str
    a: str
    b: str


@dataclass(frozen=True)
class ComparedTest:
    test: str
    a: str
    b: str
    change: str
    """What `--quota-baseline` would call it. Empty if that would not count it."""
    regression: bool
    detail: str


@dataclass(frozen=True)
class RunComparison:
    facts: list[ComparedFact]
    tests: list[ComparedTest]
    """Those that differ, regressions first."""
    notes: list[str]

    @staticmethod
    def of(a: Summary, b: Summary) -> RunComparison:
        ours, theirs = dict(_facts(a, b)), dict(_facts(b, a))
        facts = [ComparedFact(n, ours.get(n, "-"), theirs.get(n, "-")) for n in ours | theirs]
        notes = [
            f"{other} covers only part of {one}: {counted(count, 'test')} ran in {one} alone"
            for (one, run), (other, rest) in permutations((("A", a), ("B", b)))
            if (count := uncovered(run.tests, by=rest.tests))
        ]
        return RunComparison(facts, sorted(_tests(a, b), key=lambda t: not t.regression), notes)

    @property
    def ok(self) -> bool:
        return not any(test.regression for test in self.tests)

    def __str__(self) -> str:
        rows = (
            (t.a, t.b, f"regression, {t.change}" if t.regression else t.change or "-", t.test)
            for t in self.tests
        )
        count = sum(test.regression for test in self.tests)
        answer = f"B has {counted(count, 'regression') if count else 'no regression'} against A"
        return paragraphs(
            table("RUN A B", ((fact.name, fact.a, fact.b) for fact in self.facts)),
            table("A B CHANGE TEST", rows) or "Every test has the same outcome in both.",
            lines([*self.notes, answer]),
        )


def _facts(run: Summary, other: Summary) -> Iterator[tuple[str, str]]:
    yield "started", time_text(run.started)
    if target := run.target:
        yield "release", str(target)
        yield "cluster", target.place
        yield "stand-ins", ", ".join(target.stand_ins) or "none"
    yield "verdict", run.verdict.conclusion if run.verdict else "-"
    for name, profile in run.profiles.items():
        if name in run.profiles_in_play:
            yield f"profile {name}", profile.verdict
        elif name in other.profiles_in_play:
            yield f"profile {name}", "not selected"
    for outcome in sorted(run.outcomes + other.outcomes):
        yield outcome, f"{run.outcomes[outcome]:,}"
    yield "tolerances", counts_text(run.tolerances) or "none"
    if run.latency:
        yield "median convergence", f"{run.latency.median * 1000:,.0f} ms"
    if target and other.target:
        for name in sorted({*target.capabilities} ^ {*other.target.capabilities}):
            has = "yes" if name in target.capabilities else "no" if name in target.lacks else "-"
            yield f"capability {name}", has


def _tests(a: Summary, b: Summary) -> Iterator[ComparedTest]:
    slow = any(test.slow and test.profile for test in b.tests.values())
    changes = {each.test: each for each in compare(a, b.tests, b.latency, slow=slow)}
    for name in sorted({*a.tests, *b.tests, *changes}):
        before, after = (
            run.tests[name].outcome if name in run.tests else "absent" for run in (a, b)
        )
        if change := changes.get(name):
            yield ComparedTest(name, before, after, change.change, change.regression, change.detail)
        elif before != after:
            yield ComparedTest(name, before, after, "", False, "")
