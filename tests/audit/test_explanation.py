"""Why a quota is full, on what a real control plane's controllers leave behind."""

import json
import subprocess
from contextlib import suppress

import pytest

from pytest_quota.audit import audit_cluster
from pytest_quota.clusters import conda
from pytest_quota.commands.main import main
from pytest_quota.errors import BadInput
from pytest_quota.model.kinds import EVENT, JOB, POD, REPLICA_SET, RESOURCE_QUOTA, VOLUME_CLAIM
from pytest_quota.model.manifest import dig, merged, name_of

from ..model.builders import claim, pod, quota, rolling, service, thing, workload
from .tenant import Tenant
from .test_dumps import showing, within, write


@pytest.fixture
def tenant(admin):
    return Tenant(admin)


@pytest.fixture
def kubectl(context, tmp_path):
    """Runs a shell command of the test's own against its control plane."""
    program = conda.programs("kubernetes-client", "1.34.3") / "kubectl"
    prelude = f'kubectl() {{ "{program}" --context {context} --cache-dir cache "$@"; }}; '
    return lambda command: subprocess.run(["sh", "-c", prelude + command], cwd=tmp_path, check=True)


def holders(result, key):
    (found,) = [each for each in result.usage if each.resource == key]
    return [(each.owner, each.amount, each.objects) for each in found.holders]


def refusals(tenant, kind):
    failed = [each for each in tenant.list(EVENT) if each["reason"] == "FailedCreate"]
    return [each for each in failed if each["involvedObject"]["kind"] == kind]


def test_holders_and_what_could_be_freed(tenant, context, kubectl):
    hard = "cpu=9 count/pods=9 count/replicasets.apps=2 count/jobs.batch=1 requests.storage=9Gi"
    tenant.limit(quota(hard), pod("cpu=10"))
    web = workload("Deployment", "cpu=100m", replicas=0)
    tenant.create(web)
    tenant.until(lambda: len(tenant.list(REPLICA_SET)), 1)
    (old,) = tenant.list(REPLICA_SET)
    tenant.admin.patch(tenant.here(web), workload("Deployment", "cpu=300m", replicas=0))
    tenant.until(lambda: len(tenant.list(REPLICA_SET)), 2)
    tenant.admin.patch(tenant.here(web), {"spec": {"replicas": 3}})
    data = {
        key: value for key, value in claim("2Gi", "data").items() if key in ("metadata", "spec")
    }
    tenant.create(
        workload("StatefulSet", "cpu=1", name="db", volumeClaimTemplates=[data]),
        claim("3Gi", "data-db-1"),
        workload("Job", "cpu=50m", name="migrate"),
    )
    tenant.until(lambda: (len(tenant.list(POD)), len(tenant.list(VOLUME_CLAIM))), (5, 2))
    (worker,) = [each for each in tenant.list(POD) if name_of(each).startswith("migrate")]
    tenant.admin.patch(worker, {"status": {"phase": "Succeeded"}}, subresource="status")
    tenant.until(lambda: dig(tenant.list(JOB)[0], "status", "completionTime"))
    tenant.recount()

    result = audit_cluster(context, namespace=tenant.name)
    assert result.ok and not result.controllers
    assert holders(result, "cpu") == [("StatefulSet/db", "1", 1), ("Deployment/web", "900m", 3)]
    assert holders(result, "requests.storage") == [("StatefulSet/db", "5Gi", 2)]
    assert [each.reported == each.hard for each in result.usage] == [True] * 2 + [False] * 3
    assert {each.type: (each.objects, each.frees["q"]) for each in result.reclaimable} == {
        "old-replicasets": ((f"ReplicaSet/{name_of(old)}",), {"count/replicasets.apps": "1"}),
        "finished-jobs": (("Job/migrate",), {"count/jobs.batch": "1", "count/pods": "1"}),
        "unused-claims": (("PersistentVolumeClaim/data-db-1",), {"requests.storage": "3Gi"}),
    }

    kubectl(" && ".join(filter(None, (each.command for each in result.reclaimable))))
    freed = {"count/replicasets.apps": "1", "count/jobs.batch": "0", "count/pods": "4"}
    tenant.until(lambda: {key: str(tenant.used()["q"][key]) for key in freed}, freed)


