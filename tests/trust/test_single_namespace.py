"""`--quota-namespace`: with a Role alone, in a namespace that is left as it was found."""

import signal
from contextlib import ExitStack

import pytest

from pytest_quota.harness.session.anchor import BEAT
from pytest_quota.harness.session.cleanup import sweep_dead_runs
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.manifests import custom_resource_definition, manifest, pod, workload
from pytest_quota.model.kinds import LIMIT_RANGE, RESOURCE_QUOTA, Kind, Kinds
from pytest_quota.model.manifest import merged
from tests.rigs import accounts, tenancy
from tests.rigs.runs import SAMPLE, assert_green, finish, read_until, run, start

LEAVES_A_MESS = """
import threading
from pytest_quota.manifests import *

def test_waits(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "5"}))
    quota_namespace.create(config_map() | {"metadata": {"name": "held", "finalizers": ["a.io/b"]}})
    quota_namespace.create(service(selector={"app": "work"}))
    quota_namespace.create(workload("Deployment", replicas=2))
    print("waiting")
    threading.Event().wait(300)
"""
SETS_DEFAULTS = """
from pathlib import Path
from time import sleep
from pytest_quota.manifests import *

def test_is_interrupted(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "5"}))
    quota_namespace.create(limit_range(default={"memory": "1Mi"}))
    print("waiting")
    while not Path("go-on").exists():
        sleep(0.05)
    quota_namespace.create(limit_range(default={"memory": "2Mi"}))

def test_never_starts(quota_namespace):
    pass
"""
_JOB = {"spec": workload("Job")["spec"]}
NEIGHBOURS = {
    "CronJob": manifest(
        "batch/v1", "CronJob", "work", spec={"schedule": "0 0 1 1 *", "jobTemplate": _JOB}
    ),
    "Deployment": workload("Deployment", replicas=0),
    "StatefulSet": workload("StatefulSet", replicas=0),
    "DaemonSet": workload("DaemonSet"),
    "Job": workload("Job", suspend=True),
    "Pod": pod(name="work"),
}
AMONG_OTHERS = """
from pytest_quota.manifests import *

def test_counts_what_is_there(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": "5", "services": "5"}))
    quota_namespace.assert_used(quota, {"pods": 1, "services": 1})

def test_adopts_no_pod(quota_namespace):
    quota_namespace.create(workload("ReplicaSet", replicas=1))

def test_takes_no_name(quota_namespace):
    quota_namespace.create(config_map("settings"))

def test_makes_no_class(quota_namespace):
    quota_namespace.create(priority_class())

def test_makes_nothing_that_it_cannot_remove(quota_namespace):
    quota_namespace.create(manifest("apps/v1", "ControllerRevision", revision=1, data={}))
"""


@pytest.fixture
def tenant(restricted, tmp_path, request):
    """The options and the connection for a namespace of the test's own, and the administrator."""
    plane, admin = restricted
    name = f"team-{abs(hash(request.node.name))}"
    return ("--quota-namespace", name), accounts.tenant(admin, plane, tmp_path, name), admin


@pytest.fixture
def as_found(tenant):
    """From this call on, the namespace must end as it is now."""
    (_, name), _, admin = tenant
    with ExitStack() as stack:
        yield lambda: stack.enter_context(accounts.left_as_found(admin, name))


def test_the_suites_run_beside_the_platforms_objects(tenant, as_found, tmp_path):
    options, connection, admin = tenant
    for written in tenancy.TEMPLATE:
        admin.create(tenancy.platforms(options[1], written))
    as_found()
    with tenancy.protected(admin):
        result = run(tmp_path, *SAMPLE, *options, "-rs", connection=connection)
    assert_green(result, skips=True)
    assert len(result.having("passed")) >= len(SAMPLE) / 2, result.output
    assert "the right to create priorityclasses" in result.output


@pytest.mark.slow
def test_running_pods_need_consent_and_are_then_counted_and_left_alone(tenant, as_found, tmp_path):
    options, connection, admin = tenant
    orphan = merged(pod(name="shop"), {"metadata": {"labels": {"app": "work"}}})
    admin.create(tenancy.within(options[1], orphan))
    as_found()
    (tmp_path / "test_own.py").write_text(AMONG_OTHERS)

    refused = run(tmp_path, "test_own.py", *options, connection=connection)
    assert refused.code == 4
    assert "or what can create them: Pod/shop." in refused.output

    consent = "--quota-allow-running-pods"
    result = run(tmp_path, "test_own.py", *options, consent, "-rs", connection=connection)
    assert list(result.outcomes.values()).count("passed") == 2, result.output
    for why in ("ConfigMap/settings", "create priorityclasses", "list controllerrevisions"):
        assert why in result.output


