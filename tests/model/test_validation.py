import pytest

from pytest_quota.model.validation import problems

from .builders import (
    claim,
    container,
    demand,
    limit_range,
    pod,
    quota,
    rolling,
    rules,
    selector,
    workload,
)

RESOURCES = "spec.containers[0].resources"
SELECTOR = "spec.scopeSelector.matchExpressions"
ROLLING = "spec.strategy.rollingUpdate"
BOUND = {"phase": "Bound", "capacity": {"storage": "2Gi"}}


def faults(new, old=None, subresource="", release="1.34"):
    return sorted({reason.field for reason in problems(old, new, subresource, rules(release))})


@pytest.mark.parametrize(
    "manifest",
    [
        quota("pods=0 limits.a.io/gpu=1 requests.a.io/gpu=500m requests.cpu=2 limits.cpu=1"),
        quota("count/secrets=1", scopes=["BestEffort"]),
        quota("pods=1", scopes=["BestEffort"], scopeSelector=selector("NotBestEffort", "Exists")),
        limit_range(min="cpu=-1"),
        limit_range(min="cpu=1", defaultRequest="cpu=1", default="cpu=1000m", max="cpu=1"),
        limit_range("a.io/Thing", max="cpu=1"),
        pod("cpu=1 hugepages-2Mi=4Mi", "hugepages-2Mi=4Mi"),
        workload("Job", pod_spec={"activeDeadlineSeconds": 5}),
        workload("Deployment", strategy=rolling("1%", "0%")),
    ],
)
def test_surprising_but_valid(manifest):
    assert faults(manifest) == []


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (quota("storage=1"), "spec.hard[storage]"),
        (quota("limits.hugepages-2Mi=1"), "spec.hard[limits.hugepages-2Mi]"),
        (quota("cpu=-1"), "spec.hard[cpu]"),
        (quota("count/pods=1.5"), "spec.hard[count/pods]"),
        (quota("cpu=1", scopes=["BestEffort"]), "spec.scopes"),
        (quota("ephemeral-storage=1", scopes=["PriorityClass"]), "spec.scopes"),
        (quota("pods=1", scopes=["Terminating", "NotTerminating"]), "spec.scopes"),
        (quota("pods=1", scopeSelector=selector("Fast", "Exists")), f"{SELECTOR}.scopeName"),
        (quota("pods=1", scopeSelector=selector("BestEffort", "In", "a")), f"{SELECTOR}.operator"),
        (quota("pods=1", scopeSelector=selector("PriorityClass", "In")), f"{SELECTOR}.values"),
        (
            limit_range(default="cpu=100m", defaultRequest="cpu=120m"),
            "spec.limits[0].defaultRequest[cpu]",
        ),
        (limit_range("Pod", min="cpu=2", max="cpu=1"), "spec.limits[0].min[cpu]"),
        (limit_range("Pod", default="cpu=1"), "spec.limits[0].default"),
        (limit_range("Project"), "spec.limits[0].type"),
        (limit_range("PersistentVolumeClaim"), "spec.limits[0].limits"),
        (limit_range(maxLimitRequestRatio="cpu=0.9"), "spec.limits[0].maxLimitRequestRatio[cpu]"),
        (pod(containers=[]), "spec.containers"),
        (pod("cpu=2", "cpu=1"), f"{RESOURCES}.requests"),
        (pod("a.io/gpu=1"), f"{RESOURCES}.limits"),
        (pod(limits="a.io/gpu=500m"), f"{RESOURCES}.limits[a.io/gpu]"),
        (pod(limits="cpu=1 hugepages-2Mi=3Mi"), f"{RESOURCES}.limits[hugepages-2Mi]"),
        (pod(limits="hugepages-2Mi=2Mi"), RESOURCES),
        (pod("cpu=2", resources=demand("cpu=1")), "spec.resources.requests[cpu]"),
        (claim("0"), "spec.resources[storage]"),
        (workload("Deployment", replicas=-1), "spec.replicas"),
        (workload("Deployment", strategy=rolling(0, "0%")), f"{ROLLING}.maxUnavailable"),
        (workload("Deployment", strategy=rolling(1, "101%")), f"{ROLLING}.maxUnavailable"),
        (
            workload("DaemonSet", pod_spec={"activeDeadlineSeconds": 5}),
            "spec.template.spec.activeDeadlineSeconds",
        ),
    ],
)
def test_invalid_in_exactly_one_field(manifest, field):
    assert faults(manifest) == [field]


def test_the_attributes_class_scope_came_with_1_33():
    subject = quota("requests.storage=1Gi", scopes=["VolumeAttributesClass"])
    assert faults(subject, release="1.32") == ["spec.scopes"]
    assert faults(subject, release="1.33") == []


def test_scopes_are_immutable_but_their_selector_is_not():
    old = quota("pods=1")
    assert faults(quota("pods=1", scopes=["BestEffort"]), old) == ["spec.scopes"]
    assert faults(quota("pods=1", scopeSelector=selector("BestEffort", "Exists")), old) == []


@pytest.mark.parametrize(("seconds", "valid"), [(4, True), (5, True), (6, False), (None, False)])
def test_a_deadline_can_only_be_lowered(seconds, valid):
    found = faults(pod(activeDeadlineSeconds=seconds), pod(activeDeadlineSeconds=5))
    assert found == ([] if valid else ["spec.activeDeadlineSeconds"])


def test_resources_change_only_by_a_resize_that_keeps_the_quality_of_service():
    old = pod("cpu=1 memory=1Gi", "cpu=2 memory=1Gi")
    larger = pod("cpu=1500m memory=1Gi", "cpu=2 memory=1Gi")
    assert faults(larger, old) == ["spec"]
    assert faults(larger, old, "resize") == []
    assert faults(pod("cpu=2 memory=1Gi", "cpu=2 memory=1Gi"), old, "resize") == ["spec"]
    assert faults(pod("cpu=1 memory=1Gi", "cpu=2"), old, "resize") == [f"{RESOURCES}.limits"]


def test_an_ordinary_init_container_cannot_be_resized():
    old, new = (pod(initContainers=[container(f"cpu={n}", name="init")]) for n in (1, 2))
    assert faults(new, old, "resize") == ["spec"]


def test_only_a_bound_claim_changes_size_and_never_to_below_its_capacity():
    assert faults(claim("5Gi"), claim("4Gi")) == ["spec"]
    old, shrunk = claim("4Gi", status=BOUND), ["spec.resources.requests.storage"]
    assert faults(claim("3Gi"), old) == []
    assert faults(claim("3Gi"), old, release="1.31") == shrunk
    assert faults(claim("2Gi"), old) == shrunk
