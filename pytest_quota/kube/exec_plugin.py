"""Running the program that a kubeconfig names for credentials, such as `aws eks get-token`."""

import json
import os
import re
import subprocess
from base64 import b64encode
from math import inf
from time import time
from typing import Any

import pydantic
from pydantic.alias_generators import to_camel

from ..errors import ClusterLost
from .credential import Credential, bearer
from .kubeconfig import Exec, Server, problems_of

_UNATTENDED_SECONDS = 120
_FOR_THE_PLUGIN = "client.authentication.k8s.io/exec"
_TOKEN_LIKE = re.compile(r"(?=[\w.~+=-]*\d)[\w.~+=-]{24,}|(?<=[Bb]earer )\S+")


class _Status(pydantic.BaseModel, alias_generator=to_camel):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: pydantic.AwareDatetime | None = None


class _Answer(pydantic.BaseModel, alias_generator=to_camel):
    api_version: str
    status: _Status


def run_plugin(plugin: Exec, server: Server) -> Credential:
    __tracebackhide__ = True
    title = f"the credential plugin {plugin.command}"
    try:
        answer = _Answer.model_validate_json(_output(plugin, server, title))
    except pydantic.ValidationError as error:
        raise ClusterLost(f"{title} printed no ExecCredential: {problems_of(error)}") from None
    if answer.api_version != plugin.api_version:
        raise ClusterLost(f"{title} did not answer in {plugin.api_version}, as its entry says")
    status = answer.status
    pair = list(filter(None, (status.client_certificate_data, status.client_key_data)))
    if len(pair) == 1 or not (status.token or pair):
        raise ClusterLost(f"{title} gave neither a token nor a certificate with its key")
    expires = status.expiration_timestamp.timestamp() if status.expiration_timestamp else inf
    # If our clock says that it has expired already, the server's may not. Let the server tell.
    return Credential(
        bearer(status.token or "", title),
        "\n".join(pair).encode(),
        expires if expires > time() else inf,
    )


def _output(plugin: Exec, server: Server, title: str) -> bytes:
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ClusterLost(f"{title} must have a terminal, and there is none")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(server)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    own = {variable.name: variable.value for variable in plugin.env}
    try:
        finished = subprocess.run(
            [plugin.command, *plugin.args],
            env=os.environ | own | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if interactive else subprocess.PIPE,
            timeout=None if interactive else _UNATTENDED_SECONDS,
            check=False,
        )
    except OSError as error:
        hint = plugin.install_hint and f"\n{plugin.install_hint}"
        raise ClusterLost(f"cannot run {title}: {error.strerror}{hint}") from None
    except subprocess.TimeoutExpired as error:
        said = last_words(error.stderr)
        raise ClusterLost(f"{title} gave no answer in {_UNATTENDED_SECONDS} s{said}") from None
    if finished.returncode:
        said = last_words(finished.stderr)
        raise ClusterLost(f"{title} failed with code {finished.returncode}{said}")
    return finished.stdout


def _cluster_info(server: Server) -> dict[str, Any]:
    extensions = {each.get("name"): each.get("extension") for each in server.extensions}
    info = {
        "server": server.server,
        "tls-server-name": server.tls_server_name,
        "insecure-skip-tls-verify": server.insecure_skip_tls_verify,
        "certificate-authority-data": b64encode(server.authority()).decode(),
        "proxy-url": server.proxy_url,
    }
    return {k: v for k, v in info.items() if v} | {"config": extensions.get(_FOR_THE_PLUGIN)}


def last_words(stderr: bytes | None) -> str:
    lines = (stderr or b"").decode(errors="replace").strip().splitlines()[-5:]
    return "".join(f"\n  {_TOKEN_LIKE.sub('***', line[:500])}" for line in lines)
