from datetime import UTC, datetime

from pytest_quota.model.cluster_quota import (
    ClusterStatus,
    cluster_status,
    cluster_usage,
    selects,
)
from pytest_quota.model.context import Context
from pytest_quota.model.manifest import merged, ref_of
from pytest_quota.model.quantity import quantity
from pytest_quota.model.resources import as_text

from .builders import (
    amounts,
    cluster_quota,
    labelled,
    pod,
    quota,
    said,
    state_of,
    thing,
    used,
    verdicts_on,
)


def test_usage_follows_creation_replacement_and_removal():
    state = state_of(pod("cpu=1", name="a"), quota("cpu=9"), pod("cpu=2", name="b"))
    assert used(state) == {"cpu": "3"}
    state = state.put(pod("cpu=4", name="a"))
    assert used(state) == {"cpu": "6"}
    state = state.without(ref_of(pod(name="b")))
    assert used(state) == {"cpu": "4"}


def test_the_status_that_a_quota_reports_is_never_read():
    assert used(state_of(quota("pods=9") | {"status": {"used": {"pods": "7"}}})) == {"pods": "0"}


def test_a_quota_counts_itself_and_its_neighbours():
    state = state_of(quota("resourcequotas=9"), quota("pods=1", "other"))
    assert used(state) == {"resourcequotas": "2"}
    state = state.without(ref_of(quota("", "other")))
    assert (used(state), list(state.statuses())) == ({"resourcequotas": "1"}, ["q"])


def test_time_releases_a_pod_that_is_stuck_terminating_but_for_its_count():
    deleted = {"deletionTimestamp": "2025-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}
    state = state_of(quota("pods=1 count/pods=1"), merged(pod(), {"metadata": deleted}))
    assert used(state) == amounts("pods=1 count/pods=1")
    state = state.at(datetime(2025, 1, 2, tzinfo=UTC))
    assert used(state) == amounts("pods=0 count/pods=1")


def test_a_cluster_quota_needs_both_its_labels_and_its_annotations():
    expressions = [{"key": "tier", "operator": "NotIn", "values": ["free"]}]
    labels = {"matchLabels": {"team": "a"}, "matchExpressions": expressions}
    subject = cluster_quota("pods=1", labels=labels, annotations={"by": "ann"})
    requested = {"metadata": {"annotations": {"by": "ann"}}}
    assert selects(subject, merged(labelled("n", team="a"), requested))
    assert not selects(subject, merged(labelled("n", team="a", tier="free"), requested))
    assert not selects(subject, merged(labelled("n", team="b"), requested))
    assert not selects(subject, labelled("n", team="a"))


def test_a_cluster_quota_sums_its_namespaces_and_refuses_by_the_total():
    members = {n: state_of(*(thing("Secret", f"s{i}") for i in range(9))) for n in "ab"}
    subject = cluster_quota("secrets=18 pods=20")
    status = cluster_status(subject, members, Context())
    assert as_text(status.total.used) == amounts("secrets=18 pods=0")
    assert as_text(status.namespaces["a"].used) == amounts("secrets=9 pods=0")
    usages = [cluster_usage(subject, members, Context())]
    assert [*map(said, verdicts_on(members["a"], thing("Secret"), usages))] == [
        "403 exceeded quota: shared, requested: secrets=1, used: secrets=18, limited: secrets=18"
    ]


def test_a_total_is_compared_with_its_sum_and_a_missing_key_is_zero():
    entries = [{"namespace": name, "status": {"used": {"secrets": "9"}}} for name in "ab"]
    status = {"total": {"used": amounts("secrets=27 pods=0")}, "namespaces": entries}
    assert ClusterStatus.read({"status": status}).gaps() == {
        "secrets": (quantity(27), quantity(18))
    }
