"""Tests of the kind that users write, on a real control plane that is wrong in small ways.

One run has them all. The name of a test's quota chooses the fault.
"""

import json
from collections import Counter
from time import sleep

import pytest

from pytest_quota.manifests import resource_quota
from pytest_quota.model.kinds import RESOURCE_QUOTA
from pytest_quota.model.manifest import dig, merged, name_of
from tests.mutants.rig import RELEASE, Rig
from tests.rigs.disturbances import FAST_RESYNC, paused_controllers
from tests.rigs.planes import own_plane
from tests.rigs.probed import probed
from tests.rigs.runs import assert_green, finish, read_until, run, start

USERS_TESTS = """
import pytest
from pytest_quota import Refused
from pytest_quota.manifests import config_map, pod, resized, resource_quota, secret, service

@pytest.fixture
def under(quota_namespace):
    def under(fault, **hard):
        quota_namespace.create(resource_quota(hard, name=fault))
        return quota_namespace
    return under

def test_999_during_an_edit(under):
    namespace = under("blinks", services=5)
    namespace.patch(namespace.create(service()), {"spec": {"type": "NodePort"}})

def test_999_during_a_delete(under):
    namespace = under("blinks", pods=5)
    namespace.delete(namespace.create(pod()))

def test_every_resize_is_lost(under):
    namespace = under("loses-resizes", cpu=9)
    stored = namespace.create(pod(requests={"cpu": "1"}))
    namespace.patch(stored, resized(stored, "app-0", {"cpu": "2"}), subresource="resize")

def test_a_charge_is_lost_during_a_race_without_creates(under):
    namespace = under("healthy", pods=9)
    namespace.create(pod())
    namespace.race(dry_runs=[pod(name="loses-a-charge")])

def test_the_filling_charge_is_lost(under):
    namespace = under("never-fills", pods=2)
    namespace.create(pod())
    namespace.create(pod())

def test_each_charge_is_lost_just_before_the_next_create(under):
    namespace = under("loses-late", pods=1)
    namespace.create(pod())
    with pytest.raises(Refused):
        namespace.create(pod())

def test_one_charge_in_five_is_lost(under):
    namespace = under("loses-some", secrets=99)
    for _ in range(41):
        namespace.create(secret())

def test_the_periodic_recount_comes_just_before_a_create(under):
    namespace = under("recounted-once", pods=1)
    namespace.create(pod())
    with pytest.raises(Refused):
        namespace.create(pod())
    assert namespace.count("Pod") == 1

def test_a_refusal_is_charged_after_its_answer(under):
    namespace = under("charges-late", pods=0, services=5)
    with pytest.raises(Refused):
        namespace.create(pod())

def test_a_recount_leaves_no_key_behind(under):
    namespace = under("healthy", pods=1)
    namespace.assert_converged()
    (quota,) = namespace.list("ResourceQuota")
    namespace.assert_converged()
    assert namespace.get(quota)["spec"] == quota["spec"] == {"hard": {"pods": "1"}}

def test_one_release_is_missed(under):
    namespace = under("misses-once", pods=1)
    namespace.delete(namespace.create(pod()))

def test_a_platforms_quota_is_judged_after_a_tolerance(quota_namespace):
    quota_namespace.create(config_map("wants-a-template"))
    quota_namespace.assert_converged()
    quota_namespace.create(pod())
    quota_namespace.assert_converged()
    quota_namespace.create(pod())
"""


