"""Flags on the answers that a release's known defects changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..model.defects import Defect
from ..model.rules import Feature, Rules
from .describing import Description
from .lifecycle import simulated
from .plan import DeployPlan
from .result import CheckResult, Flag, Predicted

_SECTIONS = ("verdicts", "quotas", "workloads", "shortfalls")


@dataclass(frozen=True)
class _Watched(Rules):
    """A defect that the model never asked about changed nothing, and needs no second run."""

    met: set[Defect] = field(default_factory=set, compare=False)

    def __contains__(self, rule: Feature | Defect) -> bool:
        if rule in self.defects and isinstance(rule, Defect):
            self.met.add(rule)
            return True
        return rule in self.features


def watched(plan: DeployPlan) -> DeployPlan:
    own = {each.name: getattr(plan.context.rules, each.name) for each in fields(Rules) if each.init}
    return _under(plan, _Watched(**own))


def flagged(result: CheckResult, plan: DeployPlan) -> CheckResult:
    """`result` is that of a watched plan."""
    rules = plan.context.rules
    assert isinstance(rules, _Watched)
    if not (met := [defect for defect in Defect if defect in rules.met]):
        return result

    def headlines(*defects: Defect) -> dict[object, str]:
        lifecycle = simulated(_under(plan, rules.with_defects(*defects)))
        return _headlines(Description(lifecycle).result())

    released, correct = _headlines(result), headlines()
    changed = {key for key in released if released[key] != correct.get(key)}
    if not changed:
        return result
    without = {each: headlines(*rules.defects - {each}) for each in met if len(met) > 1}

    def flag(key: object, answer: Predicted) -> Predicted:
        if key not in changed:
            return answer
        # If no defect makes the difference alone, each does.
        blamed = [d for d, each in without.items() if each.get(key) != released[key]] or met
        right = correct.get(key, "gets all that it needs")
        flags = (Flag(d.id, d.value.link, d.value.symptom, right) for d in blamed)
        return replace(answer, defects=tuple(flags))

    sections: dict[str, Any] = {
        name: tuple(flag(*each) for each in _keyed(result, name)) for name in _SECTIONS
    }
    return replace(result, **sections)


def _under(plan: DeployPlan, rules: Rules) -> DeployPlan:
    return replace(plan, context=replace(plan.context, rules=rules))


def _keyed(result: CheckResult, section: str) -> Iterator[tuple[object, Predicted]]:
    for index, answer in enumerate(getattr(result, section)):
        yield (section, index if section == "verdicts" else answer.title), answer


def _headlines(result: CheckResult) -> dict[object, str]:
    return {key: answer.headline for name in _SECTIONS for key, answer in _keyed(result, name)}
