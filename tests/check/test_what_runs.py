"""What the live objects show, and what a deploy does to them."""

import pytest

from pytest_quota.check import check_manifests
from pytest_quota.model.manifest import merged

from ..audit.test_dumps import within, write
from ..model.builders import amounts, claim, container, limit_range, quota, thing, workload
from .applications import argo, autoscaler, headlines, running, with_sidecar

WEB = workload("Deployment", "cpu=200m", replicas=2)


def test_a_sidecar_that_live_pods_have_is_priced_and_named(upgrade):
    new = merged(WEB, {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    for sent in (WEB, new):
        result = upgrade([quota("requests.cpu=1"), *with_sidecar(running(WEB), "200m")], sent)
        (web,) = result.workloads
        assert (web.rollout, web.pod["requests.cpu"]) == ("stalls", "400m")
        assert "admission adds the container proxy, requesting cpu=200m" in web.causes[0]


def test_a_request_that_admission_raises_is_priced(upgrade):
    raised = {"spec": {"containers": [container("cpu=400m")]}}
    held = [merged(m, raised) if m["kind"] == "Pod" else m for m in running(WEB)]
    (web,) = upgrade([quota("requests.cpu=1"), *held], WEB).workloads
    assert (web.rollout, "admission raises the container app" in web.causes[0]) == ("stalls", True)


def test_the_default_of_a_limit_range_that_is_gone_is_not_taken_for_a_webhooks(upgrade):
    web, said = workload("Deployment"), "LimitRanger plugin set: cpu request for container app"
    marks = {"metadata": {"annotations": {"kubernetes.io/limit-ranger": said}}}
    held = [merged(m, marks) for m in running(web, cpu="100m")]
    assert "must specify" in upgrade([quota("requests.cpu=1"), *held], web).findings[0].text


@pytest.mark.parametrize(
    ("hard", "status"),
    [
        ("5Gi", {"used": {"requests.storage": "4Gi"}}),
        ("9Gi", {"hard": {"requests.storage": "3Gi"}}),
    ],
)
def test_a_status_that_has_drifted_counts_and_is_pointed_out(upgrade, hard, status):
    limit = quota(f"requests.storage={hard}") | {"status": status}
    result = upgrade([limit, claim("2Gi", "data")], claim("2Gi", "uploads"))
    assert (result.verdicts[0].code, "has drifted" in result.notes[0]) == (403, True)


BACKUP = workload("CronJob", "cpu=1m", "memory=768Mi", name="backup")
LIVE = [quota("requests.cpu=3"), *running(WEB), BACKUP]


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        (quota("requests.cpu=500m"), ["web a rollout stalls"]),
        (limit_range(max="memory=512Mi"), ["backup gets 0 of 1 Pod when it runs"]),
        (workload("ReplicaSet", "cpu=2500m", name="new"), ["web a rollout stalls"]),
        (quota("requests.cpu=3 count/jobs.batch=2"), ["backup gets 0 of 1 Job after 2 more runs"]),
        (autoscaler("web", 20), ["web gets 15 of 20 Pods at its autoscaler's maximum"]),
        (quota("requests.cpu=600m"), []),
    ],
)
def test_what_fits_before_the_input_and_not_after_it_is_a_finding(upgrade, change, broken):
    result = upgrade(LIVE, change)
    assert headlines(result)[: len(broken) or 1] == broken
    assert result.ok == (not broken)
    assert all(
        f.file.endswith("app.yaml") and "not in the input" in f.text for f in result.findings
    )


def test_a_change_is_tried_in_every_namespace_that_has_a_policy(check, tmp_path):
    small, roomy = running(workload("Deployment", "cpu=1m")), quota("requests.cpu=3")
    held = {"a": [roomy, *running(WEB)], "b": [roomy, *small], "c": running(WEB)}
    dump = write(tmp_path / "dump.json", *(within(n, m) for n in held for m in held[n]))
    result = check(quota("requests.cpu=500m"), dumps=[dump], all_namespaces=True)
    assert [each.subject for each in result.findings] == ["Deployment/web in a"]
    assert [each.namespace for each in result.quotas] == ["a", "b"]


def test_the_fix_for_the_whole_deploy_keeps_the_neighbours_rolling(upgrade):
    result = upgrade(LIVE, quota("requests.cpu=500m"))
    assert [fix.hard for fix in result.fixes] == [{"q": amounts("requests.cpu=600m")}]
    assert [(each.name, each.rollout) for each in result.workloads] == [("web", "stalls")]


def test_the_fix_leaves_room_for_the_history_that_it_lets_a_neighbour_keep(upgrade):
    def under(most):
        other = workload("Deployment", name="other", revisionHistoryLimit=1)
        held = [quota(f"count/replicasets.apps={most}"), *running(other)]
        return upgrade(
            held, *(workload("Deployment", name=n, revisionHistoryLimit=0) for n in "ab")
        )

    assert under(under(2).fixes[0].hard["q"]["count/replicasets.apps"]).ok


def test_the_input_is_not_to_blame_for_what_fails_without_it(upgrade):
    result = upgrade([quota("requests.cpu=500m secrets=1"), *running(WEB)], thing("Secret"))
    assert result.ok and "Deployment/web in default cannot roll" in result.notes[0]
    # Its history would fill the quota in the end anyway, but this stalls it at once.
    held = [quota("requests.cpu=3 count/replicasets.apps=3"), *running(WEB)]
    assert headlines(upgrade(held, limit_range(max="cpu=100m"))) == ["web a rollout stalls"]


def test_a_presync_hook_runs_before_the_quota_of_its_own_deploy_is_raised(upgrade, saved, tmp_path):
    """Argo CD's order is that of its manual."""
    migrate = argo(workload("Job", "cpu=800m", name="migrate"), phase="PreSync")
    held, raised = [quota("requests.cpu=1"), *running(WEB)], quota("requests.cpu=2")
    assert headlines(upgrade(held, raised, migrate)) == [
        "migrate gets 0 of 1 Pod in wave 0 of PreSync"
    ]
    assert check_manifests(saved(migrate), raised, dumps=[tmp_path / "dump"]).ok


def test_a_presync_hook_runs_before_the_limit_range_of_its_own_deploy(upgrade):
    migrate = argo(workload("Job", name="migrate"), phase="PreSync")
    defaults = limit_range(defaultRequest="cpu=100m")
    assert "must specify" in upgrade([quota("requests.cpu=1")], defaults, migrate).findings[0].text
    early = argo(defaults, "-1", "PreSync")
    assert upgrade([quota("requests.cpu=1")], early, migrate).ok


def test_an_apply_raises_a_quota_only_at_its_turn(upgrade):
    held, raised = [quota("requests.storage=1Gi")], quota("requests.storage=2Gi")
    assert [v.code for v in upgrade(held, claim("2Gi"), raised).verdicts] == [403, 201]
    assert upgrade(held, raised, claim("2Gi")).ok
