"""Who the server takes us for. Wherever kubectl can be asked, it must be taken for the same."""

import json
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from shutil import which
from time import time

import pytest
from kubernetes.client import AuthenticationV1Api

from pytest_quota.errors import BadInput, ClusterLost
from pytest_quota.kube import authentication, credentials
from pytest_quota.kube.connection import Connection
from pytest_quota.kube.kubeconfig import SERVICE_ACCOUNT
from pytest_quota.kube.transport import NotPermitted, Transport
from pytest_quota.kube.waiting import Wait

from .conftest import REVIEW, REVIEWS, identity

V1 = "client.authentication.k8s.io/v1"
SECRET = "hunter2-hunter2-hunter2-hunter2"
IMPERSONATING = {
    "as": "zoë",
    "as-uid": "7",
    "as-groups": ["a,b", "c"],
    "as-user-extra": {"example.com/team": ["x", "y"]},
}


def name_of(transport):
    return identity(transport)["username"]


@pytest.fixture
def later(monkeypatch):
    def advance(seconds):
        for module in (authentication, credentials):
            monkeypatch.setattr(module, "time", lambda: time() + seconds)

    return advance


def test_impersonation(kubeconfig, cluster, both):
    assert both(kubeconfig({"token": cluster.admin_token, **IMPERSONATING})) == "zoë"


def test_the_official_client_is_taken_for_the_same(kubeconfig, cluster, kubectl):
    connection = kubeconfig({"token": cluster.admin_token, **IMPERSONATING})
    with connection.api_client(Transport(connection)) as client:
        review = AuthenticationV1Api(client).create_self_subject_review(REVIEW)
    assert review.status.user_info.groups == kubectl(connection)["groups"]


def test_a_request_that_impersonates_replaces_the_kubeconfigs_user(kubeconfig, cluster):
    transport = Transport(kubeconfig({"token": cluster.admin_token, **IMPERSONATING}))
    review = transport.request("POST", REVIEWS, REVIEW, headers={"Impersonate-User": "bo"})
    assert review["status"]["userInfo"] == {"username": "bo", "groups": ["system:authenticated"]}


def test_groups_without_a_user_are_refused(kubeconfig, cluster, kubectl):
    connection = kubeconfig({"token": cluster.admin_token, "as-groups": ["c"]})
    assert kubectl(connection) is None
    with pytest.raises(BadInput, match="need a user in `as`"):
        Transport(connection)


@pytest.mark.parametrize("inline", [True, False], ids=["data", "files"])
def test_a_client_certificate(kubeconfig, cluster, both, tmp_path, inline):
    user = {}
    for key, pem in zip(("certificate", "key"), cluster.certificate("carla"), strict=True):
        (tmp_path / key).write_text(pem)
        data = {f"client-{key}-data": b64encode(pem.encode()).decode()}
        user |= data if inline else {f"client-{key}": key}
    assert both(kubeconfig(user)) == "carla"


@pytest.mark.parametrize("inline", [{}, {"token": "stale"}], ids=["alone", "beside-a-token"])
def test_a_token_file_is_trimmed_and_found_beside_its_kubeconfig(
    kubeconfig, cluster, both, tmp_path, inline
):
    (tmp_path / "token").write_text(f"{cluster.admin_token}\r\n")
    assert both(kubeconfig({"tokenFile": "token", **inline})) == "admin"


def service_account_token(kubeconfig, name):
    admin, accounts = (
        Transport(kubeconfig(name="admin")),
        "/api/v1/namespaces/default/serviceaccounts",
    )
    admin.request("POST", accounts, {"metadata": {"name": name}})
    return admin.request("POST", f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]


def test_a_token_file_is_reread_after_a_401_and_after_a_minute(
    kubeconfig, cluster, tmp_path, later
):
    (file := tmp_path / "token").write_text("revoked")
    transport = Transport(kubeconfig({"tokenFile": str(file)}))
    with pytest.raises(NotPermitted, match="401"):
        identity(transport)
    file.write_text(cluster.admin_token)
    assert name_of(transport) == "admin"
    file.write_text(service_account_token(kubeconfig, "rotated"))
    assert name_of(transport) == "admin"
    later(61)
    assert name_of(transport).endswith(":rotated")
    file.unlink()
    later(122)
    assert name_of(transport).endswith(":rotated")


def test_a_token_that_no_header_can_hold_is_not_quoted(kubeconfig, kubectl, tmp_path):
    (tmp_path / "token").write_text(f"{SECRET}\n{SECRET}")
    connection = kubeconfig({"tokenFile": "token"})
    assert kubectl(connection) is None
    with pytest.raises(BadInput, match="a header cannot hold") as raised:
        identity(Transport(connection))
    assert SECRET not in str(raised.value)


