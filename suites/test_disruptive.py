"""What needs a control plane to itself: new kinds, broken kinds, and the servers' own options."""

import json
import socket
from contextlib import ExitStack, closing

import pytest

from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import CONTROLLERS, control_plane
from pytest_quota.errors import Category, KnownDefect
from pytest_quota.harness.session.context import TestContext
from pytest_quota.harness.session.run import open_run
from pytest_quota.harness.session.worker import Worker
from pytest_quota.harness.writes.cache_sync import refusal_of
from pytest_quota.kube.client import Client
from pytest_quota.kube.transport import Transport
from pytest_quota.kube.waiting import Wait
from pytest_quota.manifests import custom_resource_definition, manifest, pod, resource_quota
from pytest_quota.model.defects import Defect
from pytest_quota.model.kinds import Kind
from pytest_quota.model.manifest import dig, merged
from pytest_quota.standins.definitions import served

from .support import hard, refused

pytestmark = [
    pytest.mark.quota_profile("extended"),
    pytest.mark.quota_needs("private-control-plane"),
    pytest.mark.disruptive,
    pytest.mark.slow,
]

WIDGET = Kind("example.com/v1", "Widget", "widgets")
WIDGETS = "count/widgets.example.com"
DISCOVERY = 45  # seconds; the controller looks for new kinds every 30


class Private:
    """A control plane of the same release as the target, used through the `default` namespace."""

    def __init__(self, stack, settings, **flags):
        programs = control_plane_programs(settings.kube_version, settings.binaries)
        self.stack, self.settings = stack, settings
        self.plane = stack.enter_context(control_plane(programs, **flags))
        self.client = Client(Transport(self.plane.cluster.connection))
        assert self.comes_to(self.create(resource_quota({"secrets": "9"})), {"secrets": "0"}, 60)

    def create(self, written):
        return self.client.create(here(written))

    def comes_to(self, quota, used, seconds):
        looks = Wait(self.client.transport, seconds)
        return any(dig(self.client.read(quota), "status", "used") == used for _ in looks)

    def serve_widgets(self):
        self.client = self.stack.enter_context(served(self.client, WIDGET))

    def restart_controllers(self):
        self.plane.stop(CONTROLLERS)
        self.plane.start(CONTROLLERS)

    def quota_namespace(self):
        target = self.stack.enter_context(open_run(self.settings, cluster=self.plane.cluster))
        worker = self.stack.enter_context(closing(Worker(target, self.settings)))
        return self.stack.enter_context(TestContext.open(worker)).namespace()


@pytest.fixture
def private(settings):
    with ExitStack() as stack:
        yield lambda **flags: Private(stack, settings, **flags)


def here(written):
    return merged(written, {"metadata": {"namespace": "default"}})


def widget():
    return manifest(WIDGET.api_version, WIDGET.name)


def test_a_custom_resource_is_charged_limited_and_released(private):
    cluster = private()
    cluster.serve_widgets()
    cluster.restart_controllers()  # sooner than waiting for their next discovery
    namespace = cluster.quota_namespace()
    quota = namespace.create(resource_quota({WIDGETS: "1"}))
    first = namespace.create(widget())
    with refused("exceeded quota"):
        namespace.create(widget())
    namespace.delete(first)
    namespace.assert_used(quota, {WIDGETS: 0})


@pytest.mark.bug(Defect.NEW_KIND_STATUS_UNKNOWN.value.link)
def test_a_quota_on_a_new_kind_starts_by_itself(private, settings):
    cluster = private()
    cluster.serve_widgets()
    quota = cluster.create(resource_quota({WIDGETS: "5"}))
    if cluster.comes_to(quota, {WIDGETS: "0"}, DISCOVERY):
        return
    refusal = refusal_of(cluster.client, here(widget()))
    assert "status unknown for quota" in refusal
    cluster.client.patch(quota, hard({WIDGETS: "6"}))
    assert cluster.comes_to(quota, {WIDGETS: "0"}, settings.timeout), "not even a recount counts it"
    raise KnownDefect(Defect.NEW_KIND_STATUS_UNKNOWN, Category.ADMISSION, refusal)


@pytest.mark.bug(Defect.UNLISTABLE_KIND_STOPS_QUOTA.value.link)
def test_a_kind_that_cannot_be_listed_stops_no_other_quota(private):
    cluster = private()
    cluster.serve_widgets()
    cluster.create(widget())
    definition = custom_resource_definition(WIDGET)
    (first,) = definition["spec"]["versions"]
    with socket.socket() as deaf:  # bound but not listening, so conversion to v2 fails at once
        deaf.bind(("127.0.0.1", 0))
        config = {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}"}
        webhook = {"clientConfig": config, "conversionReviewVersions": ["v1"]}
        versions = [first | {"storage": False}, first | {"name": "v2"}]
        broken = {"versions": versions, "conversion": {"strategy": "Webhook", "webhook": webhook}}
        cluster.client.patch(definition, {"spec": broken})
        cluster.restart_controllers()
        quota = cluster.create(resource_quota({"pods": "0"}))
        if cluster.comes_to(quota, {"pods": "0"}, DISCOVERY):
            return
    assert not cluster.client.read(quota)["status"]
    cluster.client.patch(
        definition, {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
    )
    assert cluster.comes_to(quota, {"pods": "0"}, 3 * DISCOVERY), "it stays dead after the repair"
    symptom = f"a new quota had no status for {DISCOVERY} s, until the conversion was repaired"
    raise KnownDefect(Defect.UNLISTABLE_KIND_STOPS_QUOTA, Category.SLOW, symptom)


def test_the_periodic_resync_restores_a_forged_status(private, settings):
    cluster = private(controllers=["--resource-quota-sync-period=2s"])
    quota = cluster.create(resource_quota({"pods": "1"}))
    assert cluster.comes_to(quota, {"pods": "0"}, settings.timeout)
    cluster.client.patch(
        quota, {"status": {"hard": {"pods": "9"}, "used": {"pods": "7"}}}, "status"
    )
    assert cluster.comes_to(quota, {"pods": "0"}, settings.timeout)
    assert cluster.client.read(quota)["status"]["hard"] == {"pods": "1"}


def test_a_limited_resource_needs_a_quota_that_covers_it(private, settings, tmp_path):
    group = "apiserver.config.k8s.io/v1"
    limited = [{"resource": "pods", "matchContains": ["pods"]}]
    options = {
        "apiVersion": group,
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": limited,
    }
    plugins = [{"name": "ResourceQuota", "configuration": options}]
    config = tmp_path / "admission.json"
    config.write_text(
        json.dumps({"apiVersion": group, "kind": "AdmissionConfiguration", "plugins": plugins})
    )
    cluster = private(api_server=[f"--admission-control-config-file={config}"])

    def comes_to_answer(accepted):
        looks = Wait(cluster.client.transport, settings.timeout)
        return any(accepted(refusal_of(cluster.client, here(pod()))) for _ in looks)

    assert comes_to_answer(lambda refusal: "insufficient quota" in refusal)
    cluster.create(resource_quota({"pods": "1", "count/pods": "1"}))
    assert comes_to_answer(lambda refusal: not refusal)
