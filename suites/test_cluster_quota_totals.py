"""A ClusterResourceQuota's total is the sum of its namespaces, in every revision.

The fixture checks that on each revision that it watches, and the settled figures against the model.
"""

import pytest

from pytest_quota.manifests import cluster_quota, pod, secret

from .support import cpu, refused

pytestmark = [pytest.mark.quota_profile("openshift"), pytest.mark.bug(1400200)]
enforcement = pytest.mark.quota_needs("cluster-quota-enforcement")

REQUESTER = "openshift.io/requester"
ROOMY = {"pods": "100", "secrets": "100"}


@pytest.fixture
def team(quota_namespaces):
    """Labels that only this test's namespaces have."""
    return {"team": quota_namespaces.unique}


def by_labels(labels):
    return {"labels": {"matchLabels": labels}}


def with_pods(namespace, count):
    for _ in range(count):
        namespace.create(pod())
    return namespace


@pytest.mark.bug(1401073, title="A deleted project stays in a ClusterResourceQuota's status")
def test_the_report(quota_namespaces):
    """A project had nine secrets then. Today it has fewer, so we make up the rest."""

    def project():
        made = quota_namespaces.project(requester=quota_namespaces.unique)
        made.race([secret()] * (9 - made.count("Secret")))
        return made

    selector = {"annotations": {REQUESTER: quota_namespaces.unique}}
    quota = quota_namespaces.create(cluster_quota({"secrets": "50", "pods": "20"}, selector))
    first, _ = project(), project()
    quota_namespaces.assert_used(quota, {"secrets": 18, "pods": 0})
    quota_namespaces.delete(first)  # its entry must go too, and not linger at zero
    quota_namespaces.assert_used(quota, {"secrets": 9, "pods": 0})
    project()
    quota_namespaces.assert_used(quota, {"secrets": 18, "pods": 0})


def test_a_new_quota_counts_what_exists(quota_namespaces, team):
    with_pods(quota_namespaces.namespace(team), 2)
    with_pods(quota_namespaces.namespace(team), 1)
    with_pods(quota_namespaces.namespace({"team": "another"}), 1)
    quota = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team)))
    quota_namespaces.assert_used(quota, {"pods": 3})


def test_a_namespace_must_match_labels_and_annotations(quota_namespaces, team):
    quota = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team) | {"annotations": team}))
    with_pods(quota_namespaces.namespace(labels=team), 1)
    with_pods(quota_namespaces.namespace(annotations=team), 1)
    with_pods(quota_namespaces.namespace(labels=team, annotations=team), 1)
    quota_namespaces.assert_used(quota, {"pods": 1})


def test_label_expressions_select(quota_namespaces, team):
    not_testing = {"key": "stage", "operator": "NotIn", "values": ["test"]}
    selector = {"labels": {"matchLabels": team, "matchExpressions": [not_testing]}}
    quota = quota_namespaces.create(cluster_quota(ROOMY, selector))
    with_pods(quota_namespaces.namespace(team), 1)
    with_pods(quota_namespaces.namespace(team | {"stage": "test"}), 1)
    quota_namespaces.assert_used(quota, {"pods": 1})


@pytest.mark.parametrize("part", ["labels", "annotations"])
def test_usage_joins_and_leaves_with_its_namespace(quota_namespaces, team, part):
    selector = by_labels(team) if part == "labels" else {"annotations": team}
    quota = quota_namespaces.create(cluster_quota(ROOMY, selector))
    with_pods(quota_namespaces.namespace(**{part: team}), 1)
    mover = with_pods(quota_namespaces.namespace(), 2)

    quota_namespaces.patch(mover, {"metadata": {part: team}})
    quota_namespaces.assert_used(quota, {"pods": 3})
    quota_namespaces.patch(mover, {"metadata": {part: {"team": None}}})
    quota_namespaces.assert_used(quota, {"pods": 1})


def test_the_last_namespace_leaves_a_total_of_zero(quota_namespaces, team):
    quota = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team)))
    only = with_pods(quota_namespaces.namespace(team), 1)
    quota_namespaces.patch(only, {"metadata": {"labels": {"team": None}}})
    quota_namespaces.assert_used(quota, {"pods": 0})


