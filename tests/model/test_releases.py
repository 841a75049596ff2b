"""What changes from 1.35 on. Those of 1.37 and 1.38 were read, so only these tests hold them."""

import pytest

from pytest_quota.model import pods
from pytest_quota.model.context import Context
from pytest_quota.model.defects import Defect
from pytest_quota.model.manifest import merged, ref_of
from pytest_quota.model.release import Release
from pytest_quota.model.request import Create, Update
from pytest_quota.model.resources import as_text
from pytest_quota.model.rules import Feature, Gate, Rules
from pytest_quota.model.state import NamespaceState
from pytest_quota.model.step import step

from .builders import (
    amounts,
    container,
    demand,
    limit_range,
    pod,
    quota,
    rules,
    said,
    sidecar,
    thing,
    used,
)


def state(release, *manifests, classes=()):
    chosen = rules(release) if isinstance(release, str) else release
    return NamespaceState.of(Context(chosen).with_classes(*classes), manifests)


def created(before, manifest):
    (transition,) = step(before, Create(manifest))
    return transition


def patched(release, manifest, patch, *others, subresource="resize"):
    """Creates a pod, then puts the other objects beside it, and then patches its spec."""
    verdict, after = created(state(release), manifest)
    for other in others:
        after = after.put(other)
    (transition,) = step(after, Update(merged(verdict.manifest, {"spec": patch}), subresource))
    return transition


def fields(transition):
    return sorted({reason.field for reason in getattr(transition.verdict, "reasons", ())})


def own(transition):
    return transition.verdict.manifest["spec"].get("resources")


POD_LEVEL = pod("cpu=1", resources=demand("cpu=2 memory=1Gi", "cpu=4"))


@pytest.mark.parametrize(
    ("release", "expected"), [("1.34", ["[]"]), ("1.35", ["[]", "spec.resources.requests[cpu]"])]
)
def test_the_refusal_to_resize_pod_level_resources_joins_other_errors_from_1_35(release, expected):
    assert fields(patched(release, POD_LEVEL, {"containers": [container("cpu=3")]})) == expected


@pytest.mark.parametrize(("release", "expected"), [("1.35", None), ("1.36", demand("cpu=2"))])
def test_a_resize_carries_pod_level_resources_only_with_its_gate(release, expected):
    assert own(patched(release, pod("cpu=1"), {"resources": demand("cpu=2")})) == expected


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        (demand("cpu=3"), []),
        (None, ["spec.resources"]),
        ({"limits": None}, ["spec.resources.limits"]),
        ({"requests": {"memory": None}}, ["spec.resources.requests"]),
        (demand("", "hugepages-2Mi=2Mi"), ["spec"]),
        (demand("cpu=4", "memory=1Gi"), ["spec"]),
    ],
)
def test_what_a_pod_level_resize_may_change(resources, expected):
    assert fields(patched("1.36", POD_LEVEL, {"resources": resources})) == expected


def test_a_pod_level_resize_is_charged_its_increase():
    grown = patched("1.36", POD_LEVEL, {"resources": demand("cpu=4")}, quota("cpu=3"))
    assert "requested: cpu=2, used: cpu=2, limited: cpu=3" in said(grown.verdict)


@pytest.mark.parametrize(
    ("release", "make", "requests", "expected"),
    [
        ("1.35", container, "cpu=2", ["spec"]),
        ("1.36", container, "cpu=2", []),
        ("1.35", sidecar, "cpu=1 ephemeral-storage=1", ["spec"]),
        ("1.36", sidecar, "cpu=1 ephemeral-storage=1", ["spec.initContainers[0]"]),
        ("1.36", container, "memory=1", ["spec.initContainers[0].resources.requests"]),
    ],
)
def test_resizing_an_init_container(release, make, requests, expected):
    before = pod(initContainers=[make("cpu=1", name="init")])
    patch = {"initContainers": [make(requests, name="init")]}
    assert fields(patched(release, before, patch)) == expected


def test_a_plain_init_container_that_would_restart_is_not_resized():
    policy = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]
    before, after = ([container(f"cpu={n}", name="init", resizePolicy=policy)] for n in (1, 2))
    resize = patched("1.36", pod(initContainers=before), {"initContainers": after})
    assert fields(resize) == ["spec.initContainers[0]"]


GPU = thing("DeviceClass", "gpu", "resource.k8s.io/v1", spec={"extendedResourceName": "a.io/gpu"})
IMPLICIT, EXPLICIT = "requests.deviceclass.resource.kubernetes.io/gpu", "requests.a.io/gpu"
DEVICES = quota(f"{IMPLICIT}=9 {EXPLICIT}=9")
OWNER = merged(pod("a.io/gpu=2", "a.io/gpu=2"), {"metadata": {"uid": "1"}})


