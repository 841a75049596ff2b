"""A LimitRange must keep min <= defaultRequest <= default <= max, to the smallest unit."""

from itertools import combinations

import pytest

from pytest_quota.manifests import limit_range

from .support import invalid, refused, reported

pytestmark = [pytest.mark.quota_profile("limit-range"), pytest.mark.bug(1260384)]

PAIRS = list(combinations(("min", "defaultRequest", "default", "max"), 2))
# One unit below, equal, and one unit above: a millicore, and a byte.
AROUND = {"cpu": ("99m", "100m", "101m"), "memory": ("104857599", "100Mi", "104857601")}

each_pair = pytest.mark.parametrize(("lower", "higher"), PAIRS)
each_resource = pytest.mark.parametrize("resource", AROUND)


def test_the_report(quota_namespace):
    """Today it is invalid for three other reasons too, so a mere refusal would prove nothing."""
    (limits,) = reported("limit-range-defaults")
    with invalid(
        "spec.limits[0].default",
        "spec.limits[0].defaultRequest",
        "spec.limits[1].defaultRequest[cpu]",
        "spec.limits[2].defaultRequest[cpu]",
        "spec.limits[2].type",
    ):
        quota_namespace.create(limits)


def test_the_reports_container_item_alone(quota_namespace):
    (limits,) = reported("limit-range-defaults")
    limits["spec"]["limits"] = [limits["spec"]["limits"][1]]
    with invalid("spec.limits[0].defaultRequest[cpu]"):
        quota_namespace.create(limits)


def test_the_reports_memory_control(quota_namespace):
    """This one was refused even while cpu slipped through."""
    with invalid("spec.limits[0].defaultRequest[memory]"):
        quota_namespace.create(
            limit_range(default={"memory": "100Mi"}, defaultRequest={"memory": "128Mi"})
        )


def ranges(resource, lower, higher):
    """The lower field one unit below the higher, equal to it, and one unit above."""
    bound = {higher: {resource: AROUND[resource][1]}}
    return [limit_range(**bound, **{lower: {resource: amount}}) for amount in AROUND[resource]]


@each_pair
@each_resource
def test_order_on_create(quota_namespace, resource, lower, higher):
    below, equal, above = ranges(resource, lower, higher)
    quota_namespace.create(below)
    quota_namespace.create(equal)
    with refused("is greater than"):
        quota_namespace.create(above)


@each_pair
@each_resource
def test_order_on_update(quota_namespace, resource, lower, higher):
    below, equal, above = ranges(resource, lower, higher)
    stored = quota_namespace.create(equal)
    quota_namespace.patch(stored, {"spec": below["spec"]})
    quota_namespace.patch(stored, {"spec": equal["spec"]})
    with refused("is greater than"):
        quota_namespace.patch(stored, {"spec": above["spec"]})


def test_notation_does_not_matter(quota_namespace):
    quota_namespace.create(limit_range(default={"cpu": "100m"}, defaultRequest={"cpu": "0.1"}))
    with invalid("spec.limits[0].defaultRequest[memory]"):
        quota_namespace.create(
            limit_range(default={"memory": "100M"}, defaultRequest={"memory": "100Mi"})
        )
