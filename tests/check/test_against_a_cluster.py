import pytest

from pytest_quota.model.kinds import POD

from ..audit.tenant import Tenant
from ..model.builders import amounts, claim, limit_range, pod, quota, rolling, thing, workload
from ..model.recorded import by_value, unordered
from .applications import CROWDED, CROWDED_DATABASE, SHOP, database
from .deploys import run_all
from .real import node, path_with_helm

POLICIES = ("LimitRange", "ResourceQuota")


@pytest.fixture
def tenant(admin):
    tenant = Tenant(admin)
    with node(admin, tenant.name):
        yield tenant


def figures(result):
    return by_value({each.name: each.used for each in result.quotas})


def await_recount(tenant, result):
    tenant.until(lambda: tenant.recount() or tenant.used(), figures(result))


def await_controllers(tenant, result):
    """No recount here: one that races a controller can lose a charge and let too much in."""

    def missing():
        used = tenant.used()
        wanted = figures(result).items()
        return [(name, key) for name, each in wanted for key in each if used[name][key] < each[key]]

    tenant.until(missing, [])


@pytest.mark.parametrize(
    "application", [SHOP, CROWDED, CROWDED_DATABASE], ids=["shop", "crowded", "database"]
)
def test_a_control_plane_does_with_a_whole_application_what_was_predicted(
    check, tenant, application
):
    sent = [manifest for manifest in application if manifest["kind"] in POLICIES]
    tenant.create(*sent)
    # Admission hears of quotas in order, so it enforces the others once it enforces this one.
    sent.append(quota("count/leases.coordination.k8s.io=0", "last"))
    tenant.limit(sent[-1], thing("Lease", api_version="coordination.k8s.io/v1"))
    await_recount(tenant, check(*sent))

    for manifest in (each for each in application if each["kind"] not in POLICIES):
        sent.append(manifest)
        predicted = check(*sent, in_order=True)
        verdict = predicted.verdicts[-1]
        if not verdict.admitted and tenant.used() != figures(predicted):
            # Kubernetes may keep the charge of a controller's failed create, and would quote it.
            await_recount(tenant, predicted)
        tenant.until(lambda: tenant.send(manifest, dry_run=True)[0], verdict.code)  # noqa: B023
        code, message = tenant.send(manifest)
        assert (code, unordered(message)) == (verdict.code, unordered(verdict.message))
        await_controllers(tenant, predicted)
    await_recount(tenant, predicted)


def test_present_objects_count_and_one_of_the_same_name_is_replaced(check, tenant, context):
    tenant.create(limit_range(max="cpu=1"), quota("cpu=3 requests.storage=1Gi secrets=1"))
    tenant.create(pod("cpu=1", name="a"), pod("cpu=1", name="b"), claim("1Gi"), thing("Secret"))
    manifests = (
        pod("cpu=500m", name="a"),
        pod(name="c"),
        pod(name="d"),
        claim("1Gi"),
        thing("Secret"),
    )
    result = check(*manifests, kube_context=context, namespace=tenant.name)
    assert [verdict.code for verdict in result.verdicts] == [201, 201, 403, 201, 201]
    assert result.quotas[0].used == amounts("cpu=2500m requests.storage=1Gi secrets=1")


def test_a_rollout_starts_from_the_pods_that_run(check, tenant, context):
    def web(cpu, **spec):
        return workload("Deployment", f"cpu={cpu}", strategy=rolling(1, 0), **spec)

    tenant.create(quota("cpu=2200m count/replicasets.apps=5"), web("1000m", replicas=2))
    tenant.until(lambda: len(tenant.list(POD)), 2)
    same, smaller, tiny = (
        check(web(cpu), kube_context=context, namespace=tenant.name) for cpu in (1, "300m", "200m")
    )
    assert same.quotas[0].used == amounts("cpu=2 count/replicasets.apps=1")
    assert smaller.quotas[0].used == amounts("cpu=2 count/replicasets.apps=2")
    assert tiny.quotas[0].used == amounts("cpu=400m count/replicasets.apps=2")
    assert smaller.workloads[0].reason.startswith("2 old and 1 new pods need cpu=2300m")
    assert [each.workloads[0].rollout for each in (smaller, tiny)] == ["stalls", "completes"]


def test_rights_in_one_namespace_are_enough(check, tenant, context, plane, tmp_path, monkeypatch):
    tenant.create(thing("Secret"), quota("secrets=1 pods=1"))
    tenant.until(lambda: tenant.recount() or tenant.used()["q"]["secrets"])
    monkeypatch.setenv("KUBECONFIG", tenant.viewer(plane, tmp_path, ["resourcequotas", "pods"]))
    result = check(thing("Secret", "new"), database(1), kube_context=context)
    assert [(v.namespace, v.code) for v in result.verdicts] == [
        (tenant.name, 403),
        (tenant.name, 201),
    ]
    assert any("because no Secret could be read" in note for note in result.notes)
    assert "LimitRange objects may have a say, but cannot list limitranges" in str(result)


def test_generated_deploys_and_their_fixes_do_as_predicted(admin, plane, context, monkeypatch):
    """A sample of `make deploys`."""
    monkeypatch.setenv("PATH", path_with_helm())
    tally, disagreements = run_all(admin, plane.cluster.connection, range(8))
    assert disagreements == {}
    assert tally["with a fix, fits"]
