"""Where a user's credential comes from: the kubeconfig, an exec plugin, or an OIDC provider."""

import json
import os
import re
import subprocess
from base64 import b64encode, urlsafe_b64decode
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from time import time
from typing import Any

import pydantic
from filelock import FileLock
from platformdirs import user_cache_path
from pydantic.alias_generators import to_camel

from ..errors import BadInput, ClusterLost
from .kubeconfig import Access, Exec, Server, User, contents, problems_of, read_context

REREAD_AFTER = 60
"""In seconds, for the files of tokens and certificates."""
_PLUGIN_TIMEOUT, _KUBECTL_TIMEOUT = 120, 60
_RENEWED_EARLY = 10
"""kubectl renews an OIDC token this many seconds before it expires, and no sooner."""
_FOR_THE_PLUGIN = "client.authentication.k8s.io/exec"
_CLUSTER_INFO = {"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url"}
_TOKEN_LIKE = re.compile(r"(?=[\w.~+=-]*\d)[\w.~+=-]{24,}|(?<=[Bb]earer )\S+")


@dataclass(frozen=True, repr=False)
class Credential:
    authorization: str = ""
    """The value of the header."""
    certificate: bytes = b""
    """A client certificate and its key, in PEM."""
    expires: float = field(default=inf, compare=False)
    """In seconds since the epoch."""


class _Status(pydantic.BaseModel, alias_generator=to_camel):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: pydantic.AwareDatetime | None = None


class _Answer(pydantic.BaseModel, alias_generator=to_camel):
    api_version: str
    status: _Status


def from_kubeconfig(user: User) -> Credential:
    authorization = _bearer(user.token, "the kubeconfig")
    if user.token_file and (not authorization or os.access(user.token_file, os.R_OK)):
        token = contents(user.token_file).decode(errors="replace")
        authorization = _bearer(token, user.token_file) or authorization
    if user.username and not authorization:
        authorization = f"Basic {b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    certificate = user.client_certificate_data or contents(user.client_certificate)
    if certificate:
        certificate += b"\n" + (user.client_key_data or contents(user.client_key))
    return Credential(authorization, certificate, time() + REREAD_AFTER)


def from_plugin(plugin: Exec, server: Server) -> Credential:
    """Such as `aws eks get-token`."""
    __tracebackhide__ = True
    title = f"the credential plugin {plugin.command}"
    try:
        answer = _Answer.model_validate_json(_run_plugin(plugin, server, title))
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
        _bearer(status.token or "", title),
        "\n".join(pair).encode(),
        expires if expires > time() else inf,
    )


def _run_plugin(plugin: Exec, server: Server, title: str) -> bytes:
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
            timeout=None if interactive else _PLUGIN_TIMEOUT,
            check=False,
        )
    except OSError as error:
        hint = plugin.install_hint and f"\n{plugin.install_hint}"
        raise ClusterLost(f"cannot run {title}: {error.strerror}{hint}") from None
    except subprocess.TimeoutExpired as error:
        said = _last_words(error.stderr)
        raise ClusterLost(f"{title} gave no answer in {_PLUGIN_TIMEOUT} s{said}") from None
    if finished.returncode:
        said = _last_words(finished.stderr)
        raise ClusterLost(f"{title} failed with code {finished.returncode}{said}")
    return finished.stdout


def _cluster_info(server: Server) -> dict[str, Any]:
    info = server.model_dump(include=_CLUSTER_INFO, by_alias=True, exclude_defaults=True)
    if authority := server.authority():
        info["certificate-authority-data"] = b64encode(authority).decode()
    extensions = {each.get("name"): each.get("extension") for each in server.extensions}
    return info | {"config": extensions.get(_FOR_THE_PLUGIN)}


def from_oidc(access: Access) -> Credential:
    """The ID token in the kubeconfig. Only kubectl writes it, and any request makes it renew."""
    __tracebackhide__ = True
    if (stored := _stored_id_token(access)).expires > time():
        return stored
    files = [str(file) for file in access.files]
    only = [f"--kubeconfig={files[0]}"] if len(files) == 1 else []  # its name may hold a colon
    try:
        # A provider may accept each refresh token only once, so xdist's workers take turns.
        with FileLock(user_cache_path("pytest-quota", ensure_exists=True) / "oidc.lock"):
            finished = subprocess.run(
                ["kubectl", *only, f"--context={access.context}", "get", "--raw=/version"],
                env=os.environ | {"KUBECONFIG": os.pathsep.join(files)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_KUBECTL_TIMEOUT,
                check=False,
            )
        said = _last_words(finished.stderr)
    except (OSError, subprocess.TimeoutExpired) as error:
        said = f"\n  {error}"
    if (stored := _stored_id_token(access)).expires > time():
        return stored
    raise ClusterLost(f"the OIDC token has expired, and kubectl did not renew it:{said}")


def _stored_id_token(access: Access) -> Credential:
    provider = read_context(access.files, access.context).user.auth_provider
    token, expires = provider.config.get("id-token", "") if provider else "", 0.0
    with suppress(ValueError, LookupError, TypeError):
        expires = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] - _RENEWED_EARLY
    return Credential(_bearer(token, "the kubeconfig"), expires=expires)


def _bearer(token: str, origin: str) -> str:
    token = token.strip()
    # http.client would refuse it too, and quote it.
    if not (token.isascii() and token.isprintable()):
        raise BadInput(f"the token from {origin} has a character that a header cannot hold")
    return token and f"Bearer {token}"


def _last_words(stderr: bytes | None) -> str:
    lines = (stderr or b"").decode(errors="replace").strip().splitlines()[-5:]
    return "".join(f"\n  {_TOKEN_LIKE.sub('***', line[:500])}" for line in lines)
