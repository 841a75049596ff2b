"""The defaults that a LimitRange supplies, and the bounds that it holds."""

import pytest

from pytest_quota.manifests import (
    container,
    limit_range,
    pod,
    resource_quota,
    volume_claim,
    workload,
)

from .support import cpu, refused

pytestmark = pytest.mark.quota_profile("limit-range")

DEFAULTS = limit_range(
    default={"cpu": "500m", "memory": "500Mi", "ephemeral-storage": "5Gi"},
    defaultRequest={"cpu": "100m", "memory": "200Mi", "ephemeral-storage": "2Gi"},
)
# A bound, with the values one unit below and above it.
AROUND = {
    "cpu": ("49m", "50m", "51m"),
    "memory": ("33554431", "32Mi", "33554433"),
    "ephemeral-storage": ("999999999", "1G", "1000000001"),
}


def given(stored, name="app-0"):
    every = stored["spec"]["containers"] + stored["spec"].get("initContainers", [])
    return next(each["resources"] for each in every if each["name"] == name)


def test_bare_containers_get_the_defaults(quota_namespace):
    quota_namespace.create(DEFAULTS)
    stored = quota_namespace.create(pod(container(), container(), init=[container()]))
    (item,) = DEFAULTS["spec"]["limits"]
    for name in ("app-0", "app-1", "init-0"):
        assert given(stored, name) == {
            "limits": item["default"],
            "requests": item["defaultRequest"],
        }


def test_only_what_is_missing_is_filled_in(quota_namespace):
    quota_namespace.create(DEFAULTS)
    resources = given(quota_namespace.create(pod(requests={"memory": "150Mi"}, limits=cpu("300m"))))
    assert resources["limits"] == {"cpu": "300m", "memory": "500Mi", "ephemeral-storage": "5Gi"}
    # The container's own limit stands in for its request before the range is asked.
    assert resources["requests"] == {"cpu": "300m", "memory": "150Mi", "ephemeral-storage": "2Gi"}


def test_with_only_a_max_bare_containers_request_it(quota_namespace):
    quota_namespace.create(limit_range(max=cpu("2")))
    assert given(quota_namespace.create(pod())) == {"limits": cpu("2"), "requests": cpu("2")}


def test_with_only_a_min_bare_containers_request_it(quota_namespace):
    quota_namespace.create(limit_range(min=cpu("20m")))
    assert given(quota_namespace.create(pod())) == {"requests": cpu("20m")}


def test_a_request_above_the_default_limit_is_invalid(quota_namespace):
    quota_namespace.create(limit_range(default=cpu("300m"), max=cpu("2")))
    quota_namespace.create(pod(requests=cpu("300m")))
    with refused("less than or equal to cpu limit of 300m"):
        quota_namespace.create(pod(requests=cpu("301m")))


def test_defaults_satisfy_a_quota_and_are_charged_to_it(quota_namespace):
    quota_namespace.create(DEFAULTS)
    quota = quota_namespace.create(resource_quota({"requests.cpu": "2", "limits.memory": "2Gi"}))
    best_effort = quota_namespace.create(resource_quota({"pods": "0"}, "BestEffort"))
    quota_namespace.create(pod())
    quota_namespace.assert_used(quota, {"requests.cpu": "100m", "limits.memory": "500Mi"})
    quota_namespace.assert_used(best_effort, {"pods": 0})


def test_templates_get_no_defaults(quota_namespace):
    quota_namespace.create(DEFAULTS)
    stored = quota_namespace.create(workload("ReplicaSet", replicas=0))
    assert given(stored["spec"]["template"]) == {}


@pytest.mark.parametrize("item", ["Container", "Pod"])
@pytest.mark.parametrize("resource", AROUND)
def test_min(quota_namespace, resource, item):
    below, bound, _ = AROUND[resource]
    quota_namespace.create(limit_range(item, min={resource: bound}))
    quota_namespace.create(pod(requests={resource: bound}))
    with refused(f"minimum {resource} usage per {item}"):
        quota_namespace.create(pod(requests={resource: below}))


@pytest.mark.parametrize("item", ["Container", "Pod"])
@pytest.mark.parametrize("resource", AROUND)
def test_max(quota_namespace, resource, item):
    below, bound, above = AROUND[resource]
    quota_namespace.create(limit_range(item, max={resource: bound}))
    quota_namespace.create(pod(limits={resource: bound}))
    with refused(f"maximum {resource} usage per {item}"):
        quota_namespace.create(pod(requests={resource: below}, limits={resource: above}))


