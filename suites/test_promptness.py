"""Each sort of change reaches a quota's status, and admission, within a budget.

The median of five tries counts, so that one slow moment, a pause or a restart fails nothing.
"""

import pytest

from pytest_quota.errors import Category, Disagreement
from pytest_quota.manifests import (
    config_map,
    device_claim,
    limit_range,
    manifest,
    pod,
    resized,
    resource_quota,
    secret,
    service,
    volume_claim,
    with_finalizer,
    workload,
)

from .support import absent_node, cpu, hard, set_status

pytestmark = pytest.mark.quota_profile("core")


@pytest.fixture
def assert_typically_prompt(record, budget):
    """`attempt` makes one change, and may return its delay. By default it is the last step's."""

    def check(what, attempt, tries=5, most_late=2):
        took, late = [], 0
        while late <= most_late and len(took) - late < tries - most_late:
            delay = attempt(len(took))
            took.append(delay if isinstance(delay, float) else record.steps[-1].latency)
            late += took[-1] > budget
        if late > most_late:
            figures = ", ".join(f"{each:.2f}" for each in took)
            raise Disagreement(
                Category.SLOW, f"{what} is late: it took {figures} s; the budget is {budget:g} s"
            )

    return check


@pytest.mark.parametrize(
    "quota",
    [
        resource_quota({"pods": "9", "requests.cpu": "9"}),
        resource_quota({"pods": "9"}, "NotTerminating"),
        resource_quota({"services": "9", "requests.storage": "9"}),
        resource_quota({"count/replicasets.apps": "9"}),
    ],
    ids=["compute", "scoped", "services-and-storage", "counts"],
)
def test_a_new_quota_is_counted_promptly(quota_namespace, assert_typically_prompt, quota):
    quota_namespace.create(pod(requests=cpu("1")))
    assert_typically_prompt("a first count", lambda _: quota_namespace.create(quota))


