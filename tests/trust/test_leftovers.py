"""A run leaves nothing behind, however it ends, and touches nothing that is not its own."""

import re
import shutil
import signal
import threading

import psutil
import pytest

from pytest_quota.errors import ClusterError
from pytest_quota.harness.session.anchor import BEAT
from pytest_quota.harness.session.cleanup import sweep, sweep_dead_runs
from pytest_quota.labels import RUN
from pytest_quota.manifests import config_map, limit_range, manifest, resource_quota
from pytest_quota.model.kinds import NAMESPACE, PRIORITY_CLASS, RESOURCE_QUOTA
from pytest_quota.model.manifest import dig
from tests.rigs.planes import own_plane
from tests.rigs.proxy import Response, proxy
from tests.rigs.runs import SAMPLE, assert_green, finish, read_until, run, start
from tests.rigs.tenancy import eventually, within

WAITS = """
import threading
from pytest_quota.manifests import priority_class

def test_waits(quota_namespace):
    quota_namespace.create(priority_class())
    print("waiting")
    threading.Event().wait(300)
    open("uninterrupted", "w").close()
"""
HOLDS = """
import threading
from pytest_quota.manifests import *

def test_waits(quota_namespace):
    limits = limit_range(max={"cpu": "1"}), resource_quota({"pods": "1"})
    for each in (volume_claim("1Gi"), service(), secret(), priority_class(), *limits):
        quota_namespace.create(with_finalizer(each))
    quota_namespace.create(merged(config_map(), {"metadata": {"finalizers": ["example.com/own"]}}))
    print("waiting")
    threading.Event().wait(300)
"""
FAILS = """
from pytest_quota.manifests import resource_quota

def test_fails(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "1"}))
    quota_namespace.assert_used(quota, {"pods": 7})

def test_passes(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "1"}))
"""


@pytest.fixture(scope="module")
def shared():
    """Not the session's control plane, because these tests sweep up other runs."""
    with own_plane() as (plane, admin):
        yield plane.cluster.connection, admin


def waiting_run(folder, *arguments, test=WAITS, **options):
    """A run in the middle of a test, and its id."""
    (folder / "test_waits.py").write_text(test)
    process = start(folder, "test_waits.py", "-s", *arguments, **options)
    return process, run_id(read_until(process, "waiting"))


def run_id(output):
    return re.search(r"quota target: .*, run (\w+)", output)[1]


def standing(admin, run):
    found = [
        m for kind in (NAMESPACE, PRIORITY_CLASS) for m in admin.list(kind, selector=f"{RUN}={run}")
    ]
    return [each for each in found if not dig(each, "metadata", "deletionTimestamp")]


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
@pytest.mark.slow
def test_the_embedded_control_plane_and_its_credentials_go(tmp_path, ending):
    private = tmp_path / "tmp"
    private.mkdir()
    process, _ = waiting_run(tmp_path, TMPDIR=str(private))
    children = psutil.Process(process.pid).children(recursive=True)
    assert {"etcd", "kube-apiserver"} <= {child.name() for child in children}
    (credentials,) = private.glob("pytest-quota-*")
    assert credentials.stat().st_mode & 0o077 == 0
    listening = {
        c.laddr.ip for child in children for c in child.net_connections() if c.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}

    process.send_signal(ending)
    finish(process, tmp_path)
    _, alive = psutil.wait_procs(children, timeout=60)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert not credentials.exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
def test_an_interrupted_run_deletes_its_objects(shared, tmp_path, ending):
    connection, admin = shared
    process, run = waiting_run(tmp_path, connection=connection)
    # A class, and three namespaces: the run's home, this test's and the next one's.
    eventually(admin, lambda: len(standing(admin, run)) == 4)
    process.send_signal(ending)
    assert finish(process, tmp_path).code == 2
    assert standing(admin, run) == []


@pytest.mark.slow
def test_two_runs_share_a_cluster_with_a_bystander(shared, tmp_path_factory):
    connection, admin = shared
    admin.create(manifest("v1", "Namespace", "bystander"))
    theirs = (config_map("theirs"), limit_range(name="theirs", max={"cpu": "1"}))
    theirs = [admin.create(within("bystander", each)) for each in theirs]
    theirs.append(
        admin.create(manifest("scheduling.k8s.io/v1", "PriorityClass", "theirs", value=1))
    )
    quota = admin.create(within("bystander", resource_quota({"pods": "1"}, name="theirs")))
    eventually(admin, lambda: admin.read(quota)["status"])
    before = [admin.read(each) for each in (*theirs, quota)]

    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    processes = [start(folder, *SAMPLE[-6:], connection=connection) for folder in folders]
    for result in map(finish, processes, folders):
        assert_green(result)
        assert standing(admin, run_id(result.output)) == []
    assert [admin.read(each) for each in before] == before


