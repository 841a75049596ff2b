"""Reading what a server answered."""

import pytest

from pytest_quota.errors import ApiError
from pytest_quota.judge import answers
from pytest_quota.judge.review import AdmissionReview
from pytest_quota.labels import STAND_IN_WEBHOOK
from pytest_quota.model.defects import Defect
from pytest_quota.model.manifest import merged
from pytest_quota.model.request import Create
from tests.model.builders import limit_range, pod, quota, state_of, stored
from tests.rigs.openshift import CONSTRAINTS_REFUSAL

EXCEEDED = 'pods "p" is forbidden: exceeded quota: q, requested: cpu=2, used: cpu=0, limited: cpu=1'


def error(code, message, reason=""):
    return ApiError(code, {"message": message, "reason": reason})


def denied_by(webhook):
    return f'admission webhook "{webhook}" denied the request: {EXCEEDED}'


@pytest.mark.parametrize(
    ("answer", "agrees"),
    [
        (error(403, EXCEEDED), True),
        (error(403, EXCEEDED.replace("cpu=2", "cpu=2000m")), True),
        (error(403, denied_by(STAND_IN_WEBHOOK)), True),
        (error(403, denied_by("policy.example.com")), False),
        (error(422, EXCEEDED), False),
        (error(403, EXCEEDED.replace("cpu=0", "cpu=1m")), False),
        (error(403, EXCEEDED.replace(": q,", ": other,")), False),
        (error(403, "pods are forbidden"), False),
        (pod("cpu=2"), False),
    ],
)
def test_a_refusal_needs_the_predicted_code_cause_and_figures(answer, agrees):
    review = AdmissionReview(Create(pod("cpu=2")), None)
    assert review.explains(answer, state_of(quota("cpu=1"))) == agrees


def test_an_admitted_object_must_be_stored_as_predicted():
    review, state = AdmissionReview(Create(pod()), None), state_of(limit_range(default="cpu=1"))
    assert review.explains(stored(state, pod()), state)
    assert not review.explains(stored(state_of(), pod()), state)


def test_a_known_defect_is_blamed_only_for_the_very_answer_that_it_gives():
    state = state_of(quota("cpu=1"), limit_range(max="memory=1Gi"))
    huge = pod("cpu=1 memory=1Mi", "memory=10E")
    review = AdmissionReview(Create(huge), None)
    assert review.known_defect(stored(state_of(), huge), state) is Defect.HUGE_LIMIT_WRAPS
    assert review.known_defect(error(403, EXCEEDED), state) is None


@pytest.mark.parametrize(
    ("answer", "is_verdict", "is_conflict"),
    [
        (error(403, EXCEEDED), True, False),
        (error(409, 'resourcequotas "q" already exists', "AlreadyExists"), True, False),
        (error(409, 'Operation cannot be fulfilled on resourcequotas "q"'), False, True),
        (error(409, 'Operation cannot be fulfilled on pods "p"'), False, False),
        (error(422, "ValidatingAdmissionPolicy 'limits' denied request"), False, False),
        (error(403, 'error looking up service account "absent"'), False, False),
    ],
)
def test_only_some_errors_say_anything_about_quota(answer, is_verdict, is_conflict):
    assert answers.is_verdict(answer) == is_verdict
    assert answers.is_quota_conflict(answer) == is_conflict


def test_a_patch_can_be_taken_back():
    old, patch = {"a": {"b": 1, "c": [2]}}, {"a": {"b": None, "c": [3], "d": {"e": 4}}}
    assert merged(merged(old, patch), answers.reverse_patch(old, patch)) == old


def test_the_constraints_that_refused_are_named_without_those_that_may_not_be_used():
    assert answers.constraints_behind(CONSTRAINTS_REFUSAL) == (
        "no security context constraint admits our pod: "
        "restricted-v2: .containers[0].runAsUser: Invalid value: 5: "
        "must be in the ranges: [1000760000, 1000769999]; "
        "restricted-v3: .spec.hostUsers: Invalid value: null: Host Users must be set to false"
    )
    assert not answers.constraints_behind(EXCEEDED)
