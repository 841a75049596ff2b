import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest

from pytest_quota.audit import audit_cluster
from pytest_quota.commands.main import main
from pytest_quota.kube.client import Client
from pytest_quota.model.kinds import POD, RESOURCE_QUOTA

from ..model.builders import claim, pod, quota, service, thing
from ..rigs.planes import own_plane
from .tenant import Tenant


@pytest.fixture
def tenant(admin):
    return Tenant(admin)


def with_a_repeated_create(tenant):
    tenant.limit(quota("requests.storage=9Gi configmaps=10000"), claim("10Gi"))
    tenant.create(claim("1Gi"))
    assert [tenant.send(claim("1Gi"))[0] for _ in range(3)] == [409] * 3


def figures(result):
    return [(d.resource, d.reported, d.expected, [c.id for c in d.causes]) for d in result.drift]


def test_the_drift_of_a_repeated_create_is_found_and_left_alone(tenant, context, capsys):
    with_a_repeated_create(tenant)
    before = tenant.list(RESOURCE_QUOTA)
    assert main(["audit", "--kube-context", context, "-n", tenant.name, "-o", "json"]) == 1
    (drift,) = json.loads(capsys.readouterr().out)["drift"]
    assert (
        drift.items()
        >= {
            "namespace": tenant.name,
            "quota": "q",
            "resource": "requests.storage",
            "reported": "4Gi",
            "expected": "1Gi",
            "objects": {"PersistentVolumeClaim/c": "1Gi"},
        }.items()
    )
    assert [cause["link"].rpartition("/")[2] for cause in drift["causes"]] == ["119593"]
    assert tenant.list(RESOURCE_QUOTA) == before

    tenant.recount()
    assert main(["audit", "--kube-context", context, "-n", tenant.name]) == 0


@pytest.mark.parametrize(
    "used",
    [
        {"cpu": "2", "pods": "3"},
        {"cpu": "1", "pods": "2"},
        {"cpu": "0", "pods": "0"},
    ],
)
def test_an_excess_that_is_no_copy_of_an_object_gets_no_cause(tenant, context, used):
    tenant.limit(quota("cpu=9 pods=9"), pod("cpu=10"))
    tenant.create(pod("cpu=1"))
    tenant.recount()
    tenant.admin.patch(tenant.here(quota("")), {"status": {"used": used}}, subresource="status")
    assert {each.causes for each in audit_cluster(context, namespace=tenant.name).drift} == {()}


@pytest.mark.parametrize("last", ["delete", "create"])
def test_a_halted_controller_is_not_taken_for_a_repeated_create(last, monkeypatch):
    with own_plane() as (plane, admin):
        tenant = Tenant(admin)
        tenant.limit(quota("requests.memory=2Gi pods=10"), pod("memory=3Gi"))
        tenant.create(pod("memory=256Mi", name="keep"))
        plane.stop("kube-controller-manager")
        for name in "abc":
            tenant.create(pod("memory=256Mi", name=name))
            if (name, last) != ("c", "create"):
                admin.delete(tenant.here(pod(name=name)))
        monkeypatch.setenv("KUBECONFIG", plane.cluster.connection.kubeconfig)
        result = audit_cluster(plane.cluster.connection.context, namespace=tenant.name)
    assert [(each.reported, each.causes) for each in result.drift] == [("4", ()), ("1Gi", ())]
    assert result.drift[0].remedy.startswith("see whether the quota controller runs")


def test_removed_node_ports_are_found_among_all_namespaces(tenant, context):
    tenant.limit(quota("services.nodeports=3 services=5"), service("NodePort", 4))
    tenant.create(service("NodePort", 3))
    tenant.admin.patch(tenant.here(service()), {"spec": service("NodePort", 1)["spec"]})
    (drift,) = [each for each in audit_cluster(context).drift if each.namespace == tenant.name]
    assert (drift.reported, drift.expected) == ("3", "1")
    assert [cause.id for cause in drift.causes] == ["node-ports-not-released"]