def test_whatever_can_create_pods_is_named_and_refused(tenant, tmp_path):
    options, connection, admin = tenant
    idle = sorted(NEIGHBOURS.keys() - {"Pod"})
    for kind in idle:
        admin.create(tenancy.within(options[1], NEIGHBOURS[kind]))
    result = run(tmp_path, SAMPLE[0], *options, connection=connection)
    assert result.code == 4, result.output
    assert ", ".join(f"{kind}/work" for kind in idle) + ". " in result.output


@pytest.mark.slow
def test_an_operators_object_that_asks_for_pods_is_refused(tenant, restricted, tmp_path):
    options, _, admin = tenant
    kind = Kind("example.com/v1", "Database", "databases", namespaced=True)
    definition = admin.create(custom_resource_definition(kind))
    try:
        tenancy.eventually(admin, lambda: kind.group_kind in discover(admin.transport).kinds)
        database = manifest(kind.api_version, kind.name, "shop", spec={"instances": 0})
        Client(admin.transport, Kinds([kind])).create(tenancy.within(options[1], database))
        result = run(tmp_path, SAMPLE[0], *options, connection=restricted[0].cluster.connection)
    finally:
        admin.delete(definition)
    assert (result.code, "create them: Database/shop." in result.output) == (4, True), result.output


@pytest.mark.parametrize("kind", ["CronJob", "Pod"])
def test_a_neighbour_that_comes_later_stops_the_run_at_once(tenant, tmp_path, kind):
    options, connection, admin = tenant

    def limits():
        return admin.list(RESOURCE_QUOTA, options[1]) + admin.list(LIMIT_RANGE, options[1])

    (tmp_path / "test_own.py").write_text(SETS_DEFAULTS)
    process = start(tmp_path, "test_own.py", "-s", *options, connection=connection)
    try:
        read_until(process, "waiting")
        neighbour = admin.create(tenancy.within(options[1], NEIGHBOURS[kind]))
        tenancy.eventually(admin, lambda: not limits(), 20)  # while the test still sleeps
    finally:
        (tmp_path / "go-on").touch()
        result = finish(process, tmp_path)
    assert result.having("error") == ["test_own.py::test_is_interrupted"], result.output
    assert not result.having("passed", "failed")
    assert f"{kind}/work came to the namespace" in result.output
    assert not limits()
    assert admin.read(neighbour)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_a_run_keeps_others_out_and_leaves_nothing_however_it_ends(
    tenant, as_found, tmp_path, ending
):
    options, connection, admin = tenant
    as_found()
    (tmp_path / "test_own.py").write_text(LEAVES_A_MESS)
    process = start(tmp_path, "test_own.py", "-s", *options, connection=connection)
    read_until(process, "waiting")
    process.send_signal(ending)
    finish(process, tmp_path)
    if ending == signal.SIGKILL:
        second = run(tmp_path, "test_own.py", *options, connection=connection)
        assert (second.code, "is in use by run" in second.output) == (3, True), second.output
        assert sweep_dead_runs(Client(Transport(connection), admin.kinds), options[1], BEAT)


@pytest.mark.slow
def test_a_namespace_that_is_not_ours_or_not_there_is_one_message(tenant, restricted, tmp_path):
    elsewhere = run(tmp_path, SAMPLE[0], "--quota-namespace", "default", connection=tenant[1])
    assert elsewhere.code == 3
    assert "in the namespace default" in elsewhere.output
    as_admin = restricted[0].cluster.connection
    missing = run(tmp_path, SAMPLE[0], "--quota-namespace", "typo", connection=as_admin)
    assert (missing.code, "there is no namespace typo" in missing.output) == (4, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--quota-namespace=a", "needs --kube-context"),
        ("--kube-context=c --quota-namespace=a --dist=load --tx=popen", "one test at a time"),
        ("--kube-context=c --quota-namespace=a --quota-keep-failed", "would bind every later"),
        ("--kube-context=c --quota-namespace=A/b", "not the name of a namespace"),
        ("--quota-namespace-label=team", "is not KEY=VALUE"),
        ("--quota-namespace-label=team=a,b", "is not a label's value"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, options, message):
    result = run(tmp_path, SAMPLE[0], *options.split(), KUBECONFIG=str(tmp_path / "none"))
    assert (result.code, message in result.output) == (4, True), result.output
