"""The five outcomes, as pytest and JUnit show them."""

from xml.etree import ElementTree

import pytest

from pytest_quota.errors import BadInput
from pytest_quota.model.release import Release
from pytest_quota.waivers import read_waivers

TESTS = """
import pytest
from pytest_quota.manifests import pod, resource_quota

@pytest.mark.bug(1359699)
def test_passed(quota_namespace):
    quota_namespace.create(pod())

def test_failed(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    quota_namespace.assert_used(quota, {"pods": 7})

def test_error(quota_namespace):
    quota_namespace.create(pod(serviceAccountName="absent"))

@pytest.mark.quota_needs("image-streams")
def test_skipped(quota_namespace): ...

def test_known_defect(quota_namespace):
    quota_namespace.create(resource_quota({"memory": "1000E"}))

@pytest.mark.slow
@pytest.mark.quota_profile("core")
def test_slow(quota_namespace): ...
"""
WAIVER = """
version: 1
defects:
- {id: OPS-1, link: "https://example.com/OPS-1", tests: "test_it.py::test_fail*", symptom: %s}
"""


@pytest.fixture
def junit(pytester, context):
    def outcomes(*arguments):
        pytester.makepyfile(test_it=TESTS)
        pytester.runpytest_subprocess("--kube-context", context, "--junitxml=out.xml", *arguments)
        cases = ElementTree.parse(pytester.path / "out.xml").iter("testcase")
        return {
            case.get("name").removeprefix("test_"): next(
                (e.get("type", e.tag) for e in case if e.tag in ("failure", "error", "skipped")),
                "passed",
            )
            for case in cases
        }

    return outcomes


@pytest.mark.parametrize("workers", ["0", "2"])
def test_they_are_never_blurred(junit, workers):
    assert junit("-n", workers) == {
        "passed": "passed",
        "failed": "failure",
        "error": "error",
        "skipped": "pytest.skip",
        "known_defect": "pytest.xfail",
    }


def test_an_error_names_its_phase_and_what_is_not_supported(pytester, context):
    pytester.makepyfile(
        """
        from pytest_quota.manifests import manifest

        def test_it(quota_namespace):
            quota_namespace.create(manifest("v1", "Namespace", "team"))
        """
    )
    result = pytester.runpytest("--kube-context", context)
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(
        [
            "*ERROR at call of test_it*",
            "*not supported by pytest-quota: creating a*",
            "ERROR test_*",
        ]
    )


def test_strict_and_slow(junit):
    outcomes = junit("--quota-strict", "--quota-slow", "-k", "known or slow")
    assert outcomes == {"known_defect": "failure", "slow": "passed"}


@pytest.mark.parametrize(
    ("symptom", "outcome"), [("used pods 7 0", "pytest.xfail"), ("pods 7 1", "failure")]
)
def test_a_waiver_covers_only_its_symptom(pytester, junit, symptom, outcome):
    waivers = pytester.makefile(".yaml", waivers=WAIVER % symptom)
    assert junit(f"--quota-known-defects={waivers}", "-k", "failed") == {"failed": outcome}


def test_a_waiver_covers_only_its_tests_and_releases(tmp_path):
    path = tmp_path / "waivers.yaml"
    path.write_text(
        WAIVER % 'wrong, from: "1.30", to: "1.32"', newline="\r\n", encoding="utf-8-sig"
    )
    (waiver,) = read_waivers(path)
    covered = [
        minor
        for minor in range(29, 35)
        if waiver.covers("test_it.py::test_fails[a]", Release(1, minor), "wrong")
    ]
    assert covered == [30, 31, 32]
    assert not waiver.covers("test_it.py::test_other", Release(1, 31), "wrong")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defects: []", "version: 1"),
        ("version: 2", "needs a newer pytest-quota"),
        (WAIVER % '""', "defect 1: `symptom`: it must be given"),
        (WAIVER % "x, from: 1.30", "put the release in quotes"),
        (WAIVER % "x, test: y", "unknown field 'test'"),
    ],
)
def test_a_bad_waiver_file_says_why(tmp_path, text, message):
    (tmp_path / "waivers.yaml").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_waivers(tmp_path / "waivers.yaml")


def test_a_finished_test_does_not_keep_its_record_in_memory(pytester, context):
    pytester.makepyfile(
        """
        import gc
        import pytest
        from pytest_quota.harness.record import Record
        from pytest_quota.manifests import pod

        @pytest.mark.parametrize("_", range(5))
        def test_any(quota_namespace, _):
            quota_namespace.create(pod())

        def test_last(quota_namespace):
            gc.collect()
            assert sum(type(each) is Record for each in gc.get_objects()) == 1
        """
    )
    pytester.runpytest_subprocess("--kube-context", context).assert_outcomes(passed=6)
