"""`pytest-quota doctor` says beforehand what a run will meet."""

import pytest

from tests.rigs import accounts, tenancy
from tests.rigs.conditions import under
from tests.rigs.runs import run


@pytest.mark.slow
def test_it_names_what_is_in_the_way(restricted, tmp_path):
    plane, admin = restricted
    connection = accounts.tenant(admin, plane, tmp_path, "patient")
    admin.create(tenancy.platforms("patient", tenancy.OBJECT_COUNTS))
    options = ("--quota-namespace", "patient", "--verbose")
    with (
        tenancy.required_limits(admin),
        tenancy.pod_webhook(admin, tenancy.inject_sidecar),
        accounts.left_as_found(admin, "patient"),
    ):
        result = run(tmp_path, *options, connection=connection, command="doctor")
    assert result.code == 0, result.output
    for words in (
        "context rig, Kubernetes 1.",
        "patient has ResourceQuota/object-counts",
        "controllerrevisions.apps go unchecked",
        "limits.cpu, limits.memory to get past ValidatingAdmissionPolicy 'limits'",
        "inject the container mesh",
        "the right to create clusterresourcequotas",
        "test_cluster_quota_totals.py::test_the_report",
    ):
        assert words in result.output


def test_it_foretells_the_skips_that_markers_give(lone_server, tmp_path):
    files = ("test_init_containers.py", "test_cluster_quota_totals.py")
    with under(lone_server, tmp_path, "one-namespace") as (connection, options):
        said = run(tmp_path, *options, "-v", connection=connection, command="doctor").output
        result = run(tmp_path, *files, *options, connection=connection)
    foretold = {f"suites/{line.strip()}" for line in said.splitlines()} & result.outcomes.keys()
    assert foretold == set(result.having("skipped"))
    assert len(foretold) > 10
    assert "Only a run can tell" in said


def test_it_names_the_rights_without_which_no_run_starts(restricted, tmp_path):
    plane, admin = restricted
    connection = accounts.account(admin, plane, tmp_path, "nobody")
    result = run(tmp_path, connection=connection, command="doctor")
    assert result.code == 2
    assert "may not create, get, list, patch, delete namespaces" in result.output
    assert "--quota-namespace" in result.output
