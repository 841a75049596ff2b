"""A create or an edit that nothing else races, from its first attempt to the model's answer."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ...errors import ApiError, Category, ClusterError, Disagreement, Refused
from ...judge import answers
from ...judge.answers import Answer
from ...judge.causes import Tolerance
from ...judge.review import AdmissionReview
from ...model.errors import MalformedQuantity
from ...model.kinds import LIMIT_RANGE, RESOURCE_QUOTA, SECRET
from ...model.manifest import Manifest, group_kind_of, name_of, ref_of
from ...model.quota import Quota
from ...model.verdict import Verdict
from ..record import Step
from ..session.finalizers import release
from .request import ApiRequest
from .sending import MOST_SENDS, send

if TYPE_CHECKING:
    from .driver import NamespaceDriver


def write_alone(
    driver: NamespaceDriver, request: ApiRequest, step: Step, *, settle: bool = True
) -> Manifest:
    """The stored object. Raises Refused if model and cluster agree to refuse.

    The judge accepts an answer that a stale figure explains. The test must still get the
    model's, so such a write is undone and sent once more.
    """
    driver.begin_write(new := request.new)
    if group_kind_of(new) == RESOURCE_QUOTA:
        # Start from rest: a quota made before the cluster's own objects would miss them.
        with suppress(MalformedQuantity):
            driver.observer.follow(Quota.read(new, driver.state.context).kinds)
        driver.observer.advance()
    stale, record, worker = 0, driver.test.record, driver.test.worker
    for _ in range(MOST_SENDS):
        if request.patch is None:
            request = replace(request, old=driver.state.get(ref_of(new)))
        review = request.review(driver.cluster_usages())
        driver.interference.check_request(request, review.cluster_quotas)
        step.expect(verdicts := review.verdicts(driver.state))
        answer, is_repeated = _send(driver, request, review, verdicts)
        step.answer = answers.describe(answer)
        if not (agreed := any(answers.agrees(answer, verdict) for verdict in verdicts)):
            _look_for_interference(driver, request, review, answer, step)
        if settle or not agreed:
            step.latency = driver.settle()
        if agreed or review.explains(answer, driver.state):
            if isinstance(answer, ApiError):
                raise answers.as_refused(answer)
            return answer
        driver.interference.check_refuser(answer)
        if (stale := stale + (not is_repeated)) > 1:  # a repeat may have taken its own room
            break
        record.note("undone and sent again, since admission went by a stale figure")
        if record.tolerances[Tolerance.STALE_VERDICT.id]:
            worker.admission.several_servers = True  # a lone one never goes back in time
        _undo(driver, request, answer)
        driver.admission.forget()
    kind, name = driver.client.kinds.of(new), name_of(new)
    headline = f"the verdict on {kind.name}/{name} differs from the model, also when repeated"
    raise Disagreement(Category.ADMISSION, headline, answers.contrast(answer, verdicts, kind, name))


def _send(
    driver: NamespaceDriver,
    request: ApiRequest,
    review: AdmissionReview,
    verdicts: Sequence[Verdict],
) -> tuple[Answer, bool]:
    """The verdict, and whether it took more than one attempt."""
    is_repeated = False

    def prepare() -> None:
        driver.sync_admission(group_kind_of(request.new))
        driver.admission.sync_for(request, review, verdicts)
        if review.old and request.patch is not None:
            driver.admission.sync_object(review.old)

    def before_repeat() -> None:
        nonlocal is_repeated
        is_repeated = True
        driver.test.record.note("sent again, since the answer was lost or was a conflict")
        driver.admission.forget()
        prepare()

    prepare()
    driver.take(request, answer := send(driver.observer, driver.client, request, before_repeat))
    return answer, is_repeated


def _look_for_interference(
    driver: NamespaceDriver,
    request: ApiRequest,
    review: AdmissionReview,
    answer: Answer,
    step: Step,
) -> None:
    """Before an answer that was not predicted is held against the cluster."""
    if isinstance(answer, ApiError):
        driver.interference.check_error(answer)
    elif group_kind_of(answer) != SECRET:
        step.stored = answer
    driver.observer.list(LIMIT_RANGE)
    driver.settler.refresh()  # other clients may have written meanwhile
    driver.interference.check_request(request, review.cluster_quotas)
    is_judged = answers.quota_named_in(answers.describe(answer)) in driver.observer.judged()
    if not (is_judged or review.explains(answer, driver.state)):
        driver.interference.check_refuser(answer)


def _undo(driver: NamespaceDriver, request: ApiRequest, answer: Answer) -> None:
    if request.dry_run or isinstance(answer, ApiError):
        return
    with suppress(Refused):
        if request.old and request.patch is not None:
            undo = answers.reverse_patch(request.old, request.patch)
            write_alone(
                driver, driver.patch_request(answer, undo, request.subresource), Step("undo")
            )
            return
        release(driver.client, answer)
        driver.observe(answer, driver.client.delete(answer, grace_seconds=0), deleted=True)
        driver.settle()
        if not driver.state.get(ref_of(answer)):
            return
    raise ClusterError(f"{ref_of(answer)} was admitted on a stale figure, and cannot be undone")
