"""The controller mends a wrong status unaided, also beside what it cannot count.

Everywhere else the harness forces the recount that it needs, and so would never miss this one.
"""

import socket
from functools import cache
from statistics import median
from time import monotonic

import pytest

from pytest_quota.manifests import (
    custom_resource_definition,
    manifest,
    pod,
    ports,
    resource_quota,
    scope,
    secret,
    service,
    volume_claim,
)
from pytest_quota.model.kinds import Kind, Kinds

from ..support import absent_node, cpu, hard
from . import PRIVATE
from .plane import answer_to

pytestmark = [pytest.mark.quota_profile("core"), *PRIVATE]

RESYNC = 1  # seconds
UNLISTABLE = "replicationcontrollers"
"""The controller always tries to count this kind. It fails, once the kind is not served."""
WIDGET = Kind("example.com/v1", "Widget", "widgets")
API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService", "apiservices", False)
_ABSENT_API = {
    "group": "absent.pytest-quota.io",
    "version": "v1",
    "service": {"namespace": "default", "name": "absent"},
    "groupPriorityMinimum": 1,
    "versionPriority": 1,
}

# An object that costs 1 of a key, and the quota's scopes.
QUOTAS = {
    "pods": (pod(), ()),
    "requests.cpu": (pod(requests=cpu("1")), ("NotTerminating",)),
    "services": (service(), ()),
    "requests.storage": (volume_claim("1"), ()),
    "secrets": (secret(), ()),
    "count/widgets.example.com": (manifest(WIDGET.api_version, WIDGET.name), ()),
}
FORGERIES = {
    "too-high": lambda key: {"used": {key: "2"}},
    "full": lambda key: {"used": {key: "3"}},
    "past-the-limit": lambda key: {"used": {key: "7"}},
    "too-low": lambda key: {"used": {key: "0"}},
    "no-usage": lambda key: {"used": None},
    "other-limit": lambda key: {"hard": {key: "9"}},
    "other-key": lambda key: {"used": {"configmaps": "1"}},
    "no-status": lambda key: {"hard": None, "used": None},
}


def populated(namespace):
    for written, _ in QUOTAS.values():
        if written is not QUOTAS["pods"][0]:  # the other pod counts for both
            namespace.create(written)
    return namespace


@pytest.fixture(scope="module")
def restart():
    """With a short resync, an API that does not answer discovery, and a kind that is not served."""

    @cache
    def restart(plane):
        client = plane.client
        client.apply(custom_resource_definition(WIDGET))
        client.kinds = Kinds([*client.kinds, WIDGET, API_SERVICE])
        namespace = plane.namespace()
        quota = namespace.quota({"pods": "3"})
        doomed = namespace.create(pod())
        plane.stop_controllers()
        name = f"v1.{_ABSENT_API['group']}"
        absent = client.apply(
            manifest(API_SERVICE.api_version, "APIService", name, spec=_ABSENT_API)
        )
        assert plane.comes_true(lambda: client.read(absent)["status"])
        client.delete(doomed)
        new = namespace.create(resource_quota({"secrets": "1"}))
        plane.restart(f"{RESYNC}s", f"--runtime-config=/v1/{UNLISTABLE}=false")
        return namespace, quota, new

    return restart


@pytest.fixture
def plane(_shared_plane, settings, restart):
    restart(plane := _shared_plane(settings))
    return plane


def test_what_happened_while_the_controller_was_away_is_counted(plane, restart):
    namespace, released, new = restart(plane)
    assert plane.comes_true(lambda: namespace.used(released) == {"pods": "0"})
    assert plane.comes_true(lambda: namespace.used(new) == {"secrets": "0"})


def test_the_resync_mends_any_status_each_time(plane, budget):
    namespaces = [populated(plane.namespace()) for _ in range(2)]
    quotas = [
        (namespace, namespace.create(resource_quota({key: "3"}, *QUOTAS[key][1])), key, forgery)
        for namespace, keys in zip(namespaces, (list(QUOTAS)[:3], list(QUOTAS)[3:]), strict=True)
        for key in keys
        for forgery in (FORGERIES if key == "pods" else ("too-high", "too-low"))
    ]

    def wrong():
        listed = [each for place in namespaces for each in place.all(resource_quota({}))]
        live = {each["metadata"]["uid"]: each["status"] for each in listed}
        return {
            (key, forgery): status
            for _, quota, key, forgery in quotas
            if (status := live[quota["metadata"]["uid"]])
            != {"hard": {key: "3"}, "used": {key: "1"}}
        }

    assert plane.comes_true(lambda: not wrong()), f"these were never counted right: {wrong()}"
    took = []
    for _ in range(3):
        for namespace, quota, key, forgery in quotas:
            namespace.write_status(quota, **FORGERIES[forgery](key))
        started = monotonic()
        assert plane.comes_true(lambda: not wrong()), f"no resync mended these: {wrong()}"
        took.append(monotonic() - started)
    assert median(took) <= RESYNC + 2 * budget, f"a resync of {RESYNC} s took {took}"


