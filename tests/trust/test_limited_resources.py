"""An API server with `limitedResources`, as GKE's has for the critical priority classes."""

import pytest

from pytest_quota import audit_cluster, check_manifests
from pytest_quota.documents.yaml_writer import to_yaml
from pytest_quota.manifests import manifest, pod, resource_quota, storage_class, workload
from pytest_quota.model.kinds import REPLICA_SET, SERVICE_ACCOUNT
from tests.rigs import accounts, tenancy
from tests.rigs.planes import own_plane
from tests.rigs.runs import assert_green, run

GOLD = ".storageclass.storage.k8s.io/requests.storage"
CRITICAL = pod(priorityClassName="system-node-critical")
UNCOVERED = "insufficient quota to match these scopes: [{PriorityClass In [system-node-critical"

# Each call is done to the model too, and a refusal must be the one that it predicts.
OWN_TESTS = """
import pytest
from pytest_quota import Refused
from pytest_quota.manifests import *

TERM = {"topologyKey": "zone", "namespaces": ["other"], "labelSelector": {}}
AFFINE = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [TERM]}}
CRITICAL = pod(priorityClassName="system-node-critical")
KEY = "gold.storageclass.storage.k8s.io/requests.storage"

def of_class(operator, *values):
    return [scope("PriorityClass", operator, *values)]

def refuses(namespace, words, written):
    with pytest.raises(Refused, match=words):
        namespace.create(written)

def test_scopes(quota_namespace):
    ns, pods = quota_namespace, {"pods": "9"}
    ns.create(pod())
    refuses(ns, "PriorityClass.*CrossNamespace", merged(CRITICAL, {"spec": {"affinity": AFFINE}}))
    ns.create(resource_quota({"pods": "0"}))
    ns.create(resource_quota(pods, selector=of_class("In", "system-cluster-critical")))
    refuses(ns, "insufficient quota", CRITICAL)
    obliging = ns.create(resource_quota({"cpu": "1"}))
    refuses(ns, "must specify", CRITICAL)
    ns.delete(obliging)
    ns.create(resource_quota(pods, "Terminating", selector=of_class("Exists")))
    refuses(ns, "exceeded quota", CRITICAL)

def test_keys(quota_namespace):
    quota_namespace.create(volume_claim("1Gi"))
    refuses(quota_namespace, f"to consume: {KEY}", volume_claim("1Gi", "gold"))
    quota_namespace.create(resource_quota({KEY: "1Gi"}))
    quota_namespace.create(volume_claim("1Gi", "gold"))

@pytest.mark.quota_profile("core")
@pytest.mark.parametrize("limited", [CRITICAL, volume_claim("1Gi", "unprobed")])
def test_skipped(quota_namespace, limited):
    quota_namespace.create(limited)
"""


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    settings = [*tenancy.LIMITED, {"resource": "persistentvolumeclaims", "matchContains": [GOLD]}]
    flags = tenancy.admission_configuration(tmp_path_factory.mktemp("a"), "privileged", settings)
    with own_plane(api_server=flags) as (plane, admin):
        admin.create(storage_class("gold"))
        yield plane, admin


@pytest.fixture
def team(limited, request, monkeypatch):
    """The name of a namespace with a roomy quota that covers nothing."""
    (plane, admin), name = limited, f"team-{abs(hash(request.node.name))}"
    admin.create(manifest("v1", "Namespace", name))
    quota = admin.create(tenancy.within(name, resource_quota({"pods": "9"}, name="roomy")))
    tenancy.eventually(admin, lambda: admin.get(SERVICE_ACCOUNT, "default", name))
    tenancy.eventually(admin, lambda: admin.read(quota)["status"])
    monkeypatch.setenv("KUBECONFIG", plane.cluster.connection.kubeconfig)
    return name


def test_the_model_predicts_it_and_the_suites_pass(limited, tmp_path):
    (tmp_path / "test_own.py").write_text(OWN_TESTS)
    tests = ("catalogue/test_pod_fields.py::test_no_privilege_escapes", "test_own.py")
    result = run(tmp_path, *tests, connection=limited[0].cluster.connection)
    assert_green(result, skips=True)
    assert (len(result.having("passed")), len(result.having("skipped"))) == (3, 2), result.output
    assert f"wants a covering quota for gold{GOLD}, {{PriorityClass In" in result.output


@pytest.mark.parametrize(
    "written", [CRITICAL, workload("Deployment", CRITICAL)], ids=["pod", "its"]
)
def test_check_reports_a_critical_pod_unless_a_quota_covers_it(limited, team, tmp_path, written):
    where = {"kube_context": limited[0].cluster.connection.context, "namespace": team}
    (tmp_path / "app.yaml").write_text(to_yaml(written | {"metadata": {"name": "work"}}))
    refused = check_manifests(tmp_path, **where)
    assert (refused.ok, UNCOVERED in str(refused)) == (False, True), str(refused)

    cover = resource_quota({"pods": "9"}, name="cover", selector=[tenancy.CRITICAL])
    (tmp_path / "a-quota.yaml").write_text(to_yaml(cover))
    assert (fitting := check_manifests(tmp_path, **where)).ok, str(fitting)


@pytest.mark.parametrize("may_create_pods", [True, False])
def test_audit_reports_the_controller(limited, team, tmp_path, monkeypatch, may_create_pods):
    """A reader cannot send dry runs, but the controller's own refusal tells enough."""
    plane, admin = limited
    connection = plane.cluster.connection
    if not may_create_pods:
        connection = accounts.account(admin, plane, tmp_path, team)
        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
        role = tenancy.within(team, manifest(f"{accounts.RBAC}/v1", "Role", "read", rules=rules))
        accounts.grant(
            admin, role, {"kind": "ServiceAccount", "name": team, "namespace": "default"}
        )
        monkeypatch.setenv("KUBECONFIG", connection.kubeconfig)
    admin.create(tenancy.within(team, workload("Deployment", CRITICAL)))
    tenancy.eventually(admin, lambda: UNCOVERED in str(admin.list(REPLICA_SET, team)))

    result = audit_cluster(connection.context, namespace=team)
    (blocked,) = result.controllers
    assert (blocked.state, UNCOVERED in blocked.message) == ("refused", True)
    assert bool(result.rollouts) == may_create_pods

    cover = resource_quota({"pods": "9"}, name="cover", selector=[tenancy.CRITICAL])
    stored = admin.create(tenancy.within(team, cover))
    tenancy.eventually(admin, lambda: admin.read(stored)["status"])
    result = audit_cluster(connection.context, namespace=team)
    assert "refused" not in [each.state for each in result.controllers]
    assert not result.rollouts
