"""What was found in policies. The fields are those of the JSON output."""

from dataclasses import dataclass, field, replace
from textwrap import indent

from ..check.finding import Finding, Report, message_of
from ..documents.yaml_writer import to_yaml
from ..model.manifest import Manifest
from ..text import counted, lines, paragraphs

_OUTCOMES = {
    "admitted": "is admitted, and not counted",
    "refused": "is refused",
    "sometimes refused": "is refused on some tries",
    "uncounted": "is stored, and counts nothing",
    "stalls": "cannot be restarted",
}


@dataclass(frozen=True)
class PolicyFinding(Finding):
    witness: Manifest = field(default_factory=dict)
    outcome: str = ""
    """A key of `_OUTCOMES`."""


@dataclass(frozen=True)
class PolicyResult:
    kubernetes: str
    namespaces: tuple[str, ...]
    """Those whose policy was judged."""
    findings: tuple[Finding, ...]
    unknowns: tuple[Finding, ...]
    accepted: tuple[Finding, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not (self.findings or self.unknowns)

    def report(self) -> Report:
        answer = counted(len(self.findings), "finding") if self.findings else "sound"
        answer = "cannot tell" if self.unknowns and not self.findings else answer
        judged = f"the policy of {counted(len(self.namespaces), 'namespace')}"
        found = [*map(_with_its_witness, self.findings), *self.unknowns]
        notes = [f"{f.subject}: {f.rule} is accepted: {f.reason}" for f in self.accepted]
        faulty = {each.subject.rpartition(" in ")[2] for each in found}
        sound = [f"the policy of {name}" for name in self.namespaces if name not in faulty]
        summary = f"Kubernetes {self.kubernetes}, {judged}: {answer}"
        return Report(found, summary, [*self.notes, *notes], sound)

    def __str__(self) -> str:
        found, summary, notes, _ = self.report()
        return paragraphs(*map(message_of, found), lines(f"note: {n}" for n in notes), summary)


def _with_its_witness(found: Finding) -> Finding:
    if not isinstance(found, PolicyFinding):
        return found
    shown = indent(to_yaml(found.witness, compact=True), "    ").rstrip()
    return replace(found, text=f"{found.text}\n  this witness {_OUTCOMES[found.outcome]}:\n{shown}")
