"""What is refused now or will be next, and what the reader can do about it."""

import json

import pytest

from pytest_quota.audit import audit_cluster
from pytest_quota.commands.main import main
from pytest_quota.model.kinds import CRON_JOB, EVENT, JOB, POD, REPLICA_SET, VOLUME_CLAIM
from pytest_quota.model.manifest import dig, merged, name_of

from ..model.builders import claim, container, limit_range, pod, quota, rolling, thing, workload
from ..rigs.tenancy import pod_webhook
from .tenant import Tenant
from .test_commands import SCRATCH
from .test_dumps import showing, within, write
from .test_explanation import holders, owned


@pytest.fixture
def tenant(admin):
    return Tenant(admin)


@pytest.fixture
def audit(tenant, context):
    return lambda **options: audit_cluster(context, namespace=tenant.name, **options)


def events(tenant, reason):
    return [each["message"] for each in tenant.list(EVENT) if each["reason"] == reason]


def ready(tenant, count):
    """Waits for so many pods, and does a kubelet's part."""
    tenant.until(lambda: len(tenant.list(POD)), count)
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for each in tenant.list(POD):
        tenant.admin.patch(each, {"status": status}, subresource="status")


def run_of(tenant, cron_job, name):
    """The Job that its controller would make when it is due."""
    owner = {key: cron_job[key] for key in ("apiVersion", "kind")}
    owner |= {"name": name_of(cron_job), "uid": cron_job["metadata"]["uid"], "controller": True}
    job = thing("Job", name, "batch/v1", spec=cron_job["spec"]["jobTemplate"]["spec"])
    return tenant.admin.create(tenant.here(merged(job, {"metadata": {"ownerReferences": [owner]}})))


def test_a_pod_that_is_refused_its_ephemeral_claim(tenant, audit):
    tenant.limit(quota("requests.storage=12Gi"), claim("13Gi"))
    tenant.create(workload("Deployment", replicas=3, pod_spec={"volumes": [SCRATCH]}))
    tenant.until(lambda: any("exceeded" in each for each in events(tenant, "FailedBinding")))
    tenant.until(lambda: len(tenant.list(VOLUME_CLAIM)), 2)
    result = audit()
    (found,) = result.controllers
    assert (found.kind, found.owner, found.state) == ("Pod", "Deployment/web", "refused")
    assert any(each.endswith(found.message) for each in events(tenant, "FailedBinding"))
    assert holders(result, "requests.storage") == [("Deployment/web", "10Gi", 2)]


def test_finished_runs_hold_their_pods_claims(tenant, audit):
    tenant.limit(quota("requests.storage=12Gi"), claim("13Gi"))
    report = tenant.admin.create(tenant.here(workload("CronJob", pod_spec={"volumes": [SCRATCH]})))
    for name in ("one", "two"):
        run_of(tenant, report, name)
    tenant.until(lambda: len(tenant.list(VOLUME_CLAIM)), 2)
    for each in tenant.list(POD):
        tenant.admin.patch(each, {"status": {"phase": "Succeeded"}}, subresource="status")
    tenant.until(lambda: all(dig(each, "status", "completionTime") for each in tenant.list(JOB)))
    result = audit()
    assert holders(result, "requests.storage") == [("CronJob/web", "10Gi", 2)]
    (found,) = result.reclaimable
    assert (found.objects, found.command) == (("Job/one", "Job/two"), None)
    assert found.frees == {"q": {"requests.storage": "10Gi"}}


def test_a_cronjob_with_a_run_under_way_is_read(tenant, audit):
    tenant.limit(quota("requests.storage=5Gi"), claim("6Gi"))
    volumes = [{"name": "out", "persistentVolumeClaim": {"claimName": "backups"}}]
    tenant.create(claim("4Gi", "backups"), workload("CronJob", pod_spec={"volumes": volumes}))
    report = tenant.admin.create(tenant.here(workload("CronJob", name="report")))
    job = run_of(tenant, report, "now")
    active = [{"kind": "Job", "name": "now", "uid": job["metadata"]["uid"]}]
    active[0] |= {"namespace": tenant.name}
    tenant.admin.patch(report, {"status": {"active": active}}, subresource="status")
    result = audit(strict=True)
    assert dig(tenant.list(CRON_JOB)[0], "status", "active")
    assert (result.ok, result.reclaimable, result.notes) == (True, (), ())


def autoscale(created):
    path = "/spec/containers/0/resources/requests"
    return [{"op": "add", "path": path, "value": {"cpu": "450m"}}]


