"""Files, trust and proxies, each beside kubectl on the same kubeconfig."""

import json
import os
import ssl
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from pathlib import Path
from socket import create_connection

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from urllib3 import ProxyManager

from pytest_quota.documents.yaml_writer import to_yaml
from pytest_quota.errors import BadInput, ClusterError, ClusterLost
from pytest_quota.kube import lost_time
from pytest_quota.kube.connection import Connection
from pytest_quota.kube.kubeconfig import Server
from pytest_quota.kube.pools import pool_for
from pytest_quota.kube.transport import Transport

from .conftest import identity
from .servers import Answering, Front, Loopback, Proxy, serving

SECRET = "hunter2-hunter2-hunter2-hunter2"


def joined(*files):
    return Connection(os.pathsep.join(map(str, files)), "test")


@pytest.mark.parametrize("text", ["", "\n# nothing\n", "{}", "users: null\nclusters: []"])
def test_empty_and_missing_files_are_passed_over(kubeconfig, both, tmp_path, text):
    (tmp_path / "empty").write_text(text)
    assert (
        both(joined(tmp_path / "empty", "", tmp_path / "absent", kubeconfig().kubeconfig))
        == "admin"
    )


def test_the_first_file_to_define_a_name_wins(kubeconfig, cluster, both, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/token").write_text(cluster.admin_token)
    users = [{"name": "test", "user": {"tokenFile": "token", "as": "first"}}]
    (tmp_path / "mine/config").write_text(json.dumps({"users": users}))
    assert both(joined(tmp_path / "mine/config", kubeconfig().kubeconfig)) == "first"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_as_windows_saves_it(kubeconfig, both, encoding):
    file = Path((connection := kubeconfig()).kubeconfig)
    file.write_text(to_yaml(json.loads(file.read_text())), encoding, newline="\r\n")
    assert both(connection) == "admin"


def test_a_named_kubeconfig_replaces_the_usual_ones(kubeconfig, cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", kubeconfig().kubeconfig)
    named = kubeconfig({"token": cluster.admin_token, "as": "named"}, name="a:b").kubeconfig
    assert identity(Transport(Connection.of_user("test", Path(named))))["username"] == "named"


@pytest.mark.parametrize(
    ("user", "server", "words"),
    [
        ({"token": [SECRET]}, {}, "the user 'test' in .*config: token: "),
        ({"tokenFile": "absent"}, {}, "cannot read .*absent, which the kubeconfig names"),
        ({"client-certificate-data": "eA==", "client-key-data": SECRET}, {}, "client"),
        ({"auth-provider": {"name": "gcp"}}, {}, "use an exec plugin"),
        (None, {"certificate_authority": "config"}, "authority is not in PEM"),
        (None, {"insecure_skip_tls_verify": True}, "a CA and insecure-skip-tls-verify"),
        (None, {"proxy_url": f"ftp://me:{SECRET}@127.0.0.1"}, "the proxy is not a URL"),
    ],
    ids=["type", "token-file", "key", "provider", "authority", "insecure", "proxy"],
)
def test_what_kubectl_refuses_is_named_but_not_quoted(kubeconfig, kubectl, user, server, words):
    connection = kubeconfig(user, **server)
    assert kubectl(connection) is None
    with pytest.raises(BadInput, match=words) as raised:
        identity(Transport(connection))
    assert SECRET not in str(raised.value)


def trusting(authority):
    data = b64encode(authority.cert_pem.bytes()).decode()
    return {"certificate_authority": None, "certificate_authority_data": data}


def old_authority():
    """Without key identifiers, as older EKS and GKE clusters have it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "kubernetes")])

    def signed(subject, extension):
        period = (now - timedelta(1), now + timedelta(1))
        builder = x509.CertificateBuilder(
            name, subject, key.public_key(), x509.random_serial_number(), *period
        )
        return (
            builder.add_extension(extension, False)
            .sign(key, SHA256())
            .public_bytes(serialization.Encoding.PEM)
        )

    root = signed(name, x509.BasicConstraints(True, None))
    leaf = signed(
        x509.Name.from_rfc4514_string("CN=server"),
        x509.SubjectAlternativeName([x509.DNSName("localhost")]),
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return trustme.CA.from_pem(root, private), trustme.LeafCert(private, leaf, [])


def test_an_authority_without_key_identifiers(kubeconfig, cluster, both):
    authority, certificate = old_authority()
    with Front(certificate, cluster) as front:
        connection = kubeconfig(
            server=front.url, tls_server_name="localhost", **trusting(authority)
        )
        assert both(connection) == "admin"

        strict = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
        strict.verify_flags |= ssl.VERIFY_X509_STRICT  # the default since Python 3.13
        with (
            pytest.raises(ssl.SSLCertVerificationError),
            create_connection(front.server_address) as plain,
        ):
            strict.wrap_socket(plain, server_hostname="localhost")


def test_an_intermediate_authority_is_an_anchor(kubeconfig, cluster, both):
    intermediate = trustme.CA().create_child_ca()
    with Front(intermediate.issue_cert("127.0.0.1"), cluster) as front:
        assert both(kubeconfig(server=front.url, **trusting(intermediate))) == "admin"


@pytest.mark.parametrize(
    "server",
    [trusting(trustme.CA()), {"certificate_authority": None}, {"tls_server_name": "other"}],
    ids=["another-authority", "system-authorities", "another-name"],
)
def test_a_server_that_kubectl_does_not_trust(kubeconfig, kubectl, server):
    connection = kubeconfig(**server)
    assert kubectl(connection) is None
    with pytest.raises(ClusterLost, match=r"cannot reach .*certificate"):
        identity(Transport(connection))


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_skipping_verification_warns_of_nothing(kubeconfig, both):
    assert both(kubeconfig(certificate_authority=None, insecure_skip_tls_verify=True)) == "admin"


@pytest.mark.parametrize("login", [None, "me:p@ss"], ids=["open", "login"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_proxy_url_applies_even_to_loopback_and_under_no_proxy(
    kubeconfig, cluster, both, monkeypatch, scheme, login
):
    monkeypatch.setenv("NO_PROXY", "*")
    with Proxy(scheme, cluster.port, login) as proxy:
        url = f"{scheme}://{'me:p%40ss@' if login else ''}127.0.0.1:{proxy.port}"
        assert (
            both(kubeconfig(server=f"https://localhost:{cluster.port}", proxy_url=url)) == "admin"
        )
    assert proxy.asked_for == ["localhost"] * 2


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_refuses_the_login(kubeconfig, cluster, kubectl, scheme):
    with Proxy(scheme, cluster.port, "me:other") as proxy:
        connection = kubeconfig(proxy_url=f"{scheme}://me:{SECRET}@127.0.0.1:{proxy.port}")
        assert kubectl(connection) is None
        with pytest.raises(ClusterLost, match=r"407|authentication failed") as raised:
            identity(Transport(connection))
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("host", "variables", "proxied"),
    [
        ("0.0.0.0", {"HTTPS_PROXY": "http://{}"}, True),
        ("0.0.0.0", {"https_proxy": "{}"}, True),
        ("0.0.0.0", {"HTTPS_PROXY": "http://{}", "NO_PROXY": "example.com, 0.0.0.0/8"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "http://{}", "NO_PROXY": "0.0.0.0:{port}"}, False),
        ("0.0.0.0", {"HTTPS_PROXY": "http://{}", "NO_PROXY": "0.0.0.0:1,.0.0"}, True),
        ("0.0.0.0", {"HTTP_PROXY": "http://{}", "ALL_PROXY": "socks5://{}"}, False),
        ("127.0.0.1", {"HTTPS_PROXY": "http://{}"}, False),
    ],
    ids=[
        "upper",
        "lower-without-scheme",
        "no-proxy",
        "port",
        "other-port",
        "other-variables",
        "loopback",
    ],
)
def test_the_environments_proxy(kubeconfig, cluster, both, monkeypatch, host, variables, proxied):
    """0.0.0.0 leads to our own server on loopback, yet does not count as loopback."""
    with Proxy("http", cluster.port) as proxy:
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(f"127.0.0.1:{proxy.port}", port=cluster.port))
        connection = kubeconfig(
            server=f"https://{host}:{cluster.port}", tls_server_name="localhost"
        )
        assert both(connection) == "admin"
    assert proxy.asked_for == [host] * 2 * proxied


@pytest.mark.parametrize(
    ("server", "exempting", "others"),
    [
        (
            "api.example.com",
            "* *.example.com .example.com EXAMPLE.com api.example.com:443 *.com:443 example.com:",
            "ample.com .api.example.com *.api.example.com api.example.com:6443 api *example.com ,",
        ),
        ("example.com:6443", "example.com:6443 example.com", "example.com:443 .example.com"),
        ("10.1.2.3", "10.0.0.0/8 10.1.2.3/24 10.1.2.3:443", "2.3 10.1.2.4 10.1.2.3:1 fd00::/8"),
        ("[fd00::1]:6443", "fd00::/8 fd00:0::1 [fd00::1]:6443", "[fd00::1]:443 10.0.0.0/8"),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, server, exempting, others):
    """A pool connects only when it is used, so nothing is sent to these addresses."""
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")

    def is_direct(entry):
        monkeypatch.setenv("NO_PROXY", f"other.test, {entry}")
        return not isinstance(pool_for(Server(server=f"https://{server}")), ProxyManager)

    assert list(filter(is_direct, f"{exempting} {others}".split())) == exempting.split()


class Quoting(Answering):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard = self.headers["Authorization"]
        self.answer(401, {"message": f"bad credential: {self.server.heard}"})


def test_a_gateway_that_quotes_the_token(kubeconfig):
    authority = trustme.CA()
    with Loopback(Quoting, serving(authority.issue_cert("127.0.0.1"))) as gateway:
        url = f"https://127.0.0.1:{gateway.port}"
        with pytest.raises(ClusterError, match=r"bad credential: Bearer \*\*\*$"):
            identity(Transport(kubeconfig({"token": SECRET}, server=url, **trusting(authority))))


def test_no_token_is_sent_in_the_clear(kubeconfig, kubectl):
    with Loopback(Quoting) as gateway:
        connection = kubeconfig({"token": SECRET}, server=f"http://127.0.0.1:{gateway.port}")
        assert (kubectl(connection), gateway.heard) == (None, None)
        with pytest.raises(ClusterError, match="bad credential: None"):
            identity(Transport(connection))


@pytest.mark.parametrize(
    ("periods", "seconds"),
    [([(0, 4), (0, 4), (1, 5)], 5), ([(1, 2), (4, 5)], 2), ([(1, 2), (4, 5), (0, 9)], 9)],
    ids=["overlapping", "apart", "enclosing"],
)
def test_time_that_threads_lose_together_counts_once(monkeypatch, periods, seconds):
    lost = lost_time.LostTime()
    for since, now in periods:
        monkeypatch.setattr(lost_time, "monotonic", lambda now=now: now)
        lost.add(since)
    assert lost.seconds == seconds
