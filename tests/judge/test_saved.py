"""A saved history is judged again as it was the first time."""

import pytest

from pytest_quota.commands.main import main
from pytest_quota.judge.saved import as_json, from_json
from tests.rigs.runs import run

from .notation import history, outcome
from .test_rules import LONE, RACING

ALL = {name: history(*row[:2], racing=name in RACING) for name, row in (LONE | RACING).items()}


def test_saving_changes_no_outcome():
    again = from_json(as_json([*ALL.values()]))
    assert [*map(outcome, again)] == [*map(outcome, ALL.values())]


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("a release", 0, "ns: all is explained\n"),
        ("a conflict with the controller", 0, "all is explained\n\nforgiven: quota-conflict"),
        ("a double charge that a recount mends", 1, "from secrets=1 to secrets=2"),
        ("an edit that is not counted", 1, "status differs"),
    ],
)
def test_the_command(tmp_path, capsys, name, code, words):
    (file := tmp_path / "history.json").write_text(as_json([ALL[name]]))
    assert main(["judge", str(file)]) == code
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "why"),
    [("", "Expecting value"), ("[]", "missing or wrong"), ('{"version": 2}', "its version is 2")],
)
def test_another_file_is_refused(tmp_path, capsys, text, why):
    (file := tmp_path / "history.json").write_text(text)
    assert main(["judge", str(file)]) == 2
    assert why in capsys.readouterr().err


@pytest.mark.parametrize(
    ("right", "wrong", "where"),
    [('"name": "ns"', '"name": null', "name: "), ('"at": ', '"at": null, "was": ', "0 > at: ")],
)
def test_a_wrong_field_is_named(tmp_path, capsys, right, wrong, where):
    (file := tmp_path / "history.json").write_text(
        as_json([ALL["a release"]]).replace(right, wrong)
    )
    assert main(["judge", str(file)]) == 2
    assert where in capsys.readouterr().err


def test_a_name_need_not_fit_the_terminal(tmp_path):
    (file := tmp_path / "history.json").write_text(
        as_json([ALL["a release"]._replace(namespace="é")])
    )
    result = run(tmp_path, file, command="judge", PYTHONIOENCODING="ascii")
    assert (result.code, result.output) == (0, "\\xe9: all is explained\n")
