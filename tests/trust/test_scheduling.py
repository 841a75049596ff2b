"""Where admission overwrites the scheduler's name, no pod that matters can be scheduled.

Each condition has witnesses, which fail the test if such a pod is stored or is given a status.
"""

import pytest

from tests.rigs.conditions import restricted_servers, under
from tests.rigs.runs import assert_green, finish, run, start

PRIVILEGED = "catalogue/test_pod_fields.py::test_no_privilege_escapes"
WRITES_A_STATUS = (
    "test_init_containers.py::test_the_charge_stays_once_init_containers_have_finished"
)
ROLLS_OUT = (
    "test_rolling_update.py::test_with_no_unavailability_it_stalls_until_the_quota_is_raised"
)
PLAIN = "test_init_containers.py::test_the_report"
BY_EVERY_ROUTE = """
from pytest_quota.manifests import *

def test_race(quota_namespace):
    quota_namespace.race([pod(hostPID=True)] * 2)

def test_workload(quota_namespace):
    critical = pod(priorityClassName="system-node-critical")
    quota_namespace.wait_for_pods(quota_namespace.create(workload("Deployment", critical)))

def test_edit_of_a_workload(quota_namespace):
    stored = quota_namespace.create(workload("ReplicaSet", replicas=0))
    edit = {"replicas": 1, "template": {"spec": {"hostPID": True}}}
    quota_namespace.patch(stored, {"spec": edit})
    quota_namespace.wait_for_pods(stored)
"""
CONCURRENT = """
version: 2
steps:
- concurrently:
  - clients: 2
    steps:
    - create:
        apiVersion: v1
        kind: Pod
        metadata: {name: a}
        spec: {hostPID: true, containers: [{name: a}]}
"""
ONE_POD_COULD_RUN = """
from pytest_quota.manifests import *

def test_status(quota_namespace):
    stored = quota_namespace.create(pod(schedulerName="default-scheduler"))
    quota_namespace.patch(stored, {"status": {"phase": "Failed"}}, subresource="status")
"""


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with restricted_servers(tmp_path_factory.mktemp("plane"), "overwritten-scheduler") as started:
        yield started


@pytest.fixture
def tests(tmp_path):
    (tmp_path / "test_routes.py").write_text(BY_EVERY_ROUTE)
    (tmp_path / "clients.quota.yaml").write_text(CONCURRENT)
    return PLAIN, PRIVILEGED, WRITES_A_STATUS, ROLLS_OUT, "test_routes.py", "clients.quota.yaml"


def test_a_gate_holds_the_pods_and_every_test_runs(servers, tmp_path, tests):
    (tmp_path / "test_status.py").write_text(ONE_POD_COULD_RUN)
    with under(servers, tmp_path, "overwritten-scheduler") as (connection, _):
        result = run(tmp_path, *tests, "test_status.py", connection=connection)
    assert_green(result, skips=True)
    assert [each.rpartition(":")[2] for each in result.having("skipped")] == ["test_status"], (
        result.output
    )
    assert "only its kubelet may write its status" in result.output
    assert "takes the scheduler name off our pods; the scheduling gate keeps" in result.output


def test_without_any_hold_only_the_harmless_tests_run(servers, tmp_path, tests):
    with under(servers, tmp_path, "released-pods") as (connection, _):
        result = run(tmp_path, *tests, connection=connection)
    assert_green(result, skips=True)
    assert [each.removeprefix("suites/") for each in result.having("passed")] == [PLAIN]


@pytest.mark.slow
def test_doctor_says_what_it_found(servers, tmp_path):
    with under(servers, tmp_path, "released-pods") as (connection, _):
        doctor = start(tmp_path, command="doctor", connection=connection)
        output = finish(doctor, tmp_path).output
    assert "scheduling admission takes the scheduler name and the scheduling gate off" in output
