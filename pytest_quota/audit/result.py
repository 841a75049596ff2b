"""What an audit found. The fields are those of the JSON output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

from ..model.quantity import ZERO, quantity
from ..text import counted, lines, paragraphs, table

_SHOWN_OBJECTS = 5
_MOST_IN_A_COMMAND = 20
_SHOWN_ANYWAY = ("not-checked", "controller-refused", "controller-back-off", "rollout-stalls")


@dataclass(frozen=True)
class LikelyCause:
    id: str
    link: str
    symptom: str


@dataclass(frozen=True)
class _Figure:
    kind: str
    namespace: str
    quota: str
    resource: str

    @property
    def title(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.kind}/{self.quota}{where}, {self.resource}".removesuffix(", *")


@dataclass(frozen=True)
class Drift(_Figure):
    reported: str | None
    expected: str
    object_count: int
    objects: Mapping[str, str]
    """The dearest of the objects behind `expected`."""
    causes: tuple[LikelyCause, ...]
    remedy: str

    def explained(self) -> Iterator[str]:
        yield f"{self.title}: reports {self.reported or 'nothing'}, should be {self.expected}"
        objects = (f"{name} ({cost})" for name, cost in self.objects.items())
        yield f"  objects: {_some(objects, self.object_count)}"
        for cause in self.causes:
            yield f"  likely cause: {cause.symptom} ({cause.id}, {cause.link})"
        yield f"  remedy: {self.remedy}"


@dataclass(frozen=True)
class QuotaFinding(_Figure):
    type: str
    message: str
    remedy: str


@dataclass(frozen=True)
class NotChecked(_Figure):
    reason: str


@dataclass(frozen=True)
class Holder:
    owner: str
    amount: str
    objects: int
    """How many. Of another namespace under a cluster quota, only the amount is known."""


@dataclass(frozen=True)
class KeyUsage(_Figure):
    hard: str
    reported: str | None
    expected: str | None
    holders: tuple[Holder, ...]
    """The largest first."""

    def rows(self) -> Iterator[Sequence[object]]:
        shown, rest = self.holders[:_SHOWN_OBJECTS], self.holders[_SHOWN_OBJECTS:]
        held: list[tuple[object, ...]] = [(h.owner, h.amount, h.objects or "-") for h in shown]
        if rest:
            amount = sum((quantity(each.amount) for each in rest), ZERO)
            held.append((f"({len(rest):,} more)", amount, sum(h.objects for h in rest) or "-"))
        if self.expected is None:
            held.append(("(not checked)", "-", "-"))
        elif (excess := quantity(self.reported or 0) - quantity(self.expected)) > ZERO:
            held.append(("(no object)", excess, "-"))
        figures = self.namespace, self.quota, self.resource, self.reported or "-", self.hard
        for index, row in enumerate(held or [("-", "-", "-")]):
            yield *(("",) * len(figures) if index else figures), *row


@dataclass(frozen=True)
class Reclaimable:
    type: str
    namespace: str
    objects: tuple[str, ...]
    frees: Mapping[str, Mapping[str, str]]
    """By quota and key."""
    advice: str
    command: str | None
    """What deletes them, where that is safe to suggest."""

    def explained(self) -> Iterator[str]:
        objects = _some(self.objects, len(self.objects))
        yield f"could be freed in {self.namespace}, {self.type}: {objects}"
        for quota, amounts in self.frees.items():
            yield f"  frees {','.join(map('='.join, amounts.items()))} of {quota}"
        yield f"  {self.advice}"
        if self.command:
            is_short = len(self.objects) <= _MOST_IN_A_COMMAND
            yield f"  {self.command if is_short else '-o json gives the command that deletes them'}"


@dataclass(frozen=True)
class BlockedController:
    kind: str
    namespace: str
    name: str
    owner: str
    state: Literal["refused", "back-off"]
    lacks: str
    message: str
    remedy: str

    def explained(self) -> Iterator[str]:
        title = f"{self.kind}/{self.name}"
        title += "" if self.owner == title else f" of {self.owner}"
        state, when = ("refused now", "") if self.state == "refused" else ("in back-off", "was: ")
        yield f"{title} in {self.namespace} is {state}, and lacks {self.lacks}"
        yield f"  {when}{self.message}"
        yield f"  remedy: {self.remedy}"


@dataclass(frozen=True)
class StallingRollout:
    kind: str
    namespace: str
    name: str
    reason: str
    remedy: str

    def explained(self) -> Iterator[str]:
        what = "run" if self.kind == "CronJob" else "rollout"
        yield f"{self.kind}/{self.name} in {self.namespace}: its next {what} would stall"
        yield f"  {self.reason}"
        yield f"  remedy: {self.remedy}"


@dataclass(frozen=True, repr=False)
class AuditResult:
    audited: int
    """How many quotas."""
    drift: tuple[Drift, ...]
    findings: tuple[QuotaFinding, ...]
    not_checked: tuple[NotChecked, ...]
    checked: int
    """How many figures of `status.used` were compared with the objects."""
    usage: tuple[KeyUsage, ...] = ()
    reclaimable: tuple[Reclaimable, ...] = ()
    controllers: tuple[BlockedController, ...] = ()
    rollouts: tuple[StallingRollout, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return bool(self.checked) and not (self.drift or self.findings or self.not_checked)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        drift = (next(each.explained()) for each in self.drift)
        findings = (f"{each.title}: {each.message}" for each in self.findings)
        return lines([self._summary(), *islice(chain(drift, findings), 10)])

    def _summary(self) -> str:
        if not (self.checked or self.drift or self.findings):
            why = f"no figure of {counted(self.audited, 'quota')} could be compared with objects"
            return f"nothing was checked: {why if self.audited else 'no quota applies'}"
        found = {
            "wrong figure": self.drift,
            "blocked controller": self.controllers,
            "stalling rollout": self.rollouts,
            "other finding": [each for each in self.findings if each.type not in _SHOWN_ANYWAY],
        }
        numbers = ", ".join(counted(len(these), noun) for noun, these in found.items())
        summary = f"{counted(self.audited, 'quota')} audited: {numbers}"
        return f"{summary}, {len(self.not_checked):,} not checked"

    def __str__(self) -> str:
        drift = (
            (d.namespace, d.quota, d.resource, d.reported or "-", d.expected) for d in self.drift
        )
        usage = chain.from_iterable(each.rows() for each in self.usage)
        findings = (each for each in self.findings if each.type not in _SHOWN_ANYWAY)
        return paragraphs(
            table("NAMESPACE QUOTA RESOURCE REPORTED EXPECTED", drift),
            *(lines(each.explained()) for each in self.drift),
            table("NAMESPACE QUOTA RESOURCE USED HARD HELD-BY AMOUNT OBJECTS", usage),
            *(lines(m.explained()) for m in self.reclaimable + self.controllers + self.rollouts),
            *(lines([f"{f.title}: {f.message}", f"  remedy: {f.remedy}"]) for f in findings),
            lines(f"not checked: {each.title}: {each.reason}" for each in self.not_checked),
            lines(f"note: {note}" for note in self.notes),
            self._summary(),
        )


def _some(names: Iterable[str], count: int) -> str:
    shown = list(islice(names, _SHOWN_OBJECTS))
    rest = count - len(shown)
    return f"{', '.join(shown) or 'none'}{f' and {rest:,} more' if rest else ''}"
