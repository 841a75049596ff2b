"""What the embedded control plane's programs are given. Paths are within its private folder."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path

import trustme

from ..kube.connection import Connection
from .balancer import LOOPBACK

CONTEXT = "pytest-quota"
ETCD, API_SERVER, CONTROLLERS = "etcd", "kube-apiserver", "kube-controller-manager"

_FLAGS = {
    # etcd has no authentication, so it listens on sockets in that folder rather than on a port.
    ETCD: (
        "--data-dir=etcd",
        "--listen-client-urls=unix://etcd:1",
        "--advertise-client-urls=unix://etcd:1",
        "--listen-peer-urls=unix://etcd:2",
        "--initial-advertise-peer-urls=unix://etcd:2",
        "--initial-cluster=default=unix://etcd:2",
        "--unsafe-no-fsync",
        "--heartbeat-interval=10",
        "--election-timeout=100",
    ),
    API_SERVER: (
        "--etcd-servers=unix://etcd:1",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=serving.pem",
        "--tls-private-key-file=serving.pem",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
    ),
    CONTROLLERS: (
        f"--kubeconfig={API_SERVER}.kubeconfig",  # the first server, as kubeadm's use the local one
        "--use-service-account-credentials",
        "--root-ca-file=ca.crt",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=2000",
        "--kube-api-burst=4000",
    ),
}


def flags_of(program: str, chosen: Sequence[str]) -> list[str]:
    """A chosen flag replaces ours of the same name, since a repeated list flag would add up."""
    names = {flag.partition("=")[0] for flag in chosen}
    return [*(flag for flag in _FLAGS[program] if flag.partition("=")[0] not in names), *chosen]


class Credentials:
    """Fresh certificates and a token, in the files that the flags name."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._token = folder, secrets.token_urlsafe(32)
        authority = trustme.CA(organization_name="pytest-quota")
        authority.cert_pem.write_to_path(folder / "ca.crt")
        serving = authority.issue_cert(LOOPBACK, "localhost")
        serving.private_key_and_cert_chain_pem.write_to_path(folder / "serving.pem")
        trustme.CA().private_key_pem.write_to_path(folder / "service-accounts.key")
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")

    def kubeconfig(self, name: str, port: int) -> Connection:
        """Write a file with which an administrator reaches this port."""
        server = {
            "server": f"https://{LOOPBACK}:{port}",
            "certificate-authority": str(self._folder / "ca.crt"),
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": CONTEXT, "cluster": server}],
            "users": [{"name": "admin", "user": {"token": self._token}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": "admin"}}],
            "current-context": CONTEXT,
        }
        path = self._folder / name
        path.touch(0o600)
        path.write_text(json.dumps(kubeconfig, indent=2))
        return Connection(str(path), CONTEXT)
