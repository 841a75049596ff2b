"""From paths to well-shaped manifests: folders are walked, and Lists taken apart."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import BadInput
from ..model.errors import MalformedQuantity, NotModelled
from ..model.kinds import BUILT_IN, CLUSTER_QUOTA, CUSTOM_RESOURCE_DEFINITION, Kind, Kinds
from ..model.manifest import Manifest, group_kind_of
from ..model.quantity import quantity
from ..model.release import NEWEST_RUN, Release
from ..model.rules import Rules
from ..text import printable
from . import Document, Position, read_file, read_stream
from .shapes import OBJECT, QUANTITY, SHAPES, TEXT, Leaf, Shape

_SUFFIXES = (".yaml", ".yml", ".json")
_TYPES = {dict: "a mapping", list: "a list", str: "text", bool: "a boolean", type(None): "null"}


class Located(NamedTuple):
    manifest: Manifest
    where: Position
    malformed: tuple[str, str] | None = None
    """The field and text of its first bad quantity, which is for a server to refuse."""


def bad_input(where: Position | str, why: object) -> BadInput:
    return BadInput(printable(f"{where}: {why}"))


def files_in(path: Path) -> list[Path]:
    """A file itself, or a folder's YAML and JSON files at any depth, but for hidden ones."""
    if not path.is_dir():
        return [path]
    return sorted(
        found
        for found in path.rglob("*")
        if found.suffix.lower() in _SUFFIXES
        and not found.is_dir()
        and not any(part.startswith(".") for part in found.relative_to(path).parts)
    )


def documents_in(path: Path) -> list[Document]:
    return read_stream(sys.stdin.buffer, "standard input") if str(path) == "-" else read_file(path)


def manifests_in(documents: Iterable[Document]) -> Iterator[Located]:
    return map(shaped, unlisted(documents))


def unlisted(documents: Iterable[Document]) -> Iterator[Document]:
    """With each List replaced by its items."""
    for document in documents:
        if is_list(document.content):
            yield from unlisted(_items(document))
        else:
            yield document


def shaped(document: Document) -> Located:
    content, malformed = document.content, check_shape(document, OBJECT)
    malformed += check_shape(document, SHAPES.get(group_kind_of(content), {}))
    return Located(content, document.where, malformed[0] if malformed else None)


def check_shape(document: Document, shape: Shape) -> list[tuple[str, str]]:
    """Returns the field and text of each bad quantity."""
    try:
        _conform(document.content, shape, "", malformed := list[tuple[str, str]]())
    except ValueError as error:
        raise bad_input(document.where, error) from None
    return malformed


def is_list(content: Any) -> bool:
    kind = content.get("kind") if isinstance(content, dict) else None
    return kind == "List" or (str(kind).endswith("List") and "items" in content)


def kinds_with(manifests: Iterable[Manifest], known: Kinds = BUILT_IN) -> Kinds:
    """`known`, with the kinds that the manifests define. Any other gets the usual plural."""
    kinds = {kind.group_kind: kind for kind in known}
    for manifest in manifests:
        group_kind = group_kind_of(manifest)
        if group_kind == CUSTOM_RESOURCE_DEFINITION:
            defined = Kind.defined_by(manifest)
            if defined.group_kind not in known:
                kinds[defined.group_kind] = defined
        elif group_kind not in kinds:
            namespaced = group_kind != CLUSTER_QUOTA
            kinds[group_kind] = Kind.usual(manifest["apiVersion"], group_kind.kind, namespaced)
    return Kinds(kinds.values())


def _items(document: Document) -> Iterator[Document]:
    listing = document.content
    if not isinstance(listing.get("items") or [], list):
        raise bad_input(document.where, "items must be a list")
    # The server's own lists name their items' kind only once.
    implied = {"apiVersion": listing.get("apiVersion"), "kind": listing["kind"][: -len("List")]}
    for item in document.inner("items"):
        is_mapping = isinstance(item.content, dict)
        yield item._replace(content=implied | item.content) if is_mapping else item


def _conform(value: Any, shape: Shape, path: str, malformed: list[tuple[str, str]]) -> None:
    if isinstance(shape, Leaf):
        if not shape.accepts(value):
            raise _mismatch(path, shape.what, value)
        if shape is QUANTITY:
            try:
                quantity(value)
            except MalformedQuantity as error:
                malformed.append((path[1:], str(error)))
            except NotModelled as error:
                raise ValueError(f"{path[1:]}: not modelled: {error}") from None
    elif isinstance(shape, list):
        if type(value) is not list:
            raise _mismatch(path, "a list", value)
        for index, item in enumerate(value):
            _conform(item, shape[0], f"{path}[{index}]", malformed)
    elif type(value) is not dict:
        raise _mismatch(path, "a mapping", value)
    elif "*" in shape:
        for key, item in value.items():
            if item is not None:
                _conform(item, shape["*"], f"{path}[{key}]", malformed)
    else:
        for key, inner in shape.items():
            if key[-1] == "!" and value.get(key := key[:-1]) in (None, "", [], {}):
                raise ValueError(f"{path}.{key} is required"[1:])
            if (item := value.get(key)) is not None:
                _conform(item, inner, f"{path}.{key}", malformed)


def _mismatch(path: str, wanted: str, value: object) -> ValueError:
    """Names the value's type alone, as the value may be a secret."""
    found = _TYPES.get(type(value), "a number")
    hint = ": quote it" if wanted == TEXT.what and isinstance(value, int | float) else ""
    return ValueError(f"{path[1:] or 'a manifest'} must be {wanted}, but is {found}{hint}")


def released_rules(version: str | None) -> Rules:
    """What the release that the user names really does, defects and all."""
    try:
        release = NEWEST_RUN if version is None else Release.parse(version)
    except ValueError as error:
        raise BadInput(str(error)) from None
    if release.major != 1:
        raise BadInput(f"there is no Kubernetes {release}")
    rules = Rules.of(release)
    return rules.with_defects(*rules.known_defects)
