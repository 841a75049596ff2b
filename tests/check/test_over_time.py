"""Deploys whose trouble lies between two states. Each answer was seen on a real control plane."""

from random import Random

import pytest
import yaml

from pytest_quota.check import check_manifests
from pytest_quota.commands.main import main
from pytest_quota.errors import BadInput
from pytest_quota.model.manifest import merged, name_of
from pytest_quota.model.quantity import MILLI, ONE, Quantity, quantity

from ..model.builders import (
    amounts,
    claim,
    container,
    limit_range,
    pod,
    quota,
    rolling,
    thing,
    workload,
)
from .applications import argo, autoscaler, database, headlines, hook, owned, running
from .generated import generated
from .real import chart_of, path_with_helm


def test_a_finished_job_holds_no_cpu_but_its_pod_still_counts(check):
    job, web = (
        workload("Job", "cpu=400m", name="seed"),
        workload("Deployment", "cpu=300m", replicas=2),
    )
    result = check(quota("requests.cpu=1 count/pods=9"), job, web)
    assert (result.ok, result.quotas[0].used) == (True, amounts("requests.cpu=600m count/pods=3"))
    passing = merged(job, {"spec": {"ttlSecondsAfterFinished": 0}})
    assert check(quota("count/pods=9"), passing, web).quotas[0].used == {"count/pods": "2"}


def test_a_job_that_comes_too_late_never_runs_and_the_order_is_shown(check):
    job = workload("Job", "cpu=500m", name="seed")
    web = workload("ReplicaSet", "cpu=300m", replicas=2)
    (short,) = check(quota("requests.cpu=1"), job, web).shortfalls
    assert (short.name, short.headline) == ("seed", "gets 0 of 1 Pod")
    assert short.order == ("ReplicaSet/web creates 2 Pods", "in another order everything fits")


@pytest.mark.parametrize(
    ("spec", "lifetime", "needed"),
    [
        ({}, None, 4),
        ({"successfulJobsHistoryLimit": 5}, None, 6),
        ({"schedule": "*/5 * * * *"}, 700, 3),
        ({"schedule": "@hourly"}, 600, None),
    ],
)
def test_a_cron_job_keeps_its_finished_jobs(check, spec, lifetime, needed):
    report = merged(workload("CronJob", ttlSecondsAfterFinished=lifetime), {"spec": spec})
    result = check(quota("count/jobs.batch=2"), report)
    assert headlines(result) == (["web gets 0 of 1 Job after 2 more runs"] if needed else [])
    assert [fix.hard["q"]["count/jobs.batch"] for fix in result.fixes] == [str(needed)] * bool(
        needed
    )


@pytest.mark.parametrize(
    ("kind", "key"),
    [("Deployment", "count/replicasets.apps"), ("StatefulSet", "count/controllerrevisions.apps")],
)
def test_a_limit_that_the_third_rollout_hits_is_a_finding_today(check, kind, key):
    result = check(quota(f"{key}=3"), workload(kind))
    (short,), (finding,) = result.shortfalls, result.findings
    assert (short.when, finding.rule, finding.line) == (
        "after 2 more rollouts",
        "history-fills-quota",
        3,
    )
    assert [fix.description for fix in short.fixes] == [
        "set revisionHistoryLimit 1",
        f"raise q to {key}=12",
    ]


