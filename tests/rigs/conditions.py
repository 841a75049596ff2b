"""The conditions of users' clusters, by name and in any combination, on real servers.

    with rigged(folder, "template", "late-server") as (connection, options):
        run(folder, *options, connection=connection)

Every cluster here enforces restricted Pod Security, unless its condition is about privileged pods.
The connection has the shipped roles and no more.
"""

import secrets
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from pytest_quota.errors import ApiError
from pytest_quota.kube.transport import Transport
from pytest_quota.manifests import pod
from pytest_quota.standins.cluster_quota import cluster_quotas

from . import accounts, tenancy
from .balancer import Servers, one_address, three_servers
from .disturbances import DISTURBANCES, FAST_RESYNC, RESYNC
from .network_faults import NETWORK_FAULTS
from .planes import own_plane
from .proxy import proxy

_CLUSTER_QUOTAS = "/apis/quota.openshift.io/v1/clusterresourcequotas"
ONE_NAMESPACE = "one-namespace"
BALANCERS = {
    "three-servers": (0, {}),
    "late-server": (0.1, {"picks_for": "request"}),
    "very-late-server": (1, {"picks_for": "request", "pick": one_address}),
    "reconnects": (0.2, {"drop_every": 1}),
}
"""How many seconds the caches of one API server in three are late, and what balancer they have."""
LIMITED_RESOURCES = "limited-resources"
_ABOUT_PRIVILEGES = {"overwritten-scheduler", "released-pods", LIMITED_RESOURCES}
NAMES = (*NETWORK_FAULTS, *tenancy.CONDITIONS, *BALANCERS, ONE_NAMESPACE, LIMITED_RESOURCES)
NAMES += (RESYNC, *DISTURBANCES)


@contextmanager
def restricted_servers(folder, *names, several=False, **flags):
    """`names` are those of the conditions, some of which are settings of the API server."""
    level = "restricted" if _ABOUT_PRIVILEGES.isdisjoint(names) else "privileged"
    limited = tenancy.LIMITED if LIMITED_RESOURCES in names else ()
    flags["api_server"] = tenancy.admission_configuration(folder, level, limited)
    flags["controllers"] = [FAST_RESYNC] * (RESYNC in names)
    with ExitStack() as stack:
        if several:
            servers = stack.enter_context(three_servers(**flags))
        else:
            servers = Servers(*stack.enter_context(own_plane(**flags)))
        admin, lax = servers.admin, tenancy.within("default", pod(securityContext={}))
        words = "violates PodSecurity" if level == "restricted" else "admitted"
        tenancy.eventually(admin, lambda: words in (tenancy.refusal(admin, lax) or "admitted"))
        yield servers


@contextmanager
def established_cluster_quotas(servers):
    """The stand-in, as on a cluster that has had it for a while.

    A server starts its cache of a custom resource at the first request, and cannot serve a watch
    from before that. A test whose watch loses revisions is skipped.
    """

    def is_cached(transport):
        with suppress(ApiError):
            return transport.request("GET", _CLUSTER_QUOTAS, query={"resourceVersion": "0"})
        return None

    with cluster_quotas(servers.admin, "127.0.0.1"):
        for connection in servers.connections:
            with closing(Transport(connection)) as transport:
                tenancy.eventually(servers.admin, partial(is_cached, transport))
        yield


@contextmanager
def under(servers, folder, *names, as_admin=False):
    """The connection and the options for a run. The servers are healthy again afterwards."""
    plane, admin, user = servers.plane, servers.admin, f"team-{secrets.token_hex(3)}"
    with ExitStack() as stack:
        for name in filter(tenancy.CONDITIONS.__contains__, names):
            stack.enter_context(tenancy.CONDITIONS[name](admin))
        if ONE_NAMESPACE in names:
            connection = accounts.tenant(admin, plane, folder, user)
            options = ["--quota-namespace", user]
            stack.enter_context(accounts.left_as_found(admin, user))
        else:
            connection = accounts.account(admin, plane, folder, user, accounts.CLUSTER_ROLES)
            options = [*tenancy.TEAM_LABEL] if "namespace-label" in names else []
        if as_admin:
            connection = servers.connections[0]
        for lag, how in (BALANCERS[name] for name in names if name in BALANCERS):
            stack.enter_context(servers.late_by(lag))
            connection = stack.enter_context(servers.balancer(folder, user=connection, **how))
        for name in filter(NETWORK_FAULTS.__contains__, names):
            (own := folder / name).mkdir(exist_ok=True)
            connection = stack.enter_context(proxy(connection, own, NETWORK_FAULTS[name]()))
        for name in filter(DISTURBANCES.__contains__, names):
            stack.enter_context(DISTURBANCES[name](plane))
        yield connection, options


@contextmanager
def rigged(folder, *names):
    """The same, on servers of its own that have the cluster quota stand-in."""
    with (
        restricted_servers(
            folder, *names, several=not BALANCERS.keys().isdisjoint(names)
        ) as servers,
        established_cluster_quotas(servers),
        under(servers, folder, *names) as reach,
    ):
        yield reach
