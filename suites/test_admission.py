"""How admission and the controller keep a quota, whatever it limits."""

import pytest
from kubernetes import client

from pytest_quota.manifests import (
    config_map,
    pod,
    resource_quota,
    secret,
    service,
    volume_claim,
)

from .support import COMPUTE, SMALL, cpu, hard, refused

pytestmark = pytest.mark.quota_profile("core")


def test_a_new_quota_counts_what_exists(quota_namespace):
    quota_namespace.create(pod(limits=SMALL))
    quota_namespace.create(pod(limits=SMALL))
    quota_namespace.create(service())
    quota = quota_namespace.create(resource_quota(COMPUTE | {"pods": "1", "services": "5"}))
    quota_namespace.assert_used(quota, {"pods": 2, "limits.cpu": "200m", "services": 1})


def test_a_refusal_says_that_quota_is_the_reason(quota_namespace, quota_api_client):
    """Elsewhere a refusal with no known reason is an error, since a policy could be behind it."""
    admitted = quota_namespace.create(pod(), dry_run=True)  # so none is, here
    quota_namespace.create(resource_quota({"pods": "0", "configmaps": "999"}))
    quota_namespace.create(config_map())  # which waits until admission knows the quota
    with pytest.raises(client.ApiException, match="exceeded quota"):
        api = client.CoreV1Api(quota_api_client)
        api.create_namespaced_pod(quota_namespace.name, admitted, dry_run="All")


def test_a_deleted_quota_limits_nothing(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "0"}))
    with refused("exceeded quota"):
        quota_namespace.create(pod())
    quota_namespace.delete(quota)
    quota_namespace.create(pod())


def test_a_quota_sees_only_its_own_namespace(quota_namespace, make_quota_namespace):
    another_namespace = make_quota_namespace()
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    another_namespace.create(pod())
    another_namespace.create(pod())
    quota_namespace.create(pod())
    quota_namespace.assert_used(quota, {"pods": 1})


def test_a_refusal_lists_every_exceeded_key_and_no_other(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "5", "cpu": "50m", "limits.memory": "1Mi"}))
    with refused(r"requested: cpu=\w+,limits.memory=\w+, used"):
        quota_namespace.create(pod(limits=SMALL))


def test_a_refusal_charges_none_of_the_keys_that_had_room(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "5", "requests.cpu": "50m"}))
    with refused("exceeded quota"):
        quota_namespace.create(pod(requests=SMALL))
    quota_namespace.assert_used(quota, {"pods": 0})


def test_a_key_over_its_limit_does_not_block_what_does_not_use_it(quota_namespace):
    quota = quota_namespace.create(resource_quota({"ephemeral-storage": "1Gi", "pods": "5"}))
    quota_namespace.create(pod(requests={"ephemeral-storage": "1Gi"}))
    quota_namespace.patch(quota, hard({"ephemeral-storage": "1Mi"}))
    quota_namespace.create(pod(requests={"ephemeral-storage": "0"}))


def test_every_matching_quota_is_charged_and_released_in_full(quota_namespace):
    quotas = [quota_namespace.create(resource_quota({"requests.cpu": n})) for n in "123"]
    quota_namespace.create(pod(requests=cpu("300m")))
    quota_namespace.delete(quota_namespace.create(pod(requests=cpu("200m"))))
    for quota in quotas:
        quota_namespace.assert_used(quota, {"requests.cpu": "300m"})


@pytest.mark.parametrize("limits", ["055", "505", "550"], ids=["first", "middle", "last"])
def test_one_full_quota_refuses_and_none_is_charged(quota_namespace, limits):
    for limit in limits:
        quota_namespace.create(resource_quota({"pods": limit}))
    with refused("limited: pods=0"):
        quota_namespace.create(pod())


def test_a_dry_run_is_judged_but_not_charged(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    quota_namespace.create(pod(), dry_run=True)
    quota_namespace.assert_used(quota, {"pods": 0})
    quota_namespace.create(pod())
    with refused("exceeded quota"):
        quota_namespace.create(pod(), dry_run=True)


def test_a_key_that_nothing_tracks_is_absent_from_used(quota_namespace):
    misspelt = {"count/pod": "0", "limits.example.com/dongle": "0", "count/events": "0"}
    quota = quota_namespace.create(resource_quota(misspelt))
    quota_namespace.create(pod(limits={"example.com/dongle": "1"}))
    assert "used" not in quota_namespace.get(quota)["status"]


@pytest.mark.parametrize(
    ("key", "manifest"),
    [
        ("pods", pod()),
        ("secrets", secret()),
        ("services", service()),
        ("requests.storage", volume_claim("1")),
    ],
    ids=["pods", "secrets", "services", "storage"],
)
def test_charges_are_made_once_and_stand(quota_namespace, key, manifest):
    """No revision may show a charge twice, and the fixture forgives two lost ones at the most."""
    quota_namespace.create(resource_quota({key: "99"}))
    quota_namespace.assert_converged()
    for _ in range(6):
        quota_namespace.create(manifest)


def test_settled_figures_stay(quota_namespace):
    """After a create, a release and an edit, nothing may move without a cause."""
    counts = ("pods", "configmaps", "secrets", "services", "persistentvolumeclaims")
    limits = COMPUTE | dict.fromkeys(counts, "50") | {"requests.storage": "1Gi"}
    quota = quota_namespace.create(resource_quota(limits))
    for each in (config_map(), secret(), service(), volume_claim("1"), pod(limits=SMALL)):
        quota_namespace.create(each)
    quota_namespace.delete(quota_namespace.create(pod(limits=SMALL)))
    quota_namespace.patch(quota, hard({"pods": "3"}))
    quota_namespace.assert_stable(seconds=2)


@pytest.mark.parametrize(
    ("limits", "manifest"),
    [
        ({"pods": "10"}, pod()),
        ({"requests.cpu": "1"}, pod(requests=SMALL)),
        ({"services": "10"}, service()),
    ],
    ids=["pods", "cpu", "services"],
)
@pytest.mark.bug("refusal-charged-on-retry")
def test_racing_creates_stop_exactly_at_the_limit(quota_namespace, limits, manifest):
    quota_namespace.create(resource_quota(limits))
    assert len(quota_namespace.race([manifest] * 30)) == 10


@pytest.mark.bug("refused-create-charged")
def test_racing_creates_under_two_quotas_stop_at_the_tighter(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "100"}))
    quota_namespace.create(resource_quota({"pods": "10"}))
    assert 5 <= len(quota_namespace.race([pod()] * 30)) <= 10  # a conflict can leave a charge
