"""What exploring showed of releases, gates and amounts that `suites/cases` cannot reach."""

from dataclasses import replace

import pytest

from pytest_quota.manifests import volume_claim
from pytest_quota.model.context import Context
from pytest_quota.model.defects import Defect
from pytest_quota.model.errors import NotModelled
from pytest_quota.model.request import Update
from pytest_quota.model.rules import Gate
from pytest_quota.model.state import NamespaceState
from pytest_quota.model.step import step

from ..model.builders import (
    claim,
    container,
    create,
    demand,
    limit_range,
    pod,
    quota,
    rules,
    sidecar,
    state_of,
    update,
    used,
)


def gated(release, gate, *manifests, defects=()):
    usual = rules(release, *defects)
    return NamespaceState.of(Context(replace(usual, gates=usual.gates | {gate})), manifests)


@pytest.mark.parametrize(("release", "answer"), [("1.32", "422"), ("1.33", "422"), ("1.34", "adm")])
def test_an_absent_pod_level_request_was_at_first_taken_for_zero(release, answer):
    partial = pod("cpu=1 memory=1Gi", resources=demand("cpu=1"))
    assert create(gated(release, Gate.POD_LEVEL), partial).startswith(answer)


@pytest.mark.parametrize(("release", "charged"), [("1.32", "2"), ("1.33", "3")])
def test_a_resize_at_first_ignored_sidecars(release, charged):
    before, after = (pod("cpu=1", initContainers=[sidecar(f"cpu={n}")]) for n in (1, 2))
    state = gated(release, Gate.RESIZE, quota("cpu=9"), before)
    [(_, state)] = step(state, Update(after, "resize"))
    assert used(state) == {"cpu": charged}


@pytest.mark.parametrize(
    ("resized", "answer"),
    [
        (pod("cpu=2"), "admitted"),
        (pod(), '422 metadata: Invalid value: "Burstable": Pod QoS is immutable'),
        (pod("cpu=1 memory=1Gi"), "422 spec: Forbidden: pod updates may not change"),
    ],
)
def test_a_resize_before_it_had_a_subresource(resized, answer):
    assert update(gated("1.31", Gate.RESIZE, pod("cpu=1")), resized).startswith(answer)


def test_such_a_resize_left_a_lower_limit_charged():
    before, after = pod("cpu=1", "cpu=3"), pod("cpu=1", "cpu=2")
    defects = [Defect.RESIZE_NOT_RELEASED]
    state = gated("1.31", Gate.RESIZE, quota("limits.cpu=9"), before, defects=defects)
    [(_, state)] = step(state, Update(after))
    assert (used(state), used(state.recounted())) == ({"limits.cpu": "3"}, {"limits.cpu": "2"})


@pytest.mark.parametrize(("release", "answer"), [("1.31", "admitted"), ("1.32", "400")])
def test_a_known_field_must_be_well_formed_even_if_it_is_dropped(release, answer):
    assert create(state_of(release=release), pod(resources=demand("cpu=1K"))).startswith(answer)


def test_beside_a_huge_limit_a_range_compares_whole_units():
    state = state_of(limit_range(min="cpu=200m"))
    assert create(state, pod("cpu=100m", "cpu=9P")).startswith("403")
    assert create(state, pod("cpu=100m", "cpu=10P")) == "admitted"


@pytest.mark.parametrize(
    ("existing", "written"),
    [
        ([], pod("memory=1000E")),
        ([], limit_range(default="memory=1000E")),
        ([], limit_range(min="cpu=1", max="cpu=10E", maxLimitRequestRatio="cpu=2")),
        ([], pod("cpu=1", "hugepages-2Mi=10E")),
        ([], pod("memory=10E", resources=demand(limits="cpu=1"))),
        ([limit_range(maxLimitRequestRatio="cpu=2")], pod("cpu=1", "cpu=10E")),
        ([limit_range("Pod", max="cpu=2")], pod("cpu=1", "cpu=10E")),
    ],
)
def test_what_overflow_leaves_to_spelling_is_not_guessed(existing, written):
    with pytest.raises(NotModelled):
        create(state_of(*existing, defects=[Defect.HUGE_LIMIT_WRAPS]), written)


def test_nor_is_a_usage_past_64_bits_that_may_get_a_binary_suffix():
    both = [container("memory=1Gi"), container("memory=10E", name="huge")]
    assert used(state_of(quota("memory=1"), pod("memory=10E"))) == {"memory": "10E"}
    with pytest.raises(NotModelled):
        used(state_of(quota("memory=1"), pod(containers=both)))


def test_nor_is_a_storage_classs_usage_whose_thousandths_overflow():
    limit = quota("vast.storageclass.storage.k8s.io/requests.storage=1Gi")
    assert list(used(state_of(limit, claim("9P", storageClassName="vast"))).values()) == ["9P"]
    with pytest.raises(NotModelled):
        used(state_of(limit, claim("9Pi", storageClassName="vast")))


def test_a_claims_capacity_past_64_bits_is_not_modelled():
    stored = volume_claim("1Gi", name="claim")
    with pytest.raises(NotModelled):
        step(
            NamespaceState.of(Context(), [stored]),
            Update(stored | {"status": {"capacity": {"storage": "10E"}}}, "status"),
        )
