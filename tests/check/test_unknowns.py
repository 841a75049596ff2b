"""What `check` has not seen withholds "fits", but only where a quota could feel it."""

import json
import subprocess

import pytest

from pytest_quota.check import check_manifests
from pytest_quota.commands.main import main
from pytest_quota.errors import BadInput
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
    selector,
    service,
    thing,
    workload,
)
from .applications import annotated, argo, autoscaler, database, hook, running, with_sidecar
from .real import only_if

WEB = workload("Deployment", "cpu=400m", replicas=4)
SMALL = workload("Deployment", "cpu=100m", name="small")


def doubts(result):
    assert not result.findings, str(result)
    return [each.rule for each in result.unknowns]


def marked(manifest, **annotations):
    return merged(manifest, {"spec": {"template": {"metadata": {"annotations": annotations}}}})


def webhook(**selectors):
    rules = [{"operations": ["CREATE"], "resources": ["pods"]}]
    version = "admissionregistration.k8s.io/v1"
    return thing(
        "MutatingWebhookConfiguration", "mesh", version, webhooks=[{"rules": rules, **selectors}]
    )


_DEVICES = {"resourceClaims": [{"name": "a", "resourceClaimTemplateName": "gpu"}]}
_GANG = {"completionMode": "Indexed", "parallelism": 3, "pod_spec": {"subdomain": "workers"}}
_GOLD = "gold.storageclass.storage.k8s.io/requests.storage"
_CERTIFICATE = thing("Certificate", api_version="cert-manager.io/v1")
_DUAL = service(selector={"app": "small"}, ipFamilyPolicy="PreferDualStack")
_SLICES = "count/endpointslices.discovery.k8s.io"


@pytest.mark.parametrize(
    ("objects", "felt", "unfelt", "rule"),
    [
        ([workload("DaemonSet")], "pods=9", "secrets=9", "unknown-nodes"),
        (
            [marked(SMALL, **{"linkerd.io/inject": "enabled"})],
            "cpu=9",
            "pods=9",
            "unknown-injection",
        ),
        (
            [labelled("default", **{"istio-injection": "enabled"}), SMALL],
            "cpu=9",
            "pods=9",
            "unknown-injection",
        ),
        ([webhook(), SMALL], "cpu=9", "pods=9", "unknown-injection"),
        ([autoscaler("absent", 9), SMALL], "pods=9", "secrets=9", "unknown-state"),
        ([workload("Job", managedBy="a.io/b")], "pods=9", "secrets=9", "unknown-controller"),
        ([workload("Job", **_GANG)], "pods=2", "pods=3", "not-modelled"),
        (
            [workload("Job", pod_spec=_DEVICES)],
            "pods=9 gpu.deviceclass.resource.k8s.io/devices=9",
            "pods=9",
            "unknown-state",
        ),
        ([claim("2Gi")], f"{_GOLD}=1Gi", f"{_GOLD}=2Gi", "unknown-state"),
        ([_CERTIFICATE], "secrets=2", "secrets=9", "unknown-controller"),
        ([_DUAL], f"{_SLICES}=1", f"{_SLICES}=2", "unknown-controller"),
    ],
)
def test_an_unknown_counts_only_where_a_quota_could_feel_it(check, objects, felt, unfelt, rule):
    def under(hard):
        return check(quota(f"{hard} configmaps=9"), thing("ConfigMap"), *objects)

    assert (doubts(under(felt)), under(felt).answer) == ([rule], "cannot tell")
    assert (doubts(under(unfelt)), under(unfelt).answer) == ([], "fits")


def test_cannot_tell_exits_with_2_and_prints_the_whole_result(saved, capsys):
    path = str(saved(quota("pods=9"), workload("DaemonSet")))
    assert main(["check", path, "-o", "json"]) == 2
    found = json.loads(capsys.readouterr().out)
    assert (found["ok"], found["answer"], len(found["quotas"])) == (False, "cannot tell", 1)
    assert [(u["line"], u["settled_by"]) for u in found["unknowns"]] == [(3, "give --nodes")]
    for output in ("table", "junit", "sarif", "github"):
        assert main(["check", path, "-o", output]) == 2
        assert "to settle it: give --nodes" in capsys.readouterr().out
    assert main(["check", path, "--nodes", "3"]) == 0


def test_a_custom_resource_may_make_anything_unless_it_is_known_not_to(check, upgrade):
    cluster = thing("Cluster", "db", "postgresql.cnpg.io/v1", spec={"instances": 3})
    monitor = thing("ServiceMonitor", api_version="monitoring.coreos.com/v1")
    assert doubts(check(quota("pods=9"), SMALL, cluster, monitor)) == ["unknown-controller"]
    assert doubts(check(SMALL, cluster)) == []
    assert doubts(upgrade([quota("pods=9"), cluster], SMALL, cluster)) == []


