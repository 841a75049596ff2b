"""Which objects belong to which, for those that a manifest replaces or merely repeats."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ..model.errors import MalformedQuantity, NotModelled
from ..model.kinds import POD, SERVICE
from ..model.manifest import GroupKind, Manifest, Ref, group_kind_of, items, name_of, ref_of
from ..model.quantity import quantity

_ENDPOINTS = GroupKind("", "Endpoints")


def owner_of(manifest: Manifest) -> Ref | None:
    if group_kind_of(manifest) == _ENDPOINTS:  # which are tied to their Service by name alone
        return Ref(SERVICE, name_of(manifest))
    for owner in items(manifest, "metadata", "ownerReferences"):
        if owner.get("controller"):
            return Ref(group_kind_of(owner), owner["name"])
    return None


class Family:
    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._children: dict[Ref | None, list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            self._children[owner_of(manifest)].append(manifest)

    def give_up(self, ref: Ref) -> Iterator[Manifest]:
        """An object's pods, however far down, and what those pods own."""
        for child in self._children.pop(ref, ()):
            if POD in (group_kind_of(child), ref.group_kind):
                yield child
            yield from self.give_up(ref_of(child))


def is_within(written: Any, stored: Any) -> bool:
    """Whether `stored` is `written` with the server's defaults."""
    if isinstance(written, dict):
        held = stored if isinstance(stored, dict) else {}
        return all(is_within(value, held.get(key)) for key, value in written.items())
    if isinstance(written, list):
        held_items = stored if isinstance(stored, list) else []
        return len(written) == len(held_items) and all(map(is_within, written, held_items))
    if written is None or written == stored or not (written or stored):
        return True
    with suppress(MalformedQuantity, NotModelled):
        return quantity(written) == quantity(stored)
    return False
