"""What stands between a user and a cluster: proxies, a TLS front and an OIDC provider."""

import json
import socket
import ssl
from base64 import b64decode, urlsafe_b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import count
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from time import time
from urllib.parse import parse_qs

import trustme
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256


class Loopback(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that refuse a certificate hang up."""


def serving(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


class Answering(BaseHTTPRequestHandler):
    def answer(self, code, content):
        body = json.dumps(content).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _relay(one, other):
    for end in (one, other):  # a TLS record that is readable may hold no data
        end.setblocking(False)
    while True:
        for ready in select([one, other], [], [])[0]:
            with suppress(ssl.SSLWantReadError):
                if not (data := ready.recv(1 << 16)):
                    return
                (other if ready is one else one).sendall(data)


class Proxy(Loopback):
    """Speaks HTTP or SOCKS5. Whatever it is asked for, it connects to one port on loopback."""

    def __init__(self, scheme, upstream_port, login=None):
        super().__init__(_Socks if scheme == "socks5" else _Tunnel)
        self.upstream, self.login = ("127.0.0.1", upstream_port), login
        self.asked_for = []

    def connect(self, client, host, greeting):
        self.asked_for.append(host)
        with socket.create_connection(self.upstream) as upstream:
            client.sendall(greeting)
            _relay(client, upstream)


class _Tunnel(Answering):
    def do_CONNECT(self):
        given = b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic "))
        if self.server.login not in (None, given.decode()):
            return self.answer(407, {})
        host = self.path.rpartition(":")[0]
        return self.server.connect(self.connection, host, b"HTTP/1.1 200 OK\r\n\r\n")


class _Socks(BaseRequestHandler):
    def handle(self):
        def read(size):
            return self.request.recv(size, socket.MSG_WAITALL)

        def counted():
            return read(read(1)[0])

        read(1), counted()
        self.request.sendall(b"\5\2" if self.server.login else b"\5\0")
        if self.server.login:
            read(1)
            if f"{counted().decode()}:{counted().decode()}" != self.server.login:
                return self.request.sendall(b"\1\1")
            self.request.sendall(b"\1\0")
        host = counted().decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
        read(2)
        return self.server.connect(self.request, host, b"\5\0\0\1" + bytes(6))


class Front(Loopback):
    """Shows another certificate in front of an API server."""

    def __init__(self, certificate, cluster):
        class Handler(BaseRequestHandler):
            def handle(self):
                self.request.do_handshake()
                trust = ssl.create_default_context(cafile=cluster.authority)
                plain = socket.create_connection(("127.0.0.1", cluster.port))
                with trust.wrap_socket(plain, server_hostname="127.0.0.1") as upstream:
                    _relay(self.request, upstream)

        super().__init__(Handler, serving(certificate))
        self.url = f"https://127.0.0.1:{self.port}"


class Issuer(Loopback):
    """An OIDC provider that accepts each refresh token once."""

    def __init__(self, folder):
        authority = trustme.CA()
        super().__init__(_Provider, serving(authority.issue_cert("127.0.0.1")))
        self.url, self.authority = f"https://127.0.0.1:{self.port}", str(folder / "issuer.crt")
        authority.cert_pem.write_to_path(self.authority)
        self.key = rsa.generate_private_key(65537, 2048)
        self.unspent, self._numbers = set(), count()
        self.secret = ""
        """If there is one, the client must send it in the form, and not in a header."""

    def refresh_token(self):
        self.unspent.add(token := f"refresh-{next(self._numbers)}")
        return token

    def id_token(self, seconds):
        claims = {"iss": self.url, "aud": "quota", "sub": "olga", "exp": int(time()) + seconds}
        parts = ({"alg": "RS256"}, claims | {"nonce": str(next(self._numbers))})
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{_encoded(self.key.sign(signed.encode(), padding.PKCS1v15(), SHA256()))}"


class _Provider(Answering):
    def do_GET(self):
        url, modulus = self.server.url, self.server.key.public_key().public_numbers().n
        key = {"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": _encoded(modulus.to_bytes(256))}
        about = {"issuer": url, "jwks_uri": f"{url}/keys", "token_endpoint": f"{url}/token"}
        self.answer(200, {"keys": [key]} if self.path == "/keys" else about)

    def do_POST(self):
        issuer, form = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        fields = parse_qs(form.decode())
        (token,) = fields["refresh_token"]
        if issuer.secret and fields.get("client_secret") != [issuer.secret]:
            return self.answer(401, {"error": "invalid_client"})
        if token not in issuer.unspent:
            return self.answer(400, {"error": "invalid_grant"})
        issuer.unspent.remove(token)
        tokens = {"id_token": issuer.id_token(600), "refresh_token": issuer.refresh_token()}
        return self.answer(200, tokens | {"access_token": "unused", "token_type": "Bearer"})


def _encoded(data):
    return urlsafe_b64encode(data).decode().rstrip("=")
