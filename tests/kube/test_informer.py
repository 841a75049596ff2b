"""One watch that several tests share, on a real API server."""

from contextlib import closing

from pytest_quota.kube.client import Client
from pytest_quota.kube.informer import Informer
from pytest_quota.kube.transport import Transport
from pytest_quota.manifests import config_map, manifest
from pytest_quota.model.kinds import CONFIG_MAP
from tests.rigs.proxy import HangUp, proxy
from tests.rigs.tenancy import eventually, within


def test_each_subscriber_hears_of_its_own_namespace_and_its_own_gaps(plane, admin, tmp_path):
    def intercept(request, forward):
        if request.watch:
            raise HangUp
        return forward(request)

    def subscribed(namespace):
        said = heard[namespace] = []
        return informer.subscribed(
            lambda change, _: said.append(change), namespace, lambda: said.append("gap")
        )

    heard, stored = {}, {}
    for namespace in ("shared-a", "shared-b"):
        admin.create(manifest("v1", "Namespace", namespace))
        stored[namespace] = admin.create(within(namespace, config_map("same")))
    with proxy(plane.cluster.connection, tmp_path, intercept) as connection:
        client = Client(Transport(connection))
        informer = Informer(client, CONFIG_MAP, "", fields="metadata.name=same")
        with closing(informer), subscribed("shared-a"), subscribed("shared-b"):
            admin.delete(stored["shared-b"])
            informer.restart()
            eventually(admin, lambda: "DELETED" in heard["shared-b"])
    assert heard == {"shared-a": ["ADDED"], "shared-b": ["ADDED", "gap", "DELETED"]}
