"""The right behaviour, where some release of Kubernetes is known to get it wrong.

Nothing here is marked as expected to fail. The harness reports a known defect only on a release
that has it, and only for its exact symptom.
"""

import pytest

from pytest_quota.manifests import (
    cluster_quota,
    config_map,
    limit_range,
    pod,
    ports,
    priority_class,
    resized,
    resource_quota,
    scope,
    secret,
    service,
    volume_claim,
)

from .support import SMALL, absent_node, name, refused

pytestmark = pytest.mark.quota_profile("core")
limit_ranges = pytest.mark.quota_profile("limit-range")

DEADLINE = {"spec": {"activeDeadlineSeconds": 3600}}


def about(report):
    """An issue or a pull request of Kubernetes, by number, or the file that has the defect."""
    place = f"issues/{report}" if isinstance(report, int) else f"blob/v1.34.3/{report}"
    return pytest.mark.bug(f"https://github.com/kubernetes/kubernetes/{place}")


@about(119593)
def test_a_repeated_create_is_not_charged(quota_namespace):
    quota_namespace.create(resource_quota({"requests.storage": "10Gi"}))
    quota_namespace.create(volume_claim("1Gi", name="same"))
    with refused("already exists"):
        quota_namespace.create(volume_claim("1Gi", name="same"))


@about(106842)
def test_a_repeated_create_at_a_full_quota_says_that_it_exists(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "1"}))
    quota_namespace.create(pod(name="same"))
    with refused("already exists"):
        quota_namespace.create(pod(name="same"))


@about(141249)
def test_a_limit_past_the_largest_suffix_is_kept(quota_namespace):
    quota_namespace.create(resource_quota({"requests.memory": "1000E"}))
    quota_namespace.create(pod(requests=SMALL))


@about(141349)
def test_a_storage_class_can_be_limited_to_petabytes(quota_namespace):
    quota_namespace.create(
        resource_quota({"vast.storageclass.storage.k8s.io/requests.storage": "9Pi"})
    )


@about(135084)
@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("resize-subresource")
def test_a_resize_adds_nothing_but_cpu_and_memory(quota_namespace):
    stored = quota_namespace.create(pod())
    disk = resized(stored, "app-0", {"ephemeral-storage": "1Gi"})
    with refused("only cpu and memory"):
        quota_namespace.patch(stored, disk, subresource="resize")


@about("pkg/quota/v1/install/update_filter.go")
def test_removed_node_ports_are_released(quota_namespace):
    quota_namespace.create(resource_quota({"services.nodeports": "3"}))
    stored = quota_namespace.create(service("NodePort", 3))
    quota_namespace.patch(stored, {"spec": {"ports": ports(1)}})
    quota_namespace.create(service("NodePort"))


@about("pkg/controller/resourcequota/resource_quota_controller.go")
def test_usage_follows_an_edited_scope_selector(quota_namespace):
    quota = quota_namespace.create(
        resource_quota({"pods": "5"}, selector=[scope("NotTerminating")])
    )
    quota_namespace.create(pod())
    quota_namespace.patch(
        quota, {"spec": {"scopeSelector": {"matchExpressions": [scope("Terminating")]}}}
    )
    quota_namespace.assert_used(quota, {"pods": 0})


@about(124436)
def test_a_deadline_moves_a_pod_between_scopes(quota_namespace):
    brief = quota_namespace.create(resource_quota({"pods": "5"}, "Terminating"))
    lasting = quota_namespace.create(resource_quota({"pods": "5"}, "NotTerminating"))
    quota_namespace.patch(quota_namespace.create(pod()), DEADLINE)
    quota_namespace.assert_used(brief, {"pods": 1})
    quota_namespace.assert_used(lasting, {"pods": 0})


@about(124436)
def test_a_deadline_cannot_move_a_pod_into_a_full_scope(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "0"}, "Terminating"))
    stored = quota_namespace.create(pod())
    with refused("exceeded quota"):
        quota_namespace.patch(stored, DEADLINE)


@about(117676)
def test_the_short_priority_class_scope_survives_a_recount(quota_namespace):
    classed = pod(priorityClassName=name(quota_namespace.create(priority_class())))
    quota_namespace.create(classed)
    quota = quota_namespace.create(resource_quota({"pods": "5"}, "PriorityClass"))
    quota_namespace.create(classed)
    quota_namespace.assert_used(quota, {"pods": 2})