def test_the_resync_mends_what_no_event_prompts(plane):
    """These are the known defects that last until a recount."""
    namespace = plane.namespace()
    quota = namespace.quota({"pods": "9", "secrets": "9", "services.nodeports": "9"})
    scoped = namespace.create(resource_quota({"pods": "9"}, selector=[scope("Terminating")]))
    namespace.create(pod())
    plane.client.delete(namespace.create(pod(nodeName=absent_node())), grace_seconds=1)
    plane.client.patch(namespace.create(service("NodePort", 3)), {"spec": {"ports": ports(1)}})
    namespace.create(secret("twice"))
    assert "already exists" in answer_to(lambda: namespace.create(secret("twice")))
    plane.client.patch(
        scoped, {"spec": {"scopeSelector": {"matchExpressions": [scope("NotTerminating")]}}}
    )

    def figures():
        return namespace.used(quota) | {"scoped": namespace.used(scoped).get("pods")}

    right = dict.fromkeys(("pods", "secrets", "services.nodeports", "scoped"), "1")
    assert plane.comes_true(lambda: figures() == right), f"no resync mended {figures()}"


def test_the_resync_recounts_a_quota_that_nobody_has_touched(plane):
    namespace = plane.namespace()
    quota, witness = namespace.quota({"services.nodeports": "9"}), namespace.quota({"pods": "9"})
    stored = namespace.create(service("NodePort", 3))
    for _ in range(3):  # so many resyncs pass
        namespace.write_status(witness, used={"pods": "1"})
        assert plane.comes_true(lambda: namespace.used(witness) == {"pods": "0"})
    plane.client.patch(stored, {"spec": {"ports": ports(1)}})  # which prompts no recount
    mended = plane.comes_true(lambda: namespace.used(quota) == {"services.nodeports": "1"})
    assert mended, f"no resync mended {namespace.used(quota)}"


@pytest.mark.parametrize(
    "key", ["count/things.absent.pytest-quota.io", "count/nothing.example.com"]
)
def test_a_quota_works_beside_a_kind_that_is_not_served(plane, key):
    namespace = plane.namespace()
    quota = namespace.create(resource_quota({"pods": "1", key: "1"}))

    def comes_to(pods):
        return plane.comes_true(lambda: namespace.used(quota) == {"pods": pods})

    assert comes_to("0"), f"the quota was never counted: {namespace.status(quota)}"
    plane.admission.sync_quotas()
    stored = namespace.create(pod())
    assert comes_to("1")
    plane.client.delete(stored)
    assert comes_to("0"), "the pod was never released"


def test_a_count_that_fails_holds_up_no_other_figure(plane):
    namespace = plane.namespace()
    doomed = namespace.create(pod())
    broken = namespace.create(resource_quota({"pods": "5", UNLISTABLE: "5"}))
    sound = namespace.quota({"pods": "5"})

    def expect(quota, part, figures):
        shown = plane.comes_true(lambda: namespace.status(quota).get(part) == figures)
        assert shown, f"{part} should be {figures}, but the status is {namespace.status(quota)}"

    expect(broken, "used", {"pods": "1"})
    plane.client.patch(broken, hard({"pods": "6"}))
    expect(broken, "hard", {"pods": "6", UNLISTABLE: "5"})
    namespace.write_status(broken, used={UNLISTABLE: "2"})  # as if from an earlier count
    plane.client.delete(doomed)
    expect(broken, "used", {"pods": "0", UNLISTABLE: "2"})
    expect(sound, "used", {"pods": "0"})


@pytest.mark.slow
def test_a_new_kind_is_found_beside_one_that_cannot_be_listed(plane):
    """The controller looks for new kinds every 30 s, and waits as long again for their lists."""
    client, namespace = plane.client, plane.namespace()
    broken, sound = (
        Kind("later.example.com/v1", kind, f"{kind.lower()}s") for kind in ("Bad", "Good")
    )
    client.kinds = Kinds([*client.kinds, broken])
    definition = client.create(custom_resource_definition(broken))
    written = manifest(broken.api_version, broken.name)
    assert plane.comes_true(lambda: answer_to(lambda: namespace.create(written)) == "admitted")
    (first,) = definition["spec"]["versions"]
    with socket.socket() as deaf:  # bound but not listening, so conversion to v2 fails at once
        deaf.bind(("127.0.0.1", 0))
        config = {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}"}
        webhook = {"clientConfig": config, "conversionReviewVersions": ["v1"]}
        versions = [first | {"storage": False}, first | {"name": "v2"}]
        conversion = {"strategy": "Webhook", "webhook": webhook}
        client.patch(definition, {"spec": {"versions": versions, "conversion": conversion}})
        client.create(custom_resource_definition(sound))
        quota = namespace.create(resource_quota({sound.count_keys[0]: "1"}))
        is_counted = plane.comes_true(lambda: namespace.used(quota), 90 + plane.timeout)
    client.patch(definition, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    assert is_counted, f"a quota on the new kind was never counted: {namespace.status(quota)}"
