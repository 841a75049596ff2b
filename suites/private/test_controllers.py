"""Each controller, with each kind that it creates: it stops, backs off, says why and recovers.

Nothing tells a controller that a quota has room again. It has to keep trying, ever more rarely.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from time import monotonic
from typing import NamedTuple

import pytest

from pytest_quota.manifests import (
    config_map,
    manifest,
    pod,
    ports,
    service,
    volume_claim,
    workload,
)

from ..support import hard
from . import PRIVATE

pytestmark = [pytest.mark.quota_profile("rollout"), *PRIVATE]

MANY = 8
QUIET = 2
"""Seconds without an attempt."""
MOST_ATTEMPTS = 40


class Case(NamedTuple):
    made: dict
    """An object of the kind that the controller creates."""
    owners: list
    """What sets the controller going. Without any, the namespace's own object is deleted."""
    wanted: int = 1
    room: int = 0
    says_why: bool = True
    needs: tuple = ()
    attempts: int = 11
    """So many come before room appears. Most pauses start at 5 ms and double, but some at 1 s."""


CLAIM = volume_claim("1Mi")
REVISION = manifest("apps/v1", "ControllerRevision")
SLICE = manifest("discovery.k8s.io/v1", "EndpointSlice")
_CLAIMS = [{"metadata": {"name": "data"}, "spec": CLAIM["spec"]}]
_PARALLEL = {"replicas": MANY, "podManagementPolicy": "Parallel"}
_JOB = {"parallelism": MANY, "completions": MANY, "backoffLimit": 0}
_DAEMONS = workload("DaemonSet", pod(tolerations=[{"operator": "Exists"}]))
_CRON = {
    "schedule": "@every 1s",
    "concurrencyPolicy": "Forbid",
    "jobTemplate": {"spec": workload("Job", suspend=True)["spec"]},
}
_VOLUMES = [
    {"name": each, "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM["spec"]}}} for each in "abc"
]
_DEVICES = {"devices": {"requests": [{"name": "one", "exactly": {"deviceClassName": "nobody"}}]}}
_WITH_DEVICES = [
    manifest("resource.k8s.io/v1", "ResourceClaimTemplate", "devices", spec={"spec": _DEVICES}),
    pod(resourceClaims=[{"name": each, "resourceClaimTemplateName": "devices"} for each in "abc"]),
]
_SELECTING = service(selector={"app": "nobody"})
_SUBSET = {"addresses": [{"ip": "192.0.2.1"}], "ports": ports(1)}
_MIRRORED = [service(name="manual"), manifest("v1", "Endpoints", "manual", subsets=[_SUBSET])]

CASES = {
    "ReplicationController-pods": Case(
        pod(), [workload("ReplicationController", replicas=MANY)], MANY, 2
    ),
    "ReplicaSet-pods": Case(pod(), [workload("ReplicaSet", replicas=MANY)], MANY, 2),
    "ReplicaSet-first-pod": Case(pod(), [workload("ReplicaSet")]),
    "Deployment-pods": Case(pod(), [workload("Deployment", replicas=MANY)], MANY, 2),
    "Deployment-replicasets": Case(workload("ReplicaSet"), [workload("Deployment")]),
    "Deployment-recreated-replicasets": Case(
        workload("ReplicaSet"), [workload("Deployment", strategy={"type": "Recreate"})]
    ),
    "StatefulSet-pods": Case(pod(), [workload("StatefulSet", **_PARALLEL)], MANY, 2),
    "StatefulSet-ordered-pods": Case(pod(), [workload("StatefulSet")]),
    "StatefulSet-claims": Case(
        CLAIM, [workload("StatefulSet", volumeClaimTemplates=_CLAIMS, **_PARALLEL)], MANY, 2
    ),
    "StatefulSet-revisions": Case(REVISION, [workload("StatefulSet")], says_why=False),
    "DaemonSet-pods": Case(pod(), [_DAEMONS], MANY, 2),
    "DaemonSet-revisions": Case(REVISION, [_DAEMONS], says_why=False),
    "Job-pods": Case(pod(), [workload("Job", **_JOB)], MANY, attempts=3),
    "Job-indexed-pods": Case(
        pod(), [workload("Job", completionMode="Indexed", **_JOB)], MANY, attempts=3
    ),
    "CronJob-jobs": Case(workload("Job"), [manifest("batch/v1", "CronJob", spec=_CRON)]),
    "Pod-ephemeral-claims": Case(CLAIM, [pod(volumes=_VOLUMES)], 3, 1),
    "Pod-device-claims": Case(
        manifest("resource.k8s.io/v1", "ResourceClaim"),
        _WITH_DEVICES,
        3,
        1,
        needs=("device-claims",),
    ),
    "Service-endpoints": Case(manifest("v1", "Endpoints"), [_SELECTING], says_why=False),
    "Service-endpointslices": Case(SLICE, [_SELECTING], attempts=3),
    "Endpoints-endpointslices": Case(SLICE, _MIRRORED, says_why=False, attempts=3),
    "Namespace-serviceaccounts": Case(manifest("v1", "ServiceAccount"), [], says_why=False),
    "Namespace-configmaps": Case(config_map(), [], says_why=False),
}


def follow(plane, case):
    namespace, attempts = plane.namespace(intercepted=True), []
    kind = plane.client.kinds.of(case.made)
    key = f"count/{kind.resource}"

    def note(request):
        if (request["operation"], request["kind"]["kind"]) == ("CREATE", kind.name):
            attempts.append(monotonic())
        return True

    def made():
        return len(namespace.all(case.made))

    def is_quiet():
        # Too few attempts may mean a busy machine, or a controller that has given up.
        pause = QUIET if len(attempts) >= case.attempts else plane.timeout
        return len(attempts) > MOST_ATTEMPTS or monotonic() - attempts[-1] > pause

    def was_told():
        events = namespace.all(manifest("v1", "Event"))
        return any("exceeded quota" in event["message"] for event in events)

    assert case.owners or plane.comes_true(made)
    quota = namespace.quota({key: str(case.room)})
    namespace.intercept(note)
    for each in namespace.all(case.made):
        plane.client.delete(each)
    for each in case.owners:
        namespace.create(each)

    patience = 4 * plane.timeout  # a Job's pauses start at a second, and double up to a minute
    assert plane.comes_true(lambda: len(attempts) > case.room, patience), "it never met the quota"
    went_quiet = plane.comes_true(is_quiet, patience) and len(attempts) <= MOST_ATTEMPTS
    assert went_quiet, f"it does not back off: {len(attempts)} attempts, with no pause of {QUIET} s"
    assert plane.comes_true(lambda: made() == case.room), f"it made {made()}, and {case.room} fit"
    if case.made is CLAIM and case.owners[0]["kind"] == "StatefulSet":
        assert len(namespace.all(pod())) <= case.room, "it made pods whose claims were refused"
    assert not case.says_why or plane.comes_true(was_told), "no event says that quota refused it"

    before = len(attempts)
    plane.client.patch(quota, hard({key: "99"}))
    recovered = plane.comes_true(lambda: len(attempts) > before and made() >= case.wanted, patience)
    assert recovered, f"it made {made()} of {case.wanted}, {patience:g} s after room appeared"
    assert made() == case.wanted


@pytest.fixture(scope="module")
def all_followed():
    """Most of each case is waiting, so the first test starts them all."""

    @cache
    def start(plane):
        for number in range(MANY):
            plane.client.apply(manifest("v1", "Node", f"node-{number}"))
        return {label: pool.submit(follow, plane, case) for label, case in CASES.items()}

    with ThreadPoolExecutor(len(CASES)) as pool:
        yield start


@pytest.mark.parametrize(
    "label",
    [pytest.param(label, marks=pytest.mark.quota_needs(*c.needs)) for label, c in CASES.items()],
)
def test_a_controller_stops_backs_off_and_recovers(plane, all_followed, label):
    all_followed(plane)[label].result()