def test_a_refusal_is_quoted_with_the_figures_of_the_cluster(tenant, audit):
    tenant.limit(quota("requests.cpu=1"), pod("cpu=2"))
    with pod_webhook(tenant.admin, autoscale):
        tenant.create(workload("Deployment", "cpu=200m", replicas=3))
        tenant.until(lambda: len(tenant.list(POD)) == 2 and events(tenant, "FailedCreate"))
        result = audit()
    (found,) = result.controllers
    assert found.state == "refused" and "requested: requests.cpu=450m" in found.message
    assert "requested: requests.cpu=200m" not in str(result)


def add_a_sidecar(created):
    value = container("cpu=200m", name="mesh")
    return [{"op": "add", "path": "/spec/containers/-", "value": value}]


def test_a_rollout_is_priced_with_the_sidecar_of_its_live_pods(tenant, audit):
    tenant.limit(quota("requests.cpu=1"), pod("cpu=2"))
    with pod_webhook(tenant.admin, add_a_sidecar):
        tenant.create(web := workload("Deployment", "cpu=200m", replicas=2))
        tenant.create(workload("CronJob", "cpu=100m", name="never-run"))
        ready(tenant, 2)
        result = audit(strict=True)
        restart = {"spec": {"template": {"metadata": {"annotations": {"restart": "1"}}}}}
        tenant.admin.patch(tenant.here(web), restart)
        tenant.until(lambda: any("cpu=400m" in each for each in events(tenant, "FailedCreate")))
    (stall,) = result.rollouts
    assert "requests.cpu=1200m" in stall.reason and "adds the container mesh" in stall.reason
    (unseen,) = result.not_checked
    assert "CronJob/never-run: a webhook may add to its pods" in unseen.reason


def test_a_cronjobs_next_run_is_foreseen(tenant, audit):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    tenant.create(limit_range(max="memory=512Mi"))
    tenant.until(lambda: tenant.send(pod("cpu=1m", "memory=1Gi"), dry_run=True)[0], 403)
    sizes = {"wide": ("cpu=1m", "memory=768Mi"), "large": ("cpu=2",), "running": ("cpu=600m",)}
    made = [
        tenant.admin.create(tenant.here(workload("CronJob", *size, name=name)))
        for name, size in sizes.items()
    ]
    tenant.create(merged(workload("CronJob", "cpu=2", name="off"), {"spec": {"suspend": True}}))
    run_of(tenant, made[-1], "running")  # which ends before its next run needs the room
    ready(tenant, 1)
    result = audit(strict=True)
    assert {each.name: each.reason for each in result.rollouts} == {
        "large": "its first pod needs cpu=2, and q leaves room for cpu=400m",
        "wide": "what it creates would be refused: "
        "maximum memory usage per Container is 512Mi, but limit is 768Mi",
    }
    assert not result.ok and "its next run would stall" in str(result)
    for each in made[:2]:
        run_of(tenant, each, name_of(each))
    for words in ("requested: cpu=2", "limit is 768Mi"):
        tenant.until(lambda words=words: words in str(events(tenant, "FailedCreate")))


def test_without_an_event_no_refusal_is_put_into_the_servers_mouth(tmp_path):
    short = workload("StatefulSet", "cpu=600m") | {"status": {"replicas": 0}}
    objects = (within("a", each) for each in (short, pod("cpu=500m")))
    result = audit_cluster(dump=write(tmp_path / "d", showing("cpu=1", "cpu=500m"), *objects))
    assert result.controllers[0].message == (
        "predicted from its template: it needs cpu=600m, for which the quota q has no room"
    )
    assert "forbidden" not in str(result) and "requested:" not in str(result)


def test_a_pod_that_is_refused_its_device_claim(tmp_path):
    devices = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    said = (
        'resourceclaims.resource.k8s.io "p-gpu" is forbidden: exceeded quota: q, requested: '
        "count/resourceclaims.resource.k8s.io=1, used: count/resourceclaims.resource.k8s.io=0"
    )
    event = thing(
        "Event", reason="FailedResourceClaimCreation", message=f"PodResourceClaim: {said}"
    )
    event["involvedObject"] = {"kind": "Pod", "name": "p"}
    subject = showing(*["count/resourceclaims.resource.k8s.io=0"] * 2)
    waiting = pod(status={"phase": "Pending"}, resourceClaims=devices)
    dump = write(tmp_path / "d", subject, within("a", waiting), within("a", event))
    (found,) = audit_cluster(dump=dump).controllers
    assert (found.state, found.lacks, found.message) == ("refused", "a ResourceClaim", said)


