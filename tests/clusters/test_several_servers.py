"""Several API servers, the balancers before them, and the defect that they bring out."""

import secrets
from time import monotonic

import pytest

from pytest_quota.clusters.embedded import API_SERVER
from pytest_quota.errors import ApiError
from pytest_quota.kube.client import Client
from pytest_quota.kube.transport import Transport
from pytest_quota.kube.waiting import Wait
from pytest_quota.manifests import manifest, resource_quota
from pytest_quota.model.manifest import dig, merged
from tests.rigs.balancer import three_servers

SECRET = manifest("v1", "Secret")


@pytest.fixture(scope="module")
def servers():
    with three_servers() as started:
        yield started


@pytest.fixture
def here(servers):
    """Puts a manifest into a namespace of the test's own."""
    name = f"several-{secrets.token_hex(4)}"
    servers.admin.create(manifest("v1", "Namespace", name))
    return lambda written: merged(written, {"metadata": {"namespace": name}})


def until(client, condition):
    assert any(condition() for _ in Wait(client.transport, 60, pause=0.02, longest_pause=0.02))


def refusal(client, written, dry_run=True):
    try:
        client.post(written, dry_run=dry_run)
    except ApiError as error:
        return error.message
    return ""


def address_of(transport):
    """Of the server that answers."""
    return transport.request("GET", "/api")["serverAddressByClientCIDRs"][0]["serverAddress"]


def test_only_the_last_server_admits_by_an_old_quota(servers, here):
    prompt, late = (Client(Transport(each)) for each in servers.connections[1:])
    before = monotonic()
    with servers.late_by(2):
        servers.admin.create(here(resource_quota({"secrets": "0"}, name="none")))
        until(prompt, lambda: "exceeded quota" in refusal(prompt, here(SECRET)))
        until(late, lambda: "exceeded quota" in refusal(late, here(SECRET)))
    assert monotonic() - before > 2


@pytest.mark.parametrize(("picks_for", "seen"), [("connection", 1), ("request", 3)])
def test_how_many_servers_one_connection_meets(servers, tmp_path, picks_for, seen):
    with servers.balancer(tmp_path, picks_for) as connection:
        transport = Transport(connection)
        assert len({address_of(transport) for _ in range(20)}) == seen


def test_a_dropped_client_goes_to_the_next_server_that_is_up(servers, tmp_path):
    servers.plane.stop(f"{API_SERVER}-2")
    with servers.balancer(tmp_path, drop_every=0.2) as connection:
        transport, addresses = Transport(connection), set()

        def has_met_two():
            addresses.add(address_of(transport))
            return len(addresses) == 2

        until(servers.admin, has_met_two)
    servers.plane.start(f"{API_SERVER}-2")


def test_a_create_refused_after_a_conflict_stays_charged_to_the_other_quota(servers, here):
    admin, late = servers.admin, Client(Transport(servers.connections[-1]))
    roomy = admin.create(here(resource_quota({"secrets": "9"}, name="roomy")))
    tight = admin.create(here(resource_quota({"secrets": "0"}, name="tight")))
    until(admin, lambda: dig(admin.read(roomy), "status", "used"))
    admin.patch(tight, {"spec": {"hard": {"secrets": "1"}}})
    until(admin, lambda: dig(admin.read(tight), "status", "hard") == {"secrets": "1"})
    cached = f"/api/v1/namespaces/{tight['metadata']['namespace']}/resourcequotas/tight"
    until(
        late,
        lambda: (
            late.transport.request("GET", cached, query={"resourceVersion": "0"}).get("status")
            == admin.read(tight)["status"]
        ),
    )
    with servers.late_by(3):
        admin.patch(tight, {"metadata": {"labels": {"makes": "a-conflict"}}})
        assert "has been modified" in refusal(late, here(SECRET), dry_run=False)
    assert [admin.read(quota)["status"]["used"]["secrets"] for quota in (roomy, tight)] == [
        "1",
        "0",
    ]
