"""Which ResourceQuotas are valid."""

import pytest

from pytest_quota.manifests import resource_quota, scope

from .support import hard, invalid, refused

pytestmark = pytest.mark.quota_profile("core")

SELECTOR = "spec.scopeSelector.matchExpressions"
PODS = {"pods": "1"}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("storage", "1Gi"),
        ("limits.hugepages-2Mi", "1Gi"),
        ("count.pods", "1"),
        ("requests.cpu", "-1m"),
        ("pods", "1500m"),
        ("count/secrets", "0.5"),
    ],
)
def test_a_bad_key_or_value_is_invalid(quota_namespace, key, value):
    with invalid(f"spec.hard[{key}]"):
        quota_namespace.create(resource_quota({key: value}))


def test_an_edit_is_validated_too(quota_namespace):
    quota = quota_namespace.create(resource_quota(PODS))
    with invalid("spec.hard[pods]"):
        quota_namespace.patch(quota, hard({"pods": "-1"}))


def test_a_capital_k_is_no_suffix(quota_namespace):
    with refused("suffix"):
        quota_namespace.create(resource_quota({"memory": "1K"}))


def test_odd_but_valid_limits_are_accepted(quota_namespace):
    odd = {
        "requests.cpu": "2",
        "limits.cpu": "1",
        "requests.example.com/dongle": "500m",
        "pods": "0",
    }
    quota_namespace.create(resource_quota(odd))


@pytest.mark.parametrize(
    ("limits", "scopes"),
    [
        pytest.param(PODS, ["Sometimes"], id="unknown"),
        pytest.param(PODS, ["BestEffort", "NotBestEffort"], id="opposite-qos"),
        pytest.param(PODS, ["Terminating", "NotTerminating"], id="opposite-deadline"),
        pytest.param({"cpu": "1"}, ["BestEffort"], id="cpu-of-best-effort"),
        pytest.param({"services": "1"}, ["Terminating"], id="services"),
        pytest.param({"ephemeral-storage": "1Gi"}, ["PriorityClass"], id="ephemeral-storage"),
    ],
)
def test_bad_scopes_are_invalid(quota_namespace, limits, scopes):
    with invalid("spec.scopes"):
        quota_namespace.create(resource_quota(limits, *scopes))


@pytest.mark.parametrize(
    ("expression", "field"),
    [
        pytest.param(scope("BestEffort", "DoesNotExist"), "operator", id="negated-trait"),
        pytest.param(scope("PriorityClass", "Equals"), "operator", id="unknown-operator"),
        pytest.param(scope("PriorityClass", "In"), "values", id="in-without-values"),
        pytest.param(scope("PriorityClass", "Exists", "high"), "values", id="exists-with-values"),
        pytest.param(scope("Sometimes"), "scopeName", id="unknown-scope"),
    ],
)
def test_a_bad_selector_is_invalid(quota_namespace, expression, field):
    with invalid(f"{SELECTOR}.{field}"):
        quota_namespace.create(resource_quota(PODS, selector=[expression]))


def test_scopes_can_be_reordered_but_not_changed(quota_namespace):
    quota = quota_namespace.create(resource_quota(PODS, "Terminating", "BestEffort"))
    quota_namespace.patch(quota, {"spec": {"scopes": ["BestEffort", "Terminating"]}})
    with invalid("spec.scopes"):
        quota_namespace.patch(quota, {"spec": {"scopes": ["BestEffort"]}})
