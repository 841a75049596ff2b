"""Which state of the model gives the answer that a server gave."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..model.defects import Defect
from ..model.manifest import Manifest, ref_of
from ..model.quota import QuotaUsage
from ..model.request import Create, Update
from ..model.state import NamespaceState
from ..model.step import step
from ..model.verdict import Admitted, Verdict
from .answers import Answer, agrees, quota_fields, quota_named_in


class AdmissionReview(NamedTuple):
    """A request and its old object, which can be put to any state of their namespace."""

    request: Create | Update
    old: Manifest | None
    """What had the object's name when the request was sent. Storage has no cache that lags."""
    cluster_quotas: Sequence[QuotaUsage] = ()

    def before(self, state: NamespaceState) -> NamespaceState:
        ref = ref_of(self.request.manifest)
        if state.get(ref) is self.old:
            return state
        return state.put(self.old) if self.old else state.without(ref)

    def verdicts(self, state: NamespaceState) -> list[Verdict]:
        return [
            each.verdict for each in step(self.before(state), self.request, self.cluster_quotas)
        ]

    def explains(self, answer: Answer, state: NamespaceState) -> bool:
        return any(agrees(answer, verdict) for verdict in self.verdicts(state))

    def known_defect(self, answer: Answer, state: NamespaceState) -> Defect | None:
        """The defect of this release under which the model gives this answer, at this usage."""
        rules = state.context.rules

        def under(*defects: Defect) -> NamespaceState:
            return replace(
                state, context=replace(state.context, rules=rules.with_defects(*defects))
            )

        known = rules.known_defects
        if alone := next((d for d in known if self.explains(answer, under(d))), None):
            return alone
        if not self.explains(answer, under(*known)):
            return None
        # They explain it only together, so blame the first that the answer depends on.
        together = self.verdicts(under(*known))
        return next(d for d in known if self.verdicts(under(*set(known) - {d})) != together)

    def decisions(self, state: NamespaceState) -> set[object]:
        """Whether it is admitted, or else why not and by which quota. No figures."""
        return {
            isinstance(verdict, Admitted)
            or (verdict.ground, *(quota_named_in(reason.text) for reason in verdict.reasons[:1]))
            for verdict in self.verdicts(state)
        }

    def figures(self, state: NamespaceState) -> list[object]:
        return [
            quota_fields(verdict.manifest) if isinstance(verdict, Admitted) else verdict
            for verdict in self.verdicts(state)
        ]
