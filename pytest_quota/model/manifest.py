"""Reading and patching manifests, which are plain dicts throughout."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

Manifest = dict[str, Any]


class GroupKind(NamedTuple):
    group: str
    kind: str


class Ref(NamedTuple):
    """Identifies an object within its namespace."""

    group_kind: GroupKind
    name: str

    def __str__(self) -> str:
        return f"{self.group_kind.kind}/{self.name}"


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None if any step is absent or null."""
    for step in path:
        if value is None:
            return None
        value = value.get(step)
    return value


def items(value: Any, *path: str) -> list[Any]:
    for step in path:  # `dig` again, since this is the model's most frequent call
        value = value and value.get(step)
    return value or []


def name_of(manifest: Manifest) -> str:
    return dig(manifest, "metadata", "name") or ""


def group_kind_of(manifest: Manifest) -> GroupKind:
    return _group_kind(manifest["apiVersion"], manifest["kind"])


@lru_cache(maxsize=1024)
def _group_kind(api_version: str, kind: str) -> GroupKind:
    return GroupKind(api_version.rpartition("/")[0], kind)


def ref_of(manifest: Manifest) -> Ref:
    return Ref(group_kind_of(manifest), name_of(manifest))


def annotation(manifest: Manifest, key: str) -> str | None:
    value: str | None = dig(manifest, "metadata", "annotations", key)
    return value


def merged(manifest: Any, patch: Mapping[str, Any]) -> Manifest:
    """`manifest` after a JSON merge patch (RFC 7386). Neither argument is changed."""
    result = dict(manifest) if isinstance(manifest, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value) if isinstance(value, dict) else value
    return result
