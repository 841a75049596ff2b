"""The control plane that these tests share. No model judges it, so each test has its figures."""

from functools import partial
from itertools import count

from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import API_SERVER, CONTROLLERS, control_plane
from pytest_quota.errors import ApiError, ClusterError
from pytest_quota.harness.timeouts import Timeouts
from pytest_quota.harness.writes.cache_sync import AdmissionCacheSync, refusal_of
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.kube.waiting import Wait
from pytest_quota.manifests import config_map, manifest, merged, resource_quota, storage_class
from pytest_quota.model.manifest import dig, group_kind_of

from ..support import name
from .webhook import INTERCEPTED, webhook

CONTROLLER = "system:serviceaccount:kube-system:resourcequota-controller"
NEVER = "1h"
EXPANDABLE = "expandable"
"""The name of a storage class."""
_START = 120  # seconds
_NO_ACCOUNTS = "--disable-admission-plugins=ServiceAccount"  # so that pods wait for none
_NEEDED = (
    "resourcequota replicaset replicationcontroller deployment statefulset daemonset job cronjob "
    "ephemeral-volume resource-claim-controller endpoint endpointslice endpointslicemirroring "
    "serviceaccount root-ca-cert-publisher"
)


def _flags(resync):
    return [f"--controllers={','.join(_NEEDED.split())}", f"--resource-quota-sync-period={resync}"]


class Plane:
    """Of the same release as the target. It makes no periodic recount until a test asks for one."""

    def __init__(self, stack, settings):
        programs = control_plane_programs(settings.kube_version, settings.binaries)
        self._servers = stack.enter_context(control_plane(programs, [_NO_ACCOUNTS], _flags(NEVER)))
        self.timeout, self.numbers, self.hooks = settings.timeout, count(1), {}
        self.without_recounts = set()
        """The intercepted namespaces where the quota controller may no longer write."""
        transport = Transport(self._servers.cluster.connection)
        stack.callback(transport.close)
        self.client = Client(transport, discover(transport).kinds)
        self.client.create(stack.enter_context(webhook(self._servers.folder, self._allows)))
        self.client.create(storage_class(EXPANDABLE, allowVolumeExpansion=True))
        place = partial(_placed, "default")
        self.admission = AdmissionCacheSync(
            self.client, Timeouts(self.client, self.timeout, place), place, alone=True
        )
        self.resync = NEVER
        self._await_controllers()

    def namespace(self, *, intercepted=False):
        metadata = {
            "name": f"test-{next(self.numbers)}",
            "labels": INTERCEPTED if intercepted else {},
        }
        self.client.create(manifest("v1", "Namespace", metadata=metadata))
        namespace = Namespace(self, metadata["name"])
        if intercepted:
            namespace.intercept(lambda request: not request["dryRun"])
            probe = namespace.placed(config_map())
            if not self.comes_true(lambda: "made this" in refusal_of(self.client, probe), _START):
                raise ClusterError("the API server never called the test's webhook")
            del self.hooks[namespace.name]
        return namespace

    def comes_true(self, holds, seconds=None):
        polls = Wait(self.client.transport, seconds or self.timeout, None, 0.005, 0.25)
        return any(holds() for _ in polls)

    def stop_controllers(self):
        self._servers.stop(CONTROLLERS)

    def restart(self, resync, *api_server_flags):
        port, self.resync = self._servers.api_servers[API_SERVER].port, resync
        self.stop_controllers()
        self._servers.stop(API_SERVER)
        self._servers.add(API_SERVER, [f"--secure-port={port}", _NO_ACCOUNTS, *api_server_flags])
        self._servers.add(CONTROLLERS, _flags(resync))
        self._await_controllers()

    def _await_controllers(self):
        """The controller that makes service accounts tells a slow start from a dead quota."""
        namespace = self.namespace()
        if not self.comes_true(lambda: namespace.all(manifest("v1", "ServiceAccount")), _START):
            raise ClusterError(f"the controller manager did not start within {_START} s")
        quota = namespace.create(resource_quota({"pods": "1"}))
        started = self.comes_true(lambda: namespace.used(quota), 3 * self.timeout)
        assert started, "the controller manager has started, but it counts no quota"

    def _allows(self, request):
        is_recount = request["userInfo"]["username"] == CONTROLLER
        if is_recount and request["namespace"] in self.without_recounts:
            return False
        return self.hooks.get(request["namespace"], lambda _: True)(request)


class Namespace:
    def __init__(self, plane, name):
        self.plane, self.client, self.name = plane, plane.client, name

    def intercept(self, allows):
        self.plane.hooks[self.name] = allows

    def placed(self, written):
        own = written["metadata"].get("name") or f"object-{next(self.plane.numbers)}"
        return merged(
            _placed(self.name, written), {"metadata": {"name": own, "generateName": None}}
        )

    def create(self, written):
        return self.client.create(self.placed(written))

    def all(self, like):
        return self.client.list(group_kind_of(like), self.name)

    def quota(self, limits, *scopes):
        """A new quota, once it has been counted and admission knows that."""
        quota = self.create(resource_quota(limits, *scopes))
        is_counted = self.plane.comes_true(lambda: self.used(quota).keys() == limits.keys())
        assert is_counted, f"{name(quota)} was never counted: {self.status(quota)}"
        self.plane.admission.sync_quotas()
        return quota

    def status(self, quota):
        return self.client.read(quota)["status"]

    def used(self, quota):
        return dig(self.status(quota), "used") or {}

    def write_status(self, quota, **status):
        self.client.patch(quota, {"status": status}, "status")


def answer_to(send):
    """`admitted`, `refused` by a quota, or else the error. The request is sent once."""
    try:
        send()
    except ClusterError as error:
        is_verdict = isinstance(error, ApiError) and error.code == 403
        return "refused" if is_verdict and "exceeded quota" in error.message else str(error)
    return "admitted"


def _placed(namespace, written):
    return merged(written, {"metadata": {"namespace": namespace}})
