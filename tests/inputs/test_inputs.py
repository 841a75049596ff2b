import io
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from pytest_quota.check import check_manifests
from pytest_quota.check.inputs import read_inputs
from pytest_quota.check.options import Options
from pytest_quota.commands.main import main
from pytest_quota.documents.yaml_writer import to_yaml
from pytest_quota.errors import BadInput
from pytest_quota.model.manifest import merged, name_of

from ..model.builders import pod, quota, thing, workload


def read(*paths, **options):
    return read_inputs(paths, Options(kube_version="1.34", **options), "shop")


def places(inputs):
    return [(name_of(each.manifest), each.where.file, each.where.line) for each in inputs.objects]


def pipe(monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))


A, B = thing("Secret", "a"), thing("Secret", "b")
LIST = {"apiVersion": "v1", "items": [A, B], "kind": "List"}


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (f"# first\n{to_yaml(A)}---\n\n{to_yaml(B)}", [2, 8]),
        (to_yaml(LIST), [3, 7]),
        (json.dumps(LIST, indent=1), [4, 11]),
        (f"\n{json.dumps(A)}\n{json.dumps(B)}", [2, 3]),
    ],
    ids=["documents", "a List", "a List in JSON", "JSON objects"],
)
def test_each_object_has_its_file_and_line(files, text, lines):
    files({"app.yaml": text})
    assert places(read("app.yaml")) == [("a", "app.yaml", lines[0]), ("b", "app.yaml", lines[1])]


def test_dicts_are_checked_beside_files(files):
    files({"quota.yaml": quota("pods=1")})
    result = check_manifests("quota.yaml", pod(name="a"), thing("List", items=[pod(name="b")]))
    assert [(each.name, each.code) for each in result.verdicts[1:]] == [("a", 201), ("b", 403)]
    assert result.verdicts[1].source.startswith("argument 2")


@pytest.mark.parametrize("bad", [{"kind": "Pod"}, pod(overhead={1, 2}), {}])
def test_a_bad_dict_is_named_by_its_place(bad):
    with pytest.raises(BadInput, match="argument 2"):
        check_manifests(quota("pods=1"), bad)


def test_a_file_past_the_limit_is_refused_unread(files, monkeypatch):
    with Path("huge.yaml").open("wb") as sparse:
        sparse.truncate(2**28 + 1)
    monkeypatch.setattr(Path, "open", None)
    with pytest.raises(BadInput, match="is larger than 256 MiB"):
        read("huge.yaml")


def test_empty_input_beside_a_quota_is_no_pass(files, monkeypatch, capsys):
    files({"quota.yaml": quota("pods=1")})
    pipe(monkeypatch, b"")
    assert main(["check", "-", "quota.yaml"]) == 2
    assert "standard input: there is no manifest" in capsys.readouterr().err


OTHERS = {
    "chart/Chart.yaml": "name: shop",
    "chart/templates/web.yaml": "{{ include 'web' . }}: x: y",
    "base/kustomization.yaml": "resources: [a.yaml]",
    "values-prod.yaml": "replicas: 3",
    "skaffold.yaml": "{apiVersion: skaffold/v4beta6, kind: Config}",
    "docker-compose.yml": "services: {}",
    "web [old].yaml": "kind: {{ .kind }}",
    "notes.json": [1],
}


def test_each_other_file_of_a_folder_is_named_with_the_way_to_leave_it_out(files, capsys):
    files({f"deploy/{name}": text for name, text in (OTHERS | {"a.yaml": A}).items()})
    files({"deploy/quota.yaml": quota("secrets=9")})
    assert main(["check", "deploy"]) == 2
    _, *listed, advice = capsys.readouterr().err.splitlines()
    assert [line.split(";")[0].split(",")[0].strip() for line in listed] == [
        "deploy/base is a kustomization",
        "deploy/chart is a Helm chart",
        "deploy/docker-compose.yml is no manifest",
        "deploy/notes.json is no manifest",
        "deploy/skaffold.yaml is Skaffold's configuration",
        "deploy/values-prod.yaml is values for a Helm chart",
        "deploy/web [old].yaml is a template",
    ]
    assert main(["check", "deploy", *shlex.split(advice.partition("add: ")[2])]) == 0


@pytest.mark.parametrize("pattern", ["b.yaml", "old", "old/", "deploy/old/b.yaml", "./deploy/old"])
def test_a_pattern_is_written_as_in_gitignore_or_as_a_path(files, pattern):
    files({"deploy/a.yaml": A, "deploy/old/b.yaml": B})
    assert places(read("deploy", exclude=pattern)) == [("a", "deploy/a.yaml", 1)]


def test_a_manifest_with_the_name_of_another_file_is_a_manifest(files):
    files({"deploy/values.yaml": A})
    assert len(read("deploy").objects) == 1


CHART = {
    "chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
    "chart/values.yaml": "count: 1",
    "chart/templates/secrets.yaml": """\
{{- range until (int .Values.count) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}-{{ $.Release.Namespace }}-{{ $.Release.IsUpgrade }}-{{ . }}
{{- end }}
""",
}


def test_a_chart_is_rendered_as_a_release(files, helm):
    files(CHART | {"prod.yaml": "count: 2"})
    assert places(read("chart")) == [("shop-shop-false-0", "chart/templates/secrets.yaml", 4)]
    inputs = read("chart/Chart.yaml", values=["prod.yaml"], release="r", upgrade=True)
    assert [name for name, *_ in places(inputs)] == ["r-shop-true-0", "r-shop-true-1"]
    (release,) = inputs.releases
    assert (release.name, release.upgrade, inputs.objects[0].release) == ("r", True, "r")
    assert len(read("chart", values=["prod.yaml"], set_values=["count=3"]).objects) == 3


