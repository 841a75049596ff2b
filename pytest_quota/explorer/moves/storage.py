"""Volume claims, and what a storage driver would report of them."""

from ...model.kinds import VOLUME_CLAIM
from ...model.manifest import Manifest, dig
from ...model.resources import resources
from ...model.rules import Feature
from ...model.usage import OLD_CLASS_ANNOTATION, storage_class_of
from ..case import Action, create, patch
from ..generator_state import GeneratorState, Impossible

GROWING, FIXED = STORAGE_CLASSES = ("growing", "fixed")
ATTRIBUTES = ("gold", "silver")


def create_claim(state: GeneratorState) -> Action:
    spec = {
        **_sized(state.spelt(state.amount("storage"))),
        "storageClassName": state.pick((GROWING, GROWING, GROWING, FIXED, "missing", "", None)),
        "volumeAttributesClassName": state.pick((None, *ATTRIBUTES)),
    }
    claim = state.new(VOLUME_CLAIM, spec=spec)
    if state.one_in(10):
        claim["metadata"]["annotations"] = {OLD_CLASS_ANNOTATION: state.pick(STORAGE_CLASSES)}
    return create(claim)


def _sized(size: object) -> Manifest:
    return {"resources": {"requests": {"storage": size}}}


def bind_claim(state: GeneratorState) -> Action:
    """The claim gets all that it asks for."""
    claim = state.any_of(VOLUME_CLAIM)
    # The volume controller would set a claim without a class back to Pending.
    if not storage_class_of(claim):
        raise Impossible
    status = {"phase": "Bound", "capacity": claim["spec"]["resources"]["requests"]}
    if Feature.ATTRIBUTES_SCOPE in state.rules:
        current = dig(claim, "spec", "volumeAttributesClassName")
        status |= {"currentVolumeAttributesClassName": current, "modifyVolumeStatus": None}
    return patch(claim, {"status": status}, "status")


def resize_claim(state: GeneratorState) -> Action:
    claim = state.any_of(VOLUME_CLAIM)
    size = resources(claim, "spec", "resources", "requests")["storage"]
    edge = resources(claim, "status", "capacity").get("storage", size)
    wanted = state.near(edge, "storage") if state.one_in(3) else edge + state.amount("storage")
    return patch(claim, {"spec": _sized(state.spelt(wanted))})


def reclassify_claim(state: GeneratorState) -> Action:
    claim = state.any_of(VOLUME_CLAIM)
    if state.one_in(2):
        return patch(claim, {"spec": {"storageClassName": state.pick((*STORAGE_CLASSES, ""))}})
    return patch(claim, {"spec": {"volumeAttributesClassName": state.pick((*ATTRIBUTES, None))}})


def report_progress(state: GeneratorState) -> Action:
    """The driver has allocated some size, or is moving the volume to other attributes."""
    claim = state.any_of(VOLUME_CLAIM)
    if dig(claim, "status", "phase") != "Bound":
        raise Impossible
    if state.one_in(3):
        target = {"targetVolumeAttributesClassName": state.pick(ATTRIBUTES), "status": "InProgress"}
        return patch(claim, {"status": {"modifyVolumeStatus": target}}, "status")
    size = state.pick((claim["spec"]["resources"]["requests"]["storage"], "1Gi", "6Gi"))
    return patch(claim, {"status": {"allocatedResources": {"storage": size}}}, "status")