def test_an_exports_old_replica_sets_count(check):
    web = workload("Deployment")
    sets = [owned(workload("ReplicaSet", name=f"web-{n}", replicas=n // 2), web) for n in range(3)]
    result = check(quota("count/replicasets.apps=3"), web, *sets)
    assert (result.quotas[0].used, headlines(result)) == (
        {"count/replicasets.apps": "3"},
        ["web a rollout stalls"],
    )


def test_an_object_that_is_in_the_input_twice_is_applied_twice(check):
    result = check(thing("Namespace", "a"), quota("pods=3"), pod(), thing("Namespace", "a"), pod())
    assert (result.ok, result.quotas[0].used) == (True, {"pods": "1"})
    assert "Pod/p in default is in the input 2 times" in result.notes[0]


def test_a_bare_pod_can_lose_its_race_with_a_job(check):
    result = check(quota("pods=1"), workload("Job"), pod())
    assert (result.verdicts[-1].code, result.verdicts[-1].alternatives) == (403, ("admitted",))


def test_a_stateful_sets_claim_is_made_even_though_its_pod_is_refused(check):
    result = check(quota("pods=1 persistentvolumeclaims=9"), database(3))
    assert result.quotas[0].used == amounts("pods=1 persistentvolumeclaims=2")


def shrinking(name, cpu, **spec):
    return workload("Deployment", f"cpu={cpu}m", name=name, **spec)


def test_two_shrinking_rollouts_deadlock_and_either_can_free_the_other(upgrade):
    before = [quota("requests.cpu=1"), *running(shrinking("api", 500), shrinking("worker", 500))]
    result = upgrade(before, shrinking("api", 200), shrinking("worker", 200))
    assert headlines(result) == ["api a rollout stalls", "worker a rollout stalls"]
    assert result.quotas[0].used == {"requests.cpu": "1"}
    assert [fix.hard for fix in result.fixes] == [{"q": {"requests.cpu": "1200m"}}]
    freeing = shrinking("api", 200, strategy={"type": "Recreate"})
    assert upgrade(before, freeing, shrinking("worker", 200)).ok


def test_a_rollout_that_grows_can_take_the_room_that_another_needs(upgrade):
    before = [
        quota("requests.cpu=1300m"),
        *running(shrinking("api", 100), shrinking("worker", 700)),
    ]
    result = upgrade(before, shrinking("api", 400), shrinking("worker", 400))
    stalled = result.workloads[1]
    assert (stalled.name, stalled.order[0]) == ("worker", "Deployment/api creates 1 Pod")
    assert "in another order everything fits" in str(result)


def test_no_slower_pace_is_offered_while_another_would_take_the_room(check):
    web, other = shrinking("web", 300, replicas=3), workload("ReplicaSet", "cpu=200m", name="other")
    alone, together = (check(quota("requests.cpu=1"), *app) for app in ([web], [web, other]))
    assert [bool(each.workloads[0].fixes[0].strategy) for each in (alone, together)] == [
        True,
        False,
    ]


def test_a_restart_brings_todays_defaults(upgrade):
    web = workload("Deployment", replicas=2, strategy=rolling(0, 1))
    before = [
        quota("requests.cpu=500m"),
        limit_range(defaultRequest="cpu=300m"),
        *running(web, cpu="100m"),
    ]
    (found,) = upgrade(before, web).workloads
    assert (found.rollout, found.reason[:30]) == (
        "stalls",
        "2 pods need requests.cpu=600m,",
    )
    assert found.causes == (
        "a pod costs requests.cpu=300m, set by the container app, "
        "by the default of the LimitRange range",
    )


def test_a_rollout_that_brings_todays_defaults_may_leave_no_room_for_the_next(upgrade):
    web = workload("Deployment", replicas=2, strategy=rolling(1, 0))
    held = [limit_range(defaultRequest="cpu=200m"), *running(web, cpu="100m")]
    result = upgrade([quota("requests.cpu=500m"), *held], web)
    (found,) = result.workloads
    assert found.rollout == "stalls"
    assert found.reason.startswith("once all have today's defaults, 2 old and 1 new pods need")
    assert [fix.hard for fix in result.fixes] == [{"q": {"requests.cpu": "600m"}}]
    assert upgrade([quota("requests.cpu=600m"), *held], web).ok


def test_a_partition_keeps_the_old_pods_below_it(upgrade):
    before = [quota("requests.cpu=9"), *running(workload("StatefulSet", "cpu=1", replicas=3))]
    strategy = {"rollingUpdate": {"partition": 2}}
    canary = workload("StatefulSet", "cpu=2", replicas=3, updateStrategy=strategy)
    assert upgrade(before, canary).quotas[0].used == {"requests.cpu": "4"}


@pytest.mark.parametrize(("policy", "claims"), [("Retain", "3"), ("Delete", "1")])
def test_scaling_down_leaves_claims_unless_the_set_says_otherwise(upgrade, policy, claims):
    held = [claim("1Gi", f"data-db-{n}") for n in range(3)]
    smaller = database(1, persistentVolumeClaimRetentionPolicy={"whenScaled": policy})
    result = upgrade([quota("persistentvolumeclaims=9"), *held, *running(database(3))], smaller)
    assert result.quotas[0].used == {"persistentvolumeclaims": claims}


def test_a_replica_set_in_back_off_is_pointed_out_once_there_is_room(upgrade):
    web = workload("Deployment", replicas=2)
    owner, replicas, first, _ = running(web)
    failure = {"status": {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}}
    result = upgrade([quota("pods=3"), owner, merged(replicas, failure), first], web)
    assert result.ok
    assert any(
        "kubectl -n default annotate --overwrite replicaset/web-1 " in note for note in result.notes
    )


def test_an_export_of_what_exists_counts_once(upgrade):
    export = list(running(workload("Deployment", replicas=2)))
    assert upgrade([quota("pods=9"), *export], *export).quotas[0].used == {"pods": "2"}


def test_a_namespace_that_the_dump_lacks_is_no_pass(upgrade):
    with pytest.raises(BadInput, match="there is no namespace shpo"):
        upgrade([quota("pods=1")], pod(), namespace="shpo")
    assert upgrade([quota("pods=1")], thing("Namespace", "new"), pod(), namespace="new").ok


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (
            {"initContainers": [container("cpu=2", name="migrate")]},
            "=2, set by the init container migrate",
        ),
        (
            {"containers": [container("cpu=1"), container("cpu=2", name="b")]},
            "of which the container b has 2",
        ),
        ({"containers": [container(limits="cpu=2")]}, "names no request and so requests its limit"),
        ({"resources": {"requests": {"cpu": 2}}}, "set by the pod's own resources"),
    ],
)
def test_the_container_that_sets_a_pods_cost_is_named(check, spec, cause):
    (said,) = check(quota("cpu=1"), pod("cpu=100m", **spec)).verdicts[1].causes
    assert said.endswith(cause)


def test_an_install_runs_only_its_own_hooks_and_they_end(check):
    result = check(
        quota("requests.cpu=1"),
        workload("Deployment", "cpu=300m", replicas=2),
        hook(
            workload("Job", "cpu=400m", name="migrate"),
            "pre-install,pre-upgrade",
            0,
            "hook-succeeded",
        ),
        hook(workload("Job", "cpu=2", name="cleanup"), "pre-delete"),
        hook(pod("cpu=2"), "test"),
        deploy_with="helm",
    )
    assert (result.ok, result.quotas[0].used) == (True, {"requests.cpu": "600m"})
    assert [each.sent for each in result.verdicts] == [True, True, True, False, False]


def test_a_pre_upgrade_hook_runs_beside_the_old_pods(check, upgrade):
    def web(cpu):
        return shrinking("web", cpu, strategy={"type": "Recreate"})

    migrate = hook(workload("Job", "cpu=400m", name="migrate"), "pre-upgrade")
    result = upgrade([quota("requests.cpu=1"), *running(web(800))], web(400), migrate)
    assert headlines(result) == ["migrate gets 0 of 1 Pod as a pre-upgrade hook"]
    assert result.quotas[0].used == {"requests.cpu": "800m"}
    assert headlines(check(quota("requests.cpu=1"), web(800), migrate)) == [
        "migrate gets 0 of 1 Pod as a pre-upgrade hook at the next upgrade"
    ]


@pytest.mark.parametrize(("policy", "needed"), [("hook-succeeded", 11), ("hook-failed", 12)])
def test_helms_revisions_pile_up_beside_what_an_upgrades_hook_leaves(
    saved, tmp_path, monkeypatch, policy, needed
):
    monkeypatch.setenv("PATH", path_with_helm())
    hooked = hook(thing("Secret"), "pre-upgrade", 0, f"before-hook-creation,{policy}")
    chart = chart_of(tmp_path / "chart", [hooked, thing("ConfigMap")])
    (fix,) = check_manifests(saved(quota("secrets=3")), chart).fixes
    assert fix.hard == {"q": {"secrets": str(needed)}}


def test_argo_waits_for_each_wave(check):
    """Read in Argo CD's manual, unlike the others here, and not seen."""
    limit, web = quota("requests.cpu=1"), workload("ReplicaSet", "cpu=600m")
    job = workload("Job", "cpu=600m", name="seed")
    assert check(limit, web, argo(job, "-1"), deploy_with="argocd").ok
    late = check(limit, web, argo(job, "1"), argo(thing("Secret"), "2"))
    assert (headlines(late), late.verdicts[-1].sent) == (
        ["seed gets 0 of 1 Pod in wave 1 of Sync"],
        False,
    )
    assert headlines(check(limit, web, argo(job, phase="PreSync"))) == [
        "seed gets 0 of 1 Pod in wave 0 of PreSync at the next upgrade"
    ]
    assert check(limit, web, argo(job, phase="Skip"), deploy_with="argocd").ok
    assert check(limit, web, argo(job, "-1"), deploy_with="kubectl").shortfalls[0].order


def test_argo_deletes_hooks_only_once_the_sync_has_succeeded(check):
    jobs = [
        argo(workload("Job", name=p.lower()), None, p, "HookSucceeded")
        for p in ("PreSync", "PostSync")
    ]
    assert check(quota("count/jobs.batch=2"), *jobs).quotas[0].used == {"count/jobs.batch": "0"}
    assert [each.code for each in check(quota("count/jobs.batch=1"), *jobs).verdicts] == [
        201,
        201,
        403,
    ]


def test_a_quota_of_zero_gets_one_set_of_limits_that_is_enough(check):
    app = (
        shrinking("api", 200, replicas=2),
        shrinking("worker", 500),
        database(2),
        autoscaler("api", 3),
    )
    (fix,) = check(quota("pods=0 requests.cpu=0 requests.storage=0"), *app).fixes
    assert fix.hard == {"q": amounts("pods=7 requests.cpu=2 requests.storage=2Gi")}


def test_size_prints_a_quota_that_is_ready_to_apply(saved, check, capsys):
    app = workload("Deployment", "cpu=200m", "memory=1Gi"), database(2), autoscaler("web", 3)
    assert main(["check", "--size", "-n", "shop", str(saved(*app))]) == 0
    printed = yaml.safe_load(capsys.readouterr().out)
    # The database names no memory, so a limit on it would refuse its pods.
    hard = amounts("persistentvolumeclaims=2 pods=6 requests.cpu=1200m requests.storage=2Gi")
    assert (printed["metadata"]["namespace"], printed["spec"]["hard"]) == ("shop", hard)
    assert check(printed, *app, namespace="shop", strict=True).ok


@pytest.mark.parametrize("seed", range(25))
def test_no_limit_of_the_smallest_quota_can_be_lower(upgrade, seed):
    deploy = generated(seed)
    before = [deploy.policies[0], *running(*(deploy.earlier or [[]])[-1], cpu="100m")]
    is_scaled = Random(seed).randint(0, 1) and deploy.objects[-1]["kind"] == "Deployment"
    objects = [*deploy.objects, *[autoscaler(name_of(deploy.objects[-1]), 5)] * is_scaled]

    def under(limit, **options):
        return upgrade([*before, limit], *objects, nodes=2, deploy_with=deploy.tool, **options)

    (smallest,) = under(deploy.policies[1], size=True).size
    assert not under(smallest).findings
    for key, text in smallest["spec"]["hard"].items():
        if amount := quantity(text):
            less = amount - (Quantity(MILLI) if key == "requests.cpu" else ONE)
            result = under(merged(smallest, {"spec": {"hard": {key: str(less)}}}))
            assert result.findings or f"is above its limit of {key}" in str(result), key
