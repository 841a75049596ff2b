"""Where an audit reads from: a cluster or a dump."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from ..errors import ClusterError
from ..model.context import Context
from ..model.manifest import GroupKind, Manifest, Ref, dig, items


class Unavailable(ClusterError):
    """A kind cannot be listed, so its usage is unknown rather than zero."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class Source(Protocol):
    kubectl: Sequence[str] = ("kubectl",)
    """The words that start a command for this cluster. A dump does not say which it is from."""
    context: Context

    def objects(
        self, group_kind: GroupKind, namespace: str, whole: bool = False
    ) -> Iterable[Manifest]:
        """Of one namespace, or of all if that is empty. `whole` asks for more than quota reads."""

    def objects_in(self, group_kind: GroupKind, namespaces: Collection[str]) -> Iterable[Manifest]:
        """At least those of these namespaces."""
        return (each for name in namespaces for each in self.objects(group_kind, name))

    def managed_fields(self, manifest: Manifest) -> list[Manifest]:
        """Who last wrote which of its fields, and when, as far as that can be read."""
        return items(manifest, "metadata", "managedFields")

    def watched(self, group_kind: GroupKind, namespace: str, since: str) -> list[Manifest] | None:
        """The watch event of each write after that version, or None if they cannot be had."""
        return None

    def covers(self, group_kind: GroupKind, namespace: str) -> bool:
        """Whether `objects` speaks for this namespace."""
        return True

    def namespaces(self, only: str) -> dict[str, Manifest] | None:
        """By name, or None if they cannot be read."""

    def cluster_quotas(self, namespace: str) -> list[Manifest]:
        """At least those that select the namespace."""


def namespace_of(manifest: Manifest) -> str:
    return dig(manifest, "metadata", "namespace") or ""


def wake_command(kubectl: Sequence[str], namespace: str, ref: Ref) -> str:
    """Any change to an object makes its controller try again at once."""
    subject = f"{ref.group_kind.kind.lower()}/{ref.name}"
    command = [*kubectl, "-n", namespace, "annotate", "--overwrite", subject]
    return f"{shlex.join(command)} retried-at=$(date +%s)"
