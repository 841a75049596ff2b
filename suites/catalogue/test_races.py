"""What else is under way while quota judges a write: other writes, and edits of the quota."""

import pytest

from pytest_quota.errors import Lacking
from pytest_quota.manifests import config_map, pod, resized, resource_quota, service, volume_claim

from ..support import hard
from .pods import CPU
from .steps import create_all

pytestmark = pytest.mark.quota_profile("core")

SMALL = pod(limits={CPU: "10m"})
SUBJECTS = {"pods": SMALL, "services": service()}
ROUNDS, MOST_CONFLICTS = 20, 5
"""Stock servers gave a conflict in no round, also three of them on a very busy machine."""


def relabellings(quota, count):
    """Each makes a write of the quota's status fail, and prompts no recount to mend that."""
    return [(quota, {"metadata": {"labels": {"edit": str(n)}}}) for n in range(count)]


@pytest.mark.parametrize(
    "limits", [[99], [12], [99, 99]], ids=["roomy", "tight", "beside-another-quota"]
)
@pytest.mark.parametrize("key", SUBJECTS)
def test_a_charge_survives_a_conflict_on_its_quota(quota_namespace, key, limits):
    quota, *_ = create_all(quota_namespace, (resource_quota({key: each}) for each in limits))
    quota_namespace.race([SUBJECTS[key]] * 24, patches=relabellings(quota, 24))


def test_a_release_survives_a_conflict_on_its_quota(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": 99}))
    for stored in create_all(quota_namespace, [SMALL] * 6):
        quota_namespace.race(deletes=[stored], patches=relabellings(quota, 15))


@pytest.mark.parametrize(
    "refused",
    [pod(limits={CPU: "2"}), pod(), pod(limits={CPU: "10m"}, activeDeadlineSeconds=60)],
    ids=["too-large", "unspecified", "in-a-full-scope"],
)
def test_each_of_the_creates_that_arrive_together_gets_its_own_verdict(quota_namespace, refused):
    quota_namespace.create(resource_quota({"limits.cpu": "1"}))
    quota_namespace.create(resource_quota({"pods": 0}, "Terminating"))
    assert len(quota_namespace.race([SMALL, refused] * 16)) == 16


# A key, and an object that costs 1 of it.
CREATES = {
    "pod": ("limits.cpu", pod(limits={CPU: "1"})),
    "claim": ("requests.storage", volume_claim("1")),
    "service": ("services", service()),
    "config-map": ("count/configmaps", config_map()),
}


@pytest.mark.parametrize(
    ("subject", "via"), [*((subject, "apply") for subject in CREATES), ("service", "put")]
)
def test_creates_by_any_verb_share_the_room(quota_namespace, subject, via):
    key, written = CREATES[subject]
    there = quota_namespace.count(written["kind"])
    quota_namespace.create(resource_quota({key: there + 6}))
    assert len(quota_namespace.race([written] * 12, via=via)) >= 6  # the judge allows no more


@pytest.mark.parametrize("conflicts", [0, 12], ids=["alone", "with-conflicts"])
@pytest.mark.parametrize("room", [12, 99], ids=["tight", "roomy"])
def test_dry_runs_take_no_room_from_the_creates_beside_them(quota_namespace, room, conflicts):
    quota = quota_namespace.create(resource_quota({"pods": room}))
    edits = relabellings(quota, conflicts)
    assert len(quota_namespace.race([SMALL] * 12, patches=edits, dry_runs=[SMALL] * 12)) == 12


def test_creates_of_several_kinds_are_charged_together(quota_namespace):
    quota_namespace.create(resource_quota({key: 4 for key, _ in CREATES.values()}))
    quota_namespace.race([written for _, written in CREATES.values()] * 6)


def to_node_port(stored):
    return stored, {"spec": {"type": "NodePort"}}


def to_two_cpus(stored):
    return stored, resized(stored, "app-0", {CPU: "2"}), "resize"


# A quota with room for 4, an object, an edit that costs 1, and a create that costs 1.
GROWTHS = {
    "node-ports": (
        resource_quota({"services.nodeports": 4}),
        service(),
        to_node_port,
        service("NodePort"),
    ),
    "resizes": (
        resource_quota({"requests.cpu": 6 + 4}),
        pod(requests={CPU: "1"}),
        to_two_cpus,
        pod(requests={CPU: "1"}),
    ),
}


@pytest.mark.parametrize("creates", [0, 4], ids=["alone", "with-creates"])
@pytest.mark.parametrize(
    ("growth", "via"),
    [
        *(("node-ports", via) for via in ("", "put", "apply")),
        pytest.param("resizes", "", marks=pytest.mark.quota_needs("resize-subresource")),
    ],
    ids=["node-ports", "node-ports-by-put", "node-ports-by-apply", "resizes"],
)
def test_edits_that_cost_more_share_the_room(quota_namespace, growth, via, creates):
    quota, written, edit, costly = GROWTHS[growth]
    stored = quota_namespace.race([written] * 6)
    quota_namespace.create(quota)
    quota_namespace.race([costly] * creates, patches=[*map(edit, stored)], via=via)


def test_free_edits_pass_while_creates_are_refused(quota_namespace):
    stored = quota_namespace.race([SMALL] * 6)
    quota_namespace.create(resource_quota({"pods": 8}))
    edits = [(each, {"metadata": {"labels": {"edited": "yes"}}}) for each in stored]
    quota_namespace.race([SMALL] * 8, patches=edits)


def test_pods_that_finish_together_are_all_released(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": 12}))
    stored = quota_namespace.race([SMALL] * 12)
    quota_namespace.race(
        patches=[(each, {"status": {"phase": "Failed"}}, "status") for each in stored]
    )
    quota_namespace.assert_used(quota, {"pods": 0})


def test_a_limit_that_is_lowered_during_creates_holds(quota_namespace):
    quota = quota_namespace.create(resource_quota({"pods": 99}))
    quota_namespace.race([SMALL] * 24, patches=[(quota, hard({"pods": 4}))])


def test_light_contention_seldom_reaches_the_client(quota_namespace, record, _quota_test):
    """Two creates meet one other write of their quota. Admission tries again by itself."""
    quota, met = quota_namespace.create(resource_quota({"pods": 99})), 0
    for edit in relabellings(quota, ROUNDS):
        before = record.tolerances["quota-conflict"]
        quota_namespace.race([SMALL] * 2, patches=[edit])
        met += record.tolerances["quota-conflict"] > before
    if met > MOST_CONFLICTS and _quota_test.worker.admission.several_servers:
        raise Lacking("one of several API servers lags, and gives conflicts for as long")
    assert met <= MOST_CONFLICTS, f"a client got a conflict in {met} of {ROUNDS} rounds"
