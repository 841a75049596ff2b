"""The reproducers that a report carries, run by a real shell and a real kubectl.

A short TIMEOUT is given only where the wrong figure is there from the start and never moves.
"""

import os
import re
import signal
import subprocess
from typing import NamedTuple

import pytest

from pytest_quota.clusters import conda
from pytest_quota.clusters.binaries import DEFAULT_VERSION, control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.harness.record import Record, action
from pytest_quota.kube.connection import Connection
from pytest_quota.manifests import resource_quota
from pytest_quota.model.kinds import CONFIG_MAP, NAMESPACE, POD
from pytest_quota.model.manifest import merged
from pytest_quota.reporting.reproducer.script import script
from pytest_quota.standins.node import node
from tests.mutants import MUTANTS
from tests.mutants.founding import free
from tests.mutants.rig import RECOUNT, RELEASE, Rig
from tests.rigs import runs

from .conftest import HERE, SECRET, results_in
from .every_action import AWKWARD

STATUS_LAG = "status-ignores-an-edit"
# For each planted defect, the test that it fails and what that test's script must print.
FOUNDING = {
    "init-containers-not-charged": (
        "test_init_containers.py::test_the_report",
        r"used requests.cpu: expected 400m, live 200m",
    ),
    STATUS_LAG: (
        "test_status_refresh.py::test_the_report",
        r"myquota-1 hard memory: expected 10Gi, live 16Gi",
    ),
    "limit-range-compares-whole-cpus": (
        "test_limit_range_defaults.py::test_the_report",
        r"expected: refused .*120m.*\n +live: refused(?!.*120m)",
    ),
    "rollout-waits-for-its-surge": (
        "test_rolling_update.py::test_the_report_as_a_deployment",
        r"rollout: expected complete, live stalled with 8 pods, of which 0 are new",
    ),
    "cluster-total-drifts": (
        "test_cluster_quota_totals.py::test_the_report",
        r"total used secrets: expected (\d+), live (?!\1)\d+\n",
    ),
}

REFUSAL_AT_THE_END = """
import pytest
from pytest_quota import Refused
from pytest_quota.manifests import pod, resource_quota

def test_it(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "0"}, name="late"))
    with pytest.raises(Refused):
        quota_namespace.create(pod())
"""

HELD_AT_THE_END = """
from pytest_quota.manifests import resource_quota

def test_it(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "5"}, name="held"))
    quota_namespace.assert_stable(1)
"""


class Ended(NamedTuple):
    code: int
    output: str


def scripts_in(folder):
    """By the end of each test's id."""
    results = folder / "reports" / "allure-results"
    return {
        result["fullName"].rpartition("/")[2]: results / attachment["source"]
        for result in results_in(results)
        for attachment in result.get("attachments", ())
        if attachment["name"] == "Reproduce with kubectl"
    }


