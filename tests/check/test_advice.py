"""What a developer can change without more quota."""

from copy import deepcopy

import pytest

from pytest_quota.check import check_manifests

from ..model.builders import limit_range, quota, thing, workload
from .applications import autoscaler, fixed

WEB = workload("Deployment", "cpu=300m", replicas=6, strategy={"type": "Recreate"})
RANGE = limit_range(
    name="lr", default="memory=512Mi", max="memory=1Gi", maxLimitRequestRatio="memory=2"
)
PODS = quota("pods=9")


def memory(requests, limits=""):
    return workload("Deployment", f"memory={requests}", limits and f"memory={limits}")


@pytest.mark.parametrize(
    ("app", "advice"),
    [
        (
            [quota("cpu=1"), WEB],
            ["set replicas 3", "set at most requests.cpu=165m in the container app"],
        ),
        (
            [quota("pods=7"), WEB, autoscaler("web", 100)],
            ["set maxReplicas 7 in HorizontalPodAutoscaler/web"],
        ),
        (
            [quota("requests.cpu=1 limits.memory=1Gi"), workload("Deployment")],
            ["set at most requests.cpu=500m,limits.memory=512Mi in the container app"],
        ),
        (
            [PODS, RANGE, memory("600Mi")],
            ["set requests.memory=600Mi,limits.memory=600Mi in the container app"],
        ),
        (
            [PODS, RANGE, memory("128Mi")],
            ["set requests.memory=128Mi,limits.memory=128Mi in the container app"],
        ),
        (
            [PODS, RANGE, memory("2Gi", "2Gi")],
            ["set requests.memory=1Gi,limits.memory=1Gi in the container app"],
        ),
    ],
)
def test_each_piece_of_advice_cures_the_finding(app, advice):
    kept = deepcopy(app)
    (problem,) = check_manifests(*app).problems()
    own = [fix for fix in problem.fixes if not fix.hard]
    assert ([fix.description for fix in own], app) == (advice, kept)
    assert all(check_manifests(*fixed(app, "Deployment/web", fix)).ok for fix in own)


@pytest.mark.parametrize("request_", ["600Mi", "128Mi"])
def test_a_figure_that_the_chart_lacks_is_traced_to_its_limit_range(check, request_):
    (short,) = check(RANGE, memory(request_)).shortfalls
    assert short.causes[0].endswith("gets limits.memory=512Mi, by the default of the LimitRange lr")


def test_more_quota_is_no_fix_for_the_whole_deploy_if_a_finding_is_left(check):
    result = check(quota("requests.cpu=1 secrets=0"), thing("Secret"), workload("Deployment"))
    assert not result.fixes and "whole deploy" not in str(result)
    assert "fix for the lack of room alone: raise q to secrets=1" in str(result)


def test_helms_history_can_be_shortened(chart):
    def under(**options):
        return check_manifests(chart(thing("ConfigMap")), quota("secrets=5"), **options)

    assert "--history-max 4" in under().shortfalls[0].fixes[0].description
    assert [under(history_max=n).ok for n in (0, 1, 4, 5)] == [False, True, True, False]
