"""What the garbage collector deletes along with an object."""

from collections import defaultdict
from collections.abc import Iterable

from ..model.kinds import POD, VOLUME_CLAIM
from ..model.manifest import GroupKind, Ref, group_kind_of, items, ref_of
from ..model.workloads import WORKLOADS, is_finished
from .contents import NamespaceContents

SNAPSHOT = GroupKind("snapshot.storage.k8s.io", "VolumeSnapshot")


class Ownership:
    """Some objects and their owners, to the top. An owner need not be a controller."""

    def __init__(self, contents: NamespaceContents, refs: Iterable[Ref]) -> None:
        self.owners: dict[Ref, set[Ref]] = {}
        self._dependents: dict[Ref, list[Ref]] = defaultdict(list)
        for ref in (queue := list(refs)):
            if ref not in self.owners:
                named = items(contents.get(ref), "metadata", "ownerReferences")
                self.owners[ref] = {Ref(group_kind_of(each), each["name"]) for each in named}
                for owner in sorted(self.owners[ref]):
                    self._dependents[owner].append(ref)
                    queue.append(owner)

    @staticmethod
    def of_data_and_work(contents: NamespaceContents) -> "Ownership":
        kinds = (VOLUME_CLAIM, SNAPSHOT, POD, *sorted(WORKLOADS))
        found = contents.all_of(*(each for each in kinds if each in contents.context.kinds))
        return Ownership(contents, (ref_of(each) for each in found if not is_finished(each)))

    def going_with(self, refs: Iterable[Ref]) -> set[Ref]:
        """An object goes when the last of its owners has gone."""
        going = set(queue := list(refs))
        for ref in queue:
            for dependent in self._dependents.get(ref, ()):
                if dependent not in going and self.owners[dependent] <= going:
                    going.add(dependent)
                    queue.append(dependent)
        return going

    def owns_any(self, ref: Ref) -> bool:
        return ref in self._dependents
