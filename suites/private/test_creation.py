"""Requests that create an object in a form that the harness itself never sends."""

import pytest

from pytest_quota.kube.client import path
from pytest_quota.manifests import NOBODY, config_map, manifest, merged, pod, service

from . import PRIVATE
from .plane import answer_to

pytestmark = [pytest.mark.quota_profile("core"), *PRIVATE]

_RBAC = "rbac.authorization.k8s.io"
BINDING = manifest(
    f"{_RBAC}/v1", "RoleBinding", roleRef={"apiGroup": _RBAC, "kind": "Role", "name": "nobody"}
)
_TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "nobody"}
OLD_AUTOSCALER = manifest(
    "autoscaling/v1", "HorizontalPodAutoscaler", spec={"scaleTargetRef": _TARGET, "maxReplicas": 1}
)
REVISION = manifest("apps/v1", "ControllerRevision", revision=1, data={NOBODY: "true"})


def posting(metadata, **options):
    def send(client, written):
        where = path(client.kinds.of(written), written["metadata"]["namespace"])
        body = merged(written, {"metadata": metadata})
        client.transport.request("POST", where, body, once=True, **options)

    return send


def putting(metadata):
    return lambda client, written: client.put(merged(written, {"metadata": metadata}))


def applying(client, written):
    client.apply(written)


FORMS = {
    "generated-name": (pod(), posting({"name": None, "generateName": "any-"})),
    "generated-name-counted": (config_map(), posting({"name": None, "generateName": "any-"})),
    "no-namespace-in-the-body": (pod(), posting({"namespace": None})),
    "yaml": (pod(), posting({}, headers={"Content-Type": "application/yaml"})),
    "restored": (pod(), posting({"uid": "old", "creationTimestamp": "2020-01-01T00:00:00Z"})),
    "restored-while-deleted": (
        pod(),
        posting({"deletionTimestamp": "2020-01-01T00:00:00Z", "deletionGracePeriodSeconds": 1}),
    ),
    "put-with-a-version": (service(), putting({"resourceVersion": "1"})),
    "put-binding": (BINDING, putting({})),
    "apply-binding": (BINDING, applying),
    "apply-revision": (REVISION, applying),
    "post-older-version": (OLD_AUTOSCALER, lambda client, written: client.post(written)),
    "apply-older-version": (OLD_AUTOSCALER, applying),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_create_is_charged_and_limited(plane, form):
    (written, send), namespace = FORMS[form], plane.namespace()
    key = f"count/{plane.client.kinds.of(written).resource}"
    assert plane.comes_true(lambda: namespace.all(config_map()))  # the cluster's own
    limit = str(len(namespace.all(written)) + 1)
    quota = namespace.quota({key: limit})

    def create():
        send(plane.client, namespace.placed(written))

    assert (answer_to(create), namespace.used(quota)) == ("admitted", {key: limit})
    assert answer_to(create) == "refused"