@about(123434)
def test_creates_that_race_deletes_keep_to_the_limit(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "15"}))
    doomed = quota_namespace.race([pod()] * 15)
    # The serial control: without a race, the limit holds and a deletion is released.
    with refused("exceeded quota"):
        quota_namespace.create(pod())
    for _ in range(5):
        quota_namespace.delete(doomed.pop())

    # Five fit at once, and ten more as the deletes are released.
    assert len(quota_namespace.race([pod()] * 45, deletes=doomed)) >= 3


@about(123434)
def test_a_full_quota_holds_while_creates_race_one_delete(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "15"}))
    doomed = quota_namespace.race([pod()] * 15)[:1]
    assert len(quota_namespace.race([pod()] * 30, deletes=doomed)) <= 1


@about(141904)
def test_a_refusal_stands_while_another_quota_meets_conflicts(quota_namespace):
    """Each delete makes the controller write to the roomy quota, as admission is about to."""
    quota_namespace.create(resource_quota({"secrets": quota_namespace.count("Secret")}))
    quota_namespace.create(resource_quota({"configmaps": "999"}))
    doomed = quota_namespace.race([config_map()] * 40)
    admitted = quota_namespace.race([secret(), config_map()] * 60, deletes=doomed)
    assert {each["kind"] for each in admitted} == {"ConfigMap"}


@pytest.mark.slow
@about(113292)
def test_a_stuck_pod_is_released_when_its_grace_period_ends(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    node = f"{absent_node()}.{quota_namespace.name}"  # so that a reproducer gets another too
    quota_namespace.delete(quota_namespace.create(pod(nodeName=node)), grace_seconds=8)
    quota_namespace.assert_stable(seconds=9)
    quota_namespace.assert_used(quota, {"pods": 0})


@limit_ranges
@about(13800)
def test_a_ratio_exactly_at_the_maximum_is_admitted(quota_namespace):
    quota_namespace.create(limit_range(maxLimitRequestRatio={"memory": "2.007"}))
    quota_namespace.create(pod(requests={"memory": "1000Mi"}, limits={"memory": "2007Mi"}))


@limit_ranges
@about(141348)
def test_a_limit_past_64_bits_exceeds_a_max(quota_namespace):
    quota_namespace.create(limit_range(max={"memory": "1Gi"}))
    with refused("maximum memory"):
        quota_namespace.create(pod(requests={"memory": "1Mi"}, limits={"memory": "10E"}))


@limit_ranges
@about(142170)
def test_a_later_range_allows_relabelling_a_claim(quota_namespace):
    claim = quota_namespace.create(volume_claim("5Gi"))
    quota_namespace.create(limit_range("PersistentVolumeClaim", max={"storage": "1Gi"}))
    quota_namespace.patch(claim, {"metadata": {"labels": {"edited": "yes"}}})


@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("pod-level-hugepages")
@about(141247)
def test_pod_level_hugepages_are_bounded(quota_namespace):
    quota_namespace.create(limit_range("Pod", max={"hugepages-2Mi": "16Mi"}))
    own = {"memory": "512Mi", "hugepages-2Mi": "64Mi"}
    limits = {"memory": "32Mi", "hugepages-2Mi": "8Mi"}
    with refused("maximum hugepages-2Mi"):
        quota_namespace.create(pod(limits=limits, resources={"requests": own, "limits": own}))


@pytest.mark.quota_profile("openshift")
@pytest.mark.quota_needs("resize-subresource", "cluster-quota-enforcement")
@pytest.mark.bug("resize-escapes-cluster-quota")
class TestAResizeUnderAClusterQuota:
    @pytest.fixture
    def tenant(self, quota_namespaces):
        team = {"team": quota_namespaces.unique}
        selector = {"labels": {"matchLabels": team}}
        quota = quota_namespaces.create(cluster_quota({"requests.cpu": "1"}, selector))
        namespace = quota_namespaces.namespace(team)
        return quota, namespace, namespace.create(pod(requests={"cpu": "500m"}))

    def test_is_charged(self, quota_namespaces, tenant):
        quota, namespace, stored = tenant
        namespace.patch(stored, resized(stored, "app-0", {"cpu": "800m"}), subresource="resize")
        quota_namespaces.assert_used(quota, {"requests.cpu": "800m"})

    def test_is_refused_past_the_limit(self, tenant):
        _, namespace, stored = tenant
        with refused("exceeded quota"):
            namespace.patch(stored, resized(stored, "app-0", {"cpu": "2"}), subresource="resize")
