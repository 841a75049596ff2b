"""The names, options, markers and test ids that users' programs and baselines hold."""

import re
from importlib import import_module
from inspect import signature

import pytest

import pytest_quota
from pytest_quota.commands.main import main
from tests.rigs.runs import run

from . import STORED

CALLS = {
    "QuotaNamespace.create": "manifest *dry_run=False",
    "QuotaNamespace.patch": "obj patch *subresource='' *dry_run=False",
    "QuotaNamespace.delete": "obj *grace_seconds=None",
    "QuotaNamespace.get": "obj",
    "QuotaNamespace.count": "kind group=''",
    "QuotaNamespace.assert_used": "quota used",
    "QuotaNamespace.assert_converged": "",
    "QuotaNamespaces.namespace": "labels=None annotations=None",
    "QuotaNamespaces.create": "manifest",
    "QuotaNamespaces.patch": "obj patch",
    "QuotaNamespaces.delete": "obj",
    "QuotaNamespaces.assert_used": "quota used",
    "QuotaNamespaces.assert_converged": "",
    "check_manifests": "paths *namespace=None *kube_version=None *kube_context=None *nodes=None "
    "*in_order=False",
    "audit_cluster": "kube_context=None *namespace=None *dump=() *kube_version=None",
}
COMMANDS = {
    "check": "-n --namespace --kube-version --kube-context --nodes --in-order -o --output",
    "audit": "--kube-context --from -n --namespace -A --all-namespaces --kube-version -o --output",
    "explore": "--seed --steps --save-in --replay --kube-context --quota-cluster --kind-image "
    "--quota-kube-version --quota-binaries --quota-timeout",
    "up": "--quota-kube-version --quota-binaries",
    "report": "--quota-reports",
}
WITH_INI_KEYS = """cluster kube-version binaries timeout refresh-budget pause-image init-image slow
    strict known-defects keep-failed reports require baseline"""
PROFILES = ("core", "limit-range", "rollout", "extended", "openshift")
MARKERS = ("bug", "quota_profile", "quota_needs", "slow", "disruptive", *PROFILES)
CAPABILITIES = """sidecars pod-level-resources pod-level-hugepages resize resize-subresource
    expansion-recovery attributes-scope device-claims device-alternatives cluster-quota
    cluster-quota-enforcement applied-cluster-quota deployment-configs project-requests
    image-streams"""
USES = """
import pytest
from pytest_quota import QuotaNamespace, Refused

@pytest.mark.parametrize("_", [pytest.param(c, marks=pytest.mark.quota_needs(c)) for c in %r])
def test_capability(quota_namespace, _): ...

def test_members(quota_namespace):
    assert isinstance(quota_namespace, QuotaNamespace) and quota_namespace.name
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}}
    with pytest.raises(Refused) as caught:
        quota_namespace.create(quota | {"spec": {"hard": {"pods": "-1"}}})
    assert (caught.value.code, caught.value.fields) == (422, ("spec.hard[pods]",))
    assert "greater than or equal to 0" in caught.value.message

def test_cluster_quotas(quota_namespaces):
    assert quota_namespaces.unique
"""


@pytest.mark.parametrize("name", CALLS)
def test_a_call_takes_what_it_took_and_needs_nothing_more(name):
    function = pytest_quota
    for part in name.split("."):
        function = getattr(function, part)
    now = {
        "*" * (p.kind is p.KEYWORD_ONLY)
        + p.name
        + ("" if p.default is p.empty else f"={p.default!r}"): p
        for p in signature(function).parameters.values()
        if p.name != "self"
    }
    then = CALLS[name].split()
    positional = [each for each in then if not each.startswith("*")]
    assert set(then) <= now.keys()
    assert list(now)[: len(positional)] == positional
    assert all(p.default is not p.empty for written, p in now.items() if written not in then)


def test_the_errors_that_the_manual_names(tmp_path):
    errors = import_module("pytest_quota.errors")
    assert issubclass(errors.ClusterError, Exception)
    with pytest.raises(errors.BadInput):
        pytest_quota.check_manifests(tmp_path / "absent.yaml")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_options(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(COMMANDS[command].split()) <= set(re.findall(r"--?[\w-]+", capsys.readouterr().out))


def test_pytests_options_ini_keys_and_markers(pytester):
    words = set(re.findall(r"[\w-]+", pytester.runpytest("--help").stdout.str()))
    names = WITH_INI_KEYS.split()
    assert {"--kube-context", "--quota-cleanup", *(f"--quota-{name}" for name in names)} <= words
    assert {f"quota_{name.replace('-', '_')}" for name in names} <= words
    markers = re.findall(r"@pytest.mark.([\w-]+)", pytester.runpytest("--markers").stdout.str())
    assert set(MARKERS) <= set(markers)


def test_fixtures_members_and_capabilities(plane, tmp_path):
    (tmp_path / "test_uses.py").write_text(USES % (CAPABILITIES.split(),))
    result = run(tmp_path, "test_uses.py", connection=plane.cluster.connection)
    assert result.code == 0, result.output
    assert result.outcomes["test_uses.py::test_members"] == "passed"


def test_the_ids_of_the_suites_tests(tmp_path):
    collected = run(tmp_path, "--collect-only", "-q", "--quota-slow").output.splitlines()
    assert set((STORED / "test-ids.txt").read_text().splitlines()) - set(collected) == set()
