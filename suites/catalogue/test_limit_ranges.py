"""A LimitRange's bounds and defaults, for every resource at once: a refusal lists them all."""

import pytest

from pytest_quota.manifests import limit_range, manifest, merged, pod, volume_claim, workload

from ..support import refused
from .metadata import MARKS, owners, patched
from .pods import CPU, DISK, DONGLE, EXACT, MEMORY, PAGES, POSITIONS, containers_of, pod_around
from .space import Space
from .steps import admitted_or_refused, create_all, grouped, named

pytestmark = pytest.mark.quota_profile("limit-range")

# For each resource: its bound and its smallest step, and their unit. Kubernetes compares in
# thousandths, unless a figure is as large as the one for disk.
EDGES = {
    CPU: (1500, 1, "m"),
    MEMORY: (2**30, 1, ""),
    DISK: (20 * 2**50, 1, ""),
    PAGES: (64, 2, "Mi"),
    DONGLE: (6, 1, ""),
}
RATIO = "2.5"
RULES = {
    f"{item}-{label}".lower(): (item, field)
    for item in ("Container", "Pod")
    for label, field in (("min", "min"), ("max", "max"), ("ratio", "maxLimitRequestRatio"))
}
# A request and a limit, from the bound and its step. For a ratio the bound is a request.
_HUGE = 2**55
FIGURES = {
    "at": {
        "min": lambda b, _: (b, 2 * b),
        "max": lambda b, _: (b // 2, b),
        "maxLimitRequestRatio": lambda b, _: (b, b * 5 // 2),
    },
    "one-past": {
        "min": lambda b, step: (b - step, 2 * b),
        "max": lambda b, step: (b // 2, b + step),
        "maxLimitRequestRatio": lambda b, step: (b, b * 5 // 2 + max(step, b // 10**9)),
    },
    "both-at": lambda b, _: (b, b),
    "both-below": lambda b, step: (b - step, b - step),
    "both-above": lambda b, step: (b + step, b + step),
    "no-limit": lambda b, _: (b, None),
    "unset": lambda *_: (None, None),
    "zero-request": lambda b, _: (0, b),
    "zeros": lambda *_: (0, 0),
    "huge-limit": lambda b, _: (b, 1000 * _HUGE if b == 1500 else 4 * _HUGE),
}

BOUNDS = Space(
    rule=RULES,
    figures=FIGURES,
    position=POSITIONS,
    triples=[("rule", "figures", "position")],
    needs={"sidecars": ["sidecar"]},
)

_LOW, _HIGH = {CPU: "20m", MEMORY: "20Mi", DISK: "20M"}, {CPU: "70m", MEMORY: "70Mi", DISK: "70M"}
_WHOLE = _HIGH | {PAGES: "4Mi", DONGLE: "2"}
_OWN = {CPU: "30m", MEMORY: "30Mi", DISK: "30M"}
_CLAIMS = {"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}, "default": {CPU: "9"}}

DEFAULTS = Space(
    source={
        "both-defaults": {"default": _WHOLE, "defaultRequest": _LOW},
        "default-limit": {"default": _WHOLE},
        "default-request": {"defaultRequest": _LOW},
        "from-bounds": {"min": {CPU: "20m"}, "max": {MEMORY: "70Mi"}},
        "zero-defaults": {"default": {DISK: "0"}, "defaultRequest": {CPU: "0", MEMORY: "0"}},
    },
    specified={
        "nothing": (None, None),
        "requests": (_OWN | {DISK: "0"}, None),
        "limits": (None, _OWN),
        "zeros": ({DISK: "0"}, {DISK: "0"}),
        "cpu-request-memory-limit": ({CPU: "30m"}, {MEMORY: "30Mi"}),
    },
    position=POSITIONS,
    others={"others-bare": (None, None), "others-complete": (_OWN, _OWN)},
    own={"no-pod-level": {}, "pod-level": {"resources": {"requests": {CPU: "1", MEMORY: "1Gi"}}}},
    triples=[("source", "specified", "position")],
    needs={"sidecars": ["sidecar"], "pod-level-resources": ["pod-level"]},
)

# Items that each refuse something, in one range or spread over several.
_ITEMS = {
    "container": {"type": "Container", "max": {CPU: "50m"}, "defaultRequest": {MEMORY: "1Mi"}},
    "pod": {"type": "Pod", "max": {CPU: "80m"}},
    "claim": {"type": "PersistentVolumeClaim", "min": {"storage": "2"}, "max": {"storage": "1Gi"}},
    "other": {"type": "example.com/other", "max": {CPU: "1m", "storage": "1"}},
}
ARRANGEMENTS = Space(
    first={f"{label}-first": place for place, label in enumerate(_ITEMS)},
    spread={"one-range": 1, "two-ranges": 2, "four-ranges": 4},
    marks=MARKS,
    owner=owners("Project"),
)


def ranged(*items):
    return manifest("v1", "LimitRange", spec={"limits": list(items)})


def bounded(item, field):
    if field == "maxLimitRequestRatio":
        return limit_range(item, **{field: {name: RATIO for name in EDGES if name not in EXACT}})
    return limit_range(item, **{field: {n: f"{b}{unit}" for n, (b, _, unit) in EDGES.items()}})


def around_the_bound(figures, field):
    """Requests and limits of every resource."""
    requests, limits = {}, {}
    for name, (bound, step, unit) in EDGES.items():
        request, limit = (figures[field] if isinstance(figures, dict) else figures)(bound, step)
        if name in EXACT:
            judged = request if field == "min" else limit
            request = limit = bound if judged is None or judged > 2 * bound else judged
        for amounts, figure in ((requests, request), (limits, limit)):
            if figure is not None:
                amounts[name] = f"{figure}{unit}"
    if CPU not in requests:  # hugepages cannot stand alone
        del requests[PAGES], limits[PAGES]
    return requests, limits


@BOUNDS.each(by="rule")
def test_each_bound_can_be_met_but_not_passed(quota_namespace, cases):
    for (item, field), alike in grouped(cases, lambda case: case["rule"]):
        stored = quota_namespace.create(bounded(item, field))
        within = around_the_bound(FIGURES["both-at"], field)
        others = within if item == "Container" else (None, None)
        for case in alike:
            subject = around_the_bound(case["figures"], field)
            # A min on hugepages gives them a default request, which is invalid without a limit.
            with admitted_or_refused(f"per {item}|Limit must be set"):
                built = pod_around(case["position"], subject, others)
                quota_namespace.create(named(built, case), dry_run=True)
        quota_namespace.delete(stored)


@pytest.mark.parametrize(("field", "words"), [("min", "but limit is"), ("max", "but request is")])
def test_a_pods_requests_can_exceed_its_limits(quota_namespace, field, words):
    """When only some containers have limits. Then each bound has a second side to judge."""
    quota_namespace.create(limit_range("Pod", **{field: _OWN}))
    with refused(words):
        quota_namespace.create(pod_around(POSITIONS["first-app"], (None, _LOW), (_HIGH, None)))


@DEFAULTS.each()
def test_only_what_is_missing_is_filled_in(quota_namespace, cases):
    stored = quota_namespace.create(ranged(_CLAIMS))
    for _, alike in grouped(cases, lambda case: case.labels["source"]):
        items = [_CLAIMS, {"type": "Container", **alike[0]["source"]}]
        quota_namespace.patch(stored, {"spec": {"limits": items}})
        for case in alike:
            built = pod_around(case["position"], case["specified"], case["others"], **case["own"])
            with admitted_or_refused("must be less than or equal to"):
                quota_namespace.create(named(built, case), dry_run=True)


@pytest.mark.usefixtures("quota_target")  # a server writes the annotation, and the model does not
def test_an_annotation_says_what_was_filled_in(quota_namespace):
    is_alone = not quota_namespace.count("LimitRange")  # each range overwrites the last one's
    quota_namespace.create(limit_range(default=_HIGH, defaultRequest=_LOW))
    sent = pod_around(POSITIONS["first-init"], ({CPU: "30m"}, {DISK: "30M"}), (None, None))
    stored = quota_namespace.create(merged(sent, {"metadata": {"annotations": {"own": "kept"}}}))
    annotations = stored["metadata"].get("annotations", {})
    assert annotations.get("own") == "kept"
    said = annotations.get("kubernetes.io/limit-ranger", "").removeprefix(
        "LimitRanger plugin set: "
    )
    if is_alone:
        assert set(said.split("; ")) >= {
            "cpu, ephemeral-storage, memory request for container app-0",
            "cpu, ephemeral-storage, memory limit for container app-0",
            "memory request for init container init-0",
            "cpu, memory limit for init container init-0",
        }
    complete = quota_namespace.create(pod(limits=_OWN), dry_run=True)
    if is_alone and len(containers_of(complete)) == 1:
        assert "kubernetes.io/limit-ranger" not in complete["metadata"]["annotations"]


@ARRANGEMENTS.each(by="spread")
def test_every_item_of_every_range_applies(quota_namespace, cases):
    offenders = {
        "per Container": pod(limits={CPU: "51m"}),
        "per Pod": pod_around(POSITIONS["first-app"], (None, None), (None, None)),
        "maximum storage": volume_claim("2Gi"),
        "minimum storage": volume_claim("1"),
    }
    for case in cases:
        items = [*_ITEMS.values()]
        items = items[case["first"] :] + items[: case["first"]]
        ranges = [ranged(*items[n :: case["spread"]]) for n in range(case["spread"])]
        stored = create_all(
            quota_namespace, (named(patched(r, case, "marks", "owner"), case) for r in ranges)
        )
        if "finalizer" in case:  # a range applies for as long as it exists
            for each in stored:
                quota_namespace.delete(each)
        for words, offender in offenders.items():
            with refused(words):
                quota_namespace.create(offender, dry_run=True)
        for fitting in (pod(), volume_claim("1Gi")):
            quota_namespace.create(fitting, dry_run=True)
        for each in stored:
            if "finalizer" in case:
                quota_namespace.patch(each, {"metadata": {"finalizers": None}})
            else:
                quota_namespace.delete(each)


def test_each_of_many_ranges_supplies_its_default_and_holds_its_bound(quota_namespace):
    names = [f"example.com/part-{n}" for n in range(4)]
    create_all(quota_namespace, (limit_range(max={name: "2"}) for name in names))
    create_all(quota_namespace, (limit_range("Pod", max={names[0]: 9 + n}) for n in range(8)))
    for name in names * 3:  # admission reads them in another order each time
        quota_namespace.create(pod(), dry_run=True)
        with refused(f"maximum {name}"):
            quota_namespace.create(pod(limits={name: "3"}), dry_run=True)


def test_a_range_holds_only_pods_and_claims_of_its_own_namespace(
    quota_namespace, make_quota_namespace
):
    large, another_namespace = pod(limits={CPU: "51m"}), make_quota_namespace()
    quota_namespace.create(ranged(*_ITEMS.values()))
    for kind in ("ReplicationController", "Deployment", "StatefulSet", "Job"):
        quota_namespace.create(workload(kind, large), dry_run=True)
    for each in (large, pod(), volume_claim("2Gi")):
        another_namespace.create(each, dry_run=True)