def test_what_the_model_lacks_is_an_unknown_on_that_object(check):
    limit = quota("pods=1", scopeSelector=selector("PriorityClass", "In", "a b"))
    result = check(limit, thing("Secret"), pod(priorityClassName="system-node-critical"))
    assert ("not-modelled", "Pod/p in default") in [(u.rule, u.subject) for u in result.unknowns]


def test_a_pod_that_opts_out_or_that_no_webhook_selects_is_priced_as_written(check):
    mesh = labelled("default", **{"istio-injection": "enabled"})
    assert check(quota("cpu=9"), mesh, marked(SMALL, **{"sidecar.istio.io/inject": "false"})).ok
    assert check(quota("cpu=9"), webhook(namespaceSelector={"matchLabels": {"a": "b"}}), SMALL).ok


def test_a_sidecar_may_move_a_pod_into_a_quotas_scope(check):
    mesh, bare = labelled("default", **{"istio-injection": "enabled"}), workload("Deployment")
    quotas = quota("pods=9"), quota("pods=0", "scoped", scopes=["NotBestEffort"])
    assert check(*quotas, bare).ok
    assert doubts(check(*quotas, mesh, bare)) == ["unknown-injection"]


def test_a_new_workload_may_get_the_sidecar_that_its_neighbour_has(upgrade):
    held = [quota("cpu=9"), *with_sidecar(running(WEB), "200m")]
    assert doubts(upgrade(held, SMALL)) == ["unknown-injection"]
    assert doubts(upgrade(held, WEB)) == []
    bigger = marked(WEB, **{"sidecar.istio.io/proxyCPU": "2"})
    assert doubts(upgrade(held, bigger)) == ["unknown-injection"]


@pytest.mark.parametrize(
    "objects",
    [
        [merged(quota("pods=0"), {"metadata": {"namespace": "other"}})],
        [
            merged(quota("secrets=9"), {"metadata": {"namespace": "b"}}),
            thing("Secret", namespace="b"),
        ],
        [quota("count/deployment.apps=0")],
        [thing("ResourceQuota", spec={"hards": {"pods": "0"}}), limit_range(max="cpu=1")],
        [quota("pods=0", scopes=["Terminating"]), quota("secrets=9", "other"), thing("Secret")],
    ],
    ids=["another namespace", "and a Secret there", "misspelt key", "misspelt field", "scope"],
)
def test_a_quota_that_limits_none_of_the_workloads_is_no_pass(check, objects):
    assert set(doubts(check(*objects, SMALL))) == {"nothing-limited"}


def test_one_of_several_quotas_may_be_idle(check):
    assert check(quota("pods=9"), quota("pods=0", "batch", scopes=["Terminating"]), SMALL).ok


def test_without_any_quota_nothing_was_limited(saved, capsys):
    assert main(["check", str(saved(SMALL))]) == 0
    assert capsys.readouterr().out.endswith(": nothing was limited\n")
    assert main(["check", str(saved(SMALL)), "--strict"]) == 1


def test_a_cluster_quota_needs_the_labels_of_the_namespace(check):
    policies = quota("pods=9"), cluster_quota("pods=0", labels={"matchLabels": {"team": "x"}})
    assert doubts(check(*policies, SMALL)) == ["unknown-state"]
    assert doubts(check(*policies, SMALL, labelled("default", team="y"))) == []


def test_a_priority_class_that_a_quota_names_may_be_the_default(check):
    policies = (
        quota("pods=9"),
        quota("pods=0", "b", scopeSelector=selector("PriorityClass", "In", "a")),
    )
    assert doubts(check(*policies, SMALL)) == ["unknown-state"]
    assert check(*policies, SMALL, thing("PriorityClass", "a", "scheduling.k8s.io/v1")).ok


@pytest.mark.parametrize(("used", "expected"), [("900m", ["unknown-state"]), ("100m", [])])
def test_the_status_of_an_exported_quota_may_be_anothers_usage(check, used, expected):
    assert doubts(check(quota("cpu=1") | {"status": {"used": {"cpu": used}}}, SMALL)) == expected


def test_a_dump_that_lacks_the_running_pods_cannot_speak_for_their_workloads(check, tmp_path):
    limit = merged(quota("cpu=9"), {"metadata": {"namespace": "default"}})
    for used, expected in (("1", ["unknown-state"]), ("0", [])):
        (tmp_path / "dump.json").write_text(json.dumps(limit | {"status": {"used": {"cpu": used}}}))
        assert doubts(check(SMALL, dumps=[tmp_path / "dump.json"])) == expected