def plant(rig):
    seen = Counter()

    def quota_of(request):
        quotas = rig.client.list(RESOURCE_QUOTA, request.namespace)
        return {} if request.dry_run or len(quotas) != 1 else quotas[0]

    @rig.intercept
    def _(request, forward):
        if request.method == "PATCH" and request.path.endswith("/charges-late"):
            rig.shift_usage(request.namespace, "services", +1)  # just before the last recount
        if request.method == "GET" or request.plural in ("resourcequotas", "namespaces"):
            return forward(request)
        fault, place = name_of(quota_of(request)), request.namespace
        seen[fault, request.method] += 1
        count = seen[fault, request.method]
        is_asked = name_of(request.body or {}) == "loses-a-charge"
        is_second = (request.method, count) == ("POST", 2)
        if is_asked or (is_second and fault in ("recounted-once", "loses-late")):
            rig.shift_usage(place, "pods", -1)
        if fault == "blinks" and request.method != "POST":
            for by in (998, -998):
                rig.shift_usage(place, request.plural, by)
        response = forward(request)
        status = quota_of(request).get("status", {})
        is_lost = {
            "never-fills": status.get("hard", {}).get("pods") == dig(status, "used", "pods"),
            "loses-some": count % 5 == 0,
            "loses-late": count > 1,
            "template": count == 1,
        }
        if request.method == "POST" and response.code < 300 and is_lost.get(fault):
            rig.shift_usage(place, request.plural, -1)
        elif (fault, request.subresource) == ("loses-resizes", "resize"):
            rig.shift_usage(place, "cpu", -1)
        elif fault == "template":
            rig.shift_usage(place, "pods", +7)
        if name_of(request.body or {}) == "wants-a-template":
            template = resource_quota({"pods": "99"}, name="template")
            rig.client.create(merged(template, {"metadata": {"namespace": place}}))
        return response

    @rig.rewrite_status
    def _(quota, old, why):
        if (name_of(quota), why) == ("misses-once", RELEASE) and "control" not in seen:
            quota["status"] = old
        elif name_of(quota) == "misses-once" and len(quota["spec"]["hard"]) > 1:
            seen["control"] = 1


@pytest.fixture(scope="module")
def folder(plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("judged")
    (folder / "test_users.py").write_text(USERS_TESTS)
    with Rig(plane) as rig:
        plant(rig)
        result = run(folder, "test_users.py", "--quota-timeout=5", connection=rig.connect(folder))
    (folder / "output").write_text(result.output)
    return folder


@pytest.fixture(scope="module")
def summary(folder):
    return json.loads((folder / "reports" / "summary.json").read_text())


@pytest.mark.parametrize(
    ("test", "outcome", "words"),
    [
        ("999_during_an_edit", "failed", "999"),
        ("999_during_a_delete", "failed", "999"),
        ("every_resize_is_lost", "failed", "'patch Pod/resize' needed lost-charge 4 times"),
        ("a_charge_is_lost_during_a_race_without_creates", "passed", "'lost-charge': 1"),
        ("the_filling_charge_is_lost", "failed", "'create Pod' needed lost-charge 4 times"),
        ("each_charge_is_lost_just_before_the_next_create", "failed", "lost-charge 4 times"),
        ("the_periodic_recount_comes_just_before_a_create", "passed", "'lost-charge': 1"),
        ("a_refusal_is_charged_after_its_answer", "failed", "services"),
        ("a_recount_leaves_no_key_behind", "passed", ""),
        ("one_release_is_missed", "known defect", "create-delete-race"),
        ("a_platforms_quota_is_judged_after_a_tolerance", "failed", "'lost-charge': 1"),
    ],
)
def test_each_gets_its_outcome(folder, summary, test, outcome, words):
    found = summary["tests"][f"test_users.py::test_{test}"]
    assert (found["outcome"], words in str(found)) == (outcome, True), (
        folder / "output"
    ).read_text()


def test_losses_that_no_control_repeats_fail_the_run_by_their_rate(summary):
    assert summary["tests"]["test_users.py::test_one_charge_in_five_is_lost"]["outcome"] == "passed"
    assert [*summary["too_often"]] == ["create Secret"]
    assert "'create Secret' needed a tolerance" in summary["headline"]


def test_a_failures_history_is_judged_again(folder):
    saved = (folder / "reports" / "allure-results").glob("*-attachment.json")
    history = next(each for each in saved if '"pods": "999"' in each.read_text())
    result = run(folder, history, command="judge")
    assert (result.code, "from pods=1 to pods=999" in result.output) == (1, True), result.output


def test_a_pause_of_the_controller_manager_fails_nothing(tmp_path):
    """It stands still for longer than the timeout, and than the budget for an edit."""
    options = ("test_status_refresh.py", "-v", "--quota-timeout=4", "--quota-refresh-budget=4")
    with own_plane() as (plane, _):
        process = start(tmp_path, *options, connection=plane.cluster.connection)
        read_until(process, "PASSED")
        with paused_controllers(plane):
            sleep(7)
        result = finish(process, tmp_path)
    assert_green(result)
    assert "controller-pause (" in result.output  # the next namespace may have waited too


def test_only_a_frequent_periodic_recount_can_explain_repeated_losses(plane):
    with probed(plane.cluster.connection) as (_, worker):
        assert not worker.admission.is_recounted_twice(0.5)
    with (
        own_plane(controllers=[FAST_RESYNC]) as (fast, _),
        probed(fast.cluster.connection) as (_, worker),
    ):
        assert worker.admission.is_recounted_twice(60)
