"""ResourceClaims are charged from their spec, so no driver is needed."""

import pytest

from pytest_quota.manifests import device_claim, resource_quota

from .support import refused

pytestmark = [pytest.mark.quota_profile("extended"), pytest.mark.quota_needs("device-claims")]

CLAIMS = "count/resourceclaims.resource.k8s.io"
GPUS = "gpu.deviceclass.resource.k8s.io/devices"
NICS = "nic.deviceclass.resource.k8s.io/devices"


def exactly(device_class, **fields):
    return {"exactly": {"deviceClassName": device_class, **fields}}


def test_a_claim_is_charged_and_released(quota_namespace):
    quota = quota_namespace.create(resource_quota({CLAIMS: "5", GPUS: "9", NICS: "9"}))
    claim = quota_namespace.create(
        device_claim(exactly("gpu", count=2), exactly("gpu"), exactly("nic"))
    )
    quota_namespace.assert_used(quota, {CLAIMS: 1, GPUS: 3, NICS: 1})
    quota_namespace.assert_converged()
    quota_namespace.delete(claim)
    quota_namespace.assert_used(quota, {CLAIMS: 0, GPUS: 0, NICS: 0})


@pytest.mark.parametrize("key", [CLAIMS, GPUS], ids=["claims", "devices"])
def test_a_claim_older_than_the_quota_fills_it(quota_namespace, key):
    quota_namespace.create(device_claim(exactly("gpu")))
    quota_namespace.create(resource_quota({key: "1"}))
    with refused("exceeded quota"):
        quota_namespace.create(device_claim(exactly("gpu")))


def test_all_devices_cost_the_most_that_a_claim_can_get(quota_namespace):
    quota = quota_namespace.create(resource_quota({GPUS: "32"}))
    quota_namespace.create(device_claim(exactly("gpu", allocationMode="All")))
    quota_namespace.assert_used(quota, {GPUS: 32})


@pytest.mark.quota_needs("device-alternatives")
def test_each_class_is_charged_its_largest_alternative(quota_namespace):
    quota = quota_namespace.create(resource_quota({GPUS: "9", NICS: "9"}))
    options = {"one": ("gpu", 1), "four": ("gpu", 4), "other": ("nic", 2)}
    alternatives = [
        {"name": name, "deviceClassName": c, "count": n} for name, (c, n) in options.items()
    ]
    quota_namespace.create(device_claim({"firstAvailable": alternatives}))
    quota_namespace.assert_used(quota, {GPUS: 4, NICS: 2})
