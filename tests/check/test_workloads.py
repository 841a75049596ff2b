from itertools import product

import pytest

from pytest_quota.model.manifest import merged

from ..model.builders import (
    amounts,
    claim,
    cluster_quota,
    labelled,
    limit_range,
    pod,
    quota,
    rolling,
    service,
    thing,
    workload,
)
from .applications import autoscaler, database, owned


def bug_1415196(kind, surge):
    key = "rollingParams" if kind == "DeploymentConfig" else "rollingUpdate"
    strategy = rolling(surge, "25%", key)
    subject = workload(kind, limits="cpu=490m memory=251Mi", replicas=8, strategy=strategy)
    return quota("limits.cpu=4 limits.memory=2Gi"), subject


def test_the_deployment_config_of_bug_1415196_stalls_and_max_surge_0_cures_it(check):
    result = check(*bug_1415196("DeploymentConfig", "25%"))
    (found,) = result.workloads
    assert (result.ok, found.rollout) == (False, "stalls")
    assert (found.steady["limits.cpu"], found.peak["limits.cpu"]) == ("3920m", "4900m")
    assert [fix.description for fix in found.fixes] == [
        "set maxSurge 0",
        "set replicas 6",
        "set at most limits.cpu=396m,requests.cpu=396m,limits.memory=203Mi,requests.memory=203Mi "
        "in the container app",
        "raise q to limits.cpu=4900m,limits.memory=2510Mi",
    ]
    assert [flag.id for flag in found.defects] == ["deployment-config-stalls"]
    limit, cured = bug_1415196("DeploymentConfig", 0)
    assert "web-deploy" in check(limit, cured).unknowns[0].text
    assert check(merged(limit, {"spec": {"scopes": ["NotTerminating"]}}), cured).ok


def test_a_deployment_with_those_figures_is_merely_slowed(check):
    result = check(*bug_1415196("Deployment", "25%"))
    assert (result.ok, result.workloads[0].rollout) == (True, "slowed")


def test_a_deployer_pod_takes_room_too(check):
    config = workload("DeploymentConfig", replicas=2, strategy=rolling(1, 0, "rollingParams"))
    assert check(quota("pods=3"), config).workloads[0].rollout == "stalls"
    assert check(quota("pods=3", scopes=["NotTerminating"]), config).ok


def test_finished_deployer_pods_pile_up_as_objects(check):
    config = workload("DeploymentConfig", replicas=2, revisionHistoryLimit=2)
    # Two pods and a third that surges, the deployers of three versions, and that of the next.
    assert check(quota("count/pods=7"), config).ok
    assert not check(quota("count/pods=6"), config).ok
    assert check(quota("pods=4"), config).ok


def test_every_fix_works_and_no_smaller_limit_would(check):
    def fate(pods, strategy):
        subject = workload("Deployment", replicas=4, strategy={"rollingUpdate": strategy})
        return check(quota(f"pods={pods}"), subject).workloads[0]

    tried = 0
    for pods, surge, unavailable in product((3, 4, 5), (1, 3), (0, 1)):
        strategy = {"maxSurge": surge, "maxUnavailable": unavailable}
        found = fate(pods, strategy)
        for fix in (each for each in found.fixes if each.strategy or each.hard):
            tried += 1
            if fix.strategy:
                assert fate(pods, strategy | fix.strategy).rollout == "completes"
            else:
                limit = int(fix.hard["q"]["pods"])
                assert fate(limit - 1, strategy).rollout == found.rollout
                assert fate(limit, strategy).rollout not in (found.rollout, "stalls")
    assert tried == 12


def test_a_full_count_of_replica_sets_stalls_a_rollout(check):
    (found,) = check(quota("count/replicasets.apps=1"), workload("Deployment")).workloads
    assert (found.rollout, found.fixes[0].hard) == (
        "stalls",
        {"q": {"count/replicasets.apps": "12"}},
    )


@pytest.mark.parametrize(
    "strategy",
    [{"type": "Custom"}, {"recreateParams": {"mid": {"execNewPod": {"command": ["x"]}}}}],
)
def test_a_rollout_that_is_not_modelled_is_no_pass(check, strategy):
    result = check(quota("pods=9"), workload("DeploymentConfig", strategy=strategy))
    assert [(each.rule, each.line) for each in result.unknowns] == [("not-modelled", 3)]


def test_an_admitted_workload_whose_pods_do_not_fit_is_a_finding(check):
    result = check(workload("ReplicaSet", "cpu=300m", replicas=2_000_000_000), quota("cpu=1"))
    (short,) = result.shortfalls
    assert all(verdict.admitted for verdict in result.verdicts) and not result.ok
    assert (short.created, short.fixes[-1].description) == (3, "raise q to cpu=600M")
    assert "ReplicaSet/web in default: gets 3 of 2,000,000,000 Pods" in repr(result)


def test_a_stateful_set_claims_in_turn_and_reuses_what_exists(check):
    result = check(quota("pods=2 requests.storage=20Gi"), claim("5Gi", "data-db-0"), database(4))
    assert result.quotas[0].used == amounts("pods=2 requests.storage=7Gi")
    assert result.workloads[0].steady["requests.storage"] == "4Gi"


def test_claims_that_exist_are_still_part_of_the_steady_cost(check):
    (found,) = check(claim("1Gi", "data-db-0"), database(1)).workloads
    assert found.steady["requests.storage"] == "1Gi"


def test_a_refused_claim_holds_back_its_pod(check):
    result = check(quota("pods=3 requests.storage=2Gi"), database(4))
    (short,) = result.shortfalls
    assert (short.creates, short.created) == ("PersistentVolumeClaim", 2)
    assert short.fixes[-1].hard == {"q": amounts("pods=4 requests.storage=4Gi")}


