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


def test_any_conftest_may_define_the_options_that_have_no_prefix(pytester):
    conftest = "def pytest_addoption(parser): parser.addoption('--kube-context', default='theirs')"
    test = "def test_it(pytestconfig): assert pytestconfig.option.kube_context == 'theirs'"
    pytester.makepyfile(**{"deep/down/conftest": conftest, "deep/down/test_it": test})
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    "option", ["--collect-only", "--setup-plan", "--fixtures", "--fixtures-per-test"]
)
def test_a_listing_starts_no_cluster_and_writes_no_report(pytester, option):
    pytester.makepyfile("def test_it(quota_namespace): ...")
    result = pytester.runpytest_subprocess(option, "--quota-binaries=nowhere")
    assert result.ret == 0
    assert not (pytester.path / "reports").exists()
