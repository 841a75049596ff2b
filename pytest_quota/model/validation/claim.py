"""A PersistentVolumeClaim's size, and what an update may change."""

from collections.abc import Iterator

from ..manifest import Manifest, dig
from ..quantity import ZERO
from ..resources import resources
from ..rules import Feature, Rules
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
    if before not in (None, after) or (unbound and (size != previous or len(set(attributes)) > 1)):
        why = "resources.requests and volumeAttributesClassName for bound claims"
        yield forbidden("spec", f"spec is immutable after creation except {why}")
    if size < previous:
        if Feature.EXPANSION_RECOVERY not in rules:
            yield forbidden(_REQUEST, "field can not be less than previous value")
        elif size <= resources(old, "status", "capacity").get("storage", ZERO):
            yield forbidden(_REQUEST, "field can not be less than status.capacity")
