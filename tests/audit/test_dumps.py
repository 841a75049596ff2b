import json

import pytest

from pytest_quota.audit import audit_cluster
from pytest_quota.commands.main import main
from pytest_quota.errors import BadInput
from pytest_quota.model.manifest import merged

from ..model.builders import amounts, cluster_quota, labelled, pod, quota, selector, thing, workload


def within(namespace, manifest):
    return merged(manifest, {"metadata": {"namespace": namespace}})


def showing(hard, used, enforced=None, **spec):
    status = {"hard": amounts(enforced or hard), "used": amounts(used)}
    return within("a", quota(hard, **spec) | {"status": status})


def shared(total, **entries):
    def status(used):
        return {"hard": {"secrets": "50"}, "used": {"secrets": used}}

    listed = [{"namespace": name, "status": status(used)} for name, used in entries.items()]
    subject = cluster_quota("secrets=50", labels={"matchLabels": {"team": "x"}})
    return subject | {"status": {"total": status(total), "namespaces": listed}}


def write(path, *items, kind="List"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"apiVersion": "v1", "kind": kind, "items": items}))
    return path


@pytest.fixture
def audit(tmp_path):
    return lambda *items, **options: audit_cluster(
        dump=write(tmp_path / "all.json", *items), **options
    )


def drift(result):
    return [(d.namespace, d.reported, d.expected) for d in result.drift]


def findings(result):
    return [(each.type, each.resource) for each in result.findings]


POD = within("a", pod("cpu=1 memory=1Gi"))
WHEN = "2025-01-01T00:00:00Z"


def test_figures_are_compared_by_value(audit):
    result = audit(showing("cpu=2 memory=2Gi", "cpu=1000m memory=1073741824"), POD)
    assert result.ok
    assert repr(result).startswith("1 quota audited: 0 wrong figures, 0 blocked controllers, ")


def test_the_table_shows_figures_objects_and_remedy(tmp_path, capsys):
    assert (
        main(["audit", "--from", str(write(tmp_path / "d", showing("cpu=9", "cpu=2"), POD))]) == 1
    )
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["a", "q", "cpu", "2", "1"]
    assert lines[4] == "  objects: Pod/p (1)"
    assert "the quota controller runs" in lines[5] and "force a recount" in lines[5]


@pytest.mark.parametrize(
    "subject",
    [
        showing("cpu=9 pods=9", "cpu=3 pods=3"),  # repeated creates, or missed releases
        showing("pods=9", "pods=2"),
        showing("cpu=9", "cpu=0"),
        showing("cpu=9", "cpu=1500m", scopeSelector=selector("PriorityClass", "Exists")),
        merged(within("a", quota("cpu=9")), {"metadata": {"creationTimestamp": WHEN}}),
    ],
)
def test_figures_alone_are_evidence_of_no_cause(audit, subject):
    assert audit(subject, POD).drift[0].causes == ()


def test_a_manifest_is_not_taken_for_a_quota_whose_status_is_stale(audit):
    with pytest.raises(BadInput, match="check --policy"):
        audit(within("a", quota("cpu=9 pods=9")), POD)


