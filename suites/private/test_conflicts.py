"""Another writer gets in between the read of a quota and the write of its status.

A race meets that by chance. Here a webhook holds the write up until the other writer is done.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from threading import Event, Semaphore
from time import monotonic

import pytest

from pytest_quota.manifests import config_map, pod, service

from ..support import cpu, hard
from . import PRIVATE
from .plane import answer_to

pytestmark = [pytest.mark.quota_profile("core"), *PRIVATE]

ADMISSION = "system:apiserver"
CONTROLLER = "system:serviceaccount:kube-system:resourcequota-controller"
FAILURE = object()
"""In place of another writer: the write of the status fails."""


def post(namespace):
    return partial(namespace.client.post, namespace.placed(pod(requests=cpu("1"))))


def apply(namespace):
    return partial(namespace.client.apply, namespace.placed(pod(requests=cpu("1"))))


def put(namespace):
    return partial(namespace.client.put, namespace.placed(service("NodePort")))


def patch(namespace):
    """The Service keeps its type, so this prompts no recount."""
    stored = namespace.create(service("LoadBalancer", allocateLoadBalancerNodePorts=False))
    edit = {"spec": {"allocateLoadBalancerNodePorts": True}}
    namespace.client.await_cached(stored)  # or the server may try the edit twice
    return partial(namespace.client.patch, stored, edit, once=True)


# Each prepares a request that costs 1 of its key.
REQUESTS = {
    "post": (post, "requests.cpu"),
    "apply": (apply, "pods"),
    "put": (put, "services"),
    "patch": (patch, "services.nodeports"),
}


@pytest.fixture
def namespace(plane):
    return plane.namespace(intercepted=True)


@pytest.fixture(params=REQUESTS)
def write(request, namespace):
    """A request that is ready to be sent, and its key."""
    prepare, key = REQUESTS[request.param]
    return prepare(namespace), key


def interpose(namespace, writer, others):
    """Before each of this writer's next writes of a status, call one of `others` with the quota.

    Gives those that are still to come. Admission's cache has each change before the write goes on.
    """
    others = list(others)

    def allows(request):
        if (
            request["userInfo"]["username"] != writer
            or not request.get("subResource")
            or not others
        ):
            return True
        if (other := others.pop(0)) is FAILURE:
            return False
        other(request["oldObject"])
        namespace.plane.admission.sync_quotas()
        return True

    namespace.intercept(allows)
    return others


def relabelling(namespace):
    def relabel(quota):
        labels = {"edit": quota["metadata"]["resourceVersion"]}
        namespace.client.patch(quota, {"metadata": {"labels": labels}})

    return relabel


def using(namespace, key, amount):
    """What another API server's admission would write."""
    return lambda quota: namespace.write_status(quota, used={key: str(amount)})


@pytest.mark.parametrize("conflicts", [1, 3])
def test_a_few_conflicts_do_not_reach_the_client(namespace, write, conflicts):
    send, key = write
    quota = namespace.quota({key: "1"})
    to_come = interpose(namespace, ADMISSION, [relabelling(namespace)] * conflicts)
    assert (answer_to(send), namespace.used(quota), to_come) == ("admitted", {key: "1"}, [])


@pytest.mark.parametrize("earlier", [0, 2], ids=["at-once", "after-conflicts"])
@pytest.mark.parametrize(
    ("taken", "answer"), [(2, "admitted"), (3, "refused")], ids=["room-left", "room-used-up"]
)
def test_another_writers_charge_counts(namespace, write, earlier, taken, answer):
    send, key = write
    quota = namespace.quota({key: "3"})
    others = [*[relabelling(namespace)] * earlier, using(namespace, key, taken)]
    interpose(namespace, ADMISSION, others)
    assert (answer_to(send), namespace.used(quota)) == (answer, {key: "3"})


def test_a_release_in_between_is_kept(namespace, write):
    send, key = write
    quota = namespace.quota({key: "9"})
    using(namespace, key, 5)(quota)
    namespace.plane.admission.sync_quotas()
    interpose(namespace, ADMISSION, [using(namespace, key, 2)])
    assert (answer_to(send), namespace.used(quota)) == ("admitted", {key: "3"})


@pytest.mark.parametrize("edit", ["lowered", "added"])
def test_a_limit_that_changes_in_between_counts(namespace, edit):
    key = {"lowered": "pods", "added": "requests.cpu"}[edit]

    def limit(quota):
        namespace.client.patch(quota, hard({key: "0"}))
        namespace.plane.comes_true(lambda: namespace.status(quota)["hard"].get(key) == "0")

    quota = namespace.quota({"pods": "5"})
    interpose(namespace, ADMISSION, [limit])
    assert answer_to(post(namespace)) == "refused"
    assert namespace.status(quota)["hard"][key] == namespace.used(quota)["pods"] == "0"


def test_a_quota_that_is_deleted_in_between_refuses_nothing(namespace):
    namespace.quota({"pods": "1"})
    to_come = interpose(namespace, ADMISSION, [namespace.client.delete])
    assert (answer_to(post(namespace)), to_come) == ("admitted", [])


