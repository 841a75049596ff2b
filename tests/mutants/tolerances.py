"""Mutants that hide inside what the harness forgives. One test alone must catch each."""

from threading import Event

from pytest_quota.kube.waiting import Wait
from pytest_quota.model.kinds import REPLICA_SET
from pytest_quota.model.manifest import name_of
from tests.rigs.proxy import HangUp

from .mutant import kind, used
from .rig import CHARGE, FIRST_COUNT, RECOUNT, RELEASE

inside = kind("inside a tolerance")
CONFIG_MAPS = "object_counts::test_an_object_is_charged_limited_and_released[configmaps]"


@inside("workloads::test_a_controller_fills_a_roomy_quota_exactly", used("pods", 20, 40))
def controllers_pods_charged_twice(rig):
    rig.miscount("pods", [CHARGE], lambda old, new: 2 * new - old)


@inside(
    "rolling_update::test_a_rollout_with_room_for_both_versions_meets_no_refusal",
    r"Admission .*pods",
)
def pods_charged_twice_during_a_rollout(rig):
    rolling = Event()

    def notice(_, request):
        if rig.client.list(REPLICA_SET, request["namespace"]):
            rolling.set()

    rig.mutate("replicasets", "CREATE", notice)
    rig.miscount("pods", [CHARGE], lambda old, new: 2 * new - old if rolling.is_set() else new)


@inside(CONFIG_MAPS, "needed lost-charge 4 times in a row")
def every_config_map_charge_lost(rig):
    @rig.on("POST", "configmaps")
    def _(request, forward):
        response = forward(request)
        if response.code < 300 and not request.dry_run:
            rig.shift_usage(request.namespace, "configmaps", -1)
        return response


@inside(CONFIG_MAPS, used("configmaps", 1, 3))
def foreign_object_counted_three_times(rig):
    rig.miscount("configmaps", [FIRST_COUNT], lambda _, new: 3 * new)


@inside("admission::test_a_new_quota_counts_what_exists", "control-.*" + used("services", 1, 0))
def first_count_always_misses_the_last_object(rig):
    rig.miscount("services", [FIRST_COUNT], lambda _, new: new - 1)


@inside(
    "known_defects::test_a_full_quota_holds_while_creates_race_one_delete",
    r"from pods=15 to pods=0, but the objects have not had that usage",
)
def no_enforcement_during_a_race(rig):
    @rig.on("POST", "pods")
    def _(request, forward):
        for _ in Wait(rig.client.transport, 30, pause=0.01):
            response = forward(request)
            if request.dry_run or response.code != 403:
                break
            rig.shift_usage(request.namespace, "pods", -15)
        return response


@inside(
    "known_defects::test_a_refusal_stands_while_another_quota_meets_conflicts",
    used("configmaps", 61, r"1\d\d"),
)
def racing_deletes_never_released(rig):
    rig.miscount("configmaps", [RELEASE, RECOUNT], max)


@inside("pods::test_a_limit_stands_in_for_a_missing_request", used(r"\S*cpu", r"\S+", r"\S+"))
def repeated_write_charged_many_times(rig):
    """A create whose answer was lost may have been charged twice, but no more."""
    dropped = set()

    @rig.on("POST", "pods")
    def _(request, forward):
        if request.dry_run:
            return forward(request)
        if name_of(request.body) not in dropped:
            dropped.add(name_of(request.body))
            raise HangUp
        response = forward(request)
        rig.shift_usage(request.namespace, "requests.cpu", +9)
        return response


@inside("resize::test_an_infeasible_increase_is_not_charged", used("requests.cpu", "200m", "900m"))
def pending_resize_never_released(rig):
    rig.miscount("requests.cpu", [RELEASE, RECOUNT], max)
