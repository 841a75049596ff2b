"""`check --policy`: its inputs, its formats and its page in the manual."""

import json
import re
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import fromstring

import pytest

from pytest_quota.commands.main import main
from pytest_quota.errors import BadInput

from ..audit.tenant import Tenant
from ..audit.test_dumps import within, write
from ..audit.test_explanation import places
from ..model.builders import cluster_quota, labelled, limit_range, quota, thing
from ..rigs import tenancy
from ..rigs.planes import own_plane
from .policies import judged, of_class

HOLED = quota("cpu=1", scopes=["NotTerminating"])


@pytest.fixture
def check(capsys):
    def run(*arguments):
        code = main(["check", "--policy", *map(str, arguments)])
        return code, "".join(capsys.readouterr())

    return run


def subjects(output):
    return [each["subject"] for each in json.loads(output)["findings"]]


def test_the_example_of_the_manual(check, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "policy.md").read_text()
    tier, ban = re.findall(r"```yaml\n(.*?)```", page, re.S)
    (tmp_path / "tier.yaml").write_text(tier)
    assert check(tmp_path) == (1, re.search(r"```console\n.*?\n(.*?)```", page, re.S)[1])
    (tmp_path / "ban.yaml").write_text(ban)
    assert check(tmp_path, "--strict")[0] == 0


def test_every_format_has_the_finding_its_place_and_its_witness(check, tmp_path):
    path = write(tmp_path / "tiers.json", HOLED, within("fine", quota("cpu=1")))
    outputs = {each: check(path, "-o", each) for each in ("json", "sarif", "junit", "github")}
    for code, output in outputs.values():
        assert code == 1
        assert all(
            word in output for word in ("policy-hole", "tiers.json", "activeDeadlineSeconds")
        )
    (finding,) = json.loads(outputs["json"][1])["findings"]
    assert (finding["witness"]["kind"], finding["outcome"]) == ("Pod", "admitted")
    (run,) = json.loads(outputs["sarif"][1])["runs"]
    assert "policy-hole" in [each["id"] for each in run["tool"]["driver"]["rules"]]
    suite = fromstring(outputs["junit"][1])[0]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")


def test_live_namespaces_and_a_change_to_them(check, admin, context, tmp_path):
    holed, sound = Tenant(admin), Tenant(admin)
    holed.create(HOLED)
    sound.create(quota("cpu=1"))
    live = "--kube-context", context, "-o", "json"
    assert check(*live, "-n", sound.name)[0] == 0
    assert subjects(check(*live, "-n", holed.name)[1]) == [f"ResourceQuota/q in {holed.name}"]
    found = subjects(check(*live, "-A")[1])
    assert [s for s in found if s.endswith((holed.name, sound.name))] == [
        f"ResourceQuota/q in {holed.name}"
    ]
    dearer = write(tmp_path / "range.json", limit_range(default="cpu=2"))
    assert f"ResourceQuota/q in {sound.name}" in subjects(check(dearer, *live, "-A")[1])
    assert check(write(tmp_path / "q.json", quota("cpu=1")), *live, "-n", holed.name)[0] == 0
    assert check(*live, "-n", "absent")[0] == 2


def test_a_cluster_tells_which_classes_and_kinds_exist(check, admin, context):
    tenant = Tenant(admin)
    tenant.create(of_class("cpu=1", "q", "In", "misspelt"))
    code, output = check("--kube-context", context, "-n", tenant.name)
    assert code == 1 and "its scopes select no pod" in output


@pytest.mark.slow
def test_a_class_that_the_api_server_limits_is_no_hole(check, tmp_path):
    others = of_class("cpu=1", "q", "NotIn", "system-cluster-critical", "system-node-critical")
    assert not judged(others).ok
    flags = tenancy.admission_configuration(tmp_path, "privileged", tenancy.LIMITED)
    with own_plane(api_server=flags) as (plane, admin):
        tenant = Tenant(admin)
        tenant.create(others)
        options = plane.cluster.connection.options("--kube-context")
        assert check(*options, "-n", tenant.name)[0] == 0


def test_a_default_priority_class_leaves_no_pod_without_one():
    quotas = of_class("cpu=1", "q", "Exists"), quota("pods=0", "ban", scopes=["BestEffort"])
    default = thing("PriorityClass", "usual", "scheduling.k8s.io/v1", value=1, globalDefault=True)
    assert not judged(*quotas).ok and judged(*quotas, default).ok


def test_a_cluster_quota_closes_a_hole_only_where_it_applies(check, tmp_path):
    shared = cluster_quota("cpu=9", labels={"matchLabels": {"team": "x"}})
    objects = labelled("a", team="x"), labelled("b"), within("a", HOLED), within("b", HOLED), shared
    path = write(tmp_path / "all.json", *objects)
    for arguments in ([path], ["--from", path, "-A"]):
        assert subjects(check(*arguments, "-o", "json")[1]) == ["ResourceQuota/q in b"]


def test_a_pod_may_need_several_containers_to_reach_its_minimum():
    bounds = limit_range("Pod", "a", min="cpu=500m"), limit_range(name="b", max="cpu=200m")
    (finding,) = judged(quota("cpu=500m"), *bounds).findings
    assert "takes the defaults" in finding.text  # and not the smallest, with three containers


def test_another_kind_of_its_group_does_not_make_a_custom_key_dead():
    result = judged(quota("count/mice.example.com=1"), thing("Cat", "c", "example.com/v1"))
    assert result.ok and "count/mice.example.com" in result.notes[0]
    assert not judged(quota("count/mice.example.com=1"), strict=True).ok


def test_a_finding_can_be_accepted(check, tmp_path):
    accepted = {"rule": "policy-hole", "subject": "ResourceQuota/q in *", "reason": "builds"}
    (tmp_path / "w.yaml").write_text(json.dumps({"version": 1, "accepted": [accepted]}))
    code, output = check(
        write(tmp_path / "q.json", HOLED), "--quota-known-defects", tmp_path / "w.yaml"
    )
    assert code == 0 and "policy-hole is accepted: builds" in output


def test_what_the_model_cannot_follow_is_no_pass(check, tmp_path):
    competing = (limit_range(name=f"r{n}", default=f"cpu={n}") for n in range(1, 9))
    code, output = check(write(tmp_path / "ranges.json", *competing))
    assert code == 2 and "cannot tell: not modelled" in output


def test_any_value_in_any_field_gives_a_result_or_bad_input():
    shared = cluster_quota("pods=9") | {"status": {"total": {"used": {"pods": "1"}}}}
    bounds = limit_range(min="cpu=1m", max="cpu=1", maxLimitRequestRatio="cpu=2")
    objects = json.loads(json.dumps([of_class("cpu=1", "q", "In", "high"), shared, bounds]))
    for parent, key in places(objects):
        kept = parent[key]
        for parent[key] in (None, -1, "0", "x y", "1e99", [None], {}):
            with suppress(BadInput):
                assert str(judged(thing("List", items=objects)))
        parent[key] = kept


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say what to judge"),
        (["FILE"], "there is no ResourceQuota"),
        (["FILE", "-A"], "-A goes with --kube-context"),
        (["FILE", "--size"], "judges no deploy"),
    ],
)
def test_bad_usage(check, tmp_path, arguments, message):
    path = write(tmp_path / "other.json", thing("Secret"))
    code, output = check(*(path if each == "FILE" else each for each in arguments))
    assert code == 2 and message in output
