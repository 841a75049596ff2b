import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_quota.commands.main import main
from pytest_quota.model.release import NEWEST_RUN

from ..model.builders import pod, quota, thing
from ..model.recorded import CASES, DEFECTIVE, NAMES, answers, by_value, unordered


def essentials(verdicts):
    keys = ("kind", "name", "admitted", "code")
    return [(*(each[key] for key in keys), unordered(each["message"])) for each in verdicts]


@pytest.mark.parametrize("name", NAMES)
def test_a_recorded_case_is_answered_as_the_server_did_and_its_defects_flagged(name, capsys):
    code = main(["check", "--in-order", "-o", "json", str(CASES / f"{name}.yaml")])
    found, recorded = json.loads(capsys.readouterr().out), answers(name)
    assert essentials(found["verdicts"]) == essentials(recorded["verdicts"])
    assert by_value({q["name"]: q["used"] for q in found["quotas"]}) == by_value(recorded["used"])
    flags = {flag["id"] for each in found["verdicts"] for flag in each["defects"]}
    assert flags == DEFECTIVE.get(name, set())
    assert (found["version"], code) == (1, int(not all(v["admitted"] for v in found["verdicts"])))


def test_a_flag_gives_the_link_and_the_correct_answer(capsys):
    main(["check", "--in-order", str(CASES / "duplicate-create.yaml")])
    text = capsys.readouterr().out
    assert "kubernetes/issues/119593); correct: admitted" in text
    assert "used pods=1,requests.cpu=300m, but until a recount pods=2,requests.cpu=600m" in text


def test_standard_input_is_checked_without_loading_a_kubernetes_client():
    script = (
        "import sys; from pytest_quota.commands.main import main; "
        "print(main(['check', '-']), 'kubernetes' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(pod()), capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-2:] == [
        f"Kubernetes {NEWEST_RUN}, 1 object, 0 quotas: nothing was limited",
        "0 False",
    ]


def test_folders_are_walked_and_lists_taken_apart(tmp_path, capsys):
    files = {
        "a.json": thing("List", items=[quota("pods=1"), pod(name="first")]),
        "deep/b.YML": thing(
            "PodList", items=[{"metadata": {"name": "second"}, "spec": pod()["spec"]}]
        ),
        ".github/ci.yaml": "no manifest",
        "README.md": "no manifest",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    assert main(["check", str(tmp_path), "-o", "json"]) == 1
    verdicts = json.loads(capsys.readouterr().out)["verdicts"]
    assert [(v["name"], v["code"]) for v in verdicts] == [
        ("q", 201),
        ("first", 201),
        ("second", 403),
    ]


@pytest.mark.parametrize("output", ["table", "json"])
def test_names_stay_text_and_secrets_stay_unsaid(saved, capsys, output):
    secret = thing("Secret", "a\x1b[2J\nb\u202e", stringData={"password": "hunter2"})
    assert main(["check", str(saved(quota("secrets=0"), secret)), "-o", output]) == 1
    text = capsys.readouterr().out
    assert "[2J\\nb" in text
    assert "\x1b" not in text and "hunter2" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--quota-kube-version", "new"], "'new' is not a Kubernetes version"),
        (["--nodes", "-1"], "--nodes must be from 0"),
        (["--quota-kube-version", "1.34", "--kube-context", "x"], "not both"),
        (["absent.yaml"], "cannot read absent.yaml"),
    ],
)
def test_bad_arguments_exit_with_2(saved, capsys, arguments, message):
    assert main(["check", str(saved(pod())), *arguments]) == 2
    assert message in capsys.readouterr().err


def test_the_manuals_example_prints_what_the_manual_shows(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "check.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("app.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    examples = re.findall(r"```console\n\$ pytest-quota (.*?)\n(.*?)```", page, re.S)
    for command, shown in examples:
        main(command.split())
        assert capsys.readouterr().out == shown
    assert len(examples) == 2
