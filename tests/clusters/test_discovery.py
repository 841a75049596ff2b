"""Reading what a server serves, in both of the forms that it can be told."""

import pytest

from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.manifests import manifest
from pytest_quota.model.kinds import DEPLOYMENT, POD
from pytest_quota.model.manifest import GroupKind
from tests.rigs.proxy import Response, proxy
from tests.rigs.tenancy import eventually


def plain_only(request, forward):
    request.headers["accept"] = "application/json"
    return forward(request)


def discover_through(plane, folder, intercept):
    with proxy(plane.cluster.connection, folder, intercept) as connection:
        return discover(Transport(connection))


def test_both_forms_tell_the_same(plane, admin, tmp_path):
    plain, aggregated = discover_through(plane, tmp_path, plain_only), discover(admin.transport)
    assert set(plain.kinds) == set(aggregated.kinds)
    assert plain.categories == aggregated.categories
    assert aggregated.kinds[POD].namespaced


def test_a_group_that_only_aggregated_discovery_has_is_found(plane, tmp_path):
    def intercept(request, forward):
        if request.path == "/apis" and "as=" not in request.headers["accept"]:
            return Response(200, {"groups": []})
        return forward(request)

    assert DEPLOYMENT in discover_through(plane, tmp_path, intercept).kinds


@pytest.mark.parametrize("code", [401, 403, 404, 503])
def test_a_group_that_answers_with_an_error_is_left_out(plane, tmp_path, code):
    def intercept(request, forward):
        if request.path == "/apis/apps/v1":
            return Response.error(code, "", 'User "front-proxy" cannot get path')
        return plain_only(request, forward)

    found = discover_through(plane, tmp_path, intercept)
    assert POD in found.kinds
    assert DEPLOYMENT not in found.kinds


def test_a_resource_may_have_null_verbs(plane, tmp_path):
    def intercept(request, forward):
        if request.path == "/apis/apps/v1":
            odd = {"name": "odds", "kind": "Odd", "namespaced": True, "verbs": None}
            return Response(200, {"resources": [odd]})
        return plain_only(request, forward)

    assert GroupKind("apps", "Odd") in discover_through(plane, tmp_path, intercept).kinds


def test_an_aggregated_api_that_is_down_hides_no_other(admin):
    spec = {"group": "down.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": "default", "name": "nobody"}
    down = admin.create(
        manifest("apiregistration.k8s.io/v1", "APIService", "v1.down.test", spec=spec)
    )
    try:
        eventually(admin, lambda: "False" in str(admin.read(down)["status"]))
        assert DEPLOYMENT in discover(admin.transport).kinds
    finally:
        admin.delete(down)
