"""Quotas and LimitRanges as API objects."""

import pytest

from pytest_quota.manifests import limit_range, resource_quota
from pytest_quota.model.kinds import LIMIT_RANGE, RESOURCE_QUOTA
from pytest_quota.model.manifest import merged

from .support import cpu, hard

pytestmark = pytest.mark.quota_profile("core")


def test_a_status_sent_with_a_create_or_an_update_is_ignored(quota_namespace):
    forged = {"status": {"hard": {"pods": "99"}, "used": {"pods": "7"}}}
    quota = quota_namespace.create(resource_quota({"pods": "1"}) | forged)
    assert quota["status"] == {}
    assert quota_namespace.patch(quota, forged)["status"]["used"] == {"pods": "0"}


def test_a_written_status_leaves_the_spec_and_yields_to_a_recount(quota_namespace, client):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    forged = {"hard": {"pods": "9"}, "used": {"pods": "7"}}
    written = client.patch(quota, {"status": forged} | hard({"pods": "5"}), "status")
    assert (written["spec"]["hard"], written["status"]) == ({"pods": "1"}, forged)
    quota_namespace._accounts.recount("to undo the status that the test wrote")


@pytest.mark.parametrize(
    ("kind", "manifest", "edit"),
    [
        (RESOURCE_QUOTA, resource_quota({"pods": "1"}), hard({"pods": "2"})),
        (LIMIT_RANGE, limit_range(max=cpu("1")), {"spec": limit_range(max=cpu("2"))["spec"]}),
    ],
    ids=["ResourceQuota", "LimitRange"],
)
def test_list_by_label_patch_and_delete_as_a_collection(
    quota_namespace, another_namespace, client, kind, manifest, edit
):
    selector = f"batch={quota_namespace.name}"
    labelled = merged(manifest, {"metadata": {"labels": {"batch": quota_namespace.name}}})
    quota_namespace.patch(quota_namespace.create(labelled), edit)
    another_namespace.create(labelled)
    assert len(client.list(kind, selector=selector)) == 2

    client.delete_all(kind, quota_namespace.name, selector)
    remaining = client.list(kind, selector=selector)
    assert [each["metadata"]["namespace"] for each in remaining] == [another_namespace.name]
