"""What a check predicts. The fields are those of the JSON output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from ..documents.yaml_writer import to_yaml
from ..text import counted, lines, paragraphs, table
from .finding import Finding, Report, message_of, title_of

AmountTexts = Mapping[str, str]


@dataclass(frozen=True)
class Flag:
    """A known defect of the release that changed an answer."""

    id: str
    link: str
    symptom: str
    correct: str


@dataclass(frozen=True)
class Fix:
    description: str
    hard: Mapping[str, AmountTexts] = field(default_factory=dict)
    """New limits, by quota. Where they are in several namespaces, it is `namespace/name`."""
    strategy: Mapping[str, int] = field(default_factory=dict)
    patch: Mapping[str, Any] = field(default_factory=dict)
    """A JSON merge patch for the workload."""
    target: str = ""
    operations: Sequence[Mapping[str, Any]] = ()
    """A JSON patch for the target, where a merge patch for the workload would not do."""


@dataclass(frozen=True)
class Predicted:
    kind: str
    namespace: str
    name: str
    defects: tuple[Flag, ...] = field(default=(), kw_only=True)

    @property
    def title(self) -> str:
        return title_of(self.kind, self.namespace, self.name)

    @property
    def headline(self) -> str:
        """The answer in a few words, by which two predictions are compared."""
        raise NotImplementedError

    def explanation(self) -> Iterator[str]:
        for flag in self.defects:
            yield f"known defect {flag.id}: {flag.symptom} ({flag.link}); correct: {flag.correct}"

    def explained(self) -> str:
        return lines([f"{self.title}: {self.headline}", *(f"  {t}" for t in self.explanation())])


@dataclass(frozen=True, kw_only=True)
class Explained(Predicted):
    """An answer that can be a finding."""

    causes: tuple[str, ...] = ()
    """Where the figures of the refused object come from."""
    order: tuple[str, ...] = ()
    """If it depends on the order: the steps that lead to it, and then how another order ends."""
    fixes: tuple[Fix, ...] = ()

    def details(self) -> Iterable[str]:
        raise NotImplementedError

    def explanation(self) -> Iterator[str]:
        yield from self.details()
        yield from self.causes
        if self.order:
            *steps, otherwise = self.order
            told = ", then ".join(steps) or "it is the first to ask"
            yield f"this depends on the order: {told}; {otherwise}"
        for index, fix in enumerate(self.fixes):
            yield f"{'or' if index else 'fix'}: {fix.description}"
        yield from super().explanation()


@dataclass(frozen=True)
class ObjectResult(Explained):
    admitted: bool
    code: int
    message: str
    source: str
    alternatives: tuple[str, ...] = ()
    """Where Kubernetes is arbitrary, the other answers that it may give."""
    when: str = ""
    sent: bool = True
    """False for a hook that is not due, and for whatever comes after the deploy has failed."""

    @property
    def headline(self) -> str:
        refused = f"refused {self.when}".strip()
        return "admitted" if self.admitted else f"{refused} with {self.code}: {self.message}"

    def details(self) -> Iterable[str]:
        return *(f"or: {other}" for other in self.alternatives), f"from {self.source}"


@dataclass(frozen=True)
class QuotaStatus(Predicted):
    hard: AmountTexts
    used: AmountTexts
    used_until_recount: AmountTexts
    used_at_most: AmountTexts
    """With every autoscaler at its maximum and every CronJob running, as far as they fit."""

    @property
    def headline(self) -> str:
        shown = f"hard {_pairs(self.hard)}; used {_pairs(self.used)}"
        stale = self.used_until_recount != self.used
        return f"{shown}, but until a recount {_pairs(self.used_until_recount)}" if stale else shown


@dataclass(frozen=True)
class Workload(Explained):
    replicas: int
    max_replicas: int
    pod: AmountTexts
    steady: AmountTexts
    peak: AmountTexts
    rollout: str | None
    """`completes`, `slowed` or `stalls`. None for a kind that does not roll."""
    reason: str = ""

    @property
    def headline(self) -> str:
        return f"a rollout {'is slowed' if self.rollout == 'slowed' else self.rollout}"

    def costs(self) -> tuple[str, str]:
        steady = _cost(self.steady) if self.replicas else "-"
        return steady, "the same" if self.peak == self.steady else _cost(self.peak)

    def details(self) -> Iterable[str]:
        return filter(None, [self.reason])


@dataclass(frozen=True)
class Shortfall(Explained):
    """An admitted object, or a Helm release, for which something cannot be created."""

    creates: str
    wanted: int
    created: int
    when: str
    message: str
    piles_up: bool = False
    """Whether it is history, such as old ReplicaSets, that takes the room."""

    @property
    def headline(self) -> str:
        return f"gets {self.created:,} of {counted(self.wanted, self.creates)} {self.when}".strip()

    def details(self) -> Iterable[str]:
        return [self.message]


@dataclass(frozen=True, repr=False)
class CheckResult:
    kubernetes: str
    verdicts: tuple[ObjectResult, ...] = ()
    quotas: tuple[QuotaStatus, ...] = ()
    workloads: tuple[Workload, ...] = ()
    shortfalls: tuple[Shortfall, ...] = ()
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    unknowns: tuple[Finding, ...] = ()
    """What was not seen, and could turn "fits" into "does not fit"."""
    accepted: tuple[Finding, ...] = ()
    """The findings and unknowns that a waiver accepts."""
    answer: str = field(init=False)
    tool: str = "kubectl"
    fixes: tuple[Fix, ...] = ()
    """The limits that cure every finding, if some do."""
    limited: bool = True
    """Whether any quota or LimitRange applied to anything."""
    size: tuple[Mapping[str, Any], ...] | None = None
    """If they were asked for, the smallest quotas. All else is as it would be under them."""

    def __post_init__(self) -> None:
        answer = "does not fit" if self.findings else "cannot tell" if self.unknowns else "fits"
        object.__setattr__(self, "answer", answer)

    @property
    def ok(self) -> bool:
        return not (self.findings or self.unknowns)

    def __bool__(self) -> bool:
        return self.ok

    def problems(self) -> list[Explained]:
        """One for each object. A workload that is short of pods cannot roll either."""
        short = {each.title for each in self.shortfalls if not each.piles_up}
        return [
            *(verdict for verdict in self.verdicts if not verdict.admitted),
            *self.shortfalls,
            *(w for w in self.workloads if w.rollout == "stalls" and w.title not in short),
        ]

    def report(self) -> Report:
        accepted = (f"{f.subject}: {f.rule} is accepted: {f.reason}" for f in self.accepted)
        tally = {"finding": self.findings, "unknown": self.unknowns, "accepted item": self.accepted}
        fits = "all fits" if self.limited else "nothing was limited"
        parts = [fits if self.ok else self.answer]
        parts += [counted(len(found), noun) for noun, found in tally.items() if found]
        checked = f"{counted(len(self.verdicts), 'object')}, {counted(len(self.quotas), 'quota')}"
        summary = f"Kubernetes {self.kubernetes}, {checked}: {', '.join(parts)}"
        titles = [each.title for each in self.verdicts]
        return Report([*self.findings, *self.unknowns], summary, [*self.notes, *accepted], titles)

    def __repr__(self) -> str:
        findings, summary, *_ = self.report()
        return lines([summary, *(f"{f.subject}: {f.text.splitlines()[0]}" for f in findings[:10])])

    def __str__(self) -> str:
        _, summary, notes, _ = self.report()
        rest = [*map(message_of, self.unknowns), lines(f"note: {note}" for note in notes)]
        if self.size is not None:  # all else becomes comments, so that it can be applied as it is
            said = [*(each.explained() for each in self.problems()), *rest]
            comments = "".join(f"# {line}\n" for text in said for line in text.splitlines())
            return (comments + "---\n".join(map(to_yaml, self.size))).rstrip()
        short = {each.title for each in self.shortfalls if not each.piles_up}
        quotas = (
            (q.namespace, q.name, key, q.used.get(key, "-"), q.used_at_most.get(key, "-"), hard)
            for q in self.quotas
            for key, hard in q.hard.items()
        )
        workloads = (
            (w.namespace, f"{w.kind}/{w.name}", w.rollout or "-", *w.costs())
            for w in self.workloads
        )
        notable: list[Predicted] = [
            *(v for v in self.verdicts if v.defects or not v.admitted),
            *(quota for quota in self.quotas if quota.defects),
            *self.shortfalls,
            *(w for w in self.workloads if w.defects or (w.reason and w.title not in short)),
        ]
        shared = (fix for each in self.problems() for fix in each.fixes if fix.hard)
        effect = "fix for the whole deploy" if self.fixes else "fix for the lack of room alone"
        return paragraphs(
            table("NAMESPACE QUOTA RESOURCE USED AT-MOST HARD", quotas),
            table("NAMESPACE WORKLOAD ROLLOUT STEADY PEAK", workloads),
            *(_without_limits(answer).explained() for answer in notable),
            lines(f"{effect}: {fix.description}" for fix in self.fixes or islice(shared, 1)),
            *rest,
            summary,
        )


def _without_limits(answer: Predicted) -> Predicted:
    """All findings share that fix, so a table gives it once."""
    if not isinstance(answer, Explained):
        return answer
    return replace(answer, fixes=tuple(fix for fix in answer.fixes if not fix.hard))


def _pairs(amounts: AmountTexts) -> str:
    return ",".join(f"{key}={amount}" for key, amount in amounts.items()) or "nothing"


def _cost(amounts: AmountTexts) -> str:
    """Such as `pods=2 cpu=200m/1`: a request, then its limit."""
    names = dict.fromkeys(k.removeprefix("requests.").removeprefix("limits.") for k in amounts)
    return " ".join(
        f"{name}={amounts.get(name) or amounts.get(f'requests.{name}', '0')}"
        + (f"/{amounts[f'limits.{name}']}" if f"limits.{name}" in amounts else "")
        for name in sorted(names, key=lambda name: (name != "pods", name))
    )