def test_a_change_that_the_server_refuses_is_not_taken_for_granted(upgrade):
    limit = quota("requests.storage=9Gi pods=9")
    assert doubts(upgrade([limit, claim("2Gi")], claim("1Gi"))) == ["unknown-tool"]
    assert doubts(upgrade([limit, *running(database(1))], database(1, "2Gi"))) == ["unknown-tool"]
    moved = database(1, ordinals={"start": 5})
    assert doubts(upgrade([limit, *running(database(1))], moved)) == ["not-modelled"]


@pytest.mark.parametrize(("hard", "expected"), [("2400m", ["unknown-injection"]), ("2500m", [])])
def test_a_live_cron_job_without_pods_may_get_the_sidecar_of_others(upgrade, hard, expected):
    report = workload("CronJob", "cpu=2", name="report")
    held = [quota("cpu=9"), report, *with_sidecar(running(SMALL), "200m")]
    assert doubts(upgrade(held, quota(f"cpu={hard}"))) == expected


def test_a_daemon_set_keeps_its_number_of_nodes_unless_it_selects_others(upgrade):
    agent = workload("DaemonSet")
    held = [quota("pods=9"), agent | {"status": {"desiredNumberScheduled": 3}}]
    elsewhere = workload("DaemonSet", pod_spec={"nodeSelector": {"pool": "large"}})
    assert [doubts(upgrade(held, each)) for each in (agent, elsewhere)] == [[], ["unknown-nodes"]]


def test_a_changed_cluster_quota_may_break_namespaces_that_were_not_read(upgrade):
    shared = cluster_quota("pods=9", labels={})
    status = {"namespaces": [{"namespace": "other", "status": {"used": {"pods": "3"}}}]}
    assert doubts(upgrade([shared | {"status": status}], shared, SMALL)) == ["unknown-state"]


def test_a_request_that_someone_else_set_may_survive_an_apply(upgrade):
    bare, policies = (
        workload("Deployment", replicas=2),
        [quota("cpu=1"), limit_range(default="cpu=100m")],
    )
    live = workload("Deployment", "cpu=400m", "cpu=400m", replicas=2)
    assert doubts(upgrade([*policies, *running(live)], bare)) == ["unknown-tool"]
    applied = annotated(
        live, **{"kubectl.kubernetes.io/last-applied-configuration": json.dumps(live)}
    )
    assert doubts(upgrade([*policies, *running(applied)], bare)) == []


def test_too_many_orders_to_try_are_no_pass(upgrade, monkeypatch):
    def version(cpu, name):
        return workload("Deployment", f"cpu={cpu}", name=name, replicas=2, strategy=rolling(1, 0))

    held = [quota("cpu=14"), *running(version(3, "a"), version(3, "b"))]
    new = version(2, "a"), version(2, "b")
    assert upgrade(held, *new).ok
    monkeypatch.setattr("pytest_quota.simulation.orders.MOST_STAGES", 2)
    assert doubts(upgrade(held, *new)) == ["not-modelled"]


def test_one_annotation_does_not_decide_the_tool(check, chart):
    path = chart(argo(thing("Secret", "settings"), "-1"))
    assert doubts(check_manifests(path, quota("secrets=1"))) == ["unknown-tool"]
    assert check_manifests(path, quota("secrets=1"), deploy_with="helm").findings
    assert check_manifests(path, quota("secrets=1"), deploy_with="argocd").ok
    assert check_manifests(path, quota("secrets=12")).ok
    assert check_manifests(path, quota("secrets=0")).findings
    assert doubts(check(quota("cpu=1"), SMALL, hook(pod("cpu=2"), "test"))) == ["unknown-tool"]


def test_a_hooks_pod_may_come_while_a_rollout_surges(check):
    late = hook(pod("cpu=300m", restartPolicy="Never"), "post-upgrade")
    assert doubts(check(quota("cpu=400m"), SMALL, late, deploy_with="helm")) == ["unknown-tool"]
    assert doubts(check(quota("cpu=500m"), SMALL, late, deploy_with="helm")) == []


@pytest.fixture
def rendered(chart, tmp_path):
    def render(*templates):
        path = tmp_path / "rendered.yaml"
        path.write_bytes(subprocess.check_output(["helm", "template", "shop", chart(*templates)]))
        return path

    return render