def test_a_daemon_set_is_counted_only_for_a_given_number_of_nodes(check):
    manifests = quota("pods=5"), workload("DaemonSet", updateStrategy=rolling("10%", 0))
    unknown = check(*manifests)
    assert unknown.unknowns[0].settled_by == "give --nodes" and unknown.workloads[0].rollout is None
    result = check(*manifests, nodes=5)
    assert (result.quotas[0].used, result.workloads[0].rollout) == ({"pods": "5"}, "stalls")
    assert "must specify" in check(quota("cpu=1"), workload("DaemonSet")).shortfalls[0].message


def test_autoscalers_and_cron_jobs_count_at_their_largest(check):
    web, nightly = workload("Deployment"), workload("CronJob", name="nightly", parallelism=2)
    result = check(quota("pods=6"), autoscaler("web", 5, minReplicas=2), web, nightly)
    assert (result.quotas[0].used, result.quotas[0].used_at_most) == ({"pods": "2"}, {"pods": "6"})
    assert [(w.replicas, w.max_replicas) for w in result.workloads] == [(2, 5), (0, 2)]
    assert result.ok  # the Job's pods run one after the other
    (short,) = check(quota("pods=5"), autoscaler("web", 5), web, nightly).shortfalls
    assert short.headline == "gets 0 of 2 Pods with every autoscaler at its maximum"
    (short,) = check(quota("pods=4"), autoscaler("web", 5), web).shortfalls
    assert short.headline == "gets 4 of 5 Pods at its autoscaler's maximum"


def test_a_device_claim_is_made_for_each_pod(check):
    devices = {"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "gpu"}}]}}
    template = thing("ResourceClaimTemplate", "gpu", "resource.k8s.io/v1", spec={"spec": devices})
    wanted = {"resourceClaims": [{"name": "a", "resourceClaimTemplateName": "gpu"}]}
    limit = quota("gpu.deviceclass.resource.k8s.io/devices=2")
    (short,) = check(
        limit, workload("ReplicaSet", pod_spec=wanted, replicas=3), template
    ).shortfalls
    assert short.headline == "gets 2 of 3 ResourceClaims"


def test_policies_apply_first_unless_the_order_is_strict(check):
    manifests = pod(), quota("pods=0")
    assert [v.code for v in check(*manifests).verdicts] == [403, 201]
    assert [v.code for v in check(*manifests, in_order=True).verdicts] == [201, 201]


def test_a_controller_tries_again_once_defaults_have_come(check):
    result = check(quota("cpu=9"), workload("ReplicaSet"), limit_range(max="cpu=2"), in_order=True)
    assert (result.ok, result.quotas[0].used) == (True, {"cpu": "2"})


def test_where_the_server_is_arbitrary_the_worst_answer_leads(check):
    ranges = [limit_range(name=cpu, default=f"cpu={cpu}") for cpu in "12"]
    verdict = check(*ranges, quota("cpu=1"), pod()).verdicts[-1]
    assert (verdict.code, verdict.alternatives) == (403, ("admitted",))


def test_a_cluster_quota_spans_the_namespaces_that_it_selects(check):
    spaces = [labelled(name, team=team) for name, team in ("ax", "bx", "cy")]
    sets = [
        workload("ReplicaSet", replicas=2) | {"metadata": {"name": "web", "namespace": n}}
        for n in "abc"
    ]
    result = check(*sets, *spaces, cluster_quota("pods=3", labels={"matchLabels": {"team": "x"}}))
    assert [(q.kind, q.used) for q in result.quotas] == [("ClusterResourceQuota", {"pods": "3"})]
    assert [(short.namespace, short.created) for short in result.shortfalls] == [("b", 1)]


def test_other_kinds_count_as_objects(check):
    spec = {"group": "a.io", "scope": "Namespaced", "versions": [{"name": "v1"}]}
    spec["names"] = {"kind": "Mouse", "plural": "mice"}
    definition = thing(
        "CustomResourceDefinition", "mice.a.io", "apiextensions.k8s.io/v1", spec=spec
    )
    others = [thing(kind, api_version="a.io/v1") for kind in ("Mouse", "Policy")]
    result = check(quota("count/mice.a.io=1 count/policies.a.io=0"), *others, definition)
    assert [verdict.code for verdict in result.verdicts] == [201, 201, 403, 201]
    assert result.quotas[0].used == amounts("count/mice.a.io=1 count/policies.a.io=0")


def test_an_export_does_not_count_what_controllers_made_twice(check):
    export = (
        quota("pods=9 count/replicasets.apps=12 count/endpoints=9 count/serviceaccounts=1"),
        owned(pod(status={"phase": "Running"}), workload("ReplicaSet")),
        owned(workload("ReplicaSet"), workload("Deployment")),
        workload("Deployment"),
        service(selector={"app": "web"}),
        thing("Endpoints", "s"),
        thing("ServiceAccount", "default"),
    )
    result = check(*export)
    assert (result.ok, set(result.quotas[0].used.values())) == (True, {"1"})


def test_generated_names_never_collide(check):
    generated = pod() | {"metadata": {"generateName": "run-"}}
    assert check(quota("pods=2"), generated, generated).quotas[0].used == {"pods": "2"}


@pytest.mark.parametrize(("release", "cpu"), [("1.33", "1"), ("1.34.3", "2")])
def test_the_release_decides(check, release, cpu):
    subject = pod("cpu=1", resources={"requests": {"cpu": 2}})
    assert check(quota("cpu=9"), subject, kube_version=release).quotas[0].used == {"cpu": cpu}
