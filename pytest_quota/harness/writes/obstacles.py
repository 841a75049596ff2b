"""What keeps a write from saying anything about quota: a policy, or the platform's own limits."""

from collections.abc import Callable

from ...errors import ApiError, ClusterError
from ...judge import answers
from ...judge.answers import Answer
from ...judge.question import Question
from ...model.limited import LimitedResources
from ...model.state import NamespaceState
from ..session.resources import TestResources
from ..status.namespace import NamespaceObserver
from .premise import Premise
from .request import ApiRequest


class Obstacles:
    """Each check raises a skip or an error, and never a failure. It sends nothing."""

    def __init__(self, test: TestResources, observer: NamespaceObserver) -> None:
        self._test, self._worker, self._record = test, test.worker, test.record
        self._observer = observer

    def premise(self) -> Premise:
        return Premise(self._worker.target, self._record, self._observer.state, self._observer.own)

    def insist_on_premise(self, result: Callable[[NamespaceState], object]) -> None:
        """Skip a conformance test whose `result` the platform's quotas or LimitRanges change."""
        if self._test.conformance:
            self.premise().insist(result)

    def check_premise(self, request: ApiRequest, question: Question) -> None:
        if self._test.conformance:
            self.premise().check(question._replace(request=request.modelled(request.new)), question)

    def insist_on_own_quota(self, unexpected: Answer) -> None:
        """A platform's quota keeps the charges that known defects leave, as we never recount it."""
        refuser = answers.quota_named_in(answers.describe(unexpected))
        if refuser in self._observer.state.usages and not self._observer.can_recount(refuser):
            why = (
                f"the platform's ResourceQuota/{refuser} refuses by a usage that we cannot recount"
            )
            raise self._test.obstacle("a bare namespace", why)

    def insist_on_verdict(self, error: ApiError) -> None:
        """An error that has nothing to do with quota tells us nothing about it."""
        if constraints := answers.constraints_behind(error.message):
            raise ClusterError(constraints)
        if policy := answers.policy_behind(error.message):
            self._record.note(answers.describe(error))
            raise self._test.obstacle("a policy's consent", f"{policy} refuses the test's objects")
        limited = self._worker.target.limited or LimitedResources()
        if limited.with_quoted(error.message) != limited:  # the probe did not meet this one
            raise self._test.obstacle("unlimited resources", error.message)
        if not answers.is_verdict(error):
            raise ClusterError(f"the write failed for a reason that is not modelled: {error}")