def test_helms_output_may_be_a_release_with_its_secrets(rendered):
    path = rendered(thing("Secret"))
    assert doubts(check_manifests(path, quota("secrets=5"))) == ["unknown-tool"]
    assert check_manifests(path, quota("secrets=12")).ok
    assert check_manifests(path, quota("secrets=5"), deploy_with="kubectl").ok


def test_in_helms_output_a_hook_comes_before_the_charts_limit_range(rendered):
    path = rendered(limit_range(default="cpu=1"), hook(workload("Job"), "pre-install"))
    assert (
        "must specify limits.cpu" in check_manifests(path, quota("limits.cpu=9")).findings[0].text
    )


@pytest.mark.parametrize(
    "condition",
    [
        'lookup "v1" "ServiceAccount" .Release.Namespace "default"',
        'lookup "v1" "Secret" .Release.Namespace "licence"',
        '.Capabilities.APIVersions.Has "keda.sh/v1alpha1"',
        'semverCompare ">=1.34.1-0" .Capabilities.KubeVersion.Version',
    ],
)
def test_a_chart_may_render_more_on_a_cluster(chart, condition):
    path = chart(SMALL, only_if(condition, WEB))
    assert doubts(check_manifests(path, quota("cpu=1"), kube_version="1.34")) == [
        "unknown-rendering"
    ]
    assert check_manifests(path, quota("cpu=3"), kube_version="1.34").ok


def test_a_lookup_in_a_packaged_subchart_is_found(chart):
    path = chart(SMALL, only_if('lookup "v1" "Node" "" ""', WEB))
    subprocess.run(["helm", "package", path, "-d", path / "charts"], check=True)
    assert doubts(check_manifests(chart(thing("Secret")), quota("cpu=1"))) == ["unknown-rendering"]


def test_a_password_that_is_looked_up_is_no_reason_to_doubt(chart):
    old = '{{ $old := lookup "v1" "Secret" .Release.Namespace "x" }}'
    value = "{{ if $old }}{{ $old.data.password | b64dec }}{{ else }}{{ randAlpha 8 }}{{ end }}"
    secret = thing("Secret", stringData={"password": value})
    assert check_manifests(chart(old, secret, SMALL), quota("cpu=1 secrets=20")).ok


def test_a_chart_is_told_the_built_in_kinds(chart):
    path = chart(
        thing("Secret"), only_if('.Capabilities.APIVersions.Has "apps/v1/Deployment"', WEB)
    )
    assert check_manifests(path, quota("cpu=1")).quotas[0].used == amounts("cpu=800m")


def test_a_dump_does_not_tell_helm_the_stored_values(chart, upgrade, tmp_path):
    upgrade([quota("cpu=1"), thing("Secret", "sh.helm.release.v1.shop.v1")], SMALL)
    path, dumps = chart(SMALL), [tmp_path / "dump"]
    assert doubts(check_manifests(path, dumps=dumps)) == ["unknown-rendering"]
    assert check_manifests(path, dumps=dumps, set_values=["a=b"]).ok


@pytest.fixture
def waivers(tmp_path):
    def write(**entry):
        path = tmp_path / "waivers.yaml"
        path.write_text(json.dumps({"version": 1, "accepted": [entry]}))
        return path

    return write


def test_a_waiver_accepts_one_finding_or_unknown_with_a_reason(check, waivers):
    app = quota("cpu=1"), workload("DaemonSet", "cpu=1m", name="agent"), WEB
    path = waivers(rule="controller-refused", subject="Deployment/web in *", reason="OPS-1")
    result = check(*app, waivers=path)
    assert (doubts(result), result.accepted[0].reason) == (["unknown-nodes"], "OPS-1")
    assert "controller-refused is accepted: OPS-1" in str(result)
    assert check(*app[:2], waivers=waivers(rule="unknown-nodes", subject="*", reason="few")).ok
    for other in ({"subject": "Deployment/we"}, {"rule": "object-refused"}, {"symptom": "3 of 4"}):
        entry = {"rule": "controller-refused", "subject": "*", "reason": "x"} | other
        assert check(*app, waivers=waivers(**entry)).findings
    with pytest.raises(BadInput, match="accepted item 1: `reason`"):
        check(*app, waivers=waivers(rule="note", subject="*"))


def test_accepting_the_finding_at_which_a_deploy_stops_does_not_pass_the_rest(check, waivers):
    path = waivers(rule="object-refused", subject="*", reason="known")
    first = hook(pod("cpu=2"), "pre-install")
    assert doubts(check(quota("cpu=1"), first, WEB, waivers=path, deploy_with="helm")) == [
        "not-modelled"
    ]
