"""Whether a write's verdict says anything about quota, and what an unpredicted one means."""

from collections.abc import Callable

from ...errors import Category, ClusterError, Disagreement, KnownDefect
from ...kube.transport import ApiError
from ...model.limited import LimitedResources
from ...model.manifest import name_of, ref_of
from ...model.state import NamespaceState
from ..session.resources import TestResources
from ..status.expected import ExpectedState
from ..status.resource_quota import ResourceQuotaTracker
from . import responses
from .premise import Premise
from .request import ApiRequest
from .responses import Answer
from .verdicts import Question, quota_named_in


class VerdictJudge:
    """It tells a failure from a skip, an error and a known defect. It sends no write."""

    def __init__(
        self, test: TestResources, expected: ExpectedState, quotas: ResourceQuotaTracker
    ) -> None:
        self._test, self._worker, self._record = test, test.worker, test.record
        self._expected, self._quotas = expected, quotas

    def premise(self) -> Premise:
        return Premise(self._worker.target, self._record, self._expected.state, self._expected.own)

    def insist_on_premise(self, result: Callable[[NamespaceState], object]) -> None:
        """Skip a conformance test whose `result` the platform's quotas or LimitRanges change."""
        if self._test.conformance:
            self.premise().insist(result)

    def check_premise(self, request: ApiRequest, question: Question) -> None:
        if self._test.conformance:
            self.premise().check(question._replace(request=request.modelled(request.new)), question)

    def explain(
        self, request: ApiRequest, question: Question, answer: Answer
    ) -> KnownDefect | None:
        """For an answer that was not predicted. It returns only if something explains that."""
        if isinstance(answer, ApiError):
            self.insist_on_verdict(answer)
        if question.explains(answer, self._expected.state):
            return None
        kind, name = self._worker.client.kinds.of(request.new), name_of(request.new)
        contrast = responses.contrast(answer, question.verdicts(self._expected.state), kind, name)
        if defect := question.known_defect(answer, self._expected.state):
            return KnownDefect(defect, Category.ADMISSION, contrast)
        # Other clients may have written meanwhile. The model must then give the answer exactly.
        self._expected.refresh()
        self._expected.observe(ref_of(request.new), question.old)
        self.check_premise(request, question)
        if question.explains(answer, self._expected.state):
            self._record.note("objects that the test did not create changed the verdict")
            return None
        self.insist_on_judged_quota(answer)
        headline = f"the verdict on {kind.name}/{name} differs from the model"
        raise Disagreement(Category.ADMISSION, headline, contrast)

    def insist_on_judged_quota(self, unexpected: Answer) -> None:
        """A platform's quota keeps the charges that known defects leave, as we never recount it."""
        refuser = quota_named_in(responses.describe(unexpected))
        if refuser in self._expected.state.usages and refuser not in self._quotas.judged():
            why = (
                f"the platform's ResourceQuota/{refuser} refuses by a usage that we cannot recount"
            )
            raise self._test.obstacle("a bare namespace", why)

    def insist_on_verdict(self, error: ApiError) -> None:
        """An error that has nothing to do with quota tells us nothing about it."""
        if constraints := responses.constraints_behind(error.message):
            raise ClusterError(constraints)
        if policy := responses.policy_behind(error.message):
            self._record.note(responses.describe(error))
            raise self._test.obstacle("a policy's consent", f"{policy} refuses the test's objects")
        limited = self._worker.target.limited or LimitedResources()
        if limited.with_quoted(error.message) != limited:  # the probe did not meet this one
            raise self._test.obstacle("unlimited resources", error.message)
        if not responses.is_verdict(error):
            raise ClusterError(f"the write failed for a reason that is not modelled: {error}")
