"""An admission webhook served by this process."""

import json
import secrets
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

import trustme

from ..labels import STAND_IN_WEBHOOK
from ..manifests import manifest
from ..model.manifest import Manifest


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_: Any) -> None:
        """The API server reports a failed call itself, and it often just hangs up."""


@contextmanager
def admission_server(address: str, review: Callable[[Manifest], Manifest]) -> Iterator[Manifest]:
    """Answer each admission request with `review`. Yields the `clientConfig` that reaches it."""
    path = f"/{secrets.token_urlsafe()}"  # known only to the API server

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            if self.path.partition("?")[0] != path:
                return self.send_error(404)
            envelope = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = envelope.pop("request")
            answer = envelope | {"response": {"uid": request["uid"], **review(request)}}
            body = json.dumps(answer).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return None

        def log_message(self, *_: Any) -> None:
            pass

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(address).configure_cert(context)
    with _Server((address, 0), Handler) as server:
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        Thread(target=server.serve_forever, args=(0.05,), name="webhook", daemon=True).start()
        try:
            yield {
                "url": f"https://{address}:{server.server_port}{path}",
                "caBundle": b64encode(authority.cert_pem.bytes()).decode(),
            }
        finally:
            server.shutdown()


def validating_webhook(client_config: Manifest, plurals: Sequence[str], label: str) -> Manifest:
    """For creates of these core kinds, in the namespaces that have the label."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    webhook = {
        "name": STAND_IN_WEBHOOK,
        "clientConfig": client_config,
        "rules": [{**rule, "resources": plurals}],
        "namespaceSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]},
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 30,
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    return manifest(*kind, "pytest-quota-stand-in", webhooks=[webhook])
