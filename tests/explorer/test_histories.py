"""Judging recorded histories, which needs no cluster."""

import re

import pytest

from pytest_quota.errors import Disagreement
from pytest_quota.explorer.concurrency.checker import HistoryChecker
from pytest_quota.explorer.concurrency.history import Operation
from pytest_quota.kube.transport import ApiError
from pytest_quota.manifests import config_map, pod, resource_quota, secret, volume_claim
from pytest_quota.model.context import Context
from pytest_quota.model.defects import Defect
from pytest_quota.model.manifest import merged, ref_of
from pytest_quota.model.quantity import quantity
from pytest_quota.model.request import Create, Delete
from pytest_quota.model.state import NamespaceState
from pytest_quota.model.usage import OLD_CLASS_ANNOTATION

ONE = {"s": "secrets=1"}
TWO = {"s": "secrets=2"}
BESIDE = {"s": "secrets=0", "c": "configmaps=9"}
BOTH = {"s": "secrets=1", "roomy": "secrets=9"}
VERDICT, STATUS = "no order of the concurrent requests", "status differs"


def operation(line):
    """`"2 0-5 +s2 s:1/1"`: from time 0 to 5, client 2 creates the Secret s2, which the quota s
    refuses with 1 used of 1. `-` deletes, `?` is a dry run, and `c1` would be a ConfigMap."""
    client, span, (verb, *letters), *error = line.split()
    name = "".join(letters)
    made = (secret if name[0] == "s" else config_map)(name)
    request = Delete(ref_of(made)) if verb == "-" else Create(made, dry_run=verb == "?")
    answer = refusal(*error, made) if error else made
    return Operation(int(client), request, answer, *map(float, span.split("-")))


def refusal(text, made):
    if text == "conflict":
        return ApiError(409, {"message": "cannot be fulfilled on resourcequotas"})
    if text == "exists":
        return ApiError(409, {"reason": "AlreadyExists"})
    quota, used, hard = re.split("[:/]", text)
    key = f"{made['kind'].lower()}s"
    figures = f"requested: {key}=1, used: {key}={used}, limited: {key}={hard}"
    return ApiError(403, {"message": f"exceeded quota: {quota}, {figures}"})


def explain(quotas, history, shown, without=(), servers=1):
    """`shown` has a word for each quota, whose digits are its revisions of `status.used`."""
    limits = {name: text.split("=") for name, text in quotas.items()}
    stored = (resource_quota({key: hard}, name=name) for name, (key, hard) in limits.items())
    before = NamespaceState.of(Context(), stored)
    operations = sorted(map(operation, history.split(", ")), key=lambda each: each.sent)
    revisions = {
        name: [{key: quantity(digit)} for digit in digits]
        for (name, (key, _)), digits in zip(limits.items(), shown.split(), strict=True)
    }
    checker = HistoryChecker(before, operations, one_api_server=servers == 1)
    return [each.id for each in checker.explain(revisions, without)]


@pytest.mark.parametrize(
    ("quotas", "history", "shown"),
    [
        (ONE, "1 0-1 +s1, 2 2-3 +s2 s:1/1", "01"),
        # The refusal is answered first, but the other create was already under way.
        (ONE, "1 0-9 +s1, 2 1-2 +s2 s:1/1", "01"),
        (ONE, "1 0-1 +s1, 1 2-9 -s1, 2 3-4 +s2, 3 3-4 +s3 s:1/1", "0101"),
        (ONE, "1 0-1 ?s1, 2 0-1 ?s2, 3 0-1 +s3, 1 2-3 ?s4 s:1/1", "01"),
    ],
)
def test_an_order_that_explains_everything_needs_no_relaxation(quotas, history, shown):
    assert explain(quotas, history, shown) == []


def test_the_search_goes_back_on_a_wrong_choice():
    """s1 is answered first, but fits only after s2 has come and gone."""
    assert explain(ONE, "1 0-4 +s1, 2 1-4 +s2, 2 4-5 -s2", "0101") == []