@pytest.mark.parametrize("met", ["x--", "-x-", "--x", "xxx", "x-xx"])
def test_each_of_several_quotas_is_charged_once(namespace, met):
    """Each x is a write that meets a conflict."""
    quotas = [namespace.quota({"pods": "5"}) for _ in range(3)]
    others = {"x": relabelling(namespace), "-": lambda _: None}
    interpose(namespace, ADMISSION, map(others.get, met))
    assert answer_to(post(namespace)) == "admitted"
    assert [namespace.used(quota) for quota in quotas] == [{"pods": "1"}] * 3


@pytest.mark.parametrize("position", [0, 1], ids=["first", "second"])
def test_either_of_two_quotas_can_fill_up_in_between(namespace, position):
    for _ in range(2):
        namespace.quota({"pods": "1"})
    interpose(namespace, ADMISSION, [*[lambda _: None] * position, using(namespace, "pods", 1)])
    assert answer_to(post(namespace)) == "refused"


@pytest.mark.parametrize("trouble", ["conflicts", "failures"])
def test_a_write_that_cannot_be_charged_is_not_stored(namespace, trouble):
    quota = namespace.quota({"pods": "5"})
    other = relabelling(namespace) if trouble == "conflicts" else FAILURE
    interpose(namespace, ADMISSION, [other] * 20)
    assert answer_to(post(namespace)) != "refused"
    assert namespace.used(quota) == {"pods": str(len(namespace.all(pod())))}


def test_one_failed_charge_does_not_reach_the_client(namespace):
    quota = namespace.quota({"pods": "1"})
    interpose(namespace, ADMISSION, [FAILURE])
    assert (answer_to(post(namespace)), namespace.used(quota)) == ("admitted", {"pods": "1"})


@pytest.mark.parametrize("taken", [0, 2, 5])
def test_a_batch_shares_the_room_that_is_left(plane, namespace, taken):
    """Requests that arrive while admission writes are judged together, and charged in one write."""
    quota, held, arrived = namespace.quota({"pods": "6"}), Event(), Semaphore(0)
    sends = [partial(post(namespace), dry_run=each == "d") for each in "cdccdcc"]

    def gather(_):
        held.set()
        for _ in range(1 + len(sends)):
            arrived.acquire(timeout=plane.timeout)

    def allows(request):
        if request["kind"]["kind"] == "Pod":
            arrived.release()
        return interposed(request)

    other = using(namespace, "pods", 1 + taken) if taken else relabelling(namespace)
    interpose(namespace, ADMISSION, [gather, other])
    interposed = plane.hooks[namespace.name]
    namespace.intercept(allows)
    with ThreadPoolExecutor(1 + len(sends)) as pool:
        first = pool.submit(answer_to, post(namespace))
        held.wait(plane.timeout)
        answers = {*pool.map(answer_to, sends), first.result()}
    assert answers <= {"admitted", "refused"}
    assert (len(namespace.all(pod())), namespace.used(quota)) == (6 - taken, {"pods": "6"})


@pytest.mark.parametrize(("namespaces", "clients"), [(1, 1), (1, 8), (4, 1)])
def test_clients_of_one_server_get_nothing_but_verdicts(plane, namespaces, clients):
    """Nobody else writes to these quotas, so there is no reason for a conflict or an error."""
    places, room, tries = [plane.namespace() for _ in range(namespaces)], 20, 30
    for place in places:
        assert plane.comes_true(partial(place.all, config_map()))  # the cluster's own
        place.quota({"configmaps": str(1 + room)})
    writes = [place.placed(config_map()) for _ in range(tries) for place in places]
    with ThreadPoolExecutor(namespaces * clients) as pool:
        answers = Counter(pool.map(answer_to, (partial(plane.client.post, w) for w in writes)))
    assert answers.keys() == {"admitted", "refused"}, answers


@pytest.mark.parametrize("trouble", ["conflicts", "failures"])
@pytest.mark.parametrize("cause", ["release", "edit"])
def test_the_controller_soon_tries_again(plane, namespace, budget, cause, trouble):
    quota, took = namespace.quota({"pods": "9"}), []
    for limit in "678":
        stored = post(namespace)()
        other = relabelling(namespace) if trouble == "conflicts" else FAILURE
        interpose(namespace, CONTROLLER, [other] * 2)
        if cause == "release":
            namespace.client.delete(stored)
            wanted = "used", {"pods": "0"}
        else:
            namespace.client.patch(quota, hard({"pods": limit}))
            wanted = "hard", {"pods": limit}
        started = monotonic()
        followed = plane.comes_true(lambda: wanted in namespace.status(quota).items())  # noqa: B023
        assert followed, f"after two {trouble}, the status never followed the {cause}"
        took.append(monotonic() - started)
    assert median(took) <= 3 * budget, f"after two {trouble}, status was late: {took}"


def test_a_recount_does_not_overwrite_a_charge_in_between(plane, namespace):
    """A recount from a late cache loses the charge all the same, so once in three is enough."""

    def keeps_the_charge():
        doomed = post(namespace)()
        quota = namespace.quota({"pods": "9"})
        before = int(namespace.used(quota)["pods"])
        to_come = interpose(namespace, CONTROLLER, [lambda _: post(namespace)()])
        namespace.client.delete(doomed)
        assert plane.comes_true(lambda: not to_come and len(namespace.all(pod())) == before)
        assert plane.comes_true(lambda: int(namespace.used(quota)["pods"]) <= before)
        used = int(namespace.used(quota)["pods"])
        namespace.client.delete(quota)
        return used == before

    assert any(keeps_the_charge() for _ in range(3))
