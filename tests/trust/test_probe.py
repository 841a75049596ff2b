"""What the probe makes of a cluster's templates, policies and webhooks."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from pytest_quota.errors import ClusterError
from pytest_quota.harness.probe.policies import PodPolicies
from pytest_quota.manifests import (
    container,
    pod,
    priority_class,
    service,
    storage_class,
    workload,
)
from pytest_quota.model.kinds import RESOURCE_QUOTA
from pytest_quota.model.manifest import GroupKind, merged, name_of
from tests.rigs import accounts, tenancy
from tests.rigs.openshift import openshift_api, uid_ranges
from tests.rigs.probed import probed
from tests.rigs.proxy import proxy
from tests.rigs.runs import assert_green, run


def test_a_template_is_neither_touched_nor_taken_for_a_webhook(restricted, tmp_path):
    plane, admin = restricted
    connection = accounts.account(admin, plane, tmp_path, "prober", accounts.CLUSTER_ROLES)
    objects = [*tenancy.TEMPLATE, tenancy.OBJECT_COUNTS]
    with tenancy.template(admin, objects), probed(connection) as (target, _):
        assert sorted(map(name_of, target.templates)) == sorted(map(name_of, objects))
        assert target.unlistable == (GroupKind("apps", "ControllerRevision"),)
        assert (target.webhooks.change_pods, target.policies) == (False, PodPolicies())
        assert target.has("status-writes")


def test_policies_a_filling_webhook_and_overwritten_statuses_at_once(restricted):
    plane, admin = restricted
    read_only = "object.spec.containers.all(c, c.securityContext.readOnlyRootFilesystem)"
    memory = "object.spec.containers.all(c, 'memory' in c.resources.limits)"
    with (
        tenancy.pod_policy(admin, "read-only", read_only, "Forbidden"),
        tenancy.pod_policy(admin, "memory", memory),
        tenancy.pod_webhook(admin, tenancy.fill_in_requests),
        tenancy.overwritten_statuses(admin),
        probed(plane.cluster.connection) as (target, _),
    ):
        assert target.policies.demands == ("a read-only root filesystem", "limits.memory")
        assert "ValidatingAdmissionPolicy 'memory'" in target.policies.names
        assert target.webhooks.filled == ("requests.cpu",)
        assert not target.has("status-writes")
        bare = tenancy.within(target.home, pod())
        assert tenancy.refusal(admin, bare)
        assert not tenancy.refusal(admin, target.policies.complying(bare))


def test_a_namespace_gets_the_users_metadata_and_a_policy_that_we_cannot_meet_is_named(restricted):
    plane, admin = restricted
    metadata = {
        "namespace_label": [("example.com/team", "a")],
        "namespace_annotation": [("a", "b c")],
    }
    with tenancy.required_label_on_namespaces(admin), tenancy.pod_policy(admin, "none", "false"):
        with (
            pytest.raises(ClusterError, match=r"breaks team.*--quota-namespace-label"),
            probed(plane.cluster.connection),
        ):
            pass
        with probed(plane.cluster.connection, **metadata) as (target, worker):
            assert worker.namespaces.take()["metadata"]["annotations"]["a"] == "b c"
            assert "ValidatingAdmissionPolicy 'none' refuses every pod" in "".join(target.header())


def test_a_quota_that_the_probe_missed_is_awaited_and_one_that_stops_coming_only_once(restricted):
    plane, admin = restricted
    with probed(plane.cluster.connection) as (target, worker), ThreadPoolExecutor() as pool:
        assert target.templates == ()
        quota = tenancy.TEMPLATE[0]
        admin.create(tenancy.within(target.home, quota))
        tenancy.eventually(admin, lambda: worker.policies[RESOURCE_QUOTA].current(target.home))
        with tenancy.template(admin, [quota], delay=0.5):
            assert admin.list(RESOURCE_QUOTA, name_of(worker.namespaces.create()))
        worker.timeouts.timeout = 0.1
        worker.namespaces.create()
        worker.timeouts.timeout = 600
        assert pool.submit(worker.namespaces.create).result(timeout=60)


def test_default_classes_show_without_the_right_to_list_them(restricted, tmp_path):
    plane, admin = restricted
    marked = {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}
    defaults = (
        priority_class("usual") | {"globalDefault": True},
        merged(storage_class("disk"), marked),
    )
    with ExitStack() as stack:
        for written in defaults:
            stack.callback(admin.delete, admin.create(written))
        connection = accounts.tenant(admin, plane, tmp_path, "classes")
        with probed(connection, namespace="classes") as (target, _):
            assert list(map(name_of, target.classes)) == ["usual", "disk"]


def test_without_self_provisioning_no_project_is_requested(restricted, tmp_path):
    plane, admin = restricted
    with (
        uid_ranges(admin),
        proxy(plane.cluster.connection, tmp_path, openshift_api(admin, [])) as connection,
        probed(connection) as (target, _),
    ):
        assert "self-provisioning is off" in target.capabilities["project-requests"]


def test_no_canary_is_sent_before_the_namespace_has_its_user_ids(restricted, tmp_path):
    plane, admin = restricted
    with (
        proxy(plane.cluster.connection, tmp_path, openshift_api(admin, [])) as connection,
        pytest.raises(ClusterError, match="never given its range of user ids"),
        probed(connection, timeout=2),
    ):
        pass


def test_complying_adds_only_what_is_left_out():
    policies = PodPolicies(("limits.cpu", "limits.memory", "imagePullPolicy Always"))
    written = workload(
        "Deployment", pod(container({"cpu": "1"}, imagePullPolicy="Never"), container())
    )
    first, second = policies.complying(written)["spec"]["template"]["spec"]["containers"]
    assert first["resources"] == {
        "requests": {"cpu": "1"},
        "limits": {"cpu": "1", "memory": "24Mi"},
    }
    assert (first["imagePullPolicy"], second["imagePullPolicy"]) == ("Never", "Always")
    (bare,) = policies.complying(pod(), but=policies.amounts)["spec"]["containers"]
    assert (bare["resources"], bare["imagePullPolicy"]) == ({}, "Always")
    assert policies.complying(service()) == service()


def test_a_pod_that_is_to_run_gets_a_limit_that_it_can_run_in():
    written = pod(requests={"memory": "4Mi"}, schedulerName="default-scheduler")
    (app,) = PodPolicies(("limits.memory",)).complying(written)["spec"]["containers"]
    assert app["resources"] == {"requests": {"memory": "4Mi"}, "limits": {"memory": "24Mi"}}


@pytest.mark.slow
def test_a_kind_that_a_test_defines_is_counted_through_a_context(plane, tmp_path):
    test = "test_promptness.py::test_a_custom_resource_is_released_promptly"
    assert_green(run(tmp_path, test, connection=plane.cluster.connection))
