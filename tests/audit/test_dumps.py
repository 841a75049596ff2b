import json

import pytest

from pytest_quota.audit import audit_cluster
from pytest_quota.commands.main import main
from pytest_quota.errors import BadInput
from pytest_quota.model.manifest import merged

from ..model.builders import amounts, cluster_quota, labelled, pod, quota, selector, thing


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


def test_figures_are_compared_by_value(audit):
    result = audit(showing("cpu=2 memory=2Gi", "cpu=1000m memory=1073741824"), POD)
    assert result.ok
    assert repr(result) == "1 quota audited: 0 figures adrift, 0 other findings, 0 not checked"


def test_the_table_shows_figures_objects_cause_and_remedy(tmp_path, capsys):
    assert (
        main(["audit", "--from", str(write(tmp_path / "d", showing("cpu=9", "cpu=2"), POD))]) == 1
    )
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["a", "q", "cpu", "2", "1"]
    assert lines[4] == "  objects: Pod/p (1)"
    assert "119593" in lines[5] and "force a recount" in lines[6]


@pytest.mark.parametrize(
    ("subject", "causes"),
    [
        (showing("cpu=9", "cpu=0"), ["create-delete-race"]),
        (showing("cpu=9", "cpu=1001m"), []),
        (showing("cpu=9 pods=9", "cpu=2 pods=1"), []),
        (
            showing("cpu=9", "cpu=1", scopeSelector=selector("PriorityClass", "Exists")),
            ["selector-edit-not-recounted"],
        ),
        (within("a", quota("cpu=9")), ["unlistable-kind-stops-quota"]),
    ],
)
def test_a_cause_is_named_only_if_it_fits(audit, subject, causes):
    assert [cause.id for cause in audit(subject, POD).drift[0].causes] == causes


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
    result = audit(showing("secrets=9 count/mice.a.io=9", "secrets=3 count/mice.a.io=1"), POD)
    assert result.ok
    assert [each.resource for each in result.not_checked] == ["secrets", "count/mice.a.io"]


def test_a_list_of_one_namespace_says_nothing_of_another(tmp_path):
    write(tmp_path / "quotas.json", showing("pods=9", "pods=1"))
    write(tmp_path / "pods.json", within("b", POD))
    assert len(audit_cluster(dump=tmp_path).not_checked) == 1
    write(tmp_path / "pods.json", within("b", POD), within("c", POD))
    assert drift(audit_cluster(dump=tmp_path)) == [("a", "1", "0")]


@pytest.mark.parametrize("used", ["pods=0", "pods=1"])
def test_a_terminating_pod_may_or_may_not_have_counted(audit, used):
    deleted = {"deletionTimestamp": "2025-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}
    assert audit(showing("pods=9", used), merged(POD, {"metadata": deleted})).ok


def test_a_must_gather_folder(tmp_path):
    core = tmp_path / "image" / "namespaces" / "a" / "core"
    write(core / "resourcequotas.yaml", showing("pods=9 secrets=9", "pods=1 secrets=2"))
    write(core / "pods.yaml", POD, kind="PodList")
    write(core.parent / "pods" / "p" / "p.yaml", POD)
    write(core / "secrets.yaml", kind="SecretList")
    (tmp_path / "image" / "etcd_health.json").write_text("[1]")
    assert drift(audit_cluster(dump=tmp_path)) == [("a", "2", "0")]


SECRETS = [within(name, thing("Secret", f"s{n}")) for name in "abc" for n in range(9)]


def test_a_cluster_quotas_total_must_equal_its_sum(audit):
    assert audit(shared(18, a=9, b=9), *SECRETS).ok
    result = audit(shared(27, a=9, b=9), *SECRETS)
    assert (findings(result), drift(result)) == ([("total-not-sum", "secrets")], [("", "27", "18")])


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
    ],
)
def test_a_bad_dump_is_no_pass(audit, item, message):
    with pytest.raises(BadInput, match=message):
        audit(item)
