"""A PersistentVolumeClaim's size, and what an update may change."""

from collections.abc import Iterator

from ..errors import NotModelled
from ..manifest import Manifest, annotation, dig
from ..quantity import ZERO
from ..resources import resources
from ..rules import Feature, Rules
from ..usage import OLD_CLASS_ANNOTATION
from ..verdict import Reason
from .fields import forbidden, invalid, required

_SIZE = "spec.resources[storage]"
_REQUEST = "spec.resources.requests.storage"


def claim_problems(old: Manifest | None, new: Manifest, rules: Rules) -> Iterator[Reason]:
    resources(new, "spec", "resources", "limits")  # costs nothing, but must be well formed
    size = resources(new, "spec", "resources", "requests").get("storage")
    if size is None:
        yield required(_SIZE)
    elif size <= ZERO:
        yield invalid(_SIZE, size, "must be greater than zero")
    if old is None:
        return

    size, previous = size or ZERO, resources(old, "spec", "resources", "requests")["storage"]
    before, after = (dig(claim, "spec", "storageClassName") for claim in (old, new))
    attributes = [dig(claim, "spec", "volumeAttributesClassName") for claim in (old, new)]
    unbound = dig(old, "status", "phase") != "Bound"
    noted = annotation(old, OLD_CLASS_ANNOTATION)
    if noted != annotation(new, OLD_CLASS_ANNOTATION):
        raise NotModelled(f"changing a claim's annotation {OLD_CLASS_ANNOTATION}")
    # An unset class may be set once, but not against the annotation.
    reclassified = before != after and (before is not None or noted not in (None, after))
    if reclassified or (unbound and (size != previous or len(set(attributes)) > 1)):
        why = "resources.requests and volumeAttributesClassName for bound claims"
        yield forbidden("spec", f"spec is immutable after creation except {why}")
    applied = dig(old, "status", "currentVolumeAttributesClassName")
    if attributes[0] and not attributes[1] and (applied or Feature.ATTRIBUTES_UNDO not in rules):
        why = "update to nil is forbidden when status.currentVolumeAttributesClassName is not nil"
        yield forbidden("spec.volumeAttributesClassName", why)
    if size < previous:
        if Feature.EXPANSION_RECOVERY not in rules:
            yield forbidden(_REQUEST, "field can not be less than previous value")
        elif size <= resources(old, "status", "capacity").get("storage", ZERO):
            yield forbidden(_REQUEST, "field can not be less than status.capacity")