def test_a_refused_controller_is_in_back_off_once_there_is_room(tenant, context, kubectl):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    tenant.create(workload("ReplicaSet", "cpu=600m", replicas=2))
    tenant.until(lambda: dig((tenant.list(REPLICA_SET) or [None])[0], "status", "conditions"))
    tenant.create(workload("Job", "cpu=600m", name="batch"))
    tenant.until(lambda: refusals(tenant, "Job"))
    result = audit_cluster(context, namespace=tenant.name)
    assert [(c.owner, c.state, c.lacks) for c in result.controllers] == [
        ("ReplicaSet/web", "refused", "1 of 2 pods"),
        ("Job/batch", "refused", "1 of 1 pods"),
    ]
    assert "requested: cpu=600m, used: cpu=600m, limited: cpu=1" in result.controllers[0].message
    assert result.ok and not audit_cluster(context, namespace=tenant.name, strict=True).ok

    # Each change is one more failed try, and each of those doubles the wait.
    (replica_set,) = tenant.list(REPLICA_SET)

    def observed():
        return tenant.list(REPLICA_SET)[0]["status"]["observedGeneration"]

    for turn in range(18):
        changed = tenant.admin.patch(replica_set, {"spec": {"minReadySeconds": turn + 1}})
        tenant.until(lambda: observed() >= changed["metadata"]["generation"])  # noqa: B023
    tenant.admin.patch(tenant.list(RESOURCE_QUOTA)[0], {"spec": {"hard": {"cpu": "9"}}})
    tenant.until(lambda: dig(tenant.list(RESOURCE_QUOTA)[0], "status", "hard", "cpu"), "9")
    waiting = audit_cluster(context, namespace=tenant.name).controllers[0]
    assert (waiting.owner, waiting.state) == ("ReplicaSet/web", "back-off")
    kubectl(waiting.remedy.partition("wake it: ")[2])
    tenant.until(lambda: tenant.list(REPLICA_SET)[0]["status"]["replicas"], 2)


def test_the_rollout_that_is_said_to_stall_does_and_the_other_completes(tenant, context, kubectl):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    tenant.create(
        workload("Deployment", "cpu=300m", name="surging", replicas=2, strategy=rolling(1, 0)),
        workload("Deployment", "cpu=200m", name="replacing", strategy={"type": "Recreate"}),
    )
    tenant.until(lambda: len(tenant.list(POD)), 3)
    for each in tenant.list(POD):
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        tenant.admin.patch(each, {"status": ready}, subresource="status")
    before = set(map(name_of, tenant.list(POD)))
    result = audit_cluster(context, namespace=tenant.name)
    assert [each.name for each in result.rollouts] == ["surging"]
    assert "cpu=900m" in result.rollouts[0].reason

    def new_pods():
        return [name.split("-")[0] for name in set(map(name_of, tenant.list(POD))) - before]

    # One at a time, as foreseen: together, one could take the room that the other frees.
    kubectl(f"kubectl -n {tenant.name} rollout restart deployment/replacing")
    tenant.until(new_pods, ["replacing"])
    kubectl(f"kubectl -n {tenant.name} rollout restart deployment/surging")
    tenant.until(
        lambda: any(dig(each, "status", "conditions") for each in tenant.list(REPLICA_SET))
    )
    assert new_pods() == ["replacing"]
    blocked = audit_cluster(context, namespace=tenant.name).controllers
    assert [(each.owner, each.state) for each in blocked] == [("Deployment/surging", "refused")]


def test_a_statefulset_is_refused_its_claim_and_a_deployment_its_replicaset(tenant, context):
    tenant.limit(quota("requests.storage=1Gi count/replicasets.apps=0"), claim("2Gi"))
    data = {"metadata": {"name": "data"}, "spec": claim("2Gi")["spec"]}
    tenant.create(workload("StatefulSet", name="db", volumeClaimTemplates=[data]))
    tenant.create(web := workload("Deployment"))
    tenant.until(lambda: refusals(tenant, "StatefulSet"))
    tenant.until(lambda: dig(tenant.admin.read(tenant.here(web)), "status", "conditions"))
    found = audit_cluster(context, namespace=tenant.name).controllers
    assert [(each.owner, each.state, each.message.split()[0]) for each in found] == [
        ("Deployment/web", "refused", "replicasets.apps"),
        ("StatefulSet/db", "refused", "persistentvolumeclaims"),
    ]


