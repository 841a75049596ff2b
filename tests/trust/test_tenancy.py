"""Roles, webhooks and OpenShift's API are no reason to go red."""

from contextlib import ExitStack

import pytest

from pytest_quota.shipped import shipped
from tests.rigs import accounts, tenancy
from tests.rigs.network_faults import too_old
from tests.rigs.openshift import CONSTRAINTS_REFUSAL, openshift_api, uid_ranges
from tests.rigs.proxy import Response, proxy
from tests.rigs.runs import assert_green, run

WORKLOADS = [
    f"test_workloads.py::test_a_controller_stops_at_the_quota[{kind}]"
    for kind in ("StatefulSet", "Job")
]
# A create that fails with AlreadyExists stays charged, so three of them fill the template's 4 CPUs.
OVERCHARGES_THE_TEMPLATE = """
import pytest
from kubernetes import client
from pytest_quota.manifests import pod

@pytest.mark.quota_profile("core")
def test_race(quota_namespace, quota_api_client):
    large = pod(limits={"cpu": "1"}, name="taken")
    quota_namespace.create(large)
    for _ in range(3):
        with pytest.raises(client.ApiException, match="AlreadyExists"):
            client.CoreV1Api(quota_api_client).create_namespaced_pod(quota_namespace.name, large)
    quota_namespace.race([pod(limits={"cpu": "1"})] * 2)
"""


def test_the_shipped_roles_suffice_under_restricted_pod_security(restricted, tmp_path):
    """`make soak` runs every suite with them."""
    plane, admin = restricted
    connection = accounts.account(admin, plane, tmp_path, "gate", accounts.CLUSTER_ROLES)
    assert_green(run(tmp_path, *WORKLOADS, "test_quota_api.py", connection=connection))


def test_a_forbidden_watch_is_a_skip_that_names_the_right(restricted, tmp_path):
    def intercept(request, forward):
        if request.watch and request.plural == "statefulsets":
            why = 'User "u" cannot watch resource "statefulsets" in API group "apps"'
            return Response.error(403, "Forbidden", why)
        return forward(request)

    with proxy(restricted[0].cluster.connection, tmp_path, intercept) as connection:
        result = run(tmp_path, WORKLOADS[0], connection=connection)
    assert list(result.outcomes.values()) == ["skipped"], result.output
    assert "may not watch statefulsets.apps" in result.output


def test_a_race_that_an_overcharged_template_decides_is_a_skip(restricted, tmp_path):
    plane, admin = restricted
    (tmp_path / "test_it.py").write_text(OVERCHARGES_THE_TEMPLATE)
    with tenancy.template(admin):
        result = run(tmp_path, "test_it.py", connection=plane.cluster.connection)
    assert list(result.outcomes.values()) == ["skipped"], result.output
    assert "default-resourcequota refuses by a usage that we cannot recount" in result.output


def test_a_missing_right_that_every_test_needs_is_one_message(restricted, tmp_path):
    plane, admin = restricted
    connection = accounts.account(admin, plane, tmp_path, "half", accounts.CLUSTER_ROLES[1:])
    result = run(tmp_path, WORKLOADS[0], connection=connection)
    assert (result.code, result.outcomes) == (3, {}), result.output
    assert result.output.count("these credentials may not") == 1


def test_any_other_skips_the_tests_that_need_it(restricted, tmp_path):
    plane, admin = restricted
    connection = accounts.account(admin, plane, tmp_path, "short", accounts.CLUSTER_ROLES[:1])
    on_a_node = "test_init_containers.py::test_the_charge_stays_once_init_containers_have_finished"
    tests = (WORKLOADS[0], on_a_node, "test_init_containers.py::test_the_report")
    result = run(tmp_path, *tests, connection=connection)
    assert_green(result, skips=True)
    assert set(result.having("skipped")) == {f"suites/{test}" for test in tests[:2]}
    assert "may not create statefulsets.apps" in result.output
    assert "may not patch pods/status" in result.output


def test_a_users_own_test_ends_in_an_error_that_names_the_right(restricted, tmp_path):
    plane, admin = restricted
    connection = accounts.account(admin, plane, tmp_path, "own", accounts.CLUSTER_ROLES[:1])
    (tmp_path / "test_own.py").write_text(
        "from pytest_quota.manifests import pod\n"
        "def test_runs(quota_namespace): quota_namespace.run(pod())\n"
    )
    result = run(tmp_path, tmp_path / "test_own.py", connection=connection)
    assert (result.code, list(result.outcomes.values())) == (3, ["error"]), result.output
    assert 'cannot patch resource "pods/status"' in result.output


