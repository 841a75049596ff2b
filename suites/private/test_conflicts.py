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

from pytest_quota.manifests import config_map, pod, resized, service, volume_claim

from ..support import cpu, hard
from . import PRIVATE
from .plane import CONTROLLER, EXPANDABLE, answer_to

pytestmark = [pytest.mark.quota_profile("core"), *PRIVATE]

ADMISSION = "system:apiserver"
LONGEST_HOLD = 2
"""Seconds. Admission gives up on a request after ten."""
FAILURE = object()
"""In place of another writer: the write of the status fails."""


def post(namespace):
    return partial(namespace.client.post, namespace.placed(pod(requests=cpu("1"))))


def apply(namespace):
    return partial(namespace.client.apply, namespace.placed(pod(requests=cpu("1"))))


def put(namespace):
    return partial(namespace.client.put, namespace.placed(service("NodePort")))


def editing(namespace, stored, edit, subresource=""):
    namespace.client.await_cached(stored)  # or the server may try the edit twice
    return partial(namespace.client.patch, stored, edit, subresource, once=True)


def patch(namespace):
    """The Service keeps its type, so this prompts no recount."""
    stored = namespace.create(service("LoadBalancer", allocateLoadBalancerNodePorts=False))
    return editing(namespace, stored, {"spec": {"allocateLoadBalancerNodePorts": True}})


def resize(namespace):
    stored = namespace.create(pod(requests={"cpu": "0", "memory": "1Mi"}))
    edit = resized(stored, "app-0", {"cpu": "1", "memory": "1Mi"})
    return editing(namespace, stored, edit, "resize")


def expand(namespace):
    claim = namespace.create(volume_claim("1", EXPANDABLE))
    stored = namespace.client.patch(claim, {"status": {"phase": "Bound"}}, "status")
    return editing(namespace, stored, {"spec": {"resources": {"requests": {"storage": "2"}}}})


class Writes:
    """Requests that each cost 1 of a key. Figures leave out what was there before them."""

    def __init__(self, namespace, prepare, key, there=0):
        self._namespace, self._prepare, self._key, self._there = namespace, prepare, key, there
        self._base = 0

    def prepared(self):
        self._base += self._there
        return self._prepare(self._namespace)

    def quota(self, limit, used=0):
        quota = self._namespace.quota({self._key: str(self._base + limit)})
        # Each edit of a claim prompts a recount, which would undo what the other writer wrote.
        self._namespace.plane.without_recounts.add(self._namespace.name)
        if used or self._base:  # the first count may have missed the newest objects
            self.using(used)(quota)
            self._namespace.plane.admission.sync_quotas()
        return quota

    def using(self, amount):
        """What another API server's admission, or a recount, would write."""
        return partial(self._namespace.write_status, used={self._key: str(self._base + amount)})

    def used(self, quota):
        return int(self._namespace.used(quota)[self._key]) - self._base


REQUESTS = {
    "post": (post, "requests.cpu"),
    "apply": (apply, "pods"),
    "put": (put, "services"),
    "patch": (patch, "services.nodeports"),
    "expand": (expand, "requests.storage", 1),
    "resize": (resize, "requests.cpu"),
}
_NEEDS = {"resize": pytest.mark.quota_needs("resize-subresource")}


@pytest.fixture
def namespace(plane):
    return plane.namespace(intercepted=True)


@pytest.fixture(params=[pytest.param(each, marks=_NEEDS.get(each, ())) for each in REQUESTS])
def writes(request, namespace):
    return Writes(namespace, *REQUESTS[request.param])


def interpose(namespace, writer, others):
    """Before each of this writer's next writes of a status, call one of `others` with the quota.

    Gives those that are still to come. Admission's cache has each change before the write goes on.
    """
    others = list(others)

    def allows(request):
        sender, kind = request["userInfo"]["username"], request["kind"]["kind"]
        if (sender, kind) != (writer, "ResourceQuota") or not others:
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


@pytest.mark.parametrize("conflicts", [1, 3])
def test_a_few_conflicts_do_not_reach_the_client(namespace, writes, conflicts):
    send, quota = writes.prepared(), writes.quota(1)
    to_come = interpose(namespace, ADMISSION, [relabelling(namespace)] * conflicts)
    assert (answer_to(send), writes.used(quota), to_come) == ("admitted", 1, [])


