"""A kubeconfig's user: its credential, kept for as long as it is good, and whom it acts as."""

from __future__ import annotations

import os
from base64 import b64encode
from collections import deque
from threading import Lock
from time import time
from urllib.parse import quote

from urllib3 import HTTPHeaderDict

from ..errors import BadInput
from .credential import Credential, bearer
from .exec_plugin import run_plugin
from .kubeconfig import Access, User, contents
from .oidc import id_token

REREAD_AFTER = 60
"""In seconds, for the files of tokens and certificates."""
_SHORTEST_SECRET = 16


class Authenticator:
    def __init__(self, access: Access) -> None:
        self.secrets: deque[bytes] = deque(maxlen=4)
        """The latest tokens, but for those so short that they could be words of a message."""
        self._access = access
        self._lock = Lock()
        self._credential: Credential | None = None

    def credential(self, rejected: Credential | None = None) -> Credential:
        """However many threads find it expired or see it rejected, it is renewed once."""
        with self._lock:
            known = self._credential
            if known is None or known is rejected or known.expires <= time():
                known = self._credential = self._fresh()
                if len(secret := known.authorization.partition(" ")[2]) >= _SHORTEST_SECRET:
                    self.secrets.append(secret.encode())
            return known

    def _fresh(self) -> Credential:
        server, user, _, source = self._access
        if not server.url.startswith("https://"):
            return Credential()  # kubectl sends no secret in the clear either
        try:
            written = _written(user)
        except BadInput:
            if self._credential is None:
                raise
            written = self._credential  # a file can be away for a moment while it is rotated
        if user.auth_provider and source and not written.authorization:
            if user.auth_provider.name != "oidc":
                name = user.auth_provider.name
                raise BadInput(f"kubectl has dropped the auth-provider {name}: use an exec plugin")
            token = id_token(source)
            return Credential(token.authorization, written.certificate, token.expires)
        if user.exec and written == Credential():
            return run_plugin(user.exec, server)
        return written


_authenticators: dict[str, Authenticator] = {}


def authenticator_of(access: Access) -> Authenticator:
    """One for each user in this process, so that all its connections share one login."""
    key = f"{access.server.model_dump()}{access.user.model_dump()}{access.source}"
    return _authenticators.setdefault(key, Authenticator(access))


def _written(user: User) -> Credential:
    authorization = bearer(user.token, "the kubeconfig")
    if user.token_file and (not authorization or os.access(user.token_file, os.R_OK)):
        token = contents(user.token_file).decode(errors="replace")
        authorization = bearer(token, user.token_file) or authorization
    if user.username and not authorization:
        authorization = f"Basic {b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
    certificate = user.client_certificate_data or contents(user.client_certificate)
    if certificate:
        certificate += b"\n" + (user.client_key_data or contents(user.client_key))
    return Credential(authorization, certificate, time() + REREAD_AFTER)


def impersonation(user: User) -> HTTPHeaderDict:
    pairs = [
        ("User", user.as_user),
        ("Uid", user.as_uid),
        *(("Group", group) for group in user.as_groups),
        *(
            (f"Extra-{quote(key, safe='')}", value)
            for key, values in user.as_user_extra.items()
            for value in values
        ),
    ]
    if not all(value.isprintable() for _, value in pairs):
        raise BadInput("a name that the kubeconfig impersonates has a control character")
    # The server reads UTF-8, and http.client writes Latin-1.
    return HTTPHeaderDict(
        [(f"Impersonate-{key}", value.encode().decode("latin-1")) for key, value in pairs if value]
    )
