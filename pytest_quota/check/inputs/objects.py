"""Refusing what is well-shaped, but no object that a server could take."""

from typing import NamedTuple

from ...documents import Document, Position
from ...documents.manifests import bad_input, shaped
from ...documents.spelling import refuse_misspelt_kind
from ...model.manifest import Manifest, dig, group_kind_of, name_of


class InputObject(NamedTuple):
    manifest: Manifest
    where: Position
    malformed: tuple[str, str] | None = None
    release: str | None = None
    """If Helm rendered it, the release, or empty if that is not named."""
    is_beside: bool = False
    """Whether its path holds policies alone, which then stand for those that exist already."""
    is_renamed: bool = False
    """Whether each deploy may give it a new name."""


def as_object(document: Document, release: str) -> InputObject:
    manifest, where, _ = located = shaped(document)
    if group_kind_of(manifest).group == "kustomize.config.k8s.io":
        raise bad_input(where, "this is for kustomize: give the folder of its kustomization.yaml")
    refuse_misspelt_kind(manifest, where)
    if not (name_of(manifest) or dig(manifest, "metadata", "generateName")):
        raise bad_input(where, "metadata.name is required")
    return InputObject(*located, release if document.template else None)
