"""An API server that restarts is survived. One that stays away is an error, not a failure."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from time import sleep
from types import SimpleNamespace

import pytest
import yaml

from pytest_quota.clusters.embedded import API_SERVER, CONTROLLERS
from pytest_quota.harness.session.fresh_namespaces import FreshNamespaces
from pytest_quota.kube.connection import Connection
from pytest_quota.kube.transport import Transport
from pytest_quota.model.kinds import SERVICE_ACCOUNT
from pytest_quota.simulation.parts import stub
from tests.rigs.planes import own_plane
from tests.rigs.proxy import HangUp, proxy
from tests.rigs.runs import assert_green, finish, read_until, start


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
        plane.stop(API_SERVER)
        # A role opens discovery to all. Many ask, so that one comes at the wrong moment.
        asking = [pool.submit(ask, tenant, after=number / 40) for number in range(20)]
        plane.start(API_SERVER)
        assert {each.result()["groupVersion"] for each in asking} == {"apps/v1"}


def test_one_late_service_account_does_not_end_the_wait_for_the_next():
    polls = []

    def wait(pause):
        for number in range(3):
            polls.append(number)
            yield

    target = SimpleNamespace(
        default_objects={SERVICE_ACCOUNT: 1},
        cluster=SimpleNamespace(ours=True),
        has=lambda _: False,
    )
    with own_plane() as (plane, client):
        plane.stop(CONTROLLERS)
        namespaces = FreshNamespaces(client, SimpleNamespace(wait=wait), target, None, None)
        for name in ("first", "second"):
            namespaces.ready(client.create(stub("v1", "Namespace", name)))
    assert polls == [0, 1, 2] * 2
