"""Three real API servers on one etcd, the last with late caches, and balancers before them.

with three_servers() as servers, servers.late_by(0.5), servers.balancer(folder) as connection:
    run(folder, *SAMPLE, connection=connection)
"""

import json
import random
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Thread
from urllib.parse import urlsplit

from pytest_quota.clusters.balancer import balancer

from .late_watches import LateWatches
from .planes import own_plane
from .proxy import forwarder, proxy, write_kubeconfig


class Servers:
    def __init__(self, plane, admin, relay=None):
        self.plane, self._relay = plane, relay
        self.admin = admin
        """A client of the first server, which the controllers use too."""
        self.connections = [server.connection for server in plane.api_servers.values()]
        """One to each server. The last is the late one."""

    @contextmanager
    def late_by(self, seconds):
        self._relay.lag = seconds
        try:
            yield
        finally:
            self._relay.lag = 0

    @contextmanager
    def balancer(self, folder, picks_for="connection", *, user=None, drop_every=None, pick=None):
        """A Connection to a balancer that picks a server for each "connection" or "request".

        It has the credentials of `user`, another Connection, or else an administrator's. With
        `drop_every`, all its connections are cut each time that many seconds have passed.
        `pick(request)` gives the index of a request's server, or None to leave that to chance.
        """
        config = json.loads(Path((user or self.connections[0]).kubeconfig).read_text())
        token, trusted = config["users"][0]["user"]["token"], self.plane.folder / "ca.crt"
        ports = [server.port for server in self.plane.api_servers.values()]

        def reaching(port, authority=trusted):
            address = f"https://127.0.0.1:{port}"
            return write_kubeconfig(folder / f"{port}.json", address, authority, token)

        with ExitStack() as stack:
            if picks_for == "request":
                intercept = each_request(map(reaching, ports), pick or (lambda _: None))
                picking = proxy(self.connections[0], folder, intercept)
                ports = [urlsplit(stack.enter_context(picking).configuration().host).port]
                trusted = folder / "proxy-ca.crt"
            front = stack.enter_context(balancer(ports))
            if drop_every:
                stack.enter_context(every(drop_every, front.drop_connections))
            yield reaching(front.port, trusted)


def each_request(connections, pick):
    """An `intercept`. It picks at random: turns would fall into step with a client's requests."""
    forwards, chance = [forwarder(each) for each in connections], random.Random(0)

    def intercept(request, _):
        index = pick(request)
        return (chance.choice(forwards) if index is None else forwards[index])(request)

    return intercept


def one_address(request):
    """A `pick` by which the servers seem one, since the first always says where it is."""
    return 0 if request.path == "/api" else None


@contextmanager
def every(seconds, action):
    done = Event()

    def repeat():
        while not done.wait(seconds):
            action()

    Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def three_servers(api_server=(), **flags):
    with (
        own_plane(api_server=api_server, **flags) as (plane, admin),
        LateWatches(plane.folder / "late:1", plane.folder / "etcd:1") as relay,
    ):
        Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            plane.add_api_server(api_server, 2)
            plane.add_api_server([*api_server, "--etcd-servers=unix://late:1"], 3)
            yield Servers(plane, admin, relay)
        finally:
            relay.shutdown()
