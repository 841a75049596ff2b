"""What can be checked here of set-ups that these tests cannot start: other engines, and GitHub."""

from pathlib import Path

import pytest
import yaml

from pytest_quota.clusters.kind import kind_cluster

WORKFLOW = Path(__file__).parents[2] / ".github" / "workflows" / "conformance.yml"
_HAS_THE_NODE = 'case "$1" in exec) echo "default via 10.89.0.1 dev eth0";; esac'


@pytest.mark.parametrize("engine", ["podman", "nerdctl"])
def test_the_engine_that_has_kinds_node_tells_this_machines_address(engine, tmp_path, monkeypatch):
    """kind and the engines are stand-ins. Docker is installed, but is not what kind has used."""
    for name, script in {"kind": ":", "docker": "exit 1", engine: _HAS_THE_NODE}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("KIND_EXPERIMENTAL_PROVIDER", raising=False)
    monkeypatch.setattr("pytest_kind.KindCluster.create", lambda _: None)
    with kind_cluster("test", None, None, keep=False) as cluster:
        assert cluster.host_address == "10.89.0.1"


def test_the_workflow_allows_user_namespaces_before_it_needs_them():
    for job in yaml.safe_load(WORKFLOW.read_text())["jobs"].values():
        commands = "\n".join(step.get("run", "") for step in job["steps"])
        before, allows, _ = commands.partition("apparmor_restrict_unprivileged_userns=0")
        assert allows
        assert not any(each in before for each in ("pytest", "make test"))