@pytest.mark.parametrize(
    ("conflicts", "taken", "answer"),
    [(0, 2, "admitted"), (0, 3, "refused"), (2, 3, "refused")],
    ids=["room-left", "room-used-up", "used-up-at-the-last-try"],
)
def test_another_writers_charge_counts(namespace, writes, conflicts, taken, answer):
    send, quota = writes.prepared(), writes.quota(3)
    interpose(namespace, ADMISSION, [*[relabelling(namespace)] * conflicts, writes.using(taken)])
    assert (answer_to(send), writes.used(quota)) == (answer, 3)


def test_a_release_in_between_is_kept(namespace, writes):
    send, quota = writes.prepared(), writes.quota(9, used=5)
    interpose(namespace, ADMISSION, [writes.using(2)])
    assert (answer_to(send), writes.used(quota)) == ("admitted", 3)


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
    filling = partial(namespace.write_status, used={"pods": "1"})
    interpose(namespace, ADMISSION, [*[lambda _: None] * position, filling])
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


def as_a_batch(namespace, first, sends, other):
    """The answers to `sends`, which arrive while admission is writing the charge of `first`.

    Admission judges them together, and charges them in one write, before which `other` is called.
    """
    held, arrived = Event(), Semaphore(0)

    def gather(_):
        held.set()
        deadline = monotonic() + LONGEST_HOLD
        for _ in range(1 + len(sends)):
            arrived.acquire(timeout=max(0, deadline - monotonic()))

    def allows(request):
        if request["kind"]["kind"] != "ResourceQuota":
            arrived.release()
        return interposed(request)

    interpose(namespace, ADMISSION, [gather, other])
    interposed = namespace.plane.hooks[namespace.name]
    namespace.intercept(allows)
    with ThreadPoolExecutor(1 + len(sends)) as pool:
        answer = pool.submit(answer_to, first)
        held.wait(namespace.plane.timeout)
        answers = list(pool.map(answer_to, sends))
    assert answer.result() == "admitted"
    return answers


@pytest.mark.parametrize("taken", [0, 2], ids=["no-conflict", "room-taken"])
def test_a_batch_shares_the_room_that_is_left(namespace, writes, taken):
    first, *sends = (writes.prepared() for _ in range(6))
    quota = writes.quota(1 + 3 + taken)
    other = writes.using(1 + taken) if taken else lambda _: None
    answers = Counter(as_a_batch(namespace, first, sends, other))
    assert (answers, writes.used(quota)) == ({"admitted": 3, "refused": 2}, 4 + taken)


def test_the_dry_runs_of_a_batch_take_no_room(namespace):
    quota = namespace.quota({"pods": "5"})
    sends = [partial(post(namespace), dry_run=each) for each in (True, False) * 4]
    answers = as_a_batch(namespace, post(namespace), sends, relabelling(namespace))
    assert (answers[1::2], namespace.used(quota)) == (["admitted"] * 4, {"pods": "5"})


def test_a_crowd_that_waits_for_admission_gets_nothing_but_verdicts(namespace):
    namespace.quota({"pods": "9"})
    sends = [post(namespace) for _ in range(64)]
    answers = Counter(as_a_batch(namespace, post(namespace), sends, lambda _: None))
    assert answers == {"admitted": 8, "refused": 56}


@pytest.mark.parametrize("room_from", ["a-release", "an-edit", "a-deleted-quota"])
def test_new_room_is_there_at_the_first_try(plane, namespace, room_from):
    """The harness would take one refusal for a late cache, and send the write again."""
    quota = namespace.quota({"pods": "1"})
    stored = post(namespace)()
    if room_from == "a-release":
        namespace.client.delete(stored)
        assert plane.comes_true(lambda: namespace.used(quota) == {"pods": "0"})
    elif room_from == "an-edit":
        namespace.client.patch(quota, hard({"pods": "2"}))
        assert plane.comes_true(lambda: namespace.status(quota)["hard"] == {"pods": "2"})
    else:
        namespace.client.delete(quota)
    plane.admission.sync_quotas()
    assert answer_to(post(namespace)) == "admitted"


def test_a_namespaces_first_quota_holds_at_the_first_try(namespace):
    post(namespace)()
    namespace.quota({"pods": "0"})
    assert answer_to(post(namespace)) == "refused"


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
