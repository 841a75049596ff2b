import pytest

from .builders import (
    after_create,
    claim,
    container,
    create,
    demand,
    limit_range,
    pod,
    quota,
    said,
    state_of,
    stored,
    used,
    verdicts_on,
)


def resources_of(manifest):
    return manifest["spec"]["containers"][0]["resources"]


@pytest.mark.parametrize(
    ("fields", "written", "expected"),
    [
        ({"max": "cpu=2"}, pod(), demand("cpu=2", "cpu=2")),
        ({"min": "cpu=1"}, pod(), demand("cpu=1")),
        ({"default": "cpu=2", "defaultRequest": "cpu=1"}, pod(), demand("cpu=1", "cpu=2")),
        ({"defaultRequest": "cpu=1"}, pod(limits="cpu=3"), demand("cpu=3", "cpu=3")),
        ({"default": "cpu=2"}, pod("cpu=0"), demand("cpu=0", "cpu=2")),
    ],
)
def test_defaults(fields, written, expected):
    assert resources_of(stored(state_of(limit_range(**fields)), written)) == expected


def test_a_request_above_the_default_limit_is_invalid_rather_than_forbidden():
    assert create(state_of(limit_range(default="cpu=300m")), pod("cpu=600m")) == (
        '422 spec.containers[0].resources.requests: Invalid value: "600m": '
        "must be less than or equal to cpu limit of 300m"
    )


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (pod("cpu=100m", "cpu=200m"), "admitted"),
        (
            pod("cpu=99m", "cpu=99m"),
            "403 minimum cpu usage per Container is 100m, but request is 99m",
        ),
        (pod("cpu=1", "cpu=1001m"), "403 maximum cpu usage per Container is 1, but limit is 1001m"),
        (
            pod("cpu=100m", "cpu=201m"),
            "403 cpu max limit to request ratio per Container is 2, but provided ratio is 2.010000",
        ),
    ],
)
def test_bounds_hold_to_the_thousandth_and_equality_passes(subject, expected):
    bounds = limit_range(min="cpu=100m", max="cpu=1", maxLimitRequestRatio="cpu=2")
    assert create(state_of(bounds), subject) == expected


def test_a_pod_item_bounds_the_total_of_whichever_containers_have_a_limit():
    state = state_of(limit_range("Pod", max="cpu=1"))
    small = container(limits="cpu=600m")
    assert create(state, pod()) == "403 maximum cpu usage per Pod is 1.  No limit is specified"
    assert "but limit is 1200m" in create(state, pod(containers=[small, small]))
    assert create(state, pod(containers=[small, container()])) == "admitted"


def test_a_claim_item_bounds_the_size():
    state = state_of(limit_range("PersistentVolumeClaim", max="storage=1Gi"))
    assert create(state, claim("2Gi")) == (
        "403 maximum storage usage per PersistentVolumeClaim is 1Gi, but request is 2Gi"
    )


def test_defaults_satisfy_a_quota_and_are_charged_to_it():
    state = state_of(quota("limits.cpu=1"), limit_range(default="cpu=400m"))
    assert used(after_create(state, pod())) == {"limits.cpu": "400m"}


def test_with_two_ranges_the_same_pod_may_be_admitted_or_refused():
    ranges = [limit_range(name=cpu, default=f"cpu={cpu}") for cpu in "12"]
    assert {*map(said, verdicts_on(state_of(quota("cpu=1"), *ranges), pod()))} == {
        "admitted",
        "403 exceeded quota: q, requested: cpu=2, used: cpu=0, limited: cpu=1",
    }