def test_an_edited_selector_moves_usage(quota_namespaces, team):
    quota = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team | {"stage": "test"})))
    with_pods(quota_namespaces.namespace(team | {"stage": "test"}), 1)
    with_pods(quota_namespaces.namespace(team | {"stage": "live"}), 2)
    quota_namespaces.patch(quota, {"spec": {"selector": by_labels({"stage": "live"})}})
    quota_namespaces.assert_used(quota, {"pods": 2})


def test_edited_limits_reach_the_total_and_every_entry(quota_namespaces, team):
    quota = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team)))
    for amount in ("100m", "250m"):
        (last := quota_namespaces.namespace(team)).create(pod(requests=cpu(amount)))
    quota_namespaces.patch(
        quota, {"spec": {"quota": {"hard": {"pods": None, "requests.cpu": "4"}}}}
    )
    quota_namespaces.assert_used(quota, {"requests.cpu": "350m"})
    last.create(pod(requests=cpu("50m")))
    quota_namespaces.assert_used(quota, {"requests.cpu": "400m"})


def test_a_deletion_is_released(quota_namespaces, team):
    quota = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team)))
    with_pods(quota_namespaces.namespace(team), 1)
    other = quota_namespaces.namespace(team)
    other.delete(other.create(pod()))
    quota_namespaces.assert_used(quota, {"pods": 1})


def test_overlapping_quotas_each_count_in_full(quota_namespaces, team):
    wide = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team)))
    narrow = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team | {"stage": "live"})))
    with_pods(quota_namespaces.namespace(team), 1)
    with_pods(quota_namespaces.namespace(team | {"stage": "live"}), 2)
    quota_namespaces.assert_used(wide, {"pods": 3})
    quota_namespaces.assert_used(narrow, {"pods": 2})


def test_scopes_apply(quota_namespaces, team):
    quota = quota_namespaces.create(cluster_quota({"pods": "9"}, by_labels(team), "Terminating"))
    with_pods(quota_namespaces.namespace(team), 1).create(pod(activeDeadlineSeconds=3600))
    quota_namespaces.assert_used(quota, {"pods": 1})


def test_concurrent_writes_keep_the_total(quota_namespaces, team):
    """What first showed the bug: several namespaces writing to one status at once."""
    quota = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team)))
    emptying, *filling = (quota_namespaces.namespace(team) for _ in range(4))
    doomed = emptying.race([pod()] * 10)
    creates = [(each, pod()) for each in filling] * 10
    quota_namespaces.race(creates, deletes=[(emptying, each) for each in doomed])
    quota_namespaces.assert_used(quota, {"pods": 30})


@enforcement
def test_the_limit_holds_across_namespaces(quota_namespaces, team):
    quota_namespaces.create(cluster_quota({"pods": "2"}, by_labels(team)))
    first, second = quota_namespaces.namespace(team), quota_namespaces.namespace(team)
    kept = first.create(pod())
    second.create(pod())
    with refused("used: pods=2, limited: pods=2"):
        second.create(pod())
    first.delete(kept)
    second.create(pod())


@enforcement
def test_the_limit_holds_under_racing_creates(quota_namespaces, team):
    quota_namespaces.create(cluster_quota({"pods": "15"}, by_labels(team)))
    members = [quota_namespaces.namespace(team) for _ in range(4)]
    assert 8 <= len(quota_namespaces.race([(member, pod()) for member in members] * 10)) <= 15


@enforcement
def test_when_one_of_two_quotas_refuses_neither_is_charged(quota_namespaces, team):
    roomy = quota_namespaces.create(cluster_quota(ROOMY, by_labels(team)))
    quota_namespaces.create(cluster_quota({"pods": "0"}, by_labels(team)))
    with refused("exceeded quota"):
        quota_namespaces.namespace(team).create(pod())
    quota_namespaces.assert_used(roomy, {"pods": 0})


@enforcement
def test_an_unselected_namespace_is_not_limited(quota_namespaces, team):
    quota_namespaces.create(cluster_quota({"pods": "0"}, by_labels(team)))
    member, outsider = quota_namespaces.namespace(team), quota_namespaces.namespace()
    with refused("exceeded quota"):
        member.create(pod())
    outsider.create(pod())
