"""The floor: the same on one kept-alive connection, with no model and no recount."""

import json
import os
import secrets
import ssl
from http.client import HTTPSConnection

import pytest

from pytest_quota.kube.connection import Connection
from pytest_quota.manifests import manifest, pod, resource_quota


@pytest.fixture(scope="session")
def send():
    settings = Connection.of_user(os.environ["CONTEXT"]).configuration()
    trust = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    connection = HTTPSConnection(settings.host.removeprefix("https://"), context=trust)
    credentials = {each["key"]: each["value"] for each in settings.auth_settings().values()}

    def send(method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        payload = body and json.dumps(body).encode()
        connection.request(method, path, payload, credentials | {"Content-Type": kind})
        return json.load(connection.getresponse())

    return send


@pytest.mark.parametrize("_", range(100))
def test_scenario(send, _):
    name = f"floor-{secrets.token_hex(4)}"
    quotas, pods = (f"/api/v1/namespaces/{name}/{plural}" for plural in ("resourcequotas", "pods"))
    one = pod(requests={"cpu": "100m"}, name="p")

    def shows(part, count):
        statuses = (send("GET", f"{quotas}/q")["status"] for _ in range(10_000))
        return any(status.get(part, {}).get("pods") == count for status in statuses)

    send("POST", "/api/v1/namespaces", manifest("v1", "Namespace", name))
    send("POST", quotas, resource_quota({"pods": "2", "requests.cpu": "1"}, name="q"))
    assert shows("used", "0")
    assert any(send("POST", f"{pods}?dryRun=All", one)["kind"] == "Pod" for _ in range(10_000))
    assert send("POST", pods, one)["kind"] == "Pod"
    send("PATCH", f"{quotas}/q", {"spec": {"hard": {"pods": "5"}}})
    assert shows("hard", "5")
    send("DELETE", f"{pods}/p")
    assert shows("used", "0")