@pytest.mark.parametrize("change", [tenancy.inject_sidecar, tenancy.override_requests])
@pytest.mark.slow
def test_webhooks_meet_defaults_and_invalid_pods(restricted, tmp_path, change):
    plane, admin = restricted
    files = (shipped("suites") / "cases", "test_limit_range_admission.py")
    chosen = (*files, "-k", "pod-level or overhead-without or (admission and default)")
    with tenancy.pod_webhook(admin, change):
        assert_green(run(tmp_path, *chosen, connection=plane.cluster.connection), skips=True)


@pytest.mark.slow
def test_rewritten_requests_skip_only_what_they_change(restricted, tmp_path):
    plane, admin = restricted
    spoilt = "test_pods.py::test_a_limit_stands_in_for_a_missing_request"
    with tenancy.pod_webhook(admin, tenancy.override_requests):
        result = run(
            tmp_path, "test_init_containers.py", spoilt, connection=plane.cluster.connection
        )
    assert_green(result, skips=True)
    assert result.having("skipped") == [f"suites/{spoilt}"]


@pytest.mark.slow
def test_projects_and_applied_quotas_on_a_stand_in_for_openshifts_api(restricted, tmp_path):
    plane, admin = restricted
    requesters = []
    tests = (
        "test_cluster_quota_totals.py::test_the_report",
        "test_openshift_api.py::test_a_namespace_sees_the_cluster_quotas_that_select_it",
    )
    with ExitStack() as stack:
        stack.enter_context(uid_ranges(admin))
        stack.enter_context(accounts.self_provisioning(admin))
        stack.enter_context(tenancy.late_objects(admin))
        api = proxy(plane.cluster.connection, tmp_path, openshift_api(admin, requesters))
        result = run(tmp_path, *tests, connection=stack.enter_context(api))
    assert_green(result)
    assert "OpenShift 4.21.0, Kubernetes 1.34.3" in result.output
    assert len(requesters) == 3


@pytest.mark.parametrize(
    "test",
    [
        "test_rolling_update.py::test_recreate_needs_no_spare_quota",
        "test_init_containers.py::test_the_report",
    ],
)
def test_a_security_context_constraints_refusal_is_an_error_that_names_it(
    restricted, tmp_path, test
):
    plane, admin = restricted
    refusal = {"allowed": False, "status": {"code": 403, "message": CONSTRAINTS_REFUSAL}}

    def review(request):
        return {"allowed": True} if request.get("name", "").startswith("canary") else refusal

    pods = tenancy.rule("CREATE", "pods")
    with tenancy.webhook(admin, "ValidatingWebhookConfiguration", "constraints", review, pods):
        result = run(tmp_path, test, connection=plane.cluster.connection)
    assert result.outcomes == {f"suites/{test}": "error"}, result.output
    assert "no security context constraint admits our pod: restricted-v2" in result.output


@pytest.mark.slow
def test_a_watch_that_lost_revisions_of_a_cluster_quota_is_no_pass(restricted, tmp_path):
    def intercept(request, forward):
        if request.watch and request.plural == "clusterresourcequotas":
            return too_old()
        return forward(request)

    test = "test_cluster_quota_totals.py::test_a_deletion_is_released"
    with proxy(restricted[0].cluster.connection, tmp_path, intercept) as connection:
        result = run(tmp_path, test, connection=connection)
    assert result.outcomes == {f"suites/{test}": "skipped"}
    assert "a watch lost revisions" in result.output


def test_a_pod_that_a_webhook_makes_invalid_is_a_skip(restricted, tmp_path):
    plane, admin = restricted
    tiny = "catalogue/test_limits.py::test_a_limit_can_be_reached_but_not_passed[tiny-pod]"
    with tenancy.pod_webhook(admin, tenancy.override_requests):
        result = run(tmp_path, tiny, connection=plane.cluster.connection)
    assert list(result.outcomes.values()) == ["skipped"], result.output
    assert "webhooks rewrite a request to more than its limit" in result.output