@pytest.mark.parametrize("how", ["> dump", "-o yaml > dump", "--output-directory dump > out"])
def test_cluster_info_with_the_command_that_adds_its_quotas(tenant, kubectl, tmp_path, how):
    tenant.limit(quota("cpu=1 services=1"), pod("cpu=2"))
    tenant.create(pod("cpu=400m"))
    kubectl(f"kubectl cluster-info dump --namespaces {tenant.name} {how}")
    with pytest.raises(BadInput) as raised:
        audit_cluster(dump=tmp_path / "dump")
    kubectl(str(raised.value).splitlines()[2])
    result = audit_cluster(dump=[tmp_path / "dump", tmp_path / "quotas.yaml"])
    assert (result.ok, result.checked, result.not_checked) == (True, 2, ())
    assert holders(result, "cpu") == [("Pod/p", "400m", 1)]


def test_a_namespace_without_a_quota_is_no_pass(tenant, context, capsys):
    assert main(["audit", "--kube-context", context, "-n", tenant.name]) == 2
    assert capsys.readouterr().out == "nothing was checked: no quota applies\n"


def test_an_edited_selector_is_named_as_the_cause(tenant, context):
    scope = {"scopeName": "PriorityClass", "operator": "DoesNotExist"}
    tenant.limit(quota("cpu=1", scopeSelector={"matchExpressions": [scope]}), pod("cpu=2"))
    tenant.create(pod("cpu=400m"))
    (stored,) = tenant.list(RESOURCE_QUOTA)
    born = stored["metadata"]["creationTimestamp"]

    def a_second_has_passed():
        made = tenant.admin.post(tenant.here(service()), dry_run=True)
        return made["metadata"]["creationTimestamp"] > born

    tenant.until(a_second_has_passed)
    edited = {"matchExpressions": [scope | {"operator": "Exists"}]}
    tenant.admin.patch(stored, {"spec": {"scopeSelector": edited}})
    (drift,) = audit_cluster(context, namespace=tenant.name).drift
    assert [cause.id for cause in drift.causes] == ["selector-edit-not-recounted"]


# What follows needs a kubelet, a scheduler or Helm, so it is written down.


@pytest.fixture
def audit(tmp_path):
    return lambda *items: audit_cluster(
        dump=write(tmp_path / "all.json", *(within("a", each) for each in items))
    )


def test_pods_that_do_no_work(audit):
    pulling = {
        "containerStatuses": [{"name": "app", "state": {"waiting": {"reason": "ErrImagePull"}}}]
    }
    unplaced = {
        "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
    }
    deleted = {"deletionTimestamp": "2025-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}
    result = audit(
        showing("cpu=9 count/pods=9", "cpu=15 count/pods=5"),
        pod("cpu=1", name="running"),
        pod("cpu=2", name="pulling", status=pulling),
        pod("cpu=4", name="unplaced", status=unplaced),
        merged(pod("cpu=8", name="going"), {"metadata": deleted}),
        pod("cpu=16", name="evicted", status={"phase": "Failed"}),
    )
    assert {each.type: each.frees["q"] for each in result.reclaimable} == {
        "finished-pods": {"count/pods": "1"},
        "terminating-pods": {"count/pods": "1", "cpu": "8"},
        "stuck-pods": {"count/pods": "2", "cpu": "6"},
    }


def test_a_claim_that_a_cronjob_mounts_is_in_use(audit):
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "backups"}}]
    result = audit(
        showing("persistentvolumeclaims=9", "persistentvolumeclaims=2"),
        *(claim("1Gi", name) for name in ("backups", "forgotten")),
        workload("CronJob", pod_spec={"volumes": volumes}),
        pod(),
    )
    assert [each.objects for each in result.reclaimable] == [("PersistentVolumeClaim/forgotten",)]


