"""Requests that carry a kubeconfig's identity: its user's credential, and whom it acts as."""

from collections import deque
from collections.abc import Callable
from threading import Lock
from time import monotonic, time
from typing import Any
from urllib.parse import quote

from urllib3 import BaseHTTPResponse, HTTPHeaderDict, PoolManager

from ..errors import BadInput
from .credentials import Credential, from_kubeconfig, from_oidc, from_plugin
from .kubeconfig import Access, User
from .pools import pool_for

_SHORTEST_SECRET = 16
_NOTICEABLE = 0.005


class Authenticator:
    """Keeps a credential for as long as it is good."""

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
        server, user = self._access.server, self._access.user
        if not server.url.startswith("https://"):
            return Credential()  # kubectl sends no secret in the clear either
        try:
            written = from_kubeconfig(user)
        except BadInput:
            if self._credential is None:
                raise
            written = self._credential  # a file can be away for a moment while it is rotated
        if user.auth_provider and not written.authorization:
            if user.auth_provider.name != "oidc":
                name = user.auth_provider.name
                raise BadInput(f"kubectl has dropped the auth-provider {name}: use an exec plugin")
            token = from_oidc(self._access)
            return Credential(token.authorization, written.certificate, token.expires)
        if user.exec and written == Credential():
            return from_plugin(user.exec, server)
        return written


_authenticators: dict[str, Authenticator] = {}


def authenticator_of(access: Access) -> Authenticator:
    """One for each user in this process, so that all its connections share one login."""
    key = f"{access.server.model_dump()}{access.user.model_dump()}{access.files}{access.context}"
    return _authenticators.setdefault(key, Authenticator(access))


class AuthenticatedPool(PoolManager):
    """It stands wherever urllib3's pool manager does, and so in the official client too."""

    def __init__(
        self, access: Access, waited: Callable[[float], None] = lambda since: None
    ) -> None:
        """`waited` hears of the time that was spent on logging in."""
        super().__init__()
        self._server, self._waited = access.server, waited
        self._authenticator = authenticator_of(access)
        self._impersonation = _impersonation(access.user)
        self._lock = Lock()
        self._certificate, self._pool = b"", pool_for(access.server)

    def urlopen(  # type: ignore[override]
        self, method: str, url: str, redirect: bool = True, **options: Any
    ) -> BaseHTTPResponse:
        """A 401 means that nothing was done, so any request can go again with a new credential."""
        __tracebackhide__ = True
        credential = self._credential()
        response = self._send(credential, method, url, options)
        if response.status == 401 and (renewed := self._credential(credential)) != credential:
            response.drain_conn()
            return self._send(renewed, method, url, options)
        return response

    def redacted(self, answer: bytes) -> bytes:
        """A gateway that turns a request away may quote its token."""
        for secret in tuple(self._authenticator.secrets):
            answer = answer.replace(secret, b"***")
        return answer

    def clear(self) -> None:
        self._pool.clear()

    def _credential(self, rejected: Credential | None = None) -> Credential:
        started = monotonic()
        credential = self._authenticator.credential(rejected)
        if monotonic() - started > _NOTICEABLE:
            self._waited(started)
        return credential

    def _send(
        self, credential: Credential, method: str, url: str, options: dict[str, Any]
    ) -> BaseHTTPResponse:
        __tracebackhide__ = True
        with self._lock:
            if credential.certificate != self._certificate:  # open connections have the old one
                self._pool.clear()
                self._pool = pool_for(self._server, credential.certificate)
                self._certificate = credential.certificate
        headers = HTTPHeaderDict(options.get("headers") or {})
        if "Impersonate-User" not in headers:
            headers.extend(self._impersonation)
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        return self._pool.urlopen(method, url, redirect=False, **options | {"headers": headers})


def _impersonation(user: User) -> HTTPHeaderDict:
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