RELAXED = {
    "controller-lag": (ONE, "1 0-1 +s1, 1 2-3 -s1, 2 4-5 +s2 s:1/1", "010"),
    "quota-conflict": (TWO, "1 0-1 +s1, 1 2-3 -s1, 2 2-4 +s2 conflict", "010"),
    "create-delete-race": (TWO, "1 0-1 +s1, 2 0-1 +s2, 1 2-3 -s1, 2 4-5 +s3, 2 6-7 +s4", "012012"),
    "refusal-overwritten": (BESIDE, "1 0-1 +c1, 1 2-3 -c1, 1 4-6 +c2, 2 5-6 +s1", "0 0101"),
    "refused-create-charged": (BOTH, "1 0-1 +s1, 1 2-3 -s1, 2 2-4 +s2 s:1/1", "010 0101"),
    "refusal-charged-on-retry": (
        {"s": "secrets=3"},
        "1 0-1 +s1, 2 0-1 +s2, 1 2-3 -s1, 2 4-6 +s3, 2 7-8 +s4, 3 4-7 +s5 s:3/3, 2 8-9 -s4",
        "0123",
    ),
    "failed-create-charged": (TWO, "1 0-1 +s1, 1 2-3 +s1 exists", "012"),
    "duplicate-forbidden": (ONE, "1 0-1 +s1, 1 2-3 +s1 s:1/1", "01"),
}


@pytest.mark.parametrize("name", RELAXED)
def test_each_relaxation_is_named_where_it_is_needed(name):
    assert explain(*RELAXED[name]) == [name]


@pytest.mark.parametrize("defect", [d for d in Defect if d.id in RELAXED], ids=lambda d: d.id)
def test_a_defect_that_is_switched_off_explains_nothing(defect):
    with pytest.raises(Disagreement):
        explain(*RELAXED[defect.id], without=[defect, Defect.REFUSAL_CHARGED_ON_RETRY])


def test_a_recount_that_agrees_with_a_late_status_leaves_the_last_charge():
    history = "1 0-1 +s1, 1 2-3 -s1, 1 4-5 +s2, 1 6-7 -s2"
    assert explain(TWO, history, "0101") == ["create-delete-race"]


def test_the_last_charge_may_be_that_of_a_batch():
    history = "1 0-1 +s1, 1 2-3 -s1, 1 4-5 +s2, 2 4-8 +s3, 1 6-7 -s2, 2 8-9 -s3"
    assert explain(TWO, history, "0102") == ["create-delete-race"]


def pods_come_and_go(*shown):
    """Two pods of one CPU, one after the other. Each revision is `count/pods` and `cpu`."""
    keys, operations = ("count/pods", "cpu"), []
    for at in (0, 4):
        made = pod(name=f"p{at}", requests={"cpu": "1"})
        stored = made | {"status": {"qosClass": "Burstable"}}
        operations.append(Operation(1, Create(made), stored, at, at + 1))
        operations.append(Operation(1, Delete(ref_of(made)), stored, at + 2, at + 3))
    before = NamespaceState.of(Context(), [resource_quota(dict.fromkeys(keys, "9"), name="q")])
    revisions = [dict(zip(keys, map(quantity, digits), strict=True)) for digits in shown]
    return HistoryChecker(before, operations, one_api_server=True).explain({"q": revisions})


def test_the_last_charge_may_be_only_the_count_of_a_pod_that_was_being_deleted():
    assert pods_come_and_go("00", "11", "22", "00", "10") == [Defect.CREATE_DELETE_RACE]


@pytest.mark.parametrize(
    "shown", ["00 11 22 00 20", "00 11 10 21 10"], ids=["more than a pod", "never released"]
)
def test_no_other_count_of_deleted_pods_is_explained(shown):
    with pytest.raises(Disagreement, match=STATUS):
        pods_come_and_go(*shown.split())


def test_only_one_of_several_api_servers_can_judge_by_an_old_figure():
    history = "1 0-1 +s1, 2 2-3 ?s2"
    assert explain(ONE, history, "01", servers=3) == ["admission-cache-lag"]
    with pytest.raises(Disagreement, match=VERDICT):
        explain(ONE, history, "01")
    with pytest.raises(Disagreement, match=VERDICT):
        explain(ONE, history.replace("?", "+"), "012", servers=3)


