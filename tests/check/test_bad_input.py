from contextlib import suppress
from copy import deepcopy

import pytest

from pytest_quota.errors import BadInput

from ..model.builders import cluster_quota, pod, quota, selector, thing, workload
from .applications import SHOP, autoscaler


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("text", "a manifest must be a mapping, but is text"),
        ({"kind": "Pod"}, "apiVersion is required"),
        (thing("Pod", ""), "metadata.name is required"),
        (thing("Pod", 1), "metadata.name must be text, but is a number: quote it"),
        (pod(containers={}), "spec.containers must be a list, but is a mapping"),
        (pod(containers=[{}]), "spec.containers[0].name is required"),
        (pod(overhead={"cpu": [1]}), "spec.overhead[cpu] must be a quantity, but is a list"),
        (pod(overhead={"cpu": "1e9999"}), "spec.overhead[cpu]: not modelled"),
        (workload("Deployment", replicas="3"), "spec.replicas must be a whole number"),
        (thing("Deployment"), "apiVersion v1 has no kind Deployment; is it apps/v1 Deployment?"),
        (thing("Kustomization", "", "kustomize.config.k8s.io/v1beta1"), "this is for kustomize"),
    ],
)
def test_bad_input_names_its_file_document_and_field(check, manifest, message):
    with pytest.raises(BadInput) as raised:
        check(quota("pods=1", scopeSelector=selector("PriorityClass", "In", "a b")), manifest)
    assert f"app.yaml, document 2 (line 3): {message}" in str(raised.value)


def test_no_manifest_at_all_is_not_a_pass(check):
    with pytest.raises(BadInput, match="there is no manifest"):
        check()


def test_a_malformed_quantity_is_the_servers_to_refuse_and_its_field_is_named(check):
    runtime = thing("RuntimeClass", "vm", "node.k8s.io/v1", overhead={"podFixed": {"cpu": "1K"}})
    (verdict,) = check(runtime).verdicts
    assert verdict.code == 400
    assert verdict.source.endswith("document 1 (line 1), overhead.podFixed[cpu]")


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in list(keys):
        yield value, key
        yield from places(value[key])


EXTRAS = (
    cluster_quota(
        "pods=9", labels={"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}
    ),
    workload("DeploymentConfig", name="old", strategy={"rollingParams": {"maxSurge": 1}}),
    autoscaler("old", 3, "DeploymentConfig"),
)


@pytest.mark.parametrize("subject", [*SHOP, *EXTRAS], ids=lambda manifest: manifest["kind"])
def test_any_value_in_any_field_gives_a_result_or_bad_input(check, subject):
    subject, results = deepcopy(subject), 0
    for parent, key in places(subject):
        kept = parent[key]
        for parent[key] in (None, -1, "", "x", [None], {"a": {}}):
            with suppress(BadInput):
                results += bool(str(check(quota("pods=2 requests.storage=1Gi"), subject)))
        parent[key] = kept
    assert results