@pytest.mark.parametrize("place", ["containers", "init"])
def test_every_container_is_bounded(quota_namespace, place):
    quota_namespace.create(limit_range(max=cpu("1")))
    fine, large = container(limits=cpu("1")), container(limits=cpu("2"))
    with refused("maximum cpu usage per Container"):
        quota_namespace.create(
            pod(fine, large) if place == "containers" else pod(fine, init=[large])
        )


def test_a_pod_item_judges_the_total(quota_namespace):
    quota_namespace.create(limit_range("Pod", max=cpu("1")))
    half = container(limits=cpu("450m"))
    quota_namespace.create(pod(half, half, init=[container(limits=cpu("900m"))]))
    with refused("maximum cpu usage per Pod"):
        quota_namespace.create(pod(half, half, half))
    with refused("maximum cpu usage per Pod"):
        quota_namespace.create(pod(half, init=[container(limits=cpu("1001m"))]))


def test_a_pod_item_needs_a_value_from_one_container_only(quota_namespace):
    quota_namespace.create(limit_range("Pod", max={"ephemeral-storage": "1Gi"}))
    quota_namespace.create(pod(container(limits={"ephemeral-storage": "1Gi"}), container()))
    with refused("No limit is specified"):
        quota_namespace.create(pod())


@pytest.mark.parametrize("item", ["Container", "Pod"])
def test_ratio(quota_namespace, item):
    quota_namespace.create(limit_range(item, maxLimitRequestRatio=cpu("1.5")))
    quota_namespace.create(pod(requests=cpu("200m"), limits=cpu("300m")))
    with refused("provided ratio is"):
        quota_namespace.create(pod(requests=cpu("200m"), limits=cpu("301m")))


@pytest.mark.parametrize(
    "manifest",
    [pod(requests=cpu("1")), pod(requests=cpu("0"), limits=cpu("1"))],
    ids=["no-limit", "zero-request"],
)
def test_a_ratio_needs_both_values(quota_namespace, manifest):
    quota_namespace.create(limit_range(maxLimitRequestRatio=cpu("2")))
    with refused("is specified or"):
        quota_namespace.create(manifest)


def test_all_violations_are_reported_together(quota_namespace):
    quota_namespace.create(limit_range(min=cpu("20m"), max={"memory": "1Gi"}))
    with refused("minimum cpu.*maximum memory"):
        quota_namespace.create(pod(limits={"cpu": "10m", "memory": "2Gi"}))


def test_a_claims_size_is_bounded(quota_namespace):
    quota_namespace.create(
        limit_range("PersistentVolumeClaim", min={"storage": "100Mi"}, max={"storage": "1Gi"})
    )
    quota_namespace.create(volume_claim("100Mi"))
    quota_namespace.create(volume_claim("1Gi"))
    with refused("minimum storage"):
        quota_namespace.create(volume_claim("104857599"))
    with refused("maximum storage"):
        quota_namespace.create(volume_claim("1073741825"))


def test_every_range_must_be_satisfied(quota_namespace):
    quota_namespace.create(limit_range("Pod", min=cpu("500m")))
    quota_namespace.create(limit_range("Pod", max=cpu("2")))
    for amount, why in (("100m", "minimum"), ("3", "maximum")):
        with refused(why):
            quota_namespace.create(pod(limits=cpu(amount)))


def test_either_of_two_ranges_may_supply_a_default(quota_namespace):
    quota_namespace.create(limit_range(default=cpu("100m")))
    quota_namespace.create(limit_range(default={"cpu": "200m", "memory": "1Gi"}))
    limits = given(quota_namespace.create(pod()))["limits"]
    assert limits in ({"cpu": "100m", "memory": "1Gi"}, {"cpu": "200m", "memory": "1Gi"})


def test_an_edit_and_a_deletion_take_effect(quota_namespace):
    stored = quota_namespace.create(limit_range(max=cpu("1")))
    large = pod(limits=cpu("2"))
    with refused("maximum cpu"):
        quota_namespace.create(large)
    quota_namespace.patch(stored, {"spec": limit_range(max=cpu("2"))["spec"]})
    quota_namespace.create(large)
    quota_namespace.delete(stored)
    quota_namespace.create(pod(limits=cpu("3")))


def test_a_later_range_leaves_existing_pods_alone(quota_namespace):
    stored = quota_namespace.create(pod(limits=cpu("2")))
    quota_namespace.create(limit_range(max=cpu("1")))
    quota_namespace.patch(stored, {"metadata": {"labels": {"edited": "yes"}}})


def test_a_range_refuses_before_a_quota_is_charged(quota_namespace):
    quota_namespace.create(limit_range(max=cpu("1")))
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    with refused("maximum cpu"):
        quota_namespace.create(pod(limits=cpu("2")))
    quota_namespace.assert_used(quota, {"pods": 0})
