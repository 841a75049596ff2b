"""What a conformance test takes for granted: that nobody else limits or changes its objects.

Where the platform changes a decision, or a charge to one of the test's quotas, the test would no
longer ask its question, and is skipped. Any other change is only noted, in case the test's own
figures turn out to depend on it. Nothing here does I/O.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ...errors import Lacking
from ...judge.answers import quota_fields
from ...judge.question import Question
from ...model.errors import MalformedQuantity
from ...model.kinds import LIMIT_RANGE, POD, RESOURCE_QUOTA
from ...model.limit_range import possible_defaults
from ...model.manifest import Manifest, Ref, group_kind_of, name_of, ref_of
from ...model.quota import Quota
from ...model.request import Create
from ...model.state import NamespaceState
from ...model.verdict import Admitted, Cause, Refusal
from ..probe.default_objects import TEMPLATE_KINDS, foreign
from ..probe.target import Target
from ..record import Record

_UNCOVERED = (Cause.UNCOVERED_KEY, Cause.UNCOVERED_SCOPE)


@dataclass(frozen=True)
class Premise:
    target: Target
    record: Record
    state: NamespaceState
    own: Collection[Ref]
    """The objects in `state` that the test created."""

    @cached_property
    def _platform(self) -> list[Manifest]:
        limits = (each for kind in TEMPLATE_KINDS for each in self.state.all_of(kind))
        return [each for each in limits if ref_of(each) not in self.own]

    def insist(self, result: Callable[[NamespaceState], object]) -> None:
        """Skip the test if the platform's objects change this result."""
        if names := self._changed_by(result):
            raise Lacking("a bare namespace", f"{names} would decide this test")

    def check(self, as_sent: Question, effective: Question) -> None:
        """`effective` asks about the object as the cluster's webhooks will leave it."""
        if self.target.limited:
            self._insist_on_cover(effective)
        if names := self._changed_by(as_sent.figures):
            self.record.altered = Lacking("a bare namespace", f"{names} applies")
            self.insist(partial(self._outcome, as_sent))
        if effective.request.manifest is not as_sent.request.manifest:
            self.insist(effective.decisions)
            lack = Lacking("unchanged-pods", "webhooks change the test's pods")
            self._changed(as_sent, effective, lack)
        if group_kind_of(as_sent.request.manifest) == RESOURCE_QUOTA:
            self._note_others_counted_by(as_sent.request.manifest)

    def complying(self, written: Manifest) -> Manifest:
        """A new pod or workload with what the cluster's policies demand, and no default gives."""
        policies = self.target.policies
        plain = policies.complying(written, but=policies.amounts)
        if not policies.amounts:
            return plain
        defaults = possible_defaults(self.state.all_of(LIMIT_RANGE))[0]._asdict()
        given = {f"{side}.{name}" for side, amounts in defaults.items() for name in amounts}
        if (sent := policies.complying(written, but=given)) == plain:
            return plain
        why = f"pods need {', '.join(policies.amounts)} to get past {' and '.join(policies.names)}"
        self.record.altered = lack = Lacking("a policy's consent", why)
        if group_kind_of(sent) == POD:
            self._changed(Question(Create(plain), None), Question(Create(sent), None), lack)
        return sent

    def _insist_on_cover(self, question: Question) -> None:
        for verdict in question.verdicts(self.state):
            if isinstance(verdict, Refusal) and verdict.cause in _UNCOVERED:
                raise Lacking("unlimited resources", str(verdict.reasons[0]))

    def _note_others_counted_by(self, quota: Manifest) -> None:
        """Tests allow for what Kubernetes puts into a new namespace, but not for anything more."""
        with suppress(MalformedQuantity):
            counted = self.state.charges(Quota.read(quota, self.state.context))
            others = [ref for ref in counted if ref not in self.own]
            if not self.target.single_namespace:
                others = [ref for ref in others if ref.group_kind in TEMPLATE_KINDS]
            if others:
                why = f"the test's quota also counts each {others[0].group_kind.kind} that is there"
                self.record.altered = Lacking("an empty namespace", why)

    def _changed(self, before: Question, after: Question, lack: Lacking) -> None:
        self.record.altered = lack
        if self._outcome(before, self.state) != self._outcome(after, self.state):
            raise lack

    def _outcome(self, question: Question, state: NamespaceState) -> object:
        """The decisions, and what the test's own containers add to the test's own quotas.

        Also how many results chance can give, or a test would pass in one run and skip in the next.
        """
        webhooks, own = self.target.webhooks, _without(state, self._platform).usages.values()
        stored = [each.manifest for each in question.verdicts(state) if isinstance(each, Admitted)]
        if webhooks.injected and group_kind_of(question.request.manifest) == POD:
            stored = list(map(webhooks.without_injected, stored))
        charges = {
            (quota.name, *charge)
            for quota, _ in own
            for manifest in stored
            for charge in quota.charge(manifest, state.context).items()
        }
        results = {str(sorted(quota_fields(manifest).items())) for manifest in stored}
        return question.decisions(state), charges, len(results)

    def _changed_by(self, result: Callable[[NamespaceState], object]) -> str:
        """The names of the platform's objects without which `result` would be another, if any."""
        state, platform = self.state, self._platform
        if not platform or (actual := result(state)) == result(_without(state, platform)):
            return ""
        alone = [each for each in platform if result(_without(state, [each])) != actual]
        theirs = foreign(alone or platform)  # the others are the run's sentinels
        names = sorted(str(ref_of(each)) for each in theirs or alone or platform)
        return ("the platform's " if theirs else "the run's own ") + " and ".join(names)


def _without(state: NamespaceState, limits: Sequence[Manifest]) -> NamespaceState:
    """As if these limited nothing. A quota among them still counts as an object."""
    for each in limits:
        if group_kind_of(each) == RESOURCE_QUOTA:
            usages = {name: usage for name, usage in state.usages.items() if name != name_of(each)}
            state = replace(state, usages=usages)
        else:
            state = state.without(ref_of(each))
    return state