class Plugin:
    """Prints its answers in turn, and the last one from then on."""

    def __init__(self, folder):
        self.folder, self._log = folder, folder / "runs"
        self._log.touch()

    def running(self, script, **fields):
        program = self.folder / "plugin"
        program.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >>{self._log}\n{script}\n')
        program.chmod(0o700)
        entry = {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable"}
        return {"exec": entry | fields}

    def answering(self, *statuses, **fields):
        lines = [{"apiVersion": V1, "kind": "ExecCredential", "status": s} for s in statuses]
        (self.folder / "answers").write_text("\n".join(map(json.dumps, lines)))
        script = f"head -n $(wc -l <{self._log}) {self.folder}/answers | tail -n 1"
        return self.running(script, **fields)

    @property
    def requests(self):
        return [json.loads(line) for line in self._log.read_text().splitlines() if line]


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def expiring(seconds):
    return {"expirationTimestamp": f"{datetime.now(UTC) + timedelta(seconds=seconds):%FT%TZ}"}


def test_a_plugin_is_told_what_kubectl_tells_it(kubeconfig, cluster, both, plugin):
    user = plugin.answering({"token": cluster.admin_token}, provideClusterInfo=True)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    assert both(kubeconfig(user, extensions=[extension], tls_server_name="localhost")) == "admin"
    theirs, ours = plugin.requests
    assert ours == theirs


def test_a_plugin_gets_its_arguments_and_variables(kubeconfig, cluster, both, plugin):
    answer = {"apiVersion": V1, "kind": "ExecCredential", "status": {"token": "%s%s"}}
    head, tail = cluster.admin_token[:5], cluster.admin_token[5:]
    script = f'printf \'{json.dumps(answer)}\' "$1" "$TAIL"'
    user = plugin.running(script, args=[head], env=[{"name": "TAIL", "value": tail}])
    assert both(kubeconfig(user)) == "admin"


def test_a_token_in_the_kubeconfig_beats_a_plugin(kubeconfig, cluster, both, plugin):
    assert both(kubeconfig({"token": cluster.admin_token, **plugin.running("exit 1")})) == "admin"
    assert plugin.requests == []


@pytest.mark.parametrize("seconds", [290, -5], ids=["five-minutes", "skewed-clock"])
def test_a_plugin_runs_once_for_all_connections(kubeconfig, cluster, plugin, seconds):
    connection = kubeconfig(plugin.answering({"token": cluster.admin_token, **expiring(seconds)}))
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: name_of(Transport(connection)), range(20))) == {"admin"}
    assert len(plugin.requests) == 1


def test_a_plugin_runs_again_after_a_401_and_its_time_is_not_the_clusters(
    kubeconfig, cluster, plugin
):
    transport = Transport(
        kubeconfig(plugin.answering({"token": "revoked"}, {"token": cluster.admin_token}))
    )
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: name_of(transport), range(8))) == {"admin"}
    assert len(plugin.requests) == 2
    assert transport.lost > 0


def test_a_plugins_certificate_is_renewed_when_it_expires(kubeconfig, cluster, plugin, later):
    keys = ("clientCertificateData", "clientKeyData")
    first, second = (dict(zip(keys, cluster.certificate(name), strict=True)) for name in "ab")
    transport = Transport(kubeconfig(plugin.answering(first | expiring(100), second)))
    assert [name_of(transport), name_of(transport)] == ["a", "a"]
    later(101)
    assert name_of(transport) == "b"


@pytest.mark.parametrize(
    ("script", "fields", "words"),
    [
        (f"echo 'log in again: {SECRET}' >&2; exit 3", {}, "failed with code 3\n  log in again"),
        (f"echo {SECRET}", {}, "printed no ExecCredential"),
        (f"""echo '{{"apiVersion": "{V1}", "status": {{}}}}'""", {}, "neither a token nor"),
        ("""echo '{"apiVersion": "v2", "status": {"token": "x"}}'""", {}, "did not answer in"),
        ("", {"command": "./absent", "installHint": "ask us"}, "No such file.*\nask us"),
        ("", {"interactiveMode": "Always"}, "must have a terminal"),
    ],
    ids=["fails", "not-json", "empty", "version", "missing", "terminal"],
)
def test_a_failing_plugin_ends_the_run(
    kubeconfig, kubectl, plugin, monkeypatch, script, fields, words
):
    monkeypatch.setattr("os.isatty", lambda _: False)
    connection = kubeconfig(plugin.running(script, **fields))
    assert kubectl(connection) is None
    with pytest.raises(ClusterLost, match=words) as raised:
        identity(Transport(connection))
    assert SECRET not in str(raised.value)


