"""A kustomization, built by `kustomize`, with each object traced to the file that declares it."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

from ...documents import Document, Position, read_documents, read_file, read_stream
from ...documents.manifests import unlisted
from ...documents.yaml_writer import to_yaml
from ...errors import BadInput
from ...model.manifest import Manifest, dig
from .programs import output_of

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_ORIGIN = "config.kubernetes.io/origin"


def kustomization_in(path: Path) -> Path | None:
    candidates = [path / name for name in FILE_NAMES] if path.is_dir() else [path]
    return next((each for each in candidates if each.name in FILE_NAMES and each.is_file()), None)


def build(kustomization: Path) -> list[Document]:
    """Only the outermost kustomization can ask for origins, so one of ours wraps the user's."""
    folder, own = kustomization.parent, next(iter(read_documents(kustomization)), None)
    only_kubectl = which("kubectl") and not which("kustomize")
    program = ["kubectl", "kustomize"] if only_kubectl else ["kustomize", "build"]
    with TemporaryDirectory() as name:
        outer = Path(name).resolve()
        wrapper = {
            "resources": [os.path.relpath(folder.resolve(), outer)],
            "buildMetadata": ["originAnnotations"],
            "sortOptions": own.get("sortOptions") if isinstance(own, dict) else None,
        }
        (outer / FILE_NAMES[0]).write_text(to_yaml(wrapper), "utf-8")
        documents = output_of([*program, str(outer)], folder, [*program, str(folder)])
    declared = cache(_declared_in)
    return [
        each._replace(where=_position(each.content, outer, kustomization, declared))
        for each in documents
    ]


def _position(
    built: Manifest, outer: Path, kustomization: Path, declared: Callable[[str], list[Document]]
) -> Position:
    """Takes the origin out of the object, since the user's own build has none."""
    annotations = dig(built, "metadata", "annotations") or {}
    written = annotations.pop(_ORIGIN, "{}")
    if not annotations:
        built["metadata"].pop("annotations", None)
    origin = read_stream(BytesIO(written.encode()), _ORIGIN)[0].content
    path = origin.get("path") or origin.get("configuredIn")
    file = os.path.relpath(outer / path) if path and "repo" not in origin else str(kustomization)
    # Overlays add prefixes and suffixes, so the longest name within the built one is taken.
    name = str(dig(built, "metadata", "name"))
    matching = {
        own_name: each.where
        for each in declared(file)
        if each.content.get("kind") == built["kind"]
        if (own_name := str(dig(each.content, "metadata", "name"))) in name
    }
    return matching[max(matching, key=len)] if matching else Position(file, file)


def _declared_in(file: str) -> list[Document]:
    with suppress(BadInput):  # kustomize has read it; all that is lost is the line
        return [each for each in unlisted(read_file(Path(file))) if isinstance(each.content, dict)]
    return []
