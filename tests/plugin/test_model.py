"""`QuotaModel`, and the same tests on the model and on a cluster."""

import re
from inspect import signature
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pytest_quota import QuotaModel, QuotaNamespace, Refused
from pytest_quota.errors import BadInput, NeedsCluster
from pytest_quota.manifests import (
    config_map,
    container,
    custom_resource_definition,
    limit_range,
    manifest,
    pod,
    resized,
    resource_quota,
    service,
    storage_class,
    volume_claim,
    with_resources,
    workload,
)
from pytest_quota.model.kinds import Kind
from tests.rigs.runs import run

MANUAL = Path(__file__).parents[2] / "docs" / "python.md"
CPU = {"cpu": "1"}
EITHER = (
    "test_init_containers.py::test_the_report",
    "test_limit_range_defaults.py::test_the_report",
    "test_limit_range_admission.py::test_an_edit_and_a_deletion_take_effect",
    "test_services.py::test_node_ports_stay_charged_when_allocation_is_turned_off",
    "test_quota_api.py::test_a_status_sent_with_a_create_or_an_update_is_ignored",
    "test_scopes.py::TestPriorityClass::test_in",
    "test_object_counts.py::test_an_object_is_charged_limited_and_released[configmaps]",
)


def test_the_same_tests_pass_on_the_model_and_on_a_cluster(plane, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", MANUAL.read_text(), re.M | re.S)
    (tmp_path / "test_manual.py").write_text("\n".join(blocks))
    tests = (*EITHER, "test_manual.py")
    alone = run(tmp_path, *tests, "--quota-model", "--junitxml=out.xml")
    assert "9 passed" in alone.output
    assert "No cluster was tested" in alone.output
    assert not (tmp_path / "reports").exists()
    labels = ElementTree.parse(tmp_path / "out.xml").iter("property")
    assert [each.attrib for each in labels] == [{"name": "stand-in", "value": "model"}] * 8
    assert "9 passed" in run(tmp_path, *tests, connection=plane.cluster.connection).output


def test_the_suites_own_figures_hold_on_the_model(tmp_path):
    result = run(tmp_path, "--quota-model", "-q")
    assert result.code == 0, result.output
    assert int(re.search(r"(\d+) passed", result.output)[1]) > 400


def test_what_needs_a_cluster_is_skipped_and_none_is_started(pytester):
    pytester.makepyfile(
        """
        import pytest
        from pytest_quota.manifests import workload

        def test_controller(quota_namespace): quota_namespace.create(workload("Job"))
        def test_fixture(quota_api_client): ...
        @pytest.mark.quota_needs("sidecar-resize")
        def test_release(quota_namespace): ...
        def test_wrong(quota_namespace): assert quota_namespace.count("Pod")
        """
    )
    result = pytester.runpytest("--quota-model", "--quota-kube-version=1.32")
    result.assert_outcomes(skipped=3, failed=1)
    result.stdout.no_fnmatch_line("quota target*")


@pytest.mark.parametrize(
    "option", ["--quota-require=core", "--quota-baseline=b.json", "--kube-context=any"]
)
def test_the_model_cannot_pass_a_gate(pytester, option):
    result = pytester.runpytest("--quota-model", option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--quota-model tests no cluster*"])


def test_it_has_every_method_of_the_fixture():
    for name in (name for name in vars(QuotaNamespace) if not name.startswith("_")):
        ours, theirs = (
            list(signature(getattr(c, name)).parameters) for c in (QuotaModel, QuotaNamespace)
        )
        assert ours in (theirs, ["self", "arguments", "options"]), name


def test_a_cost_has_the_defaults_and_takes_no_room():
    quota = resource_quota({"pods": "0"})
    model = QuotaModel([quota, limit_range(default=CPU, max={"cpu": "2"})])
    cost = model.cost(pod(container(), container()))
    assert cost == {"count/pods": "1", "pods": "1"} | dict.fromkeys(
        ["cpu", "limits.cpu", "requests.cpu"], "2"
    )
    assert model.count("Pod") == 0
    with pytest.raises(Refused, match="maximum cpu usage per Container is 2"):
        model.cost(pod(limits={"cpu": "3"}))
    with pytest.raises(NeedsCluster, match="check_manifests"):
        model.cost(workload("Deployment"))


def test_wrong_figures_are_named():
    model = QuotaModel([quota := resource_quota({"requests.cpu": "2"}), pod(requests=CPU)])
    model.assert_used(quota, {"requests.cpu": "1000m", "pods": None})
    with pytest.raises(AssertionError, match=r"expected 2, but the model has 1\npods: .* no such"):
        model.assert_used(quota, {"requests.cpu": 2, "pods": 0})


def test_a_callers_edits_do_not_reach_it():
    model = QuotaModel([quota := resource_quota({"requests.cpu": "2"})])
    stored = model.create(sent := pod(requests={"cpu": "1"}))
    for each in (sent, stored, model.get(stored)):
        each["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "2"
    model.delete(stored)
    model.assert_used(quota, {"requests.cpu": 0})


def test_time_ends_a_grace_period():
    model = QuotaModel([quota := resource_quota({"pods": "1"}), stuck := pod(nodeName="node")])
    model.delete(stuck, grace_seconds=3600)
    model.assert_used(quota, {"pods": 1})
    model.assert_stable(3601)
    model.assert_used(quota, {"pods": 0})


def test_it_starts_from_a_whole_policy_file():
    goose, key = Kind("example.com/v1", "Goose", "geese"), "count/geese.example.com"
    namespace, quota = manifest("v1", "Namespace", "team"), resource_quota({key: "0"})
    model = QuotaModel([namespace, quota, custom_resource_definition(goose)])
    with pytest.raises(Refused, match=key):
        model.create(manifest(goose.api_version, goose.name))


def test_bad_input_is_named():
    with pytest.raises(BadInput, match="not a Kubernetes version"):
        QuotaModel(kube_version="latest")
    with pytest.raises(BadInput, match=r"spec\.hard must be a mapping"):
        QuotaModel([resource_quota(["pods"])])
    with pytest.raises(LookupError, match="ConfigMap/absent does not exist"):
        QuotaModel().delete(config_map("absent"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: resized(pod(), "ap", CPU), "'ap' is not a container of this pod. Try app-0"),
        (lambda: with_resources(workload("Job")), "needs requests or limits"),
        (lambda: with_resources(pod(), CPU), "needs a workload"),
        (lambda: pod(container(CPU), requests=CPU), "containers and requests cannot both"),
        (lambda: pod(container(CPU), limits=CPU), "containers and limits cannot both"),
        (lambda: pod(init=[container()], initContainers=[{}]), "init and initContainers"),
        (lambda: pod(containers=[container()]), "'containers' is not a field for pod"),
        (lambda: pod(priority_class_name="high"), "Try priorityClassName"),
        (lambda: container(CPU, resources={"limits": CPU}), "requests and resources"),
        (lambda: container(restart_policy="Always"), "Try restartPolicy"),
        (lambda: limit_range(default_request=CPU), "Try defaultRequest"),
        (lambda: service(port_count=2, ports=[]), "port_count and ports"),
        (lambda: service(cluster_ip="None"), "Try clusterIP"),
        (lambda: volume_claim("1Gi", storageClassName="fast"), "'storageClassName' is not"),
        (lambda: storage_class(allowExpansion=True), "Try allowVolumeExpansion"),
        (lambda: workload("Job", replicas=3), "'replicas' is not a field for workload"),
        (lambda: workload("CronJob"), "'CronJob' is not a kind"),
        (lambda: manifest("v1", "Secret", "a", metadata={"labels": {}}), "name and metadata"),
    ],
)
def test_a_builder_refuses_what_could_not_take_effect(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_builders_take_what_the_reference_shows():
    patch = resized(pod=pod(), container="app-0", requests=CPU)
    assert patch["spec"]["containers"][0]["resources"] == {"requests": CPU}
    assert volume_claim("1Gi", accessModes=["ReadWriteMany"])["spec"]["accessModes"] == [
        "ReadWriteMany"
    ]
