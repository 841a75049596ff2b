"""PersistentVolumeClaims: what they ask for, how they grow, and their attributes classes."""

from itertools import product

import pytest

from pytest_quota.manifests import (
    limit_range,
    merged,
    pod,
    resource_quota,
    scope,
    storage_class,
    volume_claim,
)

from ..support import hard, name, refused, set_status
from .metadata import MARKS, RELABELLED, owners, patched
from .space import Space
from .steps import admitted_or_refused, charge, create_all, full, named, recount, release, roomy

pytestmark = pytest.mark.quota_profile("core")
extended = pytest.mark.quota_profile("extended")

GOLD, DOTTED = "pytest-quota-gold", "pytest-quota-gold.example.com"
TOTALS = ("persistentvolumeclaims", "requests.storage")


def keys(*classes):
    by_class = (f"{c}.storageclass.storage.k8s.io/{key}" for c in classes for key in TOTALS)
    return (*TOTALS, "count/persistentvolumeclaims", *by_class)


def spec(**fields):
    return {"spec": fields}


def annotated(storage_class, in_spec):
    annotations = {"volume.beta.kubernetes.io/storage-class": storage_class}
    return {"metadata": {"annotations": annotations}} | spec(storageClassName=in_spec)


def size(amount):
    return spec(resources={"requests": {"storage": amount}})


CLAIMS = Space(
    storage_class={
        "classless": {},
        "unset-class": spec(storageClassName=None),
        "gold": spec(storageClassName=GOLD),
        "dotted-class": spec(storageClassName=DOTTED),
        "annotated-class": annotated(GOLD, None),
        "annotation-against-class": annotated(DOTTED, GOLD),
    },
    size={"mebibytes": "13Mi", "one-byte": "1", "fraction": "1100m", "huge": str(2**43 + 1)},
    access={
        "one-writer": {},
        "many-readers": spec(accessModes=["ReadOnlyMany"]),
        "many-writers": spec(accessModes=["ReadWriteMany", "ReadWriteOnce"]),
        "block": spec(volumeMode="Block", accessModes=["ReadWriteOncePod"]),
    },
    origin={
        "empty": {},
        "clone": spec(dataSource={"kind": "PersistentVolumeClaim", "name": "nobody"}),
        "named-volume": spec(volumeName="pytest-quota-nobody"),
        "with-limit": spec(resources={"limits": {"storage": "1Pi"}}),
    },
    marks=MARKS,
    owner=owners("StatefulSet", "Pod"),
)

EXPANSIONS = Space(
    # What the storage driver has reported, in Mi, of a claim that asks for 100.
    allocated={
        "nothing-allocated": None,
        "less-allocated": "70Mi",
        "more-allocated": "130Mi",
        "fraction-allocated": "136314880500m",
    },
    request={"grown": "170Mi", "grown-a-little": "110Mi", "unchanged": "100Mi", "shrunk": "80Mi"},
    life=["kept", "being-deleted"],
    needs={
        "expansion-recovery": ["less-allocated", "more-allocated", "fraction-allocated", "shrunk"]
    },
)

ATTRIBUTES = Space(
    wanted={"wants-none": None, "wants-fast": "fast", "wants-slow": "slow"},
    current={"has-none": None, "has-fast": "fast", "has-slow": "slow"},
    target={"moving-nowhere": None, "moving-to-fast": "fast", "moving-to-other": "other"},
    progress={each.lower(): each for each in ("Pending", "InProgress", "Infeasible")},
    triples=[("wanted", "current", "target")],
)
SELECTORS = (
    ("Exists",),
    ("DoesNotExist",),
    ("In", "fast"),
    ("In", "other", "slow"),
    ("NotIn", "fast"),
    ("NotIn", "fast", "slow"),
)


def claim_of(case):
    fields = ("storage_class", "access", "origin", "marks", "owner")
    return named(patched(volume_claim(case["size"]), case, *fields), case)


def bound(namespace, manifests):
    """Of a class that can expand, and marked as bound the way the volume controller would."""
    expandable = name(namespace.create(storage_class(allowVolumeExpansion=True)))
    claims = create_all(
        namespace, (merged(m, spec(storageClassName=expandable)) for m in manifests)
    )
    status = {"phase": "Bound", "capacity": {"storage": "50Mi"}}
    return expandable, [set_status(namespace, claim, **status) for claim in claims]


@CLAIMS.each()
def test_a_claim_is_charged_counted_and_released(quota_namespace, cases):
    limited = keys(GOLD, DOTTED, "pytest-quota")
    quota, stored = charge(quota_namespace, limited, list(map(claim_of, cases)))
    recount(quota_namespace, limited)
    quota_namespace.patch(quota, hard(full(limited)))
    release(quota_namespace, stored)


@pytest.mark.quota_profile("limit-range")
@CLAIMS.each()
def test_a_range_bounds_any_claim(quota_namespace, cases):
    edges = {"min": {"storage": "1101m"}, "max": {"storage": "13Mi"}}
    quota_namespace.create(limit_range("PersistentVolumeClaim", **edges))
    for case in cases:
        quota_namespace.create(merged(claim_of(case), size("13Mi")), dry_run=True)
        for outside in ("1100m", 13 * 2**20 + 1, case["size"]):
            with admitted_or_refused("per PersistentVolumeClaim"):
                quota_namespace.create(merged(claim_of(case), size(outside)), dry_run=True)


