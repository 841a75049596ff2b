"""Which LimitRanges are valid, beyond the order of their values."""

import pytest

from pytest_quota.manifests import limit_range

from .support import cpu, invalid

pytestmark = pytest.mark.quota_profile("limit-range")

PAGES = "hugepages-2Mi"
INVALID = {
    "unknown-type": (limit_range("Project", max=cpu("1")), "type"),
    "default-on-pod": (limit_range("Pod", default=cpu("1")), "default"),
    "default-request-on-pod": (limit_range("Pod", defaultRequest=cpu("1")), "defaultRequest"),
    "claim-without-bounds": (limit_range("PersistentVolumeClaim"), "limits"),
    "storage-on-pod": (limit_range("Pod", max={"storage": "1Gi"}), "max[storage]"),
    "pod-min-over-max": (limit_range("Pod", min=cpu("101m"), max=cpu("100m")), "min[cpu]"),
    "ratio-below-one": (limit_range(maxLimitRequestRatio=cpu("999m")), "maxLimitRequestRatio[cpu]"),
    "ratio-over-span": (
        limit_range(min=cpu("100m"), max=cpu("200m"), maxLimitRequestRatio=cpu("2001m")),
        "maxLimitRequestRatio[cpu]",
    ),
    "pages-overcommitted": (
        limit_range(default={PAGES: "8Mi"}, defaultRequest={PAGES: "4Mi"}),
        f"defaultRequest[{PAGES}]",
    ),
}
VALID = {
    "ratio-of-one": limit_range(maxLimitRequestRatio=cpu("1")),
    "ratio-at-span": limit_range(min=cpu("100m"), max=cpu("200m"), maxLimitRequestRatio=cpu("2")),
    "qualified-type": limit_range("example.com/Widget", max=cpu("1")),
    "negative-min": limit_range(min={"ephemeral-storage": "-1"}),
}


@pytest.mark.parametrize("case", INVALID)
def test_invalid(quota_namespace, case):
    manifest, field = INVALID[case]
    with invalid(f"spec.limits[0].{field}"):
        quota_namespace.create(manifest)


@pytest.mark.parametrize("case", VALID)
def test_valid(quota_namespace, case):
    quota_namespace.create(VALID[case])


def test_a_type_may_appear_once(quota_namespace):
    twice = limit_range(max=cpu("1"))
    twice["spec"]["limits"] *= 2
    with invalid("spec.limits[1].type"):
        quota_namespace.create(twice)


def test_a_container_item_is_completed_when_stored(quota_namespace):
    stored = quota_namespace.create(limit_range(max=cpu("2"), min={"memory": "1Mi"}))
    (item,) = stored["spec"]["limits"]
    assert item["default"] == cpu("2")
    assert item["defaultRequest"] == {"cpu": "2", "memory": "1Mi"}
