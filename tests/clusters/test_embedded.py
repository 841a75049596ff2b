"""Starting and keeping the embedded control plane."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from pytest_quota.clusters.binaries import PROGRAMS, control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.errors import ApiError, ClusterError
from pytest_quota.kube.client import Client
from pytest_quota.kube.connection import Connection
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.kube.waiting import Wait
from pytest_quota.manifests import manifest, pod
from pytest_quota.model.kinds import CLUSTER_QUOTA
from pytest_quota.model.manifest import merged
from tests.rigs.runs import assert_green, finish, read_until, run, start


def test_a_program_that_dies_is_quoted(tmp_path):
    for name in PROGRAMS:
        (tmp_path / name).write_text("#!/bin/sh\necho built for another machine; exit 7")
        (tmp_path / name).chmod(0o700)
    with pytest.raises(ClusterError, match=r"code 7:\nbuilt for another"), control_plane(tmp_path):
        pass


def assert_stand_ins_serve_any_namespace(transport):
    client = Client(transport, discover(transport).kinds)
    selector = {"labels": {"matchLabels": {"kubernetes.io/metadata.name": "default"}}}
    spec = {"selector": selector, "quota": {"hard": {"pods": "1"}}}
    quota = client.create(manifest("quota.openshift.io/v1", CLUSTER_QUOTA.kind, "all", spec=spec))
    assert any(client.read(quota).get("status") for _ in Wait(transport, 120))
    plain = merged(pod(), {"metadata": {"namespace": "default"}, "spec": {"schedulerName": None}})
    first = client.create(plain)
    assert any(client.read(first)["status"]["phase"] == "Running" for _ in Wait(transport, 120))
    with pytest.raises(ApiError, match="exceeded quota: all"):
        client.create(plain)


def test_up_says_how_to_reach_it_and_stops_on_request(tmp_path):
    options = ("--quota-binaries", control_plane_programs(), "--quota-api-servers", 2)
    process = start(tmp_path, *options, command="up")
    try:
        told = read_until(process, "--kube-context")
        connection = Connection(
            *re.search(r"KUBECONFIG=(\S+).*--kube-context (\S+)", told, re.S).groups()
        )
        assert_green(
            run(tmp_path, "test_init_containers.py::test_the_report", connection=connection)
        )
        assert_stand_ins_serve_any_namespace(Transport(connection))
    finally:
        process.send_signal(signal.SIGTERM)
    assert finish(process, tmp_path).code == 0
    assert not Path(connection.kubeconfig).exists()


def test_where_the_deployer_cannot_run_its_tests_skip_with_the_reason(tmp_path):
    (tmp_path / "unshare").write_text("#!/bin/sh\necho 'Operation not permitted' >&2; exit 1")
    (tmp_path / "unshare").chmod(0o700)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    result = run(tmp_path, "test_rolling_update.py::TestDeploymentConfig", PATH=path)
    assert set(result.outcomes.values()) == {"skipped"}
    assert "no user namespaces (Operation not permitted)" in result.output


def test_a_watch_that_names_no_resource_version_starts_with_what_exists(admin):
    """On etcd 3.4 it takes progress notifications, for a kind that nobody writes."""
    admin.create(manifest("v1", "ConfigMap", metadata={"name": "later", "namespace": "default"}))
    query = {"watch": "true", "timeoutSeconds": 60}
    with admin.transport.stream("/apis/scheduling.k8s.io/v1/priorityclasses", query, {}) as events:
        assert json.loads(next(iter(events)))["type"] == "ADDED"