BEYOND_BOUNDS = {
    "two creates pass one limit": (ONE, "1 0-5 +s1, 2 0-5 +s2", "012", VERDICT),
    "refused before anything was sent": (ONE, "2 0-1 +s2 s:1/1, 1 2-3 +s1", "01", VERDICT),
    "a refusal quotes too much": (ONE, "1 0-1 +s1, 2 2-3 +s2 s:2/1", "01", VERDICT),
    "a refusal quotes another limit": (TWO, "1 0-1 +s1, 2 2-3 +s2 s:1/1", "01", VERDICT),
    "a lag of more than was released": (
        *(ONE, "1 0-1 +s1, 1 2-3 -s1, 2 4-5 +s2 s:2/1", "010", VERDICT),
    ),
    "a release that never comes": (ONE, "1 0-1 +s1, 1 2-3 -s1", "01", STATUS),
    "two releases that never come": (
        *(TWO, "1 0-1 +s1, 1 2-3 -s1, 1 4-5 +s2, 2 4-5 +s3, 1 6-7 -s2, 2 6-7 -s3", "01012", STATUS),
    ),
    "a batch that was never sent": (
        TWO,
        "1 0-1 +s1, 1 2-3 -s1, 1 4-5 +s2, 1 6-7 -s2",
        "0102",
        STATUS,
    ),
    "a charge that never comes": (TWO, "1 0-1 +s1, 2 0-1 +s2", "01", STATUS),
    "a charge made twice": (TWO, "1 0-1 +s1, 2 0-1 ?s2", "02", STATUS),
    "a conflict with nobody": (TWO, "1 0-1 +s1, 2 0-1 +s2 conflict", "01", VERDICT),
    "no enforcement beside one delete": (
        *(ONE, "1 0-1 +s1, 1 2-9 -s1, 2 2-9 +s2, 3 2-9 +s3, 4 2-9 +s4, 5 2-9 +s5", "012343"),
        VERDICT,
    ),
    "more charges lost than there were recounts": (
        *({"s": "secrets=9"}, "1 0-1 +s1, 1 2-3 +s2, 1 4-5 +s3", "0101010", STATUS),
    ),
    "overwritten with no neighbour": (BESIDE, "1 0-1 +c1, 1 2-3 -c1, 2 5-6 +s1", "0 010", VERDICT),
    "overwritten with no conflict": (BESIDE, "1 4-6 +c2, 2 5-6 +s1", "0 01", VERDICT),
    "overwritten under one quota": (
        *({"s": "secrets=0"}, "1 0-1 +c1, 1 2-3 -c1, 1 4-6 +c2, 2 5-6 +s1", "0", VERDICT),
    ),
    "a refusal charged with no conflict": (BOTH, "1 0-4 +s1, 2 2-4 +s2 s:1/1", "01 012", STATUS),
    "a refusal charged twice": (BOTH, "1 0-1 +s1, 1 2-3 -s1, 2 2-4 +s2 s:1/1", "010 0102", STATUS),
}


@pytest.mark.parametrize("name", BEYOND_BOUNDS)
def test_what_no_relaxation_reaches_is_a_disagreement(name):
    *history, headline = BEYOND_BOUNDS[name]
    with pytest.raises(Disagreement, match=headline):
        explain(*history)


def test_the_message_shows_the_request_and_its_neighbours():
    with pytest.raises(Disagreement) as raised:
        explain(*RELAXED["refusal-overwritten"], without=[Defect.REFUSAL_OVERWRITTEN])
    text = " ".join(str(raised.value).split())
    assert "takes 3 of 4 requests, and stops at create Secret/s1: expected: refused, 403" in text
    assert "1 4000 to 6000 create ConfigMap/c2 admitted" in text
    assert "ConfigMap/c1" not in text


def test_claims_that_differ_only_in_an_annotation_get_their_own_verdicts():
    key = "gold.storageclass.storage.k8s.io/persistentvolumeclaims"
    before = NamespaceState.of(Context(), [resource_quota({key: "1"}, name="q")])
    gold = merged(volume_claim("1Gi", "gold"), {"metadata": {"name": "gold"}})
    tin = merged(gold, {"metadata": {"name": "tin", "annotations": {OLD_CLASS_ANNOTATION: "tin"}}})
    history = [Operation(n, Create(m), m, 2 * n, 2 * n + 1) for n, m in enumerate((gold, tin))]
    checker = HistoryChecker(before, history, one_api_server=True)
    assert not checker.explain({"q": [{key: quantity(0)}, {key: quantity(1)}]}, ())