@pytest.fixture(scope="module")
def sh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubectl")
    path = f"{conda.programs('kubernetes-client', DEFAULT_VERSION)}{os.pathsep}{os.environ['PATH']}"

    def sh(file, connection, **variables):
        variables |= {"PATH": path, "KUBECONFIG": connection.kubeconfig, "KUBECACHEDIR": "cache"}
        done = subprocess.run(
            ["sh", file, connection.context],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert not (folder / "owned").exists()
        return Ended(done.returncode, done.stdout)

    return sh


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    process = runs.start(folder, command="up")
    try:
        told = runs.read_until(process, "--kube-context")
        yield Connection(*re.search(r"KUBECONFIG=(\S+).*--kube-context (\S+)", told, re.S).groups())
    finally:
        process.send_signal(signal.SIGTERM)
        runs.finish(process, folder)


@pytest.fixture(scope="module")
def founding(plane, tmp_path_factory):
    """The scripts of runs on clusters with those defects. The status lag would hide the others."""
    scripts = {}
    for together in ([name for name in FOUNDING if name != STATUS_LAG], [STATUS_LAG]):
        folder, tests = tmp_path_factory.mktemp("rigged"), [FOUNDING[name][0] for name in together]
        with Rig(plane) as rig:
            for name in together:
                MUTANTS[name].plant(rig)
            result = runs.run(folder, *tests, connection=rig.connect(folder))
        assert len(result.having("failed")) == len(tests), result.output
        scripts |= scripts_in(folder)
    return scripts


@pytest.mark.parametrize("mutant", FOUNDING)
def test_a_founding_bug_shows_only_where_it_is(mutant, founding, sh, plane, up, tmp_path):
    test, symptom = FOUNDING[mutant]
    with Rig(plane) as rig, node(rig.client, plane.cluster):
        MUTANTS[mutant].plant(rig)
        wrong = sh(founding[test], rig.connect(tmp_path))
    assert wrong.code == 1, wrong.output
    assert re.search(symptom, wrong.output), wrong.output
    right = sh(founding[test], up)
    assert right.code == 0, right.output


@pytest.fixture
def without_resync():
    """The periodic recount would mend a leak, if it came while the script looks at it."""
    flags = ["--resource-quota-sync-period=24h"]
    with control_plane(control_plane_programs(), controllers=flags) as started:
        yield started.cluster.connection


def test_the_manuals_example(sh, without_resync, tmp_path):
    manual, connection = (HERE.parents[1] / "docs/reports.md").read_text(), without_resync
    arguments = re.search(r"^\$ pytest-quota run (.*)", manual, re.M)[1].split()
    assert runs.run(tmp_path, *arguments, connection=connection).code == 1
    (file,) = scripts_in(tmp_path).values()
    ended = sh(file, connection, TIMEOUT="2")
    assert ended.code == 1, ended.output
    assert (
        re.search(r"^patch Service/service-1\n  .*?differs.*?\n", manual, re.M | re.S)[0]
        in ended.output
    )


@pytest.fixture(scope="module")
def own(plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "test_own.py").write_text((HERE / "every_action.py").read_text())
    connection = plane.cluster.connection
    result = runs.run(folder, "test_own.py", connection=connection, A_SECRET=SECRET)
    assert not result.having("passed", "error", "skipped"), result.output
    return {name.partition("::test_")[2]: file for name, file in scripts_in(folder).items()}


def test_every_kind_of_write_is_repeated_exactly(own, sh, plane, admin):
    assert SECRET not in own["writes"].read_text()
    ended = sh(own["writes"], plane.cluster.connection, KEEP="1", TIMEOUT="2")
    assert ended.code == 1, ended.output
    assert "compute used requests.cpu: expected 999m, live 400m\n" in ended.output

    namespace = re.search("kept namespace/(.*)", ended.output)[1]
    notes = admin.get(CONFIG_MAP, "notes", namespace)
    assert notes["data"] == notes["metadata"]["annotations"] == AWKWARD
    assert "live: admitted: secret/pull created" in ended.output


def test_a_script_really_waits_and_leaves_nothing(own, sh, plane, admin):
    ended = sh(own["stuck_pod"], plane.cluster.connection, TIMEOUT="2")
    assert ended.code == 1, ended.output
    assert "\nsleep 1\n" in own["stuck_pod"].read_text()
    assert "test failed\n  stuck used pods: expected 0, live 1\n" in ended.output
    namespace = re.search("namespace/(.*) created", ended.output)[1]
    left = admin.get(NAMESPACE, namespace)
    assert not left or left["status"]["phase"] == "Terminating"
    assert admin.list(POD, namespace) == []


def test_what_kubectl_cannot_check_is_never_called_healthy(own, sh, plane):
    ended = sh(own["own_assertion"], plane.cluster.connection)
    assert ended.code == 3, ended.output
    assert "pods: expected 2, live 2\n" in ended.output
    assert "kubectl cannot check what ended the test" in ended.output


def test_a_miss_on_the_way_is_no_symptom(own, sh, plane, tmp_path):
    with Rig(plane) as rig:
        rig.misread("pods", lambda spec: {"containers": [*map(free, spec["containers"])]})
        ended = sh(own["writes"], rig.connect(tmp_path), TIMEOUT="1")
    assert ended.code == 3, ended.output
    assert "on the way to the step that failed" in ended.output


def test_a_context_that_does_not_work_is_no_symptom(own, sh, plane):
    ended = sh(own["writes"], Connection(plane.cluster.connection.kubeconfig, "absent"))
    assert ended.code == 3
    assert "Could not find out" in ended.output


def test_a_test_that_could_write_unrecorded_gets_no_script(own):
    assert set(own) == {"writes", "stuck_pod", "own_assertion"}


def test_a_namespace_that_the_user_lent_is_left_alone(sh, plane, tmp_path):
    quota = merged(resource_quota({"pods": "1"}, name="q"), {"metadata": {"namespace": "lent"}})
    record = Record([action("create", quota, quota)], namespaces=[{"metadata": {"name": "lent"}}])
    (file := tmp_path / "reproduce.sh").write_text(script(record, "test_it", None, "0a1b2c3d"))
    ended = sh(file, plane.cluster.connection)
    assert "resourcequota/q created" in ended.output
    assert "lent" not in ended.output


def test_a_refusal_whose_charge_showed_only_in_the_next_step_is_repeated(plane, sh, tmp_path):
    """The proxy charges when the test's closing recount comes, and for the script at once."""
    (tmp_path / "test_late.py").write_text(REFUSAL_AT_THE_END)
    with Rig(plane) as rig:

        @rig.on("PATCH", "resourcequotas")
        def _(request, forward):
            if request.name == "late":
                rig.shift_usage(request.namespace, "pods", +1)
            return forward(request)

        runs.run(tmp_path, "test_late.py", "--quota-timeout=2", connection=rig.connect(tmp_path))
    (file,) = scripts_in(tmp_path).values()
    with Rig(plane) as rig:

        @rig.on("POST", "pods")
        def _(request, forward):
            response = forward(request)
            rig.shift_usage(request.namespace, "pods", not request.dry_run)
            return response

        ended = sh(file, rig.connect(tmp_path), TIMEOUT="2")
    assert ended.code == 1, ended.output
    assert "late used pods: expected 0, live 1" in ended.output


def test_a_status_that_is_not_stable_is_repeated_but_never_called_healthy(plane, sh, tmp_path):
    (tmp_path / "test_held.py").write_text(HELD_AT_THE_END)
    with Rig(plane) as rig:
        rig.miscount("pods", [RECOUNT, RELEASE], lambda *_: 3)  # so that no later sync mends it
        runs.run(tmp_path, "test_held.py", connection=(connection := rig.connect(tmp_path)))
        (file,) = scripts_in(tmp_path).values()
        wrong = sh(file, connection, TIMEOUT="2")
    assert wrong.code == 1, wrong.output
    assert "held used pods: expected 0, live 3" in wrong.output
    right = sh(file, plane.cluster.connection)
    assert right.code == 3, right.output
    assert "kubectl cannot check what ended the test" in right.output
