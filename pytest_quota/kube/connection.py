"""How to reach a cluster: one context of a kubeconfig."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import MaxRetryError, NewConnectionError

from .authentication import AuthenticatedPool, authenticator_of
from .kubeconfig import Access, read_context

if TYPE_CHECKING:
    from .transport import Transport

_BUSY = (429, 504)


class _RepeatingPool(AuthenticatedPool):
    """urllib3 sends a read again if it gets no proper answer. So can a dry run or a merge patch."""

    def __init__(self, access: Access, transport: Transport) -> None:
        """The transport knows of a restart, and waits for its end."""
        super().__init__(access)
        self._transport = transport

    def urlopen(  # type: ignore[override]
        self, method: str, url: str, redirect: bool = True, **options: Any
    ) -> BaseHTTPResponse:
        __tracebackhide__ = True
        merges = "merge-patch" in (options.get("headers") or {}).get("Content-Type", "")
        methods = None if merges or "dryRun=All" in url else Retry.DEFAULT_ALLOWED_METHODS
        again = Retry(8, allowed_methods=methods, status_forcelist=_BUSY, raise_on_status=False)
        options.setdefault("retries", again)
        sent = monotonic()
        try:
            response = super().urlopen(method, url, redirect, **options)
            if response.status not in (401, 403) or not self._transport.was_starting(sent):
                return response
            response.drain_conn()
        except MaxRetryError as error:
            if not isinstance(error.reason, NewConnectionError):
                raise
        self._transport.request("GET", "/version")
        return super().urlopen(method, url, redirect, **options)


@dataclass(frozen=True)
class Connection:
    kubeconfig: str
    """One path, or several joined as in KUBECONFIG."""
    context: str

    @staticmethod
    def of_user(context: str, kubeconfig: Path | None = None) -> Connection:
        usual = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
        return Connection(str(kubeconfig or usual), context)

    def options(self, context_flag: str = "--context") -> list[str]:
        """What aims a printed command at this cluster, whichever context is current in a shell."""
        is_one = os.path.isfile(self.kubeconfig)  # noqa: PTH113 - no flag can name several
        is_named = is_one and Path(self.kubeconfig) != Path.home() / ".kube" / "config"
        file = ["--kubeconfig", str(Path(self.kubeconfig).absolute())] if is_named else []
        return [context_flag, self.context, *file]

    def access(self) -> Access:
        is_one = os.path.isfile(self.kubeconfig)  # noqa: PTH113 - a long list is no error here
        names = [self.kubeconfig] if is_one else self.kubeconfig.split(os.pathsep)
        return read_context([Path(name) for name in names if name], self.context)

    def namespace(self) -> str:
        """Where kubectl puts an object that names none."""
        return self.access().namespace

    def api_client(self, transport: Transport) -> Any:
        """The official client, with our identity, trust and proxy in place of its own."""
        from kubernetes.client import ApiClient, Configuration  # slow to load, and rarely needed

        access = self.access()
        client = ApiClient(Configuration(host=access.server.url))
        client.rest_client.pool_manager = _RepeatingPool(access, transport)
        return client

    def configuration(self) -> Any:
        """The address, CA file and present token, for a program that makes its own requests."""
        from kubernetes.client import Configuration

        access = self.access()
        return Configuration(
            host=access.server.url,
            ssl_ca_cert=access.server.certificate_authority or None,
            api_key={"BearerToken": authenticator_of(access).credential().authorization},
        )
