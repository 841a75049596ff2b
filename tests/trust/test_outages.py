"""An API server that restarts is survived. One that stays away is an error, not a failure."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event
from time import monotonic, sleep

import pytest
import yaml
from kubernetes.client import CoreV1Api

from pytest_quota.clusters.embedded import API_SERVER, CONTROLLERS
from pytest_quota.errors import Disagreement
from pytest_quota.harness.session.context import TestContext
from pytest_quota.judge.fold import replayed
from pytest_quota.judge.saved import as_json, from_json
from pytest_quota.judge.standing import standing
from pytest_quota.kube.client import Client
from pytest_quota.kube.connection import Connection
from pytest_quota.kube.informer import Informer
from pytest_quota.kube.transport import Transport
from pytest_quota.manifests import pod, resource_quota
from pytest_quota.model.kinds import CONFIG_MAP, NAMESPACE, RESOURCE_QUOTA
from tests.rigs.disturbances import paused_controllers
from tests.rigs.planes import own_plane
from tests.rigs.probed import probed
from tests.rigs.proxy import HangUp, Response, proxy
from tests.rigs.runs import assert_green, finish, read_until, start
from tests.rigs.tenancy import eventually


@pytest.mark.slow
def test_a_restart_is_survived(tmp_path):
    with own_plane() as (plane, _):
        process = start(tmp_path, "test_pods.py", "-v", connection=plane.cluster.connection)
        read_until(process, "PASSED")
        plane.stop(API_SERVER)
        plane.start(API_SERVER)
        assert_green(finish(process, tmp_path))


@pytest.mark.slow
def test_a_server_that_stays_away_ends_the_run_as_an_error(plane, tmp_path):
    gone = Event()

    def intercept(request, forward):
        if gone.is_set():
            raise HangUp
        return forward(request)

    with proxy(plane.cluster.connection, tmp_path, intercept) as connection:
        process = start(tmp_path, "-v", connection=connection)
        read_until(process, "PASSED")
        gone.set()
        result = finish(process, tmp_path)
    assert result.code == 3
    assert "stopped the run: cannot reach" in result.output
    assert (len(result.having("error")), result.having("failed")) == (1, [])


def test_a_server_that_has_yet_to_read_its_roles_is_not_taken_at_its_word():
    def ask(transport, after):
        sleep(after)
        return transport.request("GET", "/apis/apps/v1")

    with own_plane() as (plane, _), ThreadPoolExecutor(20) as pool:
        connection = plane.cluster.connection
        config = yaml.safe_load(Path(connection.kubeconfig).read_text())
        config["users"][0]["user"]["as"] = "tenant"
        (path := plane.folder / "tenant.kubeconfig").write_text(json.dumps(config))
        tenant = Transport(Connection(str(path), connection.context))
        plane.stop(CONTROLLERS)  # one that is still starting would give up on the server
        plane.stop(API_SERVER)
        # A role opens discovery to all. Many ask, so that one comes at the wrong moment.
        asking = [pool.submit(ask, tenant, after=number / 40) for number in range(20)]
        plane.start(API_SERVER)
        assert {each.result()["groupVersion"] for each in asking} == {"apps/v1"}


def test_a_restart_between_tests_prolongs_the_next_wait():
    """The controllers' caches are then late, although the controller manager answers."""
    with own_plane() as (plane, _), probed(plane.cluster.connection) as (_, worker):
        worker.timeouts.timeout = 0.2
        assert worker.timeouts.wait().remaining <= 0.2
        plane.stop(API_SERVER)
        plane.start(API_SERVER)
        wait = worker.timeouts.wait()
        assert any(worker.timeouts.tolerances["server-restart"] for _ in wait)


def test_a_pause_of_the_controllers_prolongs_the_next_wait():
    """Their own API server may have restarted, while the run's balancer chose the others."""
    with own_plane() as (plane, admin), probed(plane.cluster.connection) as (target, worker):
        with ThreadPoolExecutor() as pool, paused_controllers(plane):
            pool.submit(any, (worker.timeouts.tolerances.total() for _ in worker.timeouts.wait()))
            eventually(admin, lambda: admin.list(RESOURCE_QUOTA, target.home))
            sleep(1.5)  # the pause itself
        assert worker.timeouts.wait().remaining > worker.timeouts.timeout


def test_a_restart_explains_a_late_count_but_not_an_impossible_one():
    with own_plane() as (plane, admin), probed(plane.cluster.connection) as (_, worker):
        plane.stop(API_SERVER)
        plane.start(API_SERVER)
        with TestContext.open(worker) as test:
            namespace = test.namespace()
            quota = namespace.create(resource_quota({"pods": "9"}))
            namespace.create(pod())
            admin.patch(quota, {"status": {"used": {"pods": "0"}}}, "status")
            namespace.assert_used(quota, {"pods": 1})
            namespace.hold(0.1)
            test.finish()
            admin.patch(quota, {"status": {"used": {"pods": "70"}}}, "status")
            with pytest.raises(Disagreement, match="pods=70"):
                namespace.recount()
        assert worker.timeouts.wait().remaining > worker.timeouts.timeout, "the hold used it up"
    assert test.record.tolerances["server-restart"]
    assert not test.record.tolerances["lost-charge"] + test.record.excused.total()
    (saved,) = from_json(as_json(test.record.histories))
    again = [*map(standing, replayed(saved))]
    assert "server-restart" in {each.cause.id for episode in again for each in episode.excuses}
    assert "pods=70" in again[-1].violations[0].why


def test_the_official_client_waits_for_a_server_that_restarts():
    with own_plane() as (plane, admin), ThreadPoolExecutor() as pool:
        plane.stop(CONTROLLERS)  # one that is still starting would give up on the server
        plane.stop(API_SERVER)
        with plane.cluster.connection.api_client(admin.transport) as client:
            reading = pool.submit(CoreV1Api(client).read_namespace, "default")
            eventually(admin, lambda: admin.transport.was_starting(monotonic()))
            plane.start(API_SERVER)
            assert reading.result().metadata.name == "default"


def test_a_restart_is_noticed_though_no_connection_is_refused(plane, admin, tmp_path):
    """The proxy stands in for a new server that listens at once, but has yet to read its roles."""
    watching, restarted, unready = Event(), Event(), [True] * 3
    denied = Response.error(403, "Forbidden", 'User "us" cannot do that')

    def until_the_restart():
        watching.set()
        restarted.wait()
        yield from ()
        raise HangUp

    def intercept(request, forward):
        if request.watch and not restarted.is_set():
            return Response(200, events=until_the_restart())
        if request.name == "default" and not restarted.is_set():
            restarted.set()
            eventually(admin, lambda: client.transport.was_starting(monotonic()))
            return denied
        if request.path == "/readyz" and unready:
            unready.pop()
            return denied
        return forward(request)

    with proxy(plane.cluster.connection, tmp_path, intercept) as connection:
        client, before = Client(Transport(connection)), monotonic()
        with closing(Informer(client, CONFIG_MAP, "default")):
            watching.wait()
            assert client.get(NAMESPACE, "default")["status"]["phase"] == "Active"
    assert client.transport.recovered_at > before