@pytest.mark.quota_profile("limit-range")
def test_a_later_range_bounds_growth_but_neither_status_nor_deletion(quota_namespace):
    held = merged(volume_claim("100Mi"), MARKS["finalizer"])
    _, (claim,) = bound(quota_namespace, [held])
    bounds = quota_namespace.create(limit_range("PersistentVolumeClaim", max={"storage": "150Mi"}))
    with refused("maximum storage"):
        quota_namespace.patch(claim, size("151Mi"))
    quota_namespace.patch(claim, size("150Mi"))
    lower = limit_range("PersistentVolumeClaim", max={"storage": "1Mi"})
    quota_namespace.patch(bounds, {"spec": lower["spec"]})
    set_status(quota_namespace, claim, capacity={"storage": "150Mi"})
    quota_namespace.delete(claim)
    quota_namespace.patch(claim, RELABELLED)
    quota_namespace.patch(claim, {"metadata": {"finalizers": None}})


def test_a_class_that_is_set_later_is_charged(quota_namespace):
    claim = quota_namespace.create(volume_claim("7Mi", None))
    quota = quota_namespace.create(resource_quota(full(keys(GOLD))))
    quota_namespace.patch(claim, RELABELLED)
    if "storageClassName" not in claim["spec"]:  # the cluster has no default class
        with refused("exceeded quota"):
            quota_namespace.patch(claim, spec(storageClassName=GOLD))
        quota_namespace.patch(quota, hard(roomy(keys(GOLD))))
        quota_namespace.patch(claim, spec(storageClassName=GOLD))


@pytest.mark.parametrize("phase", ["Bound", "Lost"])
def test_a_claim_is_counted_in_any_phase(quota_namespace, phase):
    expandable, (claim,) = bound(quota_namespace, [volume_claim("100Mi")])
    quota_namespace.create(resource_quota(full(keys(expandable))))
    resizing = [{"type": "Resizing", "status": "True"}]
    set_status(
        quota_namespace, claim, phase=phase, capacity={"storage": "1Gi"}, conditions=resizing
    )
    quota_namespace.assert_converged()
    release(quota_namespace, [claim])


@extended
@EXPANSIONS.each()
def test_a_claim_costs_the_larger_of_request_and_allocation(quota_namespace, cases):
    held = merged(volume_claim("100Mi"), MARKS["finalizer"])
    expandable, claims = bound(quota_namespace, [named(held, case) for case in cases])
    quota = quota_namespace.create(resource_quota(full(keys(expandable))))
    for case, claim in zip(cases, claims, strict=True):
        if "being-deleted" in case:
            quota_namespace.delete(claim)
        if case["allocated"]:  # a status is charged, but never refused
            set_status(quota_namespace, claim, allocatedResources={"storage": case["allocated"]})
        with admitted_or_refused("exceeded quota"):
            quota_namespace.patch(claim, size(case["request"]), dry_run=True)
    quota_namespace.patch(quota, hard(roomy(keys(expandable))))
    for case, claim in zip(cases, claims, strict=True):
        for dry_run in (True, False):
            quota_namespace.patch(claim, size(case["request"]), dry_run=dry_run)
        if case["allocated"]:
            set_status(quota_namespace, claim, allocatedResources={"storage": case["request"]})


@extended
@pytest.mark.quota_needs("attributes-scope")
class TestAttributesClasses:
    @staticmethod
    def quota(limits, *test):
        return resource_quota(limits, selector=[scope("VolumeAttributesClass", *test)])

    @ATTRIBUTES.each()
    def test_each_quota_selects_its_claims(self, quota_namespace, cases):
        """Each claim asks for another power of two, so a total tells which were selected."""
        create_all(quota_namespace, (self.quota(roomy(TOTALS), *test) for test in SELECTORS))
        quota_namespace.create(resource_quota(roomy(TOTALS), "VolumeAttributesClass"))
        # The volume controller would erase the current class of a claim with no storage class.
        manifests = [
            named(volume_claim(2**n, GOLD, volumeAttributesClassName=case["wanted"]), case)
            for n, case in enumerate(cases)
        ]
        claims = create_all(quota_namespace, manifests)
        for case, claim in zip(cases, claims, strict=True):
            moving = {"targetVolumeAttributesClassName": case["target"], "status": case["progress"]}
            set_status(
                quota_namespace,
                claim,
                currentVolumeAttributesClassName=case["current"],
                modifyVolumeStatus=moving if case["target"] else None,
            )
        release(quota_namespace, claims[::9])

    @pytest.mark.parametrize("test", SELECTORS, ids="-".join)
    def test_a_full_quota_refuses_what_enters_its_scope(self, quota_namespace, test):
        classes = (None, "fast", "slow")
        manifests = [
            merged(volume_claim("100Mi"), spec(volumeAttributesClassName=c)) for c in classes
        ]
        _, claims = bound(quota_namespace, manifests)
        quota_namespace.create(self.quota(full([*TOTALS, "count/pods"]), *test))
        quota_namespace.create(pod(), dry_run=True)
        for manifest, claim in zip(manifests, claims, strict=True):
            with admitted_or_refused("exceeded quota"):
                quota_namespace.create(manifest, dry_run=True)
            for other, amount in product(("fast", "other"), ("100Mi", "130Mi")):
                edit = merged(size(amount), spec(volumeAttributesClassName=other))
                with admitted_or_refused("exceeded quota"):
                    quota_namespace.patch(claim, edit, dry_run=True)
        set_status(quota_namespace, claims[0], currentVolumeAttributesClassName="fast")
