from pytest_quota.model.admission import predict_create
from pytest_quota.model.manifest import merged

from .builders import (
    amounts,
    claim,
    container,
    create,
    demand,
    ledger,
    pod,
    quota,
    said,
    service,
    stored,
    thing,
    update,
    used,
)


def test_a_quota_admits_up_to_its_limit_and_names_only_the_exceeded_keys():
    books = ledger(quota("pods=5 requests.cpu=1 requests.memory=1Gi"))
    assert create(books, pod("cpu=600m memory=1Mi", name="a")) == "admitted"
    assert create(books, pod("cpu=401m memory=1Mi", name="b")) == (
        "403 exceeded quota: q, requested: requests.cpu=401m, used: requests.cpu=600m, "
        "limited: requests.cpu=1"
    )
    assert create(books, pod("cpu=400m memory=1Mi", name="b")) == "admitted"
    assert used(books) == amounts("pods=2 requests.cpu=1 requests.memory=2Mi")


def test_a_key_that_is_over_its_limit_does_not_refuse_what_costs_nothing_there():
    books = ledger(pod("cpu=2", name="old"), quota("cpu=1"))
    assert create(books, pod("cpu=0")) == "admitted"


def test_every_container_must_specify_each_cpu_and_memory_key():
    books = ledger(quota("limits.cpu=1 memory=1Gi ephemeral-storage=1Gi"))
    subject = pod("cpu=1 memory=0", initContainers=[container(name="a-init")])
    assert create(books, subject) == (
        "403 failed quota: q: must specify limits.cpu for: a-init,app; memory for: a-init"
    )


def test_any_pod_level_value_lifts_that_obligation():
    subject = pod(resources=demand("memory=1Mi"))
    assert create(ledger(quota("limits.cpu=1")), subject) == "admitted"
    assert "must specify" in create(ledger(quota("limits.cpu=1"), release="1.33"), subject)


def test_a_quota_demands_nothing_of_a_pod_outside_its_scope():
    assert create(ledger(quota("cpu=1", scopes=["Terminating"])), pod()) == "admitted"


def test_either_full_quota_may_be_named_but_must_specify_comes_first():
    books = ledger(quota("pods=0", "a"), quota("pods=0", "b"))
    assert [said(v).split(",")[0][-1] for v in predict_create(books, pod())] == ["a", "b"]
    books.put(quota("cpu=1", "c"))
    assert create(books, pod()) == "403 failed quota: c: must specify cpu for: app"


def test_validation_comes_before_quota_and_decoding_before_both():
    books = ledger(quota("pods=0"))
    assert create(books, pod("cpu=2", "cpu=1")).startswith("422")
    assert create(books, pod("cpu=2 memory=1K", "cpu=1")) == "400 unable to parse quantity's suffix"


def test_a_created_object_does_not_keep_the_status_that_it_was_sent_with():
    books = ledger(quota("pods=1"))
    create(books, pod(status={"phase": "Succeeded"}))
    assert used(books) == {"pods": "1"}


def test_an_update_is_judged_by_its_increase():
    books = ledger(quota("services.nodeports=3"), service("NodePort", 2))
    assert "requested: services.nodeports=2," in update(books, service("NodePort", 4))
    assert update(books, service("NodePort", 3)) == "admitted"


def test_a_resize_is_judged_by_its_increase():
    books = ledger(quota("cpu=1"))
    create(books, pod("cpu=600m"))
    assert "requested: cpu=500m," in update(books, pod("cpu=1100m"), "resize")
    assert update(books, pod("cpu=1"), "resize") == "admitted"
    assert used(books) == {"cpu": "1"}


def test_a_claim_grows_only_if_its_class_allows_it():
    def grown(allowed):
        gold = thing("StorageClass", "gold", "storage.k8s.io/v1", allowVolumeExpansion=allowed)
        old = claim("1Gi", status={"phase": "Bound"}, storageClassName="gold")
        return update(ledger(old, classes=[gold]), claim("2Gi", storageClassName="gold"))

    assert grown(True) == "admitted"
    assert grown(False).startswith("403 only dynamically provisioned pvc can be resized")


def test_default_classes_are_written_in_before_quota_looks():
    priority = thing("PriorityClass", "usual", "scheduling.k8s.io/v1", globalDefault=True)
    mark = {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}
    storage = merged(thing("StorageClass", "gold", "storage.k8s.io/v1"), mark)
    books = ledger(classes=[priority, storage])
    assert stored(books, pod())["spec"]["priorityClassName"] == "usual"
    assert stored(books, claim("1Gi"))["spec"]["storageClassName"] == "gold"
    assert stored(books, claim("1Gi", storageClassName=""))["spec"]["storageClassName"] == ""


def test_a_pod_needs_its_classes_and_takes_its_overhead_from_one():
    runtime = thing("RuntimeClass", "vm", "node.k8s.io/v1", overhead={"podFixed": {"cpu": "1"}})
    books = ledger(classes=[runtime])
    assert stored(books, pod(runtimeClassName="vm"))["spec"]["overhead"] == {"cpu": "1"}
    assert "doesn't match" in create(books, pod(runtimeClassName="vm", overhead={"cpu": "2"}))
    assert create(books, pod(priorityClassName="x")) == "403 no PriorityClass with name x was found"
