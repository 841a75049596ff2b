from pytest_quota.model.manifest import merged
from pytest_quota.model.request import Update
from pytest_quota.model.step import step

from .builders import (
    after_create,
    amounts,
    claim,
    container,
    create,
    demand,
    pod,
    quota,
    said,
    service,
    state_of,
    stored,
    thing,
    update,
    used,
    verdicts_on,
)


def test_a_quota_admits_up_to_its_limit_and_names_only_the_exceeded_keys():
    state = state_of(quota("pods=5 requests.cpu=1 requests.memory=1Gi"))
    state = after_create(state, pod("cpu=600m memory=1Mi", name="a"))
    assert create(state, pod("cpu=401m memory=1Mi", name="b")) == (
        "403 exceeded quota: q, requested: requests.cpu=401m, used: requests.cpu=600m, "
        "limited: requests.cpu=1"
    )
    state = after_create(state, pod("cpu=400m memory=1Mi", name="b"))
    assert used(state) == amounts("pods=2 requests.cpu=1 requests.memory=2Mi")


def test_a_key_that_is_over_its_limit_does_not_refuse_what_costs_nothing_there():
    state = state_of(pod("cpu=2", name="old"), quota("cpu=1"))
    assert create(state, pod("cpu=0")) == "admitted"


def test_every_container_must_specify_each_cpu_and_memory_key():
    state = state_of(quota("limits.cpu=1 memory=1Gi ephemeral-storage=1Gi"))
    subject = pod("cpu=1 memory=0", initContainers=[container(name="a-init")])
    assert create(state, subject) == (
        "403 failed quota: q: must specify limits.cpu for: a-init,app; memory for: a-init"
    )


def test_any_pod_level_value_lifts_that_obligation():
    subject = pod(resources=demand("memory=1Mi"))
    assert create(state_of(quota("limits.cpu=1")), subject) == "admitted"
    assert "must specify" in create(state_of(quota("limits.cpu=1"), release="1.33"), subject)


def test_a_quota_demands_nothing_of_a_pod_outside_its_scope():
    assert create(state_of(quota("cpu=1", scopes=["Terminating"])), pod()) == "admitted"


def test_either_full_quota_may_be_named_but_must_specify_comes_first():
    state = state_of(quota("pods=0", "a"), quota("pods=0", "b"))
    assert [said(v).split(",")[0][-1] for v in verdicts_on(state, pod())] == ["a", "b"]
    state = state.put(quota("cpu=1", "c"))
    assert create(state, pod()) == "403 failed quota: c: must specify cpu for: app"


def test_validation_comes_before_quota_and_decoding_before_both():
    state = state_of(quota("pods=0"))
    assert create(state, pod("cpu=2", "cpu=1")).startswith("422")
    assert create(state, pod("cpu=2 memory=1K", "cpu=1")) == "400 unable to parse quantity's suffix"


def test_a_created_object_does_not_keep_the_status_that_it_was_sent_with():
    state = state_of(quota("pods=1"))
    state = after_create(state, pod(status={"phase": "Succeeded"}))
    assert used(state) == {"pods": "1"}


def test_an_update_is_judged_by_its_increase():
    state = state_of(quota("services.nodeports=3"), service("NodePort", 2))
    assert "requested: services.nodeports=2," in update(state, service("NodePort", 4))
    assert update(state, service("NodePort", 3)) == "admitted"


def test_a_resize_is_judged_by_its_increase():
    state = state_of(quota("cpu=1"))
    state = after_create(state, pod("cpu=600m"))
    assert "requested: cpu=500m," in update(state, pod("cpu=1100m"), "resize")
    [(_, state)] = step(state, Update(pod("cpu=1"), "resize"))
    assert used(state) == {"cpu": "1"}


def test_a_claim_grows_only_if_its_class_allows_it():
    def grown(allowed):
        gold = thing("StorageClass", "gold", "storage.k8s.io/v1", allowVolumeExpansion=allowed)
        old = claim("1Gi", status={"phase": "Bound"}, storageClassName="gold")
        return update(state_of(old, classes=[gold]), claim("2Gi", storageClassName="gold"))

    assert grown(True) == "admitted"
    assert grown(False).startswith("403 only dynamically provisioned pvc can be resized")


def test_default_classes_are_written_in_before_quota_looks():
    priority = thing("PriorityClass", "usual", "scheduling.k8s.io/v1", globalDefault=True)
    mark = {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}
    storage = merged(thing("StorageClass", "gold", "storage.k8s.io/v1"), mark)
    state = state_of(classes=[priority, storage])
    assert stored(state, pod())["spec"]["priorityClassName"] == "usual"
    assert stored(state, claim("1Gi"))["spec"]["storageClassName"] == "gold"
    assert stored(state, claim("1Gi", storageClassName=""))["spec"]["storageClassName"] == ""


def test_a_pod_needs_its_classes_and_takes_its_overhead_from_one():
    runtime = thing("RuntimeClass", "vm", "node.k8s.io/v1", overhead={"podFixed": {"cpu": "1"}})
    state = state_of(classes=[runtime])
    assert stored(state, pod(runtimeClassName="vm"))["spec"]["overhead"] == {"cpu": "1"}
    assert "doesn't match" in create(state, pod(runtimeClassName="vm", overhead={"cpu": "2"}))
    assert create(state, pod(priorityClassName="x")) == "403 no PriorityClass with name x was found"