def oidc(issuer, refresh_token):
    settings = {
        "idp-issuer-url": issuer.url,
        "idp-certificate-authority": issuer.authority,
        "client-id": "quota",
        "id-token": issuer.id_token(-60),
        "refresh-token": refresh_token,
    }
    return {"auth-provider": {"name": "oidc", "config": settings}}


@pytest.fixture
def issuer(cluster, kubeconfig, kubectl_program, monkeypatch):
    """Once the API server has fetched its keys, which it does some seconds after it starts."""
    monkeypatch.setenv("PATH", str(kubectl_program.parent), prepend=":")
    transport = Transport(kubeconfig({"token": cluster.issuer.id_token(600)}, name="olga"))
    for _ in Wait(transport, 60):
        with suppress(NotPermitted):
            identity(transport)
            break
    return cluster.issuer


def test_an_oidc_refresh_leaves_kubectl_logged_in(kubeconfig, issuer, kubectl):
    connection = kubeconfig(oidc(issuer, first := issuer.refresh_token()))
    (file := Path(connection.kubeconfig)).chmod(0o640)
    assert [name_of(Transport(connection)) for _ in range(2)] == ["olga", "olga"]
    assert first not in issuer.unspent
    assert file.stat().st_mode & 0o777 == 0o640

    # With its ID token gone, kubectl has only the refresh token that we left it.
    file.write_text(file.read_text().replace("id-token:", "spent:"))
    assert kubectl(connection)["username"] == "olga"
    assert name_of(Transport(connection)) == "olga"


def test_renewal_works_with_any_provider_that_kubectl_can_use(kubeconfig, issuer, monkeypatch):
    monkeypatch.setattr(issuer, "secret", SECRET)
    user = oidc(issuer, issuer.refresh_token())
    user["auth-provider"]["config"]["client-secret"] = SECRET
    assert name_of(Transport(kubeconfig(user))) == "olga"


def test_without_kubectl_nothing_is_renewed_or_written(kubeconfig, issuer, monkeypatch, tmp_path):
    connection = kubeconfig(oidc(issuer, token := issuer.refresh_token()))
    before = Path(connection.kubeconfig).read_bytes()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ClusterLost, match="No such file or directory: 'kubectl'"):
        identity(Transport(connection))
    assert (Path(connection.kubeconfig).read_bytes(), token in issuer.unspent) == (before, True)


def test_a_spent_refresh_token_leaves_the_kubeconfig_alone(kubeconfig, issuer, kubectl, tmp_path):
    connection = kubeconfig(oidc(issuer, SECRET))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(ClusterLost, match=r"kubectl did not renew it:\n.*invalid_grant"):
        identity(Transport(connection))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert kubectl(connection) is None


_AS_IN_A_POD = f"""
    mount -t tmpfs tmpfs /var/run && mkdir -p {SERVICE_ACCOUNT.parent}
    ln -s "$0" {SERVICE_ACCOUNT} && exec "$@"
"""


@pytest.fixture
def pod(kubeconfig, cluster, tmp_path, monkeypatch):
    """The folder and the variables that a kubelet gives a container."""
    (folder := tmp_path / "account").mkdir()
    (folder / "token").write_text(
        service_account_token(kubeconfig, tmp_path.name[-12:].replace("_", "x"))
    )
    (folder / "namespace").write_text("team")
    (folder / "ca.crt").symlink_to(cluster.authority)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setattr("pytest_quota.kube.kubeconfig.SERVICE_ACCOUNT", folder)
    return folder


def test_in_a_pod_the_service_account_is_a_context(pod):
    connection = Connection.of_user("in-cluster")
    assert name_of(Transport(connection)).startswith("system:serviceaccount:default:")
    assert connection.namespace() == "team"
    with pytest.raises(BadInput, match="the context in-cluster is its service account"):
        Transport(Connection.of_user("production"))


def test_kubectl_in_that_pod_is_the_same_account(pod, kubectl_program):
    sandbox = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", _AS_IN_A_POD, pod]
    if not which("unshare") or subprocess.run([*sandbox, "true"], check=False).returncode:
        pytest.skip("there are no user namespaces in which to mount a service account")
    command = [*sandbox, kubectl_program, "auth", "whoami", "-ojson"]
    theirs = json.loads(subprocess.check_output(command))["status"]["userInfo"]
    assert name_of(Transport(Connection.of_user("in-cluster"))) == theirs["username"]


def test_outside_a_pod_there_is_no_service_account(tmp_path):
    with pytest.raises(BadInput, match="needs a pod with a service account"):
        Transport(Connection(str(tmp_path / "absent"), "in-cluster"))