def test_a_packaged_chart(files, helm):
    files(CHART)
    subprocess.run(["helm", "package", "chart"], check=True)
    assert places(read("shop-1.0.0.tgz")) == [("shop-shop-false-0", "shop-1.0.0.tgz", 1)]


def test_helms_own_output_is_a_release_if_it_is_named(files, helm, monkeypatch):
    files({name.replace("chart/", "shop/"): text for name, text in CHART.items()})
    rendered = subprocess.check_output(["helm", "template", "r", "shop"])
    pipe(monkeypatch, rendered)
    unnamed = read("-")
    assert not unnamed.releases and unnamed.objects[0].release == ""
    assert places(unnamed) == [("r-default-false-0", "shop/templates/secrets.yaml", 4)]
    pipe(monkeypatch, rendered)
    assert [each.name for each in read("-", release="r").releases] == ["r"]


def test_helms_error_is_passed_on_without_the_values(files, helm):
    files(CHART | {"chart/templates/bad.yaml": '{{ fail "needs a host" }}'})
    with pytest.raises(BadInput, match="needs a host") as raised:
        read("chart", set_values=["password=hunter2"])
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("contents", "command"),
    [(CHART, "helm template chart"), ({"chart/kustomization.yaml": "{}"}, "kustomize build chart")],
)
def test_without_the_program_the_message_says_what_to_run(files, monkeypatch, contents, command):
    files(contents)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadInput, match=rf"run: {command} \| pytest-quota check -"):
        read("chart")


def test_a_kustomization_is_built_as_kustomize_builds_it(files, kustomize):
    generated = [{"name": "settings", "literals": ["a=b"]}]
    files(
        {
            "base/kustomization.yaml": {"resources": ["secrets.yaml"]},
            "base/secrets.yaml": f"{to_yaml(A)}---\n{to_yaml(thing('Secret', 'ab'))}",
            "prod/kustomization.yaml": {
                "resources": ["../base"],
                "namePrefix": "x-",
                "configMapGenerator": generated,
                "generatorOptions": {"disableNameSuffixHash": True},
            },
        }
    )
    inputs = read("prod")
    assert places(inputs) == [
        ("x-settings", "prod/kustomization.yaml", 1),
        ("x-a", "base/secrets.yaml", 1),
        ("x-ab", "base/secrets.yaml", 6),
    ]
    Path("built.yaml").write_bytes(subprocess.check_output(["kustomize", "build", "prod"]))
    assert [o.manifest for o in inputs.objects] == [o.manifest for o in read("built.yaml").objects]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": ["a.yaml"]}, "are for a Helm chart"),
        ({"release": "r"}, "--release needs a chart"),
        ({"params": {"SIZE": "1"}}, "no Template has the parameter SIZE"),
        ({"exclude": ["*.yaml"]}, "leaves no manifest"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(files, options, message):
    files({"a.yaml": A})
    with pytest.raises(BadInput, match=message):
        read("a.yaml", **options)


def template(*objects, **parameters):
    declared = [{"name": name, **fields} for name, fields in parameters.items()]
    version = "template.openshift.io/v1"
    return thing("Template", "t", version, objects=list(objects), parameters=declared)


def test_a_templates_workload_is_limited(files):
    web = workload("Deployment", limits="memory=${MEMORY}", replicas="${{REPLICAS}}")
    subject = template(web, MEMORY={"value": "1Gi"}, REPLICAS={"required": True})
    files({"t.yaml": to_yaml(subject), "quota.yaml": quota("limits.memory=2Gi")})
    with pytest.raises(BadInput, match="add -p REPLICAS=VALUE"):
        read("t.yaml")
    result = check_manifests("t.yaml", "quota.yaml", params={"REPLICAS": "4"})
    assert [(each.created, each.wanted) for each in result.shortfalls] == [(2, 4)]
    assert {(each.file, each.line) for each in result.findings} == {("t.yaml", 6)}


def test_parameters_are_substituted_as_oc_does(files):
    data = {"${A}": "${A}-${A}-${OTHER}", "json": "${{B}}", "word": "${{A}}", "in": "x${{B}}"}
    subject = template(
        thing("Route", "${NAME}", namespace="dropped", data=data),
        thing("Secret", "s", namespace="${A}"),
        A={"value": "default"},
        B={"value": "[1]"},
        NAME={"generate": "expression", "from": "web-[a-f0-9]{8}"},
    )
    files({"t.yaml": subject | {"labels": {"app": "${A}"}}, "env": "\ufeff# mine\r\nA='a'\r\n"})
    route, secret = (each.manifest for each in read("t.yaml", param_files=["env"]).objects)
    assert route["apiVersion"] == "route.openshift.io/v1"
    assert route["data"] == {"a": "a-a-${OTHER}", "json": [1], "word": "a", "in": "x${{B}}"}
    assert len(name_of(route)) == 12 and int(name_of(route).removeprefix("web-"), 16)
    assert "namespace" not in route["metadata"]
    assert secret["metadata"] == {"name": "s", "namespace": "a", "labels": {"app": "a"}}


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (merged(template(pod()), {"apiVersion": "v1"}), "is it template.openshift.io/v1 Template"),
        (template(pod()) | {"kind": "template"}, "is it template.openshift.io/v1 Template"),
        (template("text"), r"objects\[0\] must be a mapping"),
        (template(pod(), A={"value": 1}), r"parameters\[0\].value must be text"),
        (template(), "there is no manifest"),
    ],
)
def test_a_bad_template(files, subject, message):
    files({"t.yaml": subject})
    with pytest.raises(BadInput, match=message):
        read("t.yaml")
