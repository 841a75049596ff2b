"""`pytest-quota explore`, on sound clusters and on broken ones."""

from itertools import islice
from unittest.mock import ANY

import pytest

from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.commands.main import main
from pytest_quota.explorer.case import Action
from pytest_quota.explorer.case_file import read_case
from pytest_quota.explorer.coverage import Coverage
from pytest_quota.explorer.exploration import Exploration
from pytest_quota.explorer.generation import cases
from pytest_quota.explorer.shrinking import shrunk
from pytest_quota.model.context import Context
from tests.released import STORED
from tests.rigs.probed import probed

SAMPLE = STORED / "case.yaml"


@pytest.fixture
def explore(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def explore(*arguments):
        code = main(["explore", *map(str, arguments)])
        return code, "".join(capsys.readouterr())

    return explore


def test_a_seed_fixes_the_cases():
    first, again, other = (list(islice(cases(Context(), seed), 3)) for seed in (1, 1, 2))
    assert first == again
    assert first[-1] != other[-1]


def test_a_short_run_agrees_and_leaves_nothing(explore, tmp_path):
    code, output = explore("--seed", 1, "--steps", 300)
    assert (code, list(tmp_path.iterdir())) == (0, []), output
    assert "Model and cluster agree on 300 steps." in output
    counts = {row[:30].strip(): row[30:].split() for row in output.splitlines()}
    assert "0" not in counts["pod: sidecars"] + counts["quota exactly full"]


def test_shrinking_keeps_only_the_steps_and_fields_that_matter():
    def step(name, **spec):
        return Action("create", name, {"spec": spec})

    def shows(steps):
        limits = [s for s in steps if "cpu" in s.body["spec"].get("hard", ())]
        return steps if limits and steps[-1].subject == "Pod/last" else None

    noise = [step(f"Pod/{n}", overhead={"cpu": n}) for n in range(10)]
    quota = step("ResourceQuota/q", hard={"cpu": 1, "pods": 2}, scopes=["a", "b"])
    steps = (*noise[:3], quota, *noise[3:], step("Pod/last", priorityClassName="high"))
    assert shrunk(steps, shows) == (step("ResourceQuota/q", hard={"cpu": 1}), step("Pod/last"))


def test_a_shrunk_case_may_have_lost_the_create_of_its_cluster_quota(plane):
    edit = Action("patch", "ClusterResourceQuota/q", {"spec": {"quota": {"hard": {"pods": "1"}}}})
    with probed(plane.cluster.connection) as (_, worker):
        assert Exploration(worker).attempt((edit,), coverage := Coverage()) is None
    assert coverage.steps == 0


def test_a_broken_cluster_is_found_shrunk_and_replayed(explore, tmp_path, monkeypatch, plane):
    """Without this admission plugin, a pod's RuntimeClass is neither looked up nor charged."""
    (mine := tmp_path / "seed-1.quota.yaml").write_text("mine")
    flags = ["--disable-admission-plugins=RuntimeClass"]
    with control_plane(control_plane_programs(), api_server=flags) as broken:
        monkeypatch.setenv("KUBECONFIG", broken.cluster.connection.kubeconfig)
        there = ("--kube-context", broken.cluster.connection.context)
        code, output = explore("--seed", 1, *there)
        assert code == 1, output
        saved = tmp_path / "seed-1-2.quota.yaml"
        code, output = explore("--replay", saved, *there)
        assert (code, "differs from the model" in output) == (1, True)
    assert mine.read_text() == "mine"
    *classes, pod = (step.body for step in read_case(saved).steps)
    assert [each["kind"] for each in classes] in ([], ["RuntimeClass"])
    assert pod["spec"] == {"containers": [{"name": ANY}], "runtimeClassName": ANY}

    monkeypatch.setenv("KUBECONFIG", plane.cluster.connection.kubeconfig)
    code, output = explore("--replay", saved, *there)
    assert (code, "Model and cluster agree" in output) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["--replay", "absent.quota.yaml"], "cannot read absent.quota.yaml"),
        (["--replay", SAMPLE, "--seed", 0], "it takes no --seed"),
        (["--save-in", "absent"], "absent is not a folder"),
    ],
)
def test_trouble_is_one_line_and_exit_code_2(explore, arguments, why):
    code, output = explore(*arguments)
    assert (code, why in output, output.count("\n")) == (2, True, 1)
