import pytest

from pytest_quota.documents import read_documents
from pytest_quota.model.admission import predict_create
from pytest_quota.model.kinds import BUILT_IN, CLASSES
from pytest_quota.model.manifest import group_kind_of, name_of
from pytest_quota.model.verdict import Admitted

from .builders import ledger, rules, thing
from .recorded import CASES, DEFECTIVE, NAMES, answers, by_value, unordered


def replay(name, defects):
    fresh = thing("ServiceAccount", "default"), thing("ConfigMap", "kube-root-ca.crt")
    books, verdicts = ledger(*fresh, defects=defects), []
    for manifest in read_documents(CASES / f"{name}.yaml"):
        (verdict,) = predict_create(books, manifest)
        if not isinstance(verdict, Admitted):
            message = verdict.message(BUILT_IN.of(manifest), name_of(manifest))
            verdicts.append((verdict.code, unordered(message)))
            continue
        verdicts.append((201, ""))
        if group_kind_of(manifest) in CLASSES:
            books.context = books.context.with_classes(manifest)
        else:
            books.put(verdict.manifest)
    return verdicts, {name: status.used for name, status in books.statuses().items()}


def recorded(name):
    found = answers(name)
    verdicts = [(each["code"], unordered(each["message"])) for each in found["verdicts"]]
    return verdicts, by_value(found["used"])


# A failed create's charge is no part of a ledger; `check` is tested on that case.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "duplicate-create"])
def test_with_its_known_defects_the_model_answers_as_the_server_did(name):
    assert replay(name, rules().known_defects) == recorded(name)


@pytest.mark.parametrize("name", NAMES)
def test_the_correct_model_differs_only_where_the_server_is_wrong(name):
    assert (replay(name, ()) != recorded(name)) == (name in DEFECTIVE)
