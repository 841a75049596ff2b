"""Fits, does not fit, or cannot tell. "Fits" needs every alternative to fit too."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..model.errors import NotModelled
from .alternatives import alternatives_to
from .defects import flagged, watched
from .describing import Description, findings_of
from .finding import Finding
from .lifecycle import Lifecycle, simulated, with_neighbours
from .limits import sized
from .notes import NOTHING_LIMITED
from .plan import DeployPlan, Doubt
from .result import CheckResult
from .tools import likely_tools
from .unknowns import unknowns_of


class Answer:
    def __init__(self, plan: DeployPlan) -> None:
        self._plan, self._waivers = plan, []
        if plan.options.waivers:
            from ..waivers import read_waiver_file  # pydantic takes long to import

            self._waivers = read_waiver_file(Path(plan.options.waivers)).accepted or []

    def result(self) -> CheckResult:
        try:
            result = self._before_waivers()
        except NotModelled as error:
            doubt = Doubt("not-modelled", f"not modelled: {error}", "check the rest without it")
            release = str(self._plan.context.rules.release)
            result = CheckResult(release, unknowns=(self._plan.unknown(doubt),))
        everything = (*result.findings, *result.unknowns)
        accepted = tuple(replace(f, reason=why) for f in everything if (why := self._reason(f)))
        findings, unknowns = self._open(result.findings), self._open(result.unknowns)
        return replace(result, findings=findings, unknowns=unknowns, accepted=accepted)

    def _before_waivers(self) -> CheckResult:
        options, tools = self._plan.options, likely_tools(self._plan)
        plan = with_neighbours(replace(self._plan, tool=tools[0]))
        plan, size = sized(plan) if options.size else (plan, None)
        # It does not fit only if it fails under each of the tools that it is written for.
        likely = (replace(plan, tool=tool) for tool in tools if len(tools) > 1)
        plan = next((each for each in likely if not self._open(_findings(simulated(each)))), plan)
        lifecycle = simulated(watched(plan))
        result = flagged(Description(lifecycle, with_fixes=True).result(), lifecycle.plan)
        findings, unknowns = list(findings_of(result, plan)), unknowns_of(lifecycle)
        if not self._open(findings):
            unknowns += self._doubts(lifecycle, [*findings, *unknowns])
        for note in result.notes if options.strict else ():
            rule = "nothing-limited" if note == NOTHING_LIMITED else "note"
            findings.append(plan.unknown(Doubt(rule, note, "")))
        return replace(result, findings=tuple(findings), unknowns=tuple(unknowns), size=size)

    def _doubts(self, lifecycle: Lifecycle, known: list[Finding]) -> Iterator[Finding]:
        """The alternatives in which something further goes wrong, or is unknown."""
        seen = {(each.rule, each.subject) for each in known}
        for doubt, plan in alternatives_to(lifecycle):
            again = simulated(plan)
            for each in self._open([*_findings(again), *unknowns_of(again)]):
                if (each.rule, each.subject) not in seen:
                    then = "\n  ".join(f"then {each.subject}: {each.text}".splitlines()[:2])
                    yield lifecycle.plan.unknown(doubt._replace(text=f"{doubt.text}\n  {then}"))
                    break

    def _reason(self, finding: Finding) -> str:
        about = finding.rule, finding.subject, finding.text
        return next((each.reason for each in self._waivers if each.covers(*about)), "")

    def _open(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(each for each in findings if not self._reason(each))


def _findings(lifecycle: Lifecycle) -> Iterable[Finding]:
    if lifecycle.failures:
        yield from findings_of(Description(lifecycle).result(), lifecycle.plan)
