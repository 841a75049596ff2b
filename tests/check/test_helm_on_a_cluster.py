"""With a context, Helm renders a chart as it would for that install or upgrade."""

import json

import pytest

from pytest_quota.check import check_manifests
from pytest_quota.model.kinds import CUSTOM_RESOURCE_DEFINITION, SECRET

from ..model.builders import quota, thing, workload
from .applications import headlines, hook
from .real import PATIENCE, Site, node, only_if

WEB = workload("Deployment", "cpu=400m", replicas=4)


@pytest.fixture
def site(admin, plane):
    site = Site(admin, plane.cluster.connection)
    site.create(quota("requests.cpu=1"))
    with node(admin, site.name):
        yield site


def checked(site, path, **options):
    kubeconfig, context = site.connection.kubeconfig, site.connection.context
    where = {"kube_context": context, "kubeconfig": kubeconfig, "namespace": site.name}
    return check_manifests(path, **where | options)


def test_lookups_kinds_and_the_patch_release_are_the_clusters(site, chart):
    version = site.admin.transport.request("GET", "/version")["gitVersion"]
    conditions = [
        'lookup "v1" "ServiceAccount" .Release.Namespace "default"',
        '.Capabilities.APIVersions.Has "apps/v1/Deployment"',
        f'eq "{version}" .Capabilities.KubeVersion.Version',
    ]
    all_hold = f"and {' '.join(f'({each})' for each in conditions)}"
    path = chart(only_if(all_hold, WEB), hook(thing("Secret"), "pre-install"))
    result = checked(site, path)
    assert headlines(result) == ["web gets 2 of 4 Pods"]
    assert [(v.kind, v.sent) for v in result.verdicts] == [("Deployment", True), ("Secret", True)]
    assert result.findings[0].file.endswith("templates/all.yaml")
    assert site.list(SECRET) == []


def test_an_upgrade_reuses_the_stored_values_and_only_reads(site, chart, plane, tmp_path):
    three = workload("Deployment", "cpu=300m", replicas=3)
    path = chart(thing("ConfigMap"), only_if(".Values.web", three))
    assert site.helm(path, PATIENCE, "--set=web=true"), site.said
    result = checked(site, path, kubeconfig=site.viewer(plane, tmp_path, ["*"]))
    assert not result.unknowns
    assert headlines(result) == ["web a rollout stalls"]
    assert not checked(site, path, set_values=["web=false"]).findings
    assert not checked(site, path, deploy_with="argocd").findings


def test_a_chart_that_brings_its_own_definitions_gets_an_answer(site, chart):
    names = {"kind": "ServiceMonitor", "plural": "servicemonitors"}
    spec = {"group": "a.io", "scope": "Namespaced", "names": names, "versions": [{"name": "v1"}]}
    crd = thing(
        "CustomResourceDefinition", "servicemonitors.a.io", "apiextensions.k8s.io/v1", spec=spec
    )
    path = chart(thing("ServiceMonitor", api_version="a.io/v1"), workload("Job", "cpu=1"))
    (path / "crds").mkdir()
    (path / "crds" / "a.yaml").write_text(json.dumps(crd))
    assert checked(site, path).ok
    assert site.admin.get(CUSTOM_RESOURCE_DEFINITION, "servicemonitors.a.io") is None


def test_where_helm_may_not_read_the_release_there_is_no_pass(site, chart, plane, tmp_path):
    kubeconfig = site.viewer(plane, tmp_path, ["resourcequotas"])
    result = checked(site, chart(workload("Job", "cpu=1")), kubeconfig=kubeconfig)
    assert result.answer == "cannot tell" and "secrets is forbidden" in result.unknowns[0].text
