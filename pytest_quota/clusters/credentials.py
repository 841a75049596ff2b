"""Fresh certificates and tokens for one embedded control plane."""

import json
import secrets
from pathlib import Path

import trustme

CONTEXT = "pytest-quota"


def write_credentials(folder: Path, port: int) -> None:
    authority = trustme.CA(organization_name="pytest-quota")
    authority.cert_pem.write_to_path(folder / "ca.crt")
    serving = authority.issue_cert("127.0.0.1", "localhost")
    serving.private_key_and_cert_chain_pem.write_to_path(folder / "serving.pem")
    trustme.CA().private_key_pem.write_to_path(folder / "service-accounts.key")

    token = secrets.token_urlsafe(32)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(folder / "ca.crt"),
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": CONTEXT, "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": "admin"}}],
        "current-context": CONTEXT,
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig, indent=2))
