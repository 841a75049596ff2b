"""Quotas and LimitRanges as API objects."""

import pytest
from kubernetes import client

from pytest_quota.manifests import limit_range, merged, pod, resource_quota

from .support import cpu, hard, name

pytestmark = pytest.mark.quota_profile("core")


def test_a_status_sent_with_a_create_or_an_update_is_ignored(quota_namespace):
    forged = {"status": {"hard": {"pods": "99"}, "used": {"pods": "7"}}}
    quota = quota_namespace.create(resource_quota({"pods": "1"}) | forged)
    assert quota["status"] == {}
    assert quota_namespace.patch(quota, forged)["status"]["used"] == {"pods": "0"}


def test_a_written_status_leaves_the_spec_and_yields_to_a_recount(
    quota_namespace, quota_api_client
):
    api, quota = (
        client.CoreV1Api(quota_api_client),
        quota_namespace.create(resource_quota({"pods": "1"})),
    )
    place = name(quota), quota_namespace.name
    forged = {"status": {"hard": {"pods": "9"}, "used": {"pods": "7"}}}
    written = api.patch_namespaced_resource_quota_status(*place, forged | hard({"pods": "5"}))
    assert (written.spec.hard, written.status.used) == ({"pods": "1"}, {"pods": "7"})
    api.patch_namespaced_resource_quota(*place, hard({"pods": "2"}))
    quota_namespace.assert_used(quota, {"pods": 0})


@pytest.mark.parametrize(
    ("kind", "manifest", "edit"),
    [
        ("resource_quota", resource_quota({"pods": "1"}), hard({"pods": "2"})),
        ("limit_range", limit_range(max=cpu("1")), {"spec": limit_range(max=cpu("2"))["spec"]}),
    ],
    ids=["ResourceQuota", "LimitRange"],
)
def test_list_by_label_patch_and_delete_as_a_collection(
    quota_namespace, make_quota_namespace, quota_api_client, kind, manifest, edit
):
    api, another_namespace = client.CoreV1Api(quota_api_client), make_quota_namespace()
    selector = f"batch={quota_namespace.name}"
    labelled = merged(manifest, {"metadata": {"labels": {"batch": quota_namespace.name}}})
    quota_namespace.patch(quota_namespace.create(labelled), edit)
    another_namespace.create(labelled)

    def holders():
        listed = getattr(api, f"list_{kind}_for_all_namespaces")(label_selector=selector)
        return {each.metadata.namespace for each in listed.items}

    assert holders() == {quota_namespace.name, another_namespace.name}
    delete = getattr(api, f"delete_collection_namespaced_{kind}")
    delete(quota_namespace.name, label_selector=selector)
    assert holders() == {another_namespace.name}


def test_a_key_whose_usage_is_unknown_refuses_what_it_limits(
    quota_namespace, make_quota_namespace, quota_api_client
):
    """As with a kind that the controller has yet to count. Here the test removes the figure."""
    api, another_namespace = client.CoreV1Api(quota_api_client), make_quota_namespace()
    admitted = quota_namespace.create(pod(), dry_run=True)
    quota = quota_namespace.create(resource_quota({"pods": "9", "services": "9"}))
    place = name(quota), quota_namespace.name
    for _ in range(2):  # the recount of every five minutes may put the figure back, but not twice
        api.patch_namespaced_resource_quota_status(*place, {"status": {"used": {"pods": None}}})
        # Admission hears of quotas in order, so it has seen that edit once it enforces a later one.
        another_namespace.create(resource_quota({"pods": "2"}))
        another_namespace.create(pod())
        try:
            api.create_namespaced_pod(quota_namespace.name, admitted, dry_run="All")
            verdict = "admitted"
        except client.ApiException as refusal:
            verdict = str(refusal.body)
        if "pods" not in api.read_namespaced_resource_quota(*place).status.used:
            break
    assert "status unknown for quota" in verdict
    api.patch_namespaced_resource_quota(*place, hard({"pods": "8"}))
    quota_namespace.assert_used(quota, {"pods": 0})