def audited_during(tenant, context, work, workers):
    stop, names = Event(), map("n{}".format, count())

    def worker():
        while not stop.is_set():
            work(next(names))

    with ThreadPoolExecutor(workers) as pool:
        running = [pool.submit(worker) for _ in range(workers)]
        try:
            result = audit_cluster(context, namespace=tenant.name)
        finally:
            stop.set()
    for each in running:
        each.result()
    assert int(next(names)[1:]) > workers
    return result


def test_under_churn_no_drift_is_reported_that_a_recount_does_not_confirm(tenant, context):
    tenant.limit(quota("pods=99 cpu=99"), pod("cpu=100"))

    def come_and_go(name):
        tenant.create(pod("cpu=1", name=name))
        tenant.admin.delete(tenant.here(pod(name=name)))

    result = audited_during(tenant, context, come_and_go, workers=2)
    # Each deletion sets off a recount, so no drift could have been real.
    assert (result.audited, result.drift, result.findings) == (1, (), ())
    tenant.recount()
    at_rest = audit_cluster(context, namespace=tenant.name)
    assert (at_rest.drift, at_rest.not_checked) == ((), ())


def test_real_drift_is_found_while_another_figure_of_the_quota_moves(tenant, context):
    with_a_repeated_create(tenant)
    result = audited_during(tenant, context, lambda n: tenant.create(thing("ConfigMap", n)), 1)
    assert figures(result) == [("requests.storage", "4Gi", "1Gi", ["failed-create-charged"])]


def test_a_kind_that_may_not_be_listed_is_not_checked(
    tenant, context, plane, tmp_path, monkeypatch
):
    tenant.limit(quota("secrets=5 cpu=1"), pod("cpu=2"))
    tenant.create(thing("Secret"), pod("cpu=1"))
    viewer = tenant.viewer(plane, tmp_path, ["resourcequotas", "pods"], ["list"])
    monkeypatch.setenv("KUBECONFIG", viewer)
    result = audit_cluster(context, namespace=tenant.name)
    assert not result.ok
    assert main(["audit", "--kube-context", context, "-n", tenant.name]) == 2
    assert [(n.resource, n.reason[:19]) for n in result.not_checked] == [
        ("secrets", "cannot list secrets")
    ]
    assert main(["audit", "--kube-context", context, "-A"]) == 2


def test_a_servers_own_lists_are_a_dump(tenant, tmp_path):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    tenant.create(pod("cpu=400m"))
    assert tenant.send(pod("cpu=400m"))[0] == 409
    for kind in (tenant.admin.kinds[each].plural for each in (POD, RESOURCE_QUOTA)):
        listed = tenant.admin.transport.request("GET", f"/api/v1/namespaces/{tenant.name}/{kind}")
        (tmp_path / f"{kind}.json").write_text(json.dumps(listed))
    assert figures(audit_cluster(dump=tmp_path)) == [("cpu", "800m", "400m", [])]


def test_a_misspelled_namespace_is_no_pass(context, capsys):
    assert main(["audit", "--kube-context", context, "-n", "absent"]) == 2
    assert "there is no namespace absent" in capsys.readouterr().err


def test_one_list_of_pods_serves_the_count_and_the_explanation_of_all_namespaces(monkeypatch):
    with own_plane() as (plane, admin):
        for tenant in (Tenant(admin), Tenant(admin)):
            tenant.limit(quota("cpu=1"), pod("cpu=2"))
            tenant.create(pod("cpu=1", name="web"))
        listed, pages = [], Client.pages
        monkeypatch.setattr(
            Client, "pages", lambda *given, **named: listed.append(given) or pages(*given, **named)
        )
        connection = plane.cluster.connection
        result = audit_cluster(connection.context, kubeconfig=connection.kubeconfig)
    assert [holder.owner for each in result.usage for holder in each.holders] == ["Pod/web"] * 2
    assert [namespace for _, kind, namespace, *_ in listed if kind == POD] == [""]
