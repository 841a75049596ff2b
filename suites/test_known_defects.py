"""The right behaviour, where some release of Kubernetes is known to get it wrong.

Nothing here is marked as expected to fail. The harness reports a known defect only on a release
that has it, and only for its exact symptom.
"""

import pytest

from pytest_quota.harness.races import Race
from pytest_quota.manifests import (
    limit_range,
    pod,
    ports,
    priority_class,
    resized,
    resource_quota,
    scope,
    service,
    volume_claim,
)
from pytest_quota.model.defects import Defect

from .support import SMALL, name, refused

pytestmark = pytest.mark.quota_profile("core")
limit_ranges = pytest.mark.quota_profile("limit-range")

DEADLINE = {"spec": {"activeDeadlineSeconds": 3600}}


def about(defect):
    return pytest.mark.bug(defect.value.link)


@about(Defect.FAILED_CREATE_CHARGED)
def test_a_repeated_create_is_not_charged(quota_namespace):
    quota_namespace.create(resource_quota({"requests.storage": "10Gi"}))
    quota_namespace.create(volume_claim("1Gi", name="same"))
    with refused("already exists"):
        quota_namespace.create(volume_claim("1Gi", name="same"))


@about(Defect.DUPLICATE_FORBIDDEN)
def test_a_repeated_create_at_a_full_quota_says_that_it_exists(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "1"}))
    quota_namespace.create(pod(name="same"))
    with refused("already exists"):
        quota_namespace.create(pod(name="same"))


@about(Defect.LARGEST_SUFFIX_LOST)
def test_a_limit_past_the_largest_suffix_is_kept(quota_namespace):
    quota_namespace.create(resource_quota({"requests.memory": "1000E"}))
    quota_namespace.create(pod(requests=SMALL))


@about(Defect.HUGE_INTEGER_REFUSED)
def test_a_storage_class_can_be_limited_to_petabytes(quota_namespace):
    quota_namespace.create(
        resource_quota({"vast.storageclass.storage.k8s.io/requests.storage": "9Pi"})
    )


@about(Defect.RESIZE_ADDS_ANY_RESOURCE)
@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("resize-subresource")
def test_a_resize_adds_nothing_but_cpu_and_memory(quota_namespace):
    stored = quota_namespace.create(pod())
    disk = resized(stored, "app-0", {"ephemeral-storage": "1Gi"})
    with refused("only cpu and memory"):
        quota_namespace.patch(stored, disk, subresource="resize")


@about(Defect.NODE_PORTS_NOT_RELEASED)
def test_removed_node_ports_are_released(quota_namespace):
    quota_namespace.create(resource_quota({"services.nodeports": "3"}))
    stored = quota_namespace.create(service("NodePort", 3))
    quota_namespace.patch(stored, {"spec": {"ports": ports(1)}})
    quota_namespace.create(service("NodePort"))


@about(Defect.SELECTOR_EDIT_NOT_RECOUNTED)
def test_usage_follows_an_edited_scope_selector(quota_namespace):
    quota = quota_namespace.create(
        resource_quota({"pods": "5"}, selector=[scope("NotTerminating")])
    )
    quota_namespace.create(pod())
    quota_namespace.patch(
        quota, {"spec": {"scopeSelector": {"matchExpressions": [scope("Terminating")]}}}
    )
    quota_namespace.assert_used(quota, {"pods": 0})


@about(Defect.DEADLINE_MOVE_UNCHECKED)
def test_a_deadline_moves_a_pod_between_scopes(quota_namespace):
    brief = quota_namespace.create(resource_quota({"pods": "5"}, "Terminating"))
    lasting = quota_namespace.create(resource_quota({"pods": "5"}, "NotTerminating"))
    quota_namespace.patch(quota_namespace.create(pod()), DEADLINE)
    quota_namespace.assert_used(brief, {"pods": 1})
    quota_namespace.assert_used(lasting, {"pods": 0})


@about(Defect.DEADLINE_MOVE_UNCHECKED)
def test_a_deadline_cannot_move_a_pod_into_a_full_scope(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "0"}, "Terminating"))
    stored = quota_namespace.create(pod())
    with refused("exceeded quota"):
        quota_namespace.patch(stored, DEADLINE)


@about(Defect.PRIORITY_SCOPE_MISCOUNTED)
def test_the_short_priority_class_scope_survives_a_recount(quota_namespace):
    classed = pod(priorityClassName=name(quota_namespace.create(priority_class())))
    quota_namespace.create(classed)
    quota = quota_namespace.create(resource_quota({"pods": "5"}, "PriorityClass"))
    quota_namespace.create(classed)
    quota_namespace.assert_used(quota, {"pods": 2})


@about(Defect.CREATE_DELETE_RACE)
def test_creates_that_race_deletes_keep_to_the_limit(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "15"}))
    doomed = Race([(quota_namespace, pod())] * 15).run()
    # The serial control: without a race, the limit holds and a deletion is released.
    with refused("exceeded quota"):
        quota_namespace.create(pod())
    quota_namespace.delete(doomed.pop())
    doomed.append(quota_namespace.create(pod()))

    Race([(quota_namespace, pod())] * 30, [(quota_namespace, each) for each in doomed]).run()


@pytest.mark.slow
@about(Defect.STUCK_POD_HOLDS_QUOTA)
def test_a_stuck_pod_is_released_when_its_grace_period_ends(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    quota_namespace.delete(
        quota_namespace.create(pod(nodeName="pytest-quota-nowhere")), grace_seconds=8
    )
    quota_namespace._hold(seconds=9)
    quota_namespace.assert_used(quota, {"pods": 0})


@limit_ranges
@about(Defect.EXACT_RATIO_REFUSED)
def test_a_ratio_exactly_at_the_maximum_is_admitted(quota_namespace):
    quota_namespace.create(limit_range(maxLimitRequestRatio={"memory": "2.007"}))
    quota_namespace.create(pod(requests={"memory": "1000Mi"}, limits={"memory": "2007Mi"}))


@limit_ranges
@about(Defect.HUGE_LIMIT_WRAPS)
def test_a_limit_past_64_bits_exceeds_a_max(quota_namespace):
    quota_namespace.create(limit_range(max={"memory": "1Gi"}))
    with refused("maximum memory"):
        quota_namespace.create(pod(requests={"memory": "1Mi"}, limits={"memory": "10E"}))


@limit_ranges
@about(Defect.RANGE_BLOCKS_CLAIM_EDIT)
def test_a_later_range_allows_relabelling_a_claim(quota_namespace):
    claim = quota_namespace.create(volume_claim("5Gi"))
    quota_namespace.create(limit_range("PersistentVolumeClaim", max={"storage": "1Gi"}))
    quota_namespace.patch(claim, {"metadata": {"labels": {"edited": "yes"}}})


@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("pod-level-hugepages")
@about(Defect.POD_HUGEPAGES_ESCAPE_RANGE)
def test_pod_level_hugepages_are_bounded(quota_namespace):
    quota_namespace.create(limit_range("Pod", max={"hugepages-2Mi": "16Mi"}))
    own = {"memory": "512Mi", "hugepages-2Mi": "64Mi"}
    limits = {"memory": "32Mi", "hugepages-2Mi": "8Mi"}
    with refused("maximum hugepages-2Mi"):
        quota_namespace.create(pod(limits=limits, resources={"requests": own, "limits": own}))