def test_a_rollout_stalls_on_a_status_that_is_too_high(tenant, audit):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    tenant.create(web := workload("Deployment", "cpu=200m", strategy=rolling(1, 0)))
    ready(tenant, 1)
    tenant.create(pod("cpu=350m"))
    tenant.recount()
    assert audit().rollouts == ()
    assert tenant.send(pod("cpu=350m"))[0] == 409
    (stall,) = audit().rollouts
    assert "the status has drifted" in stall.reason
    restart = {"spec": {"template": {"metadata": {"annotations": {"restart": "1"}}}}}
    tenant.admin.patch(tenant.here(web), restart)
    tenant.until(lambda: any("exceeded" in each for each in events(tenant, "FailedCreate")))


def test_the_pace_that_is_advised_ends_the_stall(tenant, audit):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    tenant.create(web := workload("Deployment", "cpu=500m", replicas=2))
    ready(tenant, 2)
    (stall,) = audit().rollouts
    assert stall.remedy.startswith("set maxSurge 0 and maxUnavailable 1")
    before = set(map(name_of, tenant.list(POD)))
    restart = {"metadata": {"annotations": {"restart": "1"}}}
    tenant.admin.patch(tenant.here(web), {"spec": {"strategy": rolling(0, 1), "template": restart}})
    tenant.until(lambda: set(map(name_of, tenant.list(POD))) - before)


def test_all_namespaces_show_what_one_does_and_show_it_once(tenant, audit, context, capsys):
    tenant.limit(quota("cpu=1 configmaps=9"), pod("cpu=2"))
    tenant.create(workload("Deployment", "cpu=100m", "memory=1Gi"), thing("ConfigMap", "old"))
    ready(tenant, 1)
    tenant.create(limit_range(max="memory=512Mi"))
    tenant.until(lambda: tenant.send(pod("cpu=1m", "memory=1Gi"), dry_run=True)[0], 403)
    tenant.create(workload("ReplicaSet", "cpu=950m", name="large"))
    tenant.until(lambda: any(dig(m, "status", "conditions") for m in tenant.list(REPLICA_SET)))
    tenant.recount()

    def printed(*reach):
        assert main(["audit", "--kube-context", context, "--strict", "-o", "json", *reach]) == 1
        found = json.loads(capsys.readouterr().out)
        return {
            key: [each | {"message": ""} for each in found[key] if each["namespace"] == tenant.name]
            for key in ("findings", "usage", "reclaimable", "controllers", "rollouts")
        }

    one = printed("-n", tenant.name)
    assert all(one.values()) and printed("-A") == one
    assert "within the LimitRange range" in one["rollouts"][0]["remedy"]
    text = str(audit(strict=True))
    assert text.count("maximum memory usage per Container is 512Mi") == 1
    assert "1 blocked controller, 1 stalling rollout, 0 other findings" in text


def test_what_may_not_be_listed_fails_a_strict_audit(tenant, audit, plane, tmp_path):
    tenant.limit(quota("cpu=1 requests.storage=5Gi"), pod("cpu=2"))
    tenant.create(claim("1Gi"))
    readable = ["resourcequotas", "pods", "persistentvolumeclaims"]
    kubeconfig = tenant.viewer(plane, tmp_path, readable)
    lenient, strict = (audit(kubeconfig=kubeconfig, strict=each) for each in (False, True))
    assert lenient.ok and "may not list" in lenient.notes[0]
    assert lenient.reclaimable == ()  # a workload that it cannot see may mount the claim
    assert not strict.ok and "Deployment" in strict.not_checked[0].reason


def test_a_dump_of_pods_without_their_owners_fails_a_strict_audit(tmp_path):
    orphan = within("a", owned(pod("cpu=1"), "ReplicaSet"))
    dump = write(tmp_path / "d", showing("cpu=1", "cpu=1"), orphan)
    assert audit_cluster(dump=dump).ok
    (finding,) = audit_cluster(dump=dump, strict=True).findings
    assert (finding.type, "every ReplicaSet" in finding.message) == ("not-checked", True)


def test_config_maps_that_nothing_names(tmp_path):
    volumes = [
        {"name": "a", "configMap": {"name": "mounted"}},
        {"name": "b", "projected": {"sources": [{"configMap": {"name": "projected"}}]}},
    ]
    idle = workload("CronJob", pod_spec={"volumes": volumes})
    reader = pod()
    reader["spec"]["containers"][0] |= {
        "envFrom": [{"configMapRef": {"name": "all"}}],
        "env": [{"name": "X", "valueFrom": {"configMapKeyRef": {"name": "key", "key": "x"}}}],
    }
    names = ("mounted", "projected", "all", "key", "kube-root-ca.crt", "old")
    objects = (within("a", m) for m in (idle, reader, *(thing("ConfigMap", n) for n in names)))
    dump = write(tmp_path / "d", showing("configmaps=6", "configmaps=6"), *objects)
    (found,) = audit_cluster(dump=dump).reclaimable
    assert (found.objects, found.command) == (("ConfigMap/old",), None)
