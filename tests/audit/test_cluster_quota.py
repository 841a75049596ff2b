"""Against the bare definitions of OpenShift's kinds, with a status that the test writes."""

import pytest

from pytest_quota.audit import audit_cluster
from pytest_quota.check import check_manifests
from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.model.manifest import GroupKind

from ..model.builders import thing
from .tenant import Tenant
from .test_dumps import drift, shared

GROUP, APPLIED = "quota.openshift.io", "AppliedClusterResourceQuota"


def definition(kind, scope):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {
        "group": GROUP,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": versions,
    }
    return thing(
        "CustomResourceDefinition", f"{plural}.{GROUP}", "apiextensions.k8s.io/v1", spec=spec
    )


@pytest.fixture(scope="module")
def world():
    with control_plane(control_plane_programs()) as plane:
        transport = Transport(plane.cluster.connection)
        admin = Client(transport)
        admin.create(definition("ClusterResourceQuota", "Cluster"))
        admin.create(definition(APPLIED, "Namespaced"))
        ours, theirs = Tenant(admin), Tenant(admin)
        wanted = [GroupKind(GROUP, kind) for kind in ("ClusterResourceQuota", APPLIED)]
        ours.until(lambda: all(map(discover(transport).kinds.__contains__, wanted)))
        admin.kinds = discover(transport).kinds
        for tenant in (ours, theirs):
            admin.patch(thing("Namespace", tenant.name), {"metadata": {"labels": {"team": "x"}}})
            tenant.create(thing("Secret"))
        quota = shared(51, **{ours.name: 2, theirs.name: 49})
        admin.create(quota)
        ours.create(quota | {"kind": APPLIED})
        yield plane, ours, theirs
        transport.close()


def codes_of_a_new_secret(tmp_path, context, namespace):
    path = tmp_path / "secret.yaml"
    path.write_text("{apiVersion: v1, kind: Secret, metadata: {name: new}}")
    result = check_manifests(path, kube_context=context, namespace=namespace)
    return [verdict.code for verdict in result.verdicts], result.quotas[0].used


def test_an_administrator_sees_every_namespace(world, tmp_path, monkeypatch):
    plane, ours, theirs = world
    monkeypatch.setenv("KUBECONFIG", plane.cluster.connection.kubeconfig)
    context = plane.cluster.connection.context
    assert drift(audit_cluster(context)) == [(ours.name, "2", "1"), (theirs.name, "49", "1")]
    assert codes_of_a_new_secret(tmp_path, context, ours.name) == ([403], {"secrets": "51"})


def test_a_tenant_sees_the_applied_view(world, tmp_path, monkeypatch):
    plane, ours, _ = world
    readable = ["resourcequotas", "secrets", "appliedclusterresourcequotas"]
    monkeypatch.setenv("KUBECONFIG", ours.viewer(plane, tmp_path, readable))
    context = plane.cluster.connection.context
    assert drift(audit_cluster(context, namespace=ours.name)) == [(ours.name, "2", "1")]
    assert codes_of_a_new_secret(tmp_path, context, None) == ([403], {"secrets": "51"})
