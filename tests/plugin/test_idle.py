"""Being installed changes nothing in a project that does not use the plugin."""

import pytest

UNRELATED = """
import sys
import pytest

@pytest.mark.slow
def test_nothing_heavy_is_loaded():
    heavy = ("kubernetes", "rattler", "tenacity", "pytest_quota.model", "pytest_quota.harness")
    assert [name for name in heavy if name in sys.modules] == []
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_an_unrelated_project_is_left_alone(pytester, workers):
    pytester.makepyfile(UNRELATED)
    result = pytester.runpytest_subprocess("-n", workers)
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("quota target*")
    assert not (pytester.path / "reports").exists()


def test_collecting_starts_no_cluster(pytester):
    pytester.makepyfile("def test_it(quota_namespace): ...")
    result = pytester.runpytest_subprocess("--collect-only", "--quota-binaries=nowhere")
    assert result.ret == 0
