"""When `pytest-quota run` uses xdist workers that nobody asked for."""

import pytest

from tests.rigs.runs import assert_green, run


def test_a_run_on_the_embedded_control_plane_has_three_workers(tmp_path):
    result = run(tmp_path, "--ignore-glob", "/*.py")  # which leaves the case files
    assert_green(result, skips=True)
    assert "3/3 workers" in result.output


@pytest.mark.parametrize(
    "arguments",
    [
        "-n 0",
        "-p no:xdist",
        "-s",
        "--pdb",
        "-k racing",
        "--kube-context=staging",
        "--quota-cluster=kind",
        "-o quota_cluster=kind",
    ],
)
def test_these_keep_a_run_in_one_process(tmp_path, arguments):
    nothing = ("--ignore-glob", "/*.py", "--ignore-glob", "/*.yaml")
    result = run(tmp_path, *nothing, *arguments.split(), KUBECONFIG=str(tmp_path / "none"))
    assert result.code == pytest.ExitCode.NO_TESTS_COLLECTED, result.output
    assert "3/3 workers" not in result.output
