"""A load balancer on loopback, like the one in front of a production cluster's API servers."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any

LOOPBACK = "127.0.0.1"


class Balancer(ThreadingTCPServer):
    """Gives each TCP connection to the next of `ports` that accepts it. TLS passes through."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, ports: Sequence[int]) -> None:
        super().__init__((LOOPBACK, 0), None)  # type: ignore[arg-type]  # see finish_request
        self.port: int = self.server_address[1]
        self._ports, self._turns = ports, count()
        self._clients: set[socket.socket] = set()

    def finish_request(self, request: Any, client_address: Any) -> None:
        if server := self._next_server():
            self._clients.add(request)
            with server:
                answers = Thread(target=_copy, args=(server, request), daemon=True)
                answers.start()
                _copy(request, server)
                answers.join()
            self._clients.discard(request)

    def drop_connections(self) -> None:
        for client in list(self._clients):
            _hang_up(client)

    def _next_server(self) -> socket.socket | None:
        first = next(self._turns) % len(self._ports)
        for port in (*self._ports[first:], *self._ports[:first]):
            with suppress(OSError):
                return socket.create_connection((LOOPBACK, port))
        return None


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):  # the other side was first
        connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def balancer(ports: Sequence[int]) -> Iterator[Balancer]:
    with Balancer(ports) as running:
        Thread(target=running.serve_forever, args=(0.05,), name="balancer", daemon=True).start()
        try:
            yield running
        finally:
            running.shutdown()
            running.drop_connections()
