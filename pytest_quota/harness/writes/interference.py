"""What keeps a write from saying anything about quota: a policy, a webhook or a platform's limits.

A conformance test takes for granted that nobody else limits or changes its objects. Where the
platform changes a decision, or a charge to one of the test's quotas, the test is skipped. Any other
change is only noted, in case the test's own figures turn out to depend on it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...errors import ApiError, ClusterError, Lacking
from ...judge import answers
from ...judge.review import AdmissionReview
from ...model.errors import MalformedQuantity
from ...model.kinds import LIMIT_RANGE, POD, RESOURCE_QUOTA
from ...model.limit_range import possible_defaults
from ...model.limited import LimitedResources
from ...model.manifest import Manifest, group_kind_of, name_of, ref_of
from ...model.quota import Quota, QuotaUsage
from ...model.state import NamespaceState
from ...model.verdict import Admitted, Ground, Refusal
from ..probe.default_objects import TEMPLATE_KINDS, foreign
from ..session.resources import TestResources
from ..status.namespace import NamespaceObserver
from .request import ApiRequest

_UNCOVERED = (Ground.UNCOVERED_KEY, Ground.UNCOVERED_SCOPE)
_LIMITED = "the API server wants a quota that covers the test's objects"


class Interference:
    """Each check raises a skip or an error, and never a failure. It sends nothing."""

    def __init__(self, test: TestResources, observer: NamespaceObserver) -> None:
        self._test, self._target, self._record = test, test.worker.target, test.record
        self._observer = observer

    def skip_if_decisive(self, result: Callable[[NamespaceState], object]) -> None:
        """Skip a conformance test whose `result` the platform's quotas or LimitRanges change."""
        if self._test.conformance and (names := self._changed_by(result)):
            raise Lacking(f"{names} would decide this test")

    def check_request(self, request: ApiRequest, cluster_quotas: Sequence[QuotaUsage]) -> None:
        if not self._test.conformance:
            return
        mutated = request.review(cluster_quotas)
        as_sent = replace(request, mutated=None).review(cluster_quotas)
        for verdict in mutated.verdicts(self._observer.state) if self._target.limited else ():
            if isinstance(verdict, Refusal) and verdict.ground in _UNCOVERED:
                raise Lacking(f"{_LIMITED}: {verdict.reasons[0]}")
        if names := self._changed_by(as_sent.figures):
            self._record.altered = Lacking(f"{names} changes the test's figures")
            self.skip_if_decisive(partial(self._outcome, as_sent))
        if mutated.request.manifest is not request.new:
            self.skip_if_decisive(mutated.decisions)
            lack = Lacking("webhooks change the test's pods")
            self._changed(as_sent, mutated, lack)
        if group_kind_of(request.new) == RESOURCE_QUOTA:
            self._note_others_counted_by(request.new)

    def check_refuser(self, unexpected: answers.Answer) -> None:
        """A platform's quota keeps the charges that known defects leave, as we never recount it."""
        name = answers.quota_named_in(answers.describe(unexpected))
        if name in self._observer.state.usages and not self._observer.can_recount(name):
            why = f"the platform's ResourceQuota/{name} refuses by a usage that we cannot recount"
            raise self._test.obstacle(why)

    def check_policies(self, message: str) -> None:
        """Of an error that the test or one of its controllers has met."""
        if constraints := answers.constraints_behind(message):
            raise ClusterError(constraints)
        if policy := answers.policy_behind(message):
            self._record.note(message)
            raise self._test.obstacle(f"{policy} refuses the test's objects")

    def check_error(self, error: ApiError) -> None:
        """One that has nothing to do with quota tells us nothing about it."""
        self.check_policies(error.message)
        limited = self._target.limited or LimitedResources()
        if limited.with_quoted(error.message) != limited:  # the probe did not meet this one
            raise self._test.obstacle(f"{_LIMITED}: {error.message}")
        if not answers.is_verdict(error):
            raise ClusterError(f"the write failed for a reason that is not modelled: {error}")

    def complying(self, written: Manifest) -> Manifest:
        """A new pod or workload with what the cluster's policies demand, and no default gives."""
        policies = self._target.policies
        plain = policies.complying(written, but=policies.amounts)
        if not policies.amounts:
            return plain
        defaults = possible_defaults(self._observer.state.all_of(LIMIT_RANGE))[0]._asdict()
        given = {f"{side}.{name}" for side, amounts in defaults.items() for name in amounts}
        if (sent := policies.complying(written, but=given)) == plain:
            return plain
        why = f"pods need {', '.join(policies.amounts)} to get past {' and '.join(policies.names)}"
        self._record.altered = lack = Lacking(why)
        if group_kind_of(sent) == POD:
            self._changed(ApiRequest(plain).review(), ApiRequest(sent).review(), lack)
        return sent

    def _platforms_limits(self) -> list[Manifest]:
        limits = (each for kind in TEMPLATE_KINDS for each in self._observer.state.all_of(kind))
        return [each for each in limits if ref_of(each) not in self._observer.own]

    def _note_others_counted_by(self, quota: Manifest) -> None:
        """Tests allow for what Kubernetes puts into a new namespace, but not for anything more."""
        state = self._observer.state
        with suppress(MalformedQuantity):
            counted = state.charges(Quota.read(quota, state.context))
            others = [ref for ref in counted if ref not in self._observer.own]
            if not self._target.single_namespace:
                others = [ref for ref in others if ref.group_kind in TEMPLATE_KINDS]
            if others:
                why = f"the test's quota also counts each {others[0].group_kind.kind} that is there"
                self._record.altered = Lacking(why)

    def _changed(self, before: AdmissionReview, after: AdmissionReview, lack: Lacking) -> None:
        self._record.altered, state = lack, self._observer.state
        if self._outcome(before, state) != self._outcome(after, state):
            raise lack

    def _outcome(self, review: AdmissionReview, state: NamespaceState) -> object:
        """The decisions, and what the test's own containers add to the test's own quotas.

        Also how many results chance can give, or a test would pass in one run and skip in the next.
        """
        webhooks, own = (
            self._target.webhooks,
            _without(state, self._platforms_limits()).usages.values(),
        )
        stored = [each.manifest for each in review.verdicts(state) if isinstance(each, Admitted)]
        if webhooks.injected and group_kind_of(review.request.manifest) == POD:
            stored = list(map(webhooks.without_injected, stored))
        charges = {
            (quota.name, *charge)
            for quota, _ in own
            for manifest in stored
            for charge in quota.charge(manifest, state.context).items()
        }
        results = {str(sorted(answers.quota_fields(manifest).items())) for manifest in stored}
        return review.decisions(state), charges, len(results)

    def _changed_by(self, result: Callable[[NamespaceState], object]) -> str:
        """The names of the platform's objects without which `result` would be another, if any."""
        state, platform = self._observer.state, self._platforms_limits()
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