KEYS = ("services", "secrets", "configmaps", "requests.cpu", "requests.storage")
EDITS = {
    "raised": lambda n: {"pods": 10 + n},
    "lowered": lambda n: {"pods": 8 - n},
    "key-added": lambda n: {KEYS[n]: "99"},
    "key-removed": lambda n: {KEYS[n]: None},
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_shows_promptly(quota_namespace, assert_typically_prompt, edit):
    others = dict.fromkeys(KEYS, "99") if edit == "key-removed" else {}
    quota = quota_namespace.create(resource_quota({"pods": "9"} | others))
    assert_typically_prompt(
        "an edit of spec.hard", lambda n: quota_namespace.patch(quota, hard(EDITS[edit](n)))
    )


def delete(namespace, stored):
    namespace.delete(stored)


def evict(namespace, stored):
    namespace.delete(stored, via="eviction")


def finalize(namespace, stored):
    namespace.delete(stored)
    namespace.patch(stored, {"metadata": {"finalizers": None}})


def stop_gracefully(namespace, stored):
    namespace.delete(stored, grace_seconds=600)
    namespace.delete(stored, grace_seconds=0)


def ending(phase):
    return lambda namespace, stored: set_status(namespace, stored, phase=phase)


def patching(**spec):
    return lambda namespace, stored: namespace.patch(stored, {"spec": spec})


def shrink(namespace, stored):
    """The release is due once the node reports the smaller size."""

    def report(amount):
        (container,) = stored["spec"]["containers"]
        status = {key: container[key] for key in ("name", "image")}
        status["resources"] = {"requests": cpu(amount)}
        set_status(namespace, stored, containerStatuses=[status])

    report("20m")
    namespace.patch(stored, resized(stored, "app-0", cpu("10m")), subresource="resize")
    report("10m")


def deallocate(namespace, stored):
    for size in ("3Mi", "1Mi"):
        set_status(namespace, stored, allocatedResources={"storage": size})


def release(key, written, how=delete, *needs, scopes=()):
    quota = resource_quota({key: "1G"}, *scopes)
    return quota, written, how, pytest.mark.quota_needs(*needs)


_DEVICE = device_claim({"exactly": {"deviceClassName": "nobody"}})
RELEASES = {
    "pod": release("pods", pod()),
    "scoped-pod": release("pods", pod(), scopes=["NotTerminating"]),
    "evicted-pod": release("pods", pod(), evict),
    "finalized-pod": release("pods", with_finalizer(pod()), finalize),
    "stopped-pod": release("pods", pod(nodeName=absent_node()), stop_gracefully),
    "succeeded-pod": release("pods", pod(), ending("Succeeded")),
    "failed-pod": release("requests.cpu", pod(requests=cpu("20m")), ending("Failed")),
    "pod-leaving-a-scope": release(
        "pods", pod(), patching(activeDeadlineSeconds=3600), scopes=["NotTerminating"]
    ),
    "shrunk-pod": release("cpu", pod(requests=cpu("20m")), shrink, "resize-subresource"),
    "service": release("services", service()),
    "node-port": release("services.nodeports", service("NodePort"), patching(type="ClusterIP")),
    "claim": release("requests.storage", volume_claim("1Mi")),
    "allocation": release(
        "requests.storage", volume_claim("1Mi"), deallocate, "expansion-recovery"
    ),
    "device-claim": release(
        "count/resourceclaims.resource.k8s.io", _DEVICE, delete, "device-claims"
    ),
    "config-map": release("configmaps", config_map()),
    "secret": release("secrets", secret()),
    "quota": release("resourcequotas", resource_quota({"services": "9"})),
    "replica-set": release("count/replicasets.apps", workload("ReplicaSet", replicas=0)),
}


@pytest.mark.parametrize(
    ("quota", "written", "how"),
    [pytest.param(*case, marks=mark, id=label) for label, (*case, mark) in RELEASES.items()],
)
def test_a_release_shows_promptly(quota_namespace, assert_typically_prompt, quota, written, how):
    quota_namespace.create(quota)
    assert_typically_prompt(
        "a release", lambda _: how(quota_namespace, quota_namespace.create(written))
    )


@pytest.mark.quota_profile("extended")
@pytest.mark.quota_needs("custom-resources")
def test_a_custom_resource_is_released_promptly(quota_namespace, assert_typically_prompt):
    api_version, kind, key = quota_namespace.define()
    quota_namespace.create(resource_quota({key: "9"}))
    assert_typically_prompt(
        "a release",
        lambda _: quota_namespace.delete(quota_namespace.create(manifest(api_version, kind))),
    )


def test_a_release_reaches_many_quotas_promptly(quota_namespace, assert_typically_prompt):
    for _ in range(8):
        quota_namespace.create(resource_quota({"pods": "9"}))
    assert_typically_prompt(
        "a release", lambda _: quota_namespace.delete(quota_namespace.create(pod()))
    )


def test_a_burst_of_releases_shows_promptly(quota_namespace, assert_typically_prompt):
    quota_namespace.create(resource_quota({"pods": "99"}))
    assert_typically_prompt(
        "a burst of releases",
        lambda _: quota_namespace.race(deletes=quota_namespace.race([pod()] * 12)),
    )


@pytest.mark.parametrize("change", ["release", "edit"])
def test_a_long_series_stays_prompt(quota_namespace, assert_typically_prompt, change):
    """A median would miss a delay that grows with each change, or that hits one in four."""
    quota = quota_namespace.create(resource_quota({"pods": "9"}))
    attempts = {
        "release": lambda _: quota_namespace.delete(quota_namespace.create(pod())),
        "edit": lambda n: quota_namespace.patch(quota, hard({"pods": 10 + n})),
    }
    assert_typically_prompt(f"many a {change}", attempts[change], tries=24, most_late=3)


@pytest.mark.parametrize(
    ("policy", "edit"),
    [
        (resource_quota({"pods": "9"}), lambda n: hard({"pods": 10 + n})),
        pytest.param(
            limit_range(max=cpu("1")),
            lambda n: {"spec": limit_range(max=cpu(2 + n))["spec"]},
            marks=pytest.mark.quota_profile("limit-range"),
        ),
    ],
    ids=["quota", "limit-range"],
)
def test_admission_sees_an_edit_promptly(
    quota_namespace, assert_typically_prompt, record, policy, edit
):
    stored = quota_namespace.create(policy)

    def attempt(number):
        quota_namespace.patch(stored, edit(number))
        quota_namespace.create(pod(), dry_run=True)  # which first waits for admission's cache
        return float(record.admission_waits[stored["kind"]][-1])

    assert_typically_prompt(f"admission's view of a {stored['kind']}", attempt)