def claim(count, name="c", uid=None):
    request = {"name": "r", "exactly": {"deviceClassName": "gpu", "count": count}}
    plain = thing(
        "ResourceClaim", name, "resource.k8s.io/v1", spec={"devices": {"requests": [request]}}
    )
    owners = [{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": uid, "controller": True}]
    marks = {"resource.kubernetes.io/extended-resource-claim": "true"}
    return (
        merged(plain, {"metadata": {"annotations": marks, "ownerReferences": owners}})
        if uid
        else plain
    )


@pytest.mark.parametrize(("release", "tracked"), [("1.34", False), ("1.35", True)])
def test_a_pods_request_for_a_class_is_tracked_whatever_the_gate(release, tracked):
    asking = pod(f"{IMPLICIT.removeprefix('requests.')}=2")
    assert used(state(release, asking, quota(f"{IMPLICIT}=9"))) == (
        {IMPLICIT: "2"} if tracked else {}
    )


@pytest.mark.parametrize(
    ("release", "manifests", "classes", "implicit", "explicit"),
    [
        ("1.35", [claim(3)], [GPU], 0, 0),
        ("1.36", [claim(3)], [GPU], 3, 3),
        ("1.36", [claim(3)], [], 0, 0),
        ("1.36", [OWNER, claim(3, uid="1")], [GPU], 3, 3),
        ("1.36", [claim(1, uid="1"), OWNER], [GPU], 1, 2),
        ("1.36", [OWNER, claim(3, uid="another")], [GPU], 3, 5),
        ("1.36", [OWNER, claim(2, uid="1"), claim(2, "d", uid="1")], [GPU], 4, 4),
    ],
    ids=["gate-off", "claim", "no-class", "generated", "less-than-pod", "forged", "second-claim"],
)
def test_claims_as_extended_resources(release, manifests, classes, implicit, explicit):
    found = used(state(release, DEVICES, *manifests, classes=classes))
    assert found == {IMPLICIT: str(implicit), EXPLICIT: str(explicit)}


def test_a_generated_claim_fits_beside_its_pod_and_pays_once_that_is_gone():
    verdict, after = created(
        state("1.36", quota(f"{EXPLICIT}=2"), OWNER, classes=[GPU]), claim(2, uid="1")
    )
    assert said(verdict) == "admitted"
    assert used(after) == used(after.without(ref_of(OWNER))) == {EXPLICIT: "2"}


@pytest.mark.parametrize(
    ("release", "containers", "expected"),
    [
        ("1.36", [container("", "cpu=1 memory=1")], demand("cpu=2")),
        ("1.37", [container("", "cpu=1 memory=1")], demand("cpu=2 memory=1", "cpu=2 memory=1")),
        ("1.37", [container("cpu=1", "cpu=3")], demand("cpu=2", "cpu=3")),
        ("1.37", [container("", "cpu=1"), container(name="bare")], demand("cpu=2")),
    ],
)
def test_pod_level_defaults(release, containers, expected):
    assert (
        own(created(state(release), pod(containers=containers, resources=demand("cpu=2"))))
        == expected
    )


@pytest.mark.parametrize(("release", "request_"), [("1.36", "4"), ("1.37", "1")])
def test_pod_level_defaults_follow_a_ranges_from_1_37(release, request_):
    ranged = state(release, limit_range(defaultRequest="cpu=1"))
    assert own(created(ranged, pod(resources=demand("", "cpu=4"))))["requests"] == {"cpu": request_}


@pytest.mark.parametrize(("release", "qos"), [("1.36", "BestEffort"), ("1.37", "Burstable")])
def test_an_empty_pod_level_block(release, qos):
    assert pods.qos_class(pod("cpu=1", resources={}), rules(release)) == qos


@pytest.mark.parametrize("subresource", ["", "resize"])
def test_an_update_that_omits_pod_level_resources_keeps_them_from_1_37(subresource):
    before, after = (
        patched(r, POD_LEVEL, {"resources": None}, subresource=subresource)
        for r in ("1.36", "1.37")
    )
    assert fields(before)
    assert own(after) == POD_LEVEL["spec"]["resources"]


INFEASIBLE = [{"type": "PodResizePending", "reason": "Infeasible"}]


@pytest.mark.parametrize(
    ("status", "before", "after"),
    [
        ({"initContainerStatuses": [{"name": "init", "resources": demand("cpu=5")}]}, "2", "5"),
        (
            {"containerStatuses": [{"name": "app", "allocatedResources": amounts("cpu=4")}]},
            "2",
            "4",
        ),
        (
            {
                "containerStatuses": [{"name": "app", "resources": demand("cpu=1")}],
                "conditions": INFEASIBLE,
            },
            "2",
            "1",
        ),
    ],
    ids=["plain-init", "allocated-alone", "infeasible"],
)
def test_what_a_resize_costs_from_1_37(status, before, after):
    subject = pod("cpu=1", status=status, initContainers=[container("cpu=2", name="init")])
    costs = [as_text(pods.demand(subject, rules(r)).requests)["cpu"] for r in ("1.36", "1.37")]
    assert costs == [before, after]


@pytest.mark.parametrize("type", ["Container", "Pod"])
@pytest.mark.parametrize(
    ("release", "requests", "admitted"),
    [
        ("1.37", "cpu=2 memory=1", False),
        ("1.38", "cpu=2 memory=1", True),
        ("1.38", "cpu=2 memory=2", False),
    ],
)
def test_a_range_judges_only_what_a_resize_changes_from_1_38(type, release, requests, admitted):
    later = limit_range(type, min="cpu=1 memory=3")
    resize = patched(release, pod("cpu=1 memory=1"), {"containers": [container(requests)]}, later)
    assert (said(resize.verdict) == "admitted") is admitted


@pytest.mark.parametrize(("release", "answer"), [("1.37", "admitted"), ("1.38", "403 minimum")])
def test_a_range_rounds_nothing_from_1_38(release, answer):
    ranged = state(release, limit_range(min="cpu=1"))
    assert said(created(ranged, pod("cpu=999m", "cpu=10P")).verdict).startswith(answer)


def test_a_ratio_keeps_six_decimals_from_1_38():
    ranged = state("1.38", limit_range(maxLimitRequestRatio="cpu=1"))
    assert said(created(ranged, pod("cpu=2000", "cpu=2000005m")).verdict).endswith("is 1.000002")


@pytest.mark.parametrize(("release", "expected"), [("1.37", ["spec.hard[pods]"]), ("1.38", [])])
def test_a_quota_keeps_a_value_that_it_holds_from_1_38(release, expected):
    (edit,) = step(state(release, quota("pods=1500m")), Update(quota("pods=1500m cpu=1")))
    assert fields(edit) == expected


@pytest.mark.parametrize(
    ("release", "answer"), [("1.37", "403 pod rejected"), ("1.38", "admitted")]
)
def test_an_empty_runtime_class_name(release, answer):
    assert said(created(state(release), pod(runtimeClassName="")).verdict).startswith(answer)


def test_a_pod_of_1000e_is_modelled_from_1_38():
    assert said(created(state("1.38"), pod("memory=1000E")).verdict) == "admitted"


def test_the_defects_that_1_38_fixes_are_no_excuse_there():
    assert set(rules("1.37").known_defects) - set(rules("1.38").known_defects) == {
        Defect.HUGE_LIMIT_WRAPS,
        Defect.EXACT_RATIO_REFUSED,
        Defect.HUGE_INTEGER_REFUSED,
        Defect.LARGEST_SUFFIX_LOST,
        Defect.RANGE_BLOCKS_CLAIM_EDIT,
        Defect.STATEFUL_SET_SCALE_DOWN_STUCK,
    }


def test_an_emulating_server_has_the_older_gates_and_its_own_code():
    emulating = Rules.of_server("1.36.2", "34")
    assert (emulating.emulated, emulating.gates) == (Release(1, 34), rules("1.34").gates)
    assert Gate.RESIZE in emulating.optional_gates
    assert Feature.INIT_RESIZE_NAMES_CONTAINER in emulating
    assert Defect.RESIZE_ADDS_ANY_RESOURCE not in emulating.known_defects


@pytest.mark.parametrize("minor", ["", "36", "36+"])
def test_a_server_that_emulates_its_own_release(minor):
    assert Rules.of_server("1.36.2-gke.1", minor) == rules("1.36")


def test_a_release_that_is_newer_than_the_model_gets_the_newest_rules():
    newest, newer = rules("1.38"), rules("1.45")
    assert (newer.features, newer.known_defects) == (newest.features, newest.known_defects)
    assert newer.is_newer_than_the_model


def test_a_release_that_was_read_only_in_alphas_is_not_known():
    assert not rules("1.37").is_newer_than_the_model
    assert rules("1.38").is_newer_than_the_model
    assert "the rules of 1.38's alphas are used" in rules("1.38").caveat
