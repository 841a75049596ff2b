"""HTTP to an API server, riding out throttling and restarts."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_before_delay
from urllib3.exceptions import HTTPError, NewConnectionError, ProxyError

from ..errors import ApiError, ClusterError, ClusterLost
from ..model.manifest import Manifest
from .authentication import AuthenticatedPool
from .connection import Connection
from .lost_time import LostTime

RETRY_FOR = 30.0
"""How many seconds the server may stay away: enough for a restart."""
_STARTING = 15.0
"""Seconds. A server listens before it has read its roles, and until then forbids everything."""
_SLOW = 1.0
"""Seconds. A request that takes longer has met a server or an etcd that was standing still."""
_NOT_PERMITTED = re.compile(r'User ".*" cannot ')
_NOT_READY = "not yet ready to handle request"
_VERDICT = re.compile(r"exceeded quota|insufficient quota to ")
_LASTING = re.compile(r"(?i)certificate|Tunnel connection failed: 40[37]|SOCKS5 authentication")


class NotPermitted(ApiError, ClusterLost):
    """Authentication or authorisation failed."""


class OutcomeUnknown(ClusterError):
    """A write got no proper answer, and may or may not have happened."""


class _Transient(Exception):
    def __init__(self, error: Exception, *, retry_after: float = 0, arrived: bool = True) -> None:
        self.error = error
        self.retry_after = retry_after
        self.arrived = arrived


class Transport:
    def __init__(self, connection: Connection, retry_for: float = RETRY_FOR) -> None:
        self.retry_for = retry_for
        self.recovered_at = float("-inf")
        self.failed_writes: Counter[int] = Counter()
        """Attempts that must be sent again, by the code of the answer, or 0 if there was none."""
        self._lost = LostTime()
        self._broken_at = self._ready_at = float("-inf")
        """When a connection last broke, and when the server first said after that it was ready."""
        access = connection.access()
        self.server = access.server.url
        # Watches get their own connections, so that a dry run and the write after it share one,
        # and therefore one of the cluster's API servers.
        self._requests, self._streams = (
            AuthenticatedPool(access, self._lost.add) for _ in range(2)
        )
        self.gone: ClusterLost | None = None
        """Once set, by us or by anyone who must stop the run, every request and wait raises it."""

    @property
    def lost(self) -> float:
        """Seconds spent on retries and logins, which no wait should hold against the cluster."""
        return self._lost.seconds

    def lose(self, since: float) -> None:
        """Add the time since that reading of the monotonic clock."""
        self._lost.add(since)

    def note_outage(self) -> None:
        """The server, or its controller manager, has been away or starting until now."""
        self.recovered_at = monotonic()

    def note_broken_connection(self) -> None:
        """It may be all that shows of a restart, since a new server listens almost at once."""
        self._broken_at = monotonic()

    def was_starting(self, at: float) -> bool:
        """Whether a request that was sent at that time may have met a server that was not ready."""
        is_recent = monotonic() - self._broken_at < _STARTING
        return is_recent and not self._broken_at < self._ready_at <= at

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        once: bool = False,
    ) -> Manifest:
        """With `once`, a request that may have arrived is not sent again: OutcomeUnknown."""
        if self.gone:
            raise self.gone
        url = f"{path}?{urlencode(query)}" if query else path
        payload = None if body is None else json.dumps(body).encode()
        started, away = monotonic(), False

        def attempt() -> Manifest:
            nonlocal away
            # It answers wrongly before it is ready.
            if away := away or self.was_starting(monotonic()):
                self._require_readiness()
            try:
                sent = monotonic()
                response = self._send(self._requests, method, url, payload, headers)
                return self._decoded(response, sent)
            except _Transient as transient:
                away = isinstance(transient.error, HTTPError)
                if method != "GET":
                    self.failed_writes[getattr(transient.error, "code", 0)] += 1
                if once and transient.arrived:
                    raise OutcomeUnknown(f"{method} {path}: {transient.error}") from None
                raise

        retrying = Retrying(
            retry=retry_if_exception_type(_Transient),
            wait=_pause,
            stop=stop_before_delay(self.retry_for),
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _Transient as transient:
            if not away:
                raise transient.error from None
            self.gone = ClusterLost(f"cannot reach {self.server}: {_root(transient.error)}")
            raise self.gone from None
        finally:
            is_slow = monotonic() - started > _SLOW
            if is_slow or retrying.statistics.get("attempt_number", 1) > 1:
                self._lost.add(started)
            if is_slow and away:
                self.note_outage()

    def stream(
        self, path: str, query: Mapping[str, object], headers: Mapping[str, str]
    ) -> urllib3.BaseHTTPResponse:
        """One attempt at opening a watch."""
        try:
            if self.was_starting(monotonic()):
                self._require_readiness()
            url, sent = f"{path}?{urlencode(query)}", monotonic()
            response = self._send(self._streams, "GET", url, None, headers, stream=True)
            if response.status != 200:
                self._decoded(response, sent)
        except _Transient as transient:
            raise transient.error from None
        return response

    def close(self) -> None:
        self._requests.clear()
        self._streams.clear()

    def is_ready(self) -> bool:
        with suppress(_Transient):
            self._require_readiness()
            return True
        return False

    def _require_readiness(self) -> None:
        status = self._send(self._requests, "GET", "/readyz", None, None).status
        is_in_doubt = self.was_starting(monotonic())
        if status >= 500 or (status in (401, 403) and is_in_doubt):
            self.note_outage()
            raise _Transient(HTTPError("the server is not ready"))
        if is_in_doubt:
            self._ready_at = monotonic()

    def _send(
        self,
        pool: AuthenticatedPool,
        method: str,
        url: str,
        payload: bytes | None,
        headers: Mapping[str, str] | None,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        sent = {"Accept": "application/json", "Content-Type": "application/json"}
        sent |= {"User-Agent": "pytest-quota", **(headers or {})}
        read = 90 if stream else min(20, self.retry_for)
        try:
            return pool.urlopen(
                method,
                self.server + url,
                body=payload,
                headers=sent,
                retries=False,
                preload_content=not stream,
                timeout=urllib3.Timeout(connect=min(5, self.retry_for), read=read),
            )
        except HTTPError as error:
            if _LASTING.search(str(error)):
                raise ClusterLost(f"cannot reach {self.server}: {_root(error)}") from None
            self.note_broken_connection()
            if isinstance(error, NewConnectionError):
                self.note_outage()
            unsent = isinstance(error, NewConnectionError | ProxyError)
            raise _Transient(error, arrived=not unsent) from None

    def _decoded(self, response: urllib3.BaseHTTPResponse, sent: float) -> Manifest:
        content: Any = None
        data = response.data if response.status < 300 else self._requests.redacted(response.data)
        with suppress(orjson.JSONDecodeError):
            content = orjson.loads(data)
        if response.status < 300 and isinstance(content, dict):
            return content
        if not isinstance(content, dict):
            content = {"message": data[:200].decode(errors="replace").strip()}
        error = ApiError(response.status, content)
        if _VERDICT.search(error.message):  # whatever its code, which can be 500
            raise error
        if response.status == 429:
            seconds = response.headers.get("Retry-After", "")
            wait = min(int(seconds), 10) if seconds.isdecimal() else 0
            raise _Transient(error, retry_after=wait, arrived=False)
        if response.status in (502, 503) and content.get("kind") != "Status":
            raise _Transient(HTTPError(f"a proxy answered {response.status}"))
        if response.status >= 500:
            raise _Transient(error)
        is_denied = response.status == 401 or _NOT_PERMITTED.search(error.message)
        if (is_denied and self.was_starting(sent)) or _NOT_READY in error.message:
            raise _Transient(HTTPError("the server is not ready"), arrived=False)
        raise NotPermitted(response.status, content) if is_denied else error


def _pause(state: RetryCallState) -> float:
    transient = state.outcome and state.outcome.exception()
    asked = transient.retry_after if isinstance(transient, _Transient) else 0
    return asked or min(0.02 * 2.0**state.attempt_number, 0.5)


def _root(error: BaseException) -> str:
    """The innermost cause, without urllib3's object addresses."""
    return _root(error.__cause__) if error.__cause__ else str(error)
