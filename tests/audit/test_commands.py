"""The commands that are printed: which cluster they act on, and what they take with them."""

import json
import os
import shlex
import subprocess

import pytest

from pytest_quota.audit import audit_cluster
from pytest_quota.check import check_manifests
from pytest_quota.clusters import conda
from pytest_quota.commands.main import main
from pytest_quota.model.kinds import JOB, POD, REPLICA_SET, VOLUME_CLAIM
from pytest_quota.model.manifest import dig, merged, name_of

from ..model.builders import claim, pod, quota, thing, workload
from .tenant import Tenant
from .test_dumps import showing, within, write

SCRATCH = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim("5Gi")["spec"]}}}


@pytest.fixture
def tenant(admin):
    return Tenant(admin)


def owned_by(manifest, *owners):
    references = [
        {key: each[key] for key in ("apiVersion", "kind")}
        | {"name": name_of(each), "uid": each["metadata"].get("uid", "")}
        for each in owners
    ]
    return merged(manifest, {"metadata": {"ownerReferences": references}})


def pasted(command, folder):
    """Runs it in a shell that knows of no cluster, so that it must name its own."""
    programs = conda.programs("kubernetes-client", "1.34.3")
    (folder / "empty").write_text("")
    environment = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "HOME": str(folder),
        "KUBECONFIG": str(folder / "empty"),
    }
    assert {"--context", "--kubeconfig"} <= set(shlex.split(command))
    subprocess.run(["sh", "-c", command], env=environment, check=True)


def test_no_claim_and_no_running_work_goes_with_the_printed_deletes(tenant, context, tmp_path):
    tenant.limit(quota("count/jobs.batch=9 configmaps=9 requests.storage=20Gi"), claim("21Gi"))
    tenant.create(
        *(workload("Job", name=name) for name in ("seed", "spawn", "plain")),
        workload("Job", name="export", pod_spec={"volumes": [SCRATCH]}),
    )
    tenant.until(lambda: (len(tenant.list(POD)), len(tenant.list(VOLUME_CLAIM))), (4, 1))
    for each in tenant.list(POD):
        tenant.admin.patch(each, {"status": {"phase": "Succeeded"}}, subresource="status")
    tenant.until(lambda: all(dig(each, "status", "completionTime") for each in tenant.list(JOB)))
    jobs = {name_of(each): each for each in tenant.list(JOB)}
    link = tenant.admin.create(tenant.here(owned_by(thing("Secret", "link"), jobs["spawn"])))
    tenant.create(
        owned_by(claim("4Gi", "dataset"), jobs["seed"]),
        owned_by(pod(name="server"), link),
        owned_by(thing("ConfigMap", "result"), jobs["plain"]),
    )
    tenant.recount()

    found = audit_cluster(context, namespace=tenant.name).reclaimable
    assert {each.objects: each.frees["q"] for each in found if each.type == "finished-jobs"} == {
        ("Job/export", "Job/seed", "Job/spawn"): {
            "count/jobs.batch": "3",
            "requests.storage": "9Gi",
        },
        ("Job/plain",): {"count/jobs.batch": "1", "configmaps": "1"},
    }
    for command in filter(None, (each.command for each in found)):
        pasted(command, tmp_path)
    # The ConfigMap's end shows that the garbage collector has done its work.
    tenant.until(lambda: str(tenant.used()["q"]["configmaps"]), "1")
    assert sorted(map(name_of, tenant.list(JOB))) == ["export", "seed", "spawn"]
    left = [*tenant.list(VOLUME_CLAIM), *tenant.list(POD)]
    assert len(left) == 6 and not any(dig(m, "metadata", "deletionTimestamp") for m in left)


def test_audit_and_check_wake_a_controller_in_the_cluster_that_they_read(tenant, context, tmp_path):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    tenant.create(workload("ReplicaSet", "cpu=600m", replicas=2))
    tenant.until(lambda: dig((tenant.list(REPLICA_SET) or [None])[0], "status", "conditions"))
    (blocked,) = audit_cluster(context, namespace=tenant.name).controllers
    command = blocked.remedy.partition("wake it: ")[2]
    pasted(command, tmp_path)
    assert dig(tenant.list(REPLICA_SET)[0], "metadata", "annotations", "retried-at")
    larger = write(tmp_path / "quota.json", quota("cpu=2"))
    assert command in str(check_manifests(larger, kube_context=context, namespace=tenant.name))


def test_the_kubeconfig_can_be_named(tenant, plane, capsys, monkeypatch, tmp_path):
    tenant.limit(quota("cpu=1"), pod("cpu=2"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    options = plane.cluster.connection.options("--kube-context")
    assert main(["audit", *options, "-n", tenant.name, "-o", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["checked"] == 1


DONE = workload("Job", name="done") | {
    "status": {"conditions": [{"type": "Complete", "status": "True"}]}
}
OTHER = workload("Deployment", name="other")
BACKUP = thing("Backup", "b", "example.com/v1")
SNAPSHOT = thing("VolumeSnapshot", "s", "snapshot.storage.k8s.io/v1")
UNRELATED = pod(name="unrelated"), claim("1Gi", "unrelated")


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        (UNRELATED, None),
        ((*UNRELATED, owned_by(pod(status={"phase": "Failed"}), DONE)), None),
        ((*UNRELATED, owned_by(pod(), DONE)), "they own"),
        ((*UNRELATED, owned_by(OTHER, DONE)), "they own"),
        ((*UNRELATED, owned_by(SNAPSHOT, DONE)), "they own"),
        ((*UNRELATED, OTHER, owned_by(claim("1Gi"), OTHER, DONE)), "they own"),
        ((*UNRELATED, owned_by(BACKUP, DONE), owned_by(claim("1Gi"), BACKUP)), "they own"),
        ((*UNRELATED, owned_by(claim("1Gi"), BACKUP)), "they may own a Backup"),
        (UNRELATED[:1], "they may own a PersistentVolumeClaim"),
    ],
)
def test_a_delete_is_offered_only_if_it_is_seen_to_take_nothing(tmp_path, others, reason):
    subject = showing("count/jobs.batch=9", "count/jobs.batch=1")
    dump = write(tmp_path / "d", subject, *(within("a", each) for each in (DONE, *others)))
    (found,) = audit_cluster(dump=dump).reclaimable
    assert found.command == (None if reason else "kubectl -n a delete job/done")
    assert (reason or "logs") in found.advice


def test_what_another_owner_keeps_is_not_freed(tmp_path):
    maps = owned_by(thing("ConfigMap", "x"), DONE), owned_by(thing("ConfigMap", "y"), DONE, OTHER)
    objects = (within("a", each) for each in (DONE, OTHER, *maps, *UNRELATED))
    dump = write(tmp_path / "d", showing("configmaps=9", "configmaps=2"), *objects)
    assert [each.frees for each in audit_cluster(dump=dump).reclaimable] == [
        {"q": {"configmaps": "1"}}
    ]