def test_helms_revisions_are_held_by_their_release(audit):
    def revision(number, status):
        labels = {"owner": "helm", "name": "shop", "status": status}
        return merged(thing("Secret", f"v{number}"), {"metadata": {"labels": labels}})

    revisions = revision(1, "superseded"), revision(2, "deployed")
    result = audit(showing("secrets=3", "secrets=3"), thing("Secret", "tls"), *revisions)
    assert holders(result, "secrets") == [("Helm release shop", "2", 2), ("Secret/tls", "1", 1)]
    assert [each.command for each in result.reclaimable] == ["kubectl -n a delete secret/v1"]


@pytest.mark.parametrize(("requested", "state"), [("300m", "back-off"), ("700m", "refused")])
def test_what_a_webhook_adds_to_a_pod_is_known_from_the_refusal(audit, requested, state):
    message = f"exceeded quota: q, requested: cpu={requested}, used: cpu=1, limited: cpu=1"
    failure = {"type": "ReplicaFailure", "status": "True", "message": message}
    short = workload("ReplicaSet", "cpu=300m") | {
        "status": {"replicas": 0, "conditions": [failure]}
    }
    (found,) = audit(showing("cpu=1", "cpu=500m"), pod("cpu=500m"), short).controllers
    assert found.state == state


def test_a_rollout_is_not_foreseen_from_half_a_dump(audit):
    web = workload("Deployment", "cpu=1", strategy=rolling(1, 0))
    result = audit(showing("cpu=1", "cpu=1"), web, pod("cpu=1"))
    assert result.rollouts == ()
    assert "no rollout is foreseen for Deployment/web: no ReplicaSet" in result.notes[0]


def places(value):
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value))):
            yield value, key
            yield from places(value[key])


def owned(manifest, kind, **fields):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": "web", "controller": True}
    revision = {"deployment.kubernetes.io/revision": "1"}
    metadata = {"ownerReferences": [owner], "annotations": revision, "creationTimestamp": WHEN}
    return merged(manifest, {"metadata": metadata, **fields})


WHEN = "2025-01-01T00:00:00Z"
FAILURE = {"type": "ReplicaFailure", "status": "True", "message": "exceeded quota: q"}
MOUNT = {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}
SHOP = [
    workload("Deployment", "cpu=1", replicas=2, pod_spec=MOUNT),
    owned(
        workload("ReplicaSet", "cpu=1", replicas=2), "Deployment", status={"conditions": [FAILURE]}
    ),
    owned(pod("cpu=1", status={"phase": "Running", "qosClass": "Burstable"}), "ReplicaSet"),
    workload("StatefulSet", "cpu=1") | {"status": {"replicas": 0}},
    owned(
        thing("ControllerRevision", "old", "apps/v1"),
        "StatefulSet",
        revision=1,
        data={"spec": workload("StatefulSet")["spec"]},
    ),
    owned(thing("ControllerRevision", "new", "apps/v1"), "StatefulSet", revision=2),
    thing(
        "Event",
        involvedObject={"kind": "StatefulSet", "name": "web"},
        reason="FailedCreate",
        message=FAILURE["message"],
        lastTimestamp=WHEN,
    ),
    claim("1Gi"),
]


@pytest.mark.parametrize("index", range(len(SHOP)), ids=lambda index: SHOP[index]["kind"])
def test_any_value_in_any_field_gives_a_result_or_bad_input(tmp_path, index):
    subject = showing("cpu=1 requests.storage=1Gi", "cpu=1 requests.storage=1Gi")
    objects = json.loads(json.dumps([within("a", each) for each in SHOP]))
    assert audit_cluster(dump=write(tmp_path / "d", subject, *objects)).controllers
    for parent, key in places(objects[index]):
        kept = parent[key]
        for parent[key] in (None, -1, "x", [None], {"a": {}}):
            with suppress(BadInput):
                assert str(audit_cluster(dump=write(tmp_path / "d", subject, *objects)))
        parent[key] = kept


def test_the_table_and_the_json(tmp_path, capsys):
    pods = [within("a", pod(f"cpu={n}", name=f"p{n}")) for n in range(1, 8)]
    command = ["audit", "--from", str(write(tmp_path / "d", showing("cpu=30", "cpu=28"), *pods))]
    assert main(command) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[1] == ["a", "q", "cpu", "28", "30", "Pod/p7", "7", "1"]
    assert rows[6] == ["(2", "more)", "3", "2"]
    assert main([*command, "-o", "json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["usage"][0]["holders"]) == 7
