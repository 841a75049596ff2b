"""What counts as not met, on a release that is newer than the model."""

from dataclasses import replace

import pytest

from pytest_quota.model.manifest import group_kind_of
from pytest_quota.model.release import Release
from pytest_quota.model.unmet import unmet_gates, unmet_in

from .builders import claim, container, demand, pod, quota, rules, selector, thing

ENABLED = ["InPlacePodVerticalScaling", "InPlacePodShrinking", "DRAAdminAccess", "DRANew", "Other"]
NEWER = replace(rules("1.45"), unmet_gates=unmet_gates(ENABLED, Release(1, 45)))
REQUEST = {"name": "r", "exactly": {"deviceClassName": "gpu", "share": 1}}


@pytest.mark.parametrize(
    ("body", "subresource", "expected"),
    [
        (pod("cpu=1", resources=demand("cpu=1")), "", []),
        (pod("cpu=1"), "resize", ["the feature gate InPlacePodShrinking"]),
        (pod(burst=1), "", ["the field spec.burst"]),
        (pod(initContainers=[container(weight=1)]), "", ["the field spec.initContainers[].weight"]),
        (claim("1Gi", tier="gold"), "", ["the field spec.tier"]),
        (quota("pods=1", scopeSelector=selector("Spot", "Exists")), "", ["the scope Spot"]),
        (
            thing(
                "ResourceClaim",
                "c",
                "resource.k8s.io/v1",
                spec={"devices": {"requests": [REQUEST]}},
            ),
            "",
            ["the feature gate DRANew", "the device request field share"],
        ),
        (thing("Widget", spec={"anything": 1}), "", []),
    ],
)
def test_only_on_a_newer_release_is_anything_unmet(body, subresource, expected):
    assert unmet_in(group_kind_of(body), body, subresource, NEWER) == expected
    assert unmet_in(group_kind_of(body), body, subresource, rules("1.37")) == []
