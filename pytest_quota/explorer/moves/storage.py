"""Volume claims, and what a storage driver would report of them."""

from ...model.kinds import VOLUME_CLAIM
from ...model.manifest import Manifest, dig
from ...model.resources import resources
from ...model.rules import Feature
from ...model.usage import OLD_CLASS_ANNOTATION, storage_class_of
from ..case import Step, create, patch
from ..scene import Scene

GROWING, FIXED = STORAGE_CLASSES = ("growing", "fixed")
ATTRIBUTES = ("gold", "silver")


def create_claim(scene: Scene) -> Step:
    spec = {
        **_sized(scene.spelt(scene.amount("storage"))),
        "storageClassName": scene.pick((GROWING, GROWING, GROWING, FIXED, "missing", "", None)),
        "volumeAttributesClassName": scene.pick((None, *ATTRIBUTES)),
    }
    claim = scene.new(VOLUME_CLAIM, spec=spec)
    if scene.one_in(10):
        claim["metadata"]["annotations"] = {OLD_CLASS_ANNOTATION: scene.pick(STORAGE_CLASSES)}
    return create(claim)


def _sized(size: object) -> Manifest:
    return {"resources": {"requests": {"storage": size}}}


def bind_claim(scene: Scene) -> Step | None:
    """The claim gets all that it asks for."""
    claim = scene.any_of(VOLUME_CLAIM)
    # The volume controller would set a claim without a class back to Pending.
    if not claim or not storage_class_of(claim):
        return None
    status = {"phase": "Bound", "capacity": claim["spec"]["resources"]["requests"]}
    if Feature.ATTRIBUTES_SCOPE in scene.rules:
        current = dig(claim, "spec", "volumeAttributesClassName")
        status |= {"currentVolumeAttributesClassName": current, "modifyVolumeStatus": None}
    return patch(claim, {"status": status}, "status")


def resize_claim(scene: Scene) -> Step | None:
    if not (claim := scene.any_of(VOLUME_CLAIM)):
        return None
    size = resources(claim, "spec", "resources", "requests")["storage"]
    edge = resources(claim, "status", "capacity").get("storage", size)
    wanted = scene.near(edge, "storage") if scene.one_in(3) else edge + scene.amount("storage")
    return patch(claim, {"spec": _sized(scene.spelt(wanted))})


def reclassify_claim(scene: Scene) -> Step | None:
    if not (claim := scene.any_of(VOLUME_CLAIM)):
        return None
    if scene.one_in(2):
        return patch(claim, {"spec": {"storageClassName": scene.pick((*STORAGE_CLASSES, ""))}})
    return patch(claim, {"spec": {"volumeAttributesClassName": scene.pick((*ATTRIBUTES, None))}})


def report_progress(scene: Scene) -> Step | None:
    """The driver has allocated some size, or is moving the volume to other attributes."""
    claim = scene.any_of(VOLUME_CLAIM)
    if not claim or dig(claim, "status", "phase") != "Bound":
        return None
    if scene.one_in(3):
        target = {"targetVolumeAttributesClassName": scene.pick(ATTRIBUTES), "status": "InProgress"}
        return patch(claim, {"status": {"modifyVolumeStatus": target}}, "status")
    size = scene.pick((claim["spec"]["resources"]["requests"]["storage"], "1Gi", "6Gi"))
    return patch(claim, {"status": {"allocatedResources": {"storage": size}}}, "status")