def test_a_short_count_is_put_down_to_a_race_only_if_something_was_deleted(audit):
    short, kept = showing("configmaps=9", "configmaps=0"), within("a", thing("ConfigMap"))
    assert audit(short, kept).drift[0].causes == ()
    going = merged(kept, {"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}})
    assert [each.id for each in audit(short, going).drift[0].causes] == ["create-delete-race"]


@pytest.mark.parametrize(
    ("release", "causes"), [("1.32", ["deadline-move-unchecked"]), ("1.33", [])]
)
def test_a_defect_that_the_release_has_fixed_is_no_cause(audit, release, causes):
    moved = merged(POD, {"spec": {"activeDeadlineSeconds": 5}})
    result = audit(
        showing("cpu=9", "cpu=1", scopes=["NotTerminating"]), moved, kube_version=release
    )
    assert [each.id for each in result.drift[0].causes] == causes


GPU = "requests.nvidia.com/gpu"
WITH_A_GPU = within("a", pod("nvidia.com/gpu=1", "nvidia.com/gpu=1"))
DEVICES = {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu", "count": 2}}]}
CLAIM = thing("ResourceClaim", "c", "resource.k8s.io/v1", "a", spec={"devices": DEVICES})
CLASS = thing(
    "DeviceClass", "gpu", "resource.k8s.io/v1", spec={"extendedResourceName": "nvidia.com/gpu"}
)


@pytest.mark.parametrize("release", ["1.34", "1.36", "1.38"])
def test_an_extended_resource_is_checked_in_every_release(audit, release):
    result = audit(showing(f"{GPU}=9", f"{GPU}=3"), WITH_A_GPU, kube_version=release)
    assert drift(result) == [("a", "3", "1")]


def test_claims_add_to_an_extended_resource_by_their_class(audit):
    objects = showing(f"{GPU}=9", f"{GPU}=3"), WITH_A_GPU, CLAIM
    assert audit(*objects, CLASS, kube_version="1.36").ok
    unsure = audit(*objects, kube_version="1.36")
    assert (unsure.drift, [each.resource for each in unsure.not_checked]) == ((), [GPU])


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (showing("cpu=2", "cpu=1", enforced="cpu=3"), ("stale-hard", "cpu")),
        (showing("cpu=500m", "cpu=1"), ("over-limit", "cpu")),
        (showing("limits.nvidia.com/gpu=1", ""), ("unenforced", "limits.nvidia.com/gpu")),
        (
            showing("count/secrets=1", "count/secrets=0", scopes=["BestEffort"]),
            ("unenforced", "count/secrets"),
        ),
    ],
)
def test_findings_other_than_drift(audit, subject, expected):
    result = audit(subject, POD)
    assert (result.ok, findings(result), result.drift) == (False, [expected], ())


def test_what_a_dump_lacks_is_not_checked_rather_than_zero(audit):
    subject = showing("pods=9 secrets=9 count/mice.a.io=9", "pods=1 secrets=3 count/mice.a.io=1")
    result = audit(subject, POD)
    assert (result.ok, result.drift, result.findings) == (False, (), ())
    assert [each.resource for each in result.not_checked] == ["secrets", "count/mice.a.io"]
    assert "secrets," in result.notes[-1] and "-n a -o yaml" in result.notes[-1]
    strict = audit(subject, POD, strict=True)
    assert not strict.ok
    assert findings(strict) == [("not-checked", "secrets"), ("not-checked", "count/mice.a.io")]


def test_an_audit_that_could_check_nothing_is_not_ok(tmp_path, capsys):
    path = write(tmp_path / "quotas.json", showing("pods=9", "pods=1"))
    assert not audit_cluster(dump=path).ok
    assert main(["audit", "--from", str(path)]) == 2
    assert capsys.readouterr().out.splitlines()[-1].startswith("nothing was checked")
    assert main(["audit", "--from", str(path), "--strict"]) == 1


FLAWED = {"metadata": {"annotations": {"min-size": 1}}}


@pytest.mark.parametrize(
    "other",
    [
        thing("MachineSet", "m", "machine.openshift.io/v1beta1", "a"),
        thing("Pod", "of-another-group", "example.com/v1", "a"),
        within("a", workload("Deployment")),
        within("b", POD),
    ],
    ids=lambda each: each["kind"],
)
def test_a_flaw_in_what_no_quota_counts_does_not_end_it(audit, other):
    assert audit(showing("pods=9", "pods=1"), POD, merged(other, FLAWED)).ok


def test_a_flaw_in_what_a_quota_counts_does(audit):
    with pytest.raises(BadInput, match=r"items\[1\]: metadata.annotations"):
        audit(showing("pods=9", "pods=1"), merged(POD, FLAWED))


def test_a_list_of_one_namespace_says_nothing_of_another(tmp_path):
    write(tmp_path / "quotas.json", showing("pods=9", "pods=1"))
    write(tmp_path / "pods.json", within("b", POD))
    assert len(audit_cluster(dump=tmp_path).not_checked) == 1
    write(tmp_path / "pods.json", within("b", POD), within("c", POD))
    assert drift(audit_cluster(dump=tmp_path)) == [("a", "1", "0")]


@pytest.mark.parametrize("used", ["pods=0", "pods=1"])
def test_a_terminating_pod_may_or_may_not_have_counted(audit, used):
    deleted = {"deletionTimestamp": "2025-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}
    subject = showing("pods=9 count/pods=9", f"{used} count/pods=1")
    result = audit(subject, merged(POD, {"metadata": deleted}))
    assert (result.drift, len(result.not_checked)) == ((), used == "pods=1")


def test_a_must_gather_folder(tmp_path):
    core = tmp_path / "image" / "namespaces" / "a" / "core"
    write(core / "resourcequotas.yaml", showing("pods=9 secrets=9", "pods=1 secrets=2"))
    write(core / "pods.yaml", POD, kind="PodList")
    write(core.parent / "pods" / "p" / "p.yaml", POD)
    write(core / "secrets.yaml", kind="SecretList")
    (tmp_path / "image" / "etcd_health.json").write_text("[1]")
    assert drift(audit_cluster(dump=tmp_path)) == [("a", "2", "0")]


def test_an_inspection_needs_its_quotas_added(tmp_path):
    space = tmp_path / "inspect.local.1" / "namespaces" / "a"
    write(space / "core" / "pods.yaml", POD, kind="PodList")
    (space / "core" / "events.yaml").write_text("items: [cut short")
    (space / "core" / "secrets").mkdir()
    (space / "core" / "secrets" / "x.yaml").write_text(json.dumps(within("a", thing("Secret"))))
    with pytest.raises(BadInput, match="kubectl get resourcequotas,limitranges -n a -o yaml >"):
        audit_cluster(dump=tmp_path / "inspect.local.1")
    quotas = write(tmp_path / "quotas.json", showing("pods=9 secrets=9", "pods=1 secrets=2"))
    result = audit_cluster(dump=[tmp_path / "inspect.local.1", quotas])
    # One Secret that was collected by itself says nothing of the others.
    assert (result.ok, [each.resource for each in result.not_checked]) == (False, ["secrets"])
    assert "events.yaml, line" in result.notes[0]


def test_cluster_info_speaks_only_for_the_namespaces_in_it(tmp_path):
    def listing(kind, *items):
        return json.dumps({"apiVersion": "v1", "kind": f"{kind}List", "items": items})

    logs = "==== {} logs for container app of pod a/p ====\n".format
    stream = [listing("Node"), listing("Pod", within("kube-system", POD)), listing("Pod", POD)]
    text = "\n".join(stream) + "\n" + logs("START") + '---\n{"kind": "Pod", cut' + logs("END")
    (tmp_path / "dump.txt").write_text(text)
    subject = showing("pods=9", "pods=1")
    quotas = write(tmp_path / "quotas.json", subject, within("b", subject))
    result = audit_cluster(dump=[tmp_path / "dump.txt", quotas])
    assert (result.ok, [each.namespace for each in result.not_checked]) == (False, ["b"])


SECRETS = [within(name, thing("Secret", f"s{n}")) for name in "abc" for n in range(9)]


def test_a_cluster_quotas_total_must_equal_its_sum(audit):
    assert audit(shared(18, a=9, b=9), *SECRETS).ok
    result = audit(shared(27, a=9, b=9), *SECRETS)
    assert (findings(result), drift(result)) == ([("total-not-sum", "secrets")], [("", "27", "18")])


def test_other_namespaces_hold_a_cluster_quota_too(audit):
    def others(**options):
        usage = audit(shared(27, a=9, b=9, c=9), *SECRETS, **options).usage[0]
        return {each.owner: each.amount for each in usage.holders if not each.objects}

    assert others(namespace="a") == {"Namespace/b": "9", "Namespace/c": "9"}
    assert others() == {"(other namespaces)": "18"}


def test_a_cluster_quota_is_recomputed_in_the_namespaces_that_it_selects(audit):
    spaces = labelled("a", team="x"), labelled("b"), labelled("c", team="x")
    everything = shared(17, a=8, b=9), *spaces, *SECRETS
    assert drift(audit(*everything)) == [("a", "8", "9"), ("b", "9", "0"), ("c", None, "9")]
    assert drift(audit(*everything, namespace="a")) == [("a", "8", "9")]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (POD, "the dump holds no quota"),
        (showing("cpu=1", "cpu=1K"), r"items\[0\]: status.used\[cpu\] is not a quantity"),
        (
            showing("cpu=1", "", scopeSelector=selector("PriorityClass", "Is")),
            "not a valid selector",
        ),
        (quota("cpu=1"), "metadata.namespace is required"),
        (within("Shop ", quota("cpu=1")), "is no namespace's name"),
        (within("a", quota("cpu=1", name="")), "metadata.name is required"),
    ],
)
def test_a_bad_dump_is_no_pass(audit, item, message):
    with pytest.raises(BadInput, match=message):
        audit(item)
