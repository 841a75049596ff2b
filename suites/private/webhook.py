"""An admission webhook, through which a test sees, holds up or fails Kubernetes' own writes."""

import json
import ssl
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from pytest_quota.clusters.balancer import LOOPBACK
from pytest_quota.manifests import manifest

INTERCEPTED = {"pytest-quota.io/intercepted": "true"}
"""The label of the namespaces whose writes the webhook gets."""
_UPDATES = ["resourcequotas/status", "pods/resize", "services", "persistentvolumeclaims"]


@contextmanager
def webhook(folder, allows):
    """Gives its configuration. `allows` takes each create, and each of the `_UPDATES`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            response = {"uid": request["uid"], "allowed": allows(request)}
            if not response["allowed"]:
                code = 400 if request["dryRun"] else 500  # our client would repeat after a 500
                response["status"] = {"code": code, "message": "the test made this write fail"}
            body = json.dumps(review | {"response": response}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *_):
            """The API server drops connections as it pleases, and reports any call that fails."""

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(folder / "serving.pem")
    with Server((LOOPBACK, 0), Handler) as server:
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield _configuration(server.server_port, (folder / "ca.crt").read_bytes())
        finally:
            server.shutdown()


def _configuration(port, authority):
    anywhere = {"apiGroups": ["*"], "apiVersions": ["*"], "scope": "Namespaced"}
    hook = {
        "name": "intercept.pytest-quota.io",
        "clientConfig": {
            "url": f"https://{LOOPBACK}:{port}",
            "caBundle": b64encode(authority).decode(),
        },
        "rules": [
            anywhere | {"operations": ["CREATE"], "resources": ["*"]},
            anywhere | {"operations": ["UPDATE"], "resources": _UPDATES},
        ],
        "namespaceSelector": {"matchLabels": INTERCEPTED},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    group = "admissionregistration.k8s.io/v1"
    return manifest(group, "ValidatingWebhookConfiguration", "intercept", webhooks=[hook])
