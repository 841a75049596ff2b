"""`assert_prompt` tells one slow moment from a write that is always late."""

TESTS = r"""
import pytest
from pytest_quota.errors import Disagreement
from pytest_quota.manifests import pod, resource_quota

def test_it(quota_namespace, _quota_test):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    quota_namespace.delete(quota_namespace.create(pod()))
    _quota_test.record.steps[-1].latency = 99
    quota_namespace.assert_prompt()

    quota_namespace.create(pod())
    quota_namespace.patch(quota, {"spec": {"hard": {"pods": "2"}}})
    with pytest.raises(Disagreement, match=r"after \S+ s, \S+ s, \S+ s; the budget is 0 s"):
        quota_namespace.assert_prompt(0)
    assert quota_namespace.get(quota)["spec"]["hard"] == {"pods": "2"}
    assert (quota_namespace.count("Pod"), quota_namespace.count("ResourceQuota")) == (1, 1)
"""


def test_it_goes_by_the_median_and_leaves_the_namespace_as_it_was(pytester, context):
    pytester.makepyfile(test_it=TESTS)
    result = pytester.runpytest_subprocess("--kube-context", context, "--quota-refresh-budget=90")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["slowest actions, by median: *"])
