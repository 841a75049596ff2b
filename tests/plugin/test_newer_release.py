"""A real 1.34 server, with every release after 1.33 hidden from the model."""

import json

from tests.mutants.rig import RELEASE, Rig
from tests.rigs.runs import run

HIDING = """
from pytest_quota.model import release, rules

rules.NEWEST_KNOWN = release.PREVIEWED = release.Release(1, 33)
"""
AGREES = "test_pods.py::test_containers_and_pods_add_up"
UNKNOWN = "test_pod_level_resources.py::test_they_are_charged_and_released"
DIFFERS = "test_object_counts.py::test_an_object_is_charged_limited_and_released[secrets]"
FIXED = "test_known_defects.py::test_removed_node_ports_are_released"


def test_only_a_real_difference_is_red(plane, tmp_path):
    (tmp_path / "hiding.py").write_text(HIDING)
    with Rig(plane) as rig:
        rig.misread("pods", lambda spec: {"resources": None})  # what its new gate might do
        rig.miscount("secrets", [RELEASE], max)

        @rig.on("PATCH", "services")
        def release_node_ports(request, forward):
            response = forward(request)
            rig.shift_usage(request.namespace, "services.nodeports", -2)
            return response

        options = ("-p", "hiding")
        where = {"connection": rig.connect(tmp_path), "PYTHONPATH": str(tmp_path)}
        result = run(tmp_path, AGREES, UNKNOWN, DIFFERS, FIXED, *options, **where)
    tests = json.loads((tmp_path / "reports" / "summary.json").read_text())["tests"]

    def ended(test):
        found = (each for name, each in tests.items() if name.startswith(f"suites/{test}"))
        return {(each["outcome"], each.get("reason", "")) for each in found}

    newer = "1.34 is newer than the model, so the rules of 1.33 are used"
    assert result.output.count(f"quota warning: {newer}") == 1
    assert ended(AGREES) == ended(FIXED) == {("passed", "")}
    assert result.having("failed", "error") == [f"suites/{DIFFERS}"]
    assert f"Kubernetes {newer}. They may be out of date." in result.output
    unmet = "the model, which ends at 1.33, has not met the feature gate PodLevelResources"
    assert ("skipped", unmet) in ended(UNKNOWN)
    assert "node-ports-not-released no longer shows" in result.output