@pytest.mark.slow
def test_a_failed_tests_namespace_is_kept_on_request_until_a_cleanup(shared, tmp_path):
    connection, admin = shared
    (tmp_path / "test_fails.py").write_text(FAILS)
    result = run(tmp_path, "test_fails.py", "--quota-keep-failed", connection=connection)
    (kept,) = standing(admin, run_id(result.output))
    assert f"kept the namespace {kept['metadata']['name']}" in result.output
    assert admin.list(RESOURCE_QUOTA, kept["metadata"]["name"])

    cleanup = run(tmp_path, "--quota-cleanup", connection=connection)
    assert cleanup.code == 0
    assert f"run {run_id(result.output)}: deleted 1 " in cleanup.output
    assert standing(admin, run_id(result.output)) == []


@pytest.mark.slow
def test_cleanup_takes_a_killed_runs_objects_and_spares_a_live_runs(shared, tmp_path_factory):
    connection, admin = shared
    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    (killed, dead), (living, alive) = (waiting_run(f, connection=connection) for f in folders)
    eventually(admin, lambda: len(standing(admin, dead)) == len(standing(admin, alive)) == 4)
    killed.kill()
    try:
        swept = sweep_dead_runs(admin, silence=4 * BEAT)
        assert {run: count for run, count in swept.items() if count} == {dead: 4}
        assert (len(standing(admin, dead)), len(standing(admin, alive))) == (0, 4)
    finally:
        living.terminate()
        list(map(finish, (killed, living), folders))


def test_cleanup_releases_every_kind_and_waits_until_all_is_gone(shared, tmp_path):
    connection, admin = shared
    process, dead = waiting_run(tmp_path, test=HOLDS, connection=connection)
    process.kill()
    finish(process, tmp_path)
    assert sweep_dead_runs(admin, silence=BEAT)[dead]
    for kind in (NAMESPACE, PRIORITY_CLASS):
        assert admin.list(kind, selector=f"{RUN}={dead}") == []


def test_cleanup_leaves_a_controllers_finalizer_and_says_what_stays(shared):
    _, admin = shared
    admin.create(manifest("v1", "Namespace") | {"metadata": {"name": "old", "labels": {RUN: "a"}}})
    held = admin.create(within("old", config_map("held")))
    edit = {"metadata": {"finalizers": ["example.com/operator"]}}
    sent = {"Content-Type": "application/merge-patch+json", "User-Agent": "operator"}
    admin.transport.request("PATCH", "/api/v1/namespaces/old/configmaps/held", edit, headers=sent)
    try:
        admin.delete(admin.get(NAMESPACE, "old"))
        eventually(admin, lambda: "example.com/operator" in str(admin.get(NAMESPACE, "old")))
        with pytest.raises(ClusterError, match=r"Namespace/old: .*example.com/operator in 1 "):
            sweep_dead_runs(admin, patience=1)
        assert admin.read(held)["metadata"]["finalizers"] == ["example.com/operator"]
    finally:
        admin.patch(held, {"metadata": {"finalizers": None}})


def test_a_closed_terminal_ends_a_run_like_an_interrupt(shared, tmp_path):
    """Its output has nowhere to go, and the shell sends the signal a second time."""
    connection, admin = shared
    process, run = waiting_run(tmp_path, connection=connection)
    process.stdout.close()
    while process.poll() is None and standing(admin, run):
        process.send_signal(signal.SIGHUP)
    process.wait(60)
    assert not (tmp_path / "uninterrupted").exists()
    assert standing(admin, run) == []


def test_a_full_disk_does_not_stop_the_cleanup(shared, tmp_path):
    connection, admin = shared
    process, run = waiting_run(tmp_path, connection=connection)
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, 0))
    process.terminate()
    finish(process, tmp_path)
    assert standing(admin, run) == []


@pytest.mark.parametrize("logs_in_again", [False, True])
def test_an_expired_token_leaves_nothing_or_says_what(shared, tmp_path, logs_in_again):
    connection, admin = shared
    renewed = tmp_path / "renewed"
    renewed.mkdir()
    expired = threading.Event()

    def intercept(request, forward):
        return (
            Response.error(401, "Unauthorized", "expired") if expired.is_set() else forward(request)
        )

    with proxy(connection, tmp_path, intercept) as first, proxy(connection, renewed) as second:
        process, run = waiting_run(tmp_path, connection=first)
        expired.set()
        if logs_in_again:
            shutil.copy(second.kubeconfig, first.kubeconfig)
        process.terminate()
        output = finish(process, tmp_path).output
    assert bool(standing(admin, run)) == (f"run {run} may have left" in output) != logs_in_again
    if not logs_in_again:
        assert "pytest-quota run --quota-cleanup --kube-context rig" in output
        assert sweep(connection, admin.kinds, run, "") == []


def test_a_list_that_hangs_keeps_nothing_else_from_being_deleted(shared, tmp_path):
    connection, admin = shared
    answer = threading.Event()
    answer.set()

    def intercept(request, forward):
        if (request.method, request.plural) == ("GET", "runtimeclasses"):
            answer.wait()
        return forward(request)

    with proxy(connection, tmp_path, intercept) as slow:
        process, run = waiting_run(tmp_path, connection=slow)
        answer.clear()
        process.terminate()
        try:
            eventually(admin, lambda: not standing(admin, run))
        finally:
            answer.set()
        assert "may have left" not in finish(process, tmp_path).output
