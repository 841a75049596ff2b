"""The manifests in a file or a folder, and what to tell the user of the files that are none."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from pathspec import GitIgnoreSpec

from ...documents import Document, read_text
from ...documents.manifests import bad_input, documents_in, files_in
from ...errors import BadInput
from ...text import lines
from . import helm, kustomize

MOST_LISTED = 30


class Exclusions:
    def __init__(self, patterns: Sequence[str]) -> None:
        try:
            self._spec = GitIgnoreSpec.from_lines(each.removeprefix("./") for each in patterns)
        except (ValueError, re.error) as error:
            raise bad_input("--exclude", error) from None

    def cover(self, path: Path, folder: Path = Path()) -> bool:
        """A pattern may start from the folder that was given, or be written as that folder was."""
        inner = path.relative_to(folder) if path.is_relative_to(folder) else path
        slash = "/" if path.is_dir() else ""
        return any(self._spec.match_file(f"{each}{slash}") for each in {path, inner} - {Path()})

    def spare(self, path: Path | None, folder: Path) -> bool:
        return path is not None and not self.cover(path, folder)


# These have an apiVersion and a kind, but no cluster serves them.
_BY_API_VERSION = {
    "skaffold/": "Skaffold's configuration; run `skaffold render | pytest-quota check -`",
    r"builtin$|kustomize\.config\.k8s": "settings for kustomize",
    r"(kind\.x-k8s|eksctl|backstage)\.io/": "settings for another program",
}
_BY_NAME = {
    "*values*.y*ml": "values for a Helm chart; give the chart, and this with --values",
    "helmfile*": "a Helmfile; run `helmfile template | pytest-quota check -`",
}


def manifest_documents(path: Path, exclusions: Exclusions) -> list[Document]:
    """All that is no manifest is reported at once, so that one more run is enough."""
    is_folder = path.is_dir()
    files = [each for each in files_in(path) if not exclusions.cover(each, path)]
    others = _rendered_folders(files)
    documents = []
    for file in (each for each in files if others.keys().isdisjoint(each.parents)):
        try:
            found = documents_in(file)
        except BadInput:
            if not (is_folder and file.is_file() and "{{" in read_text(file)):
                raise
            others[file] = "a template; render it first"
            continue
        if what := _what_else(file, found, is_folder):
            others[file] = what
        documents += found
    if others:
        raise BadInput(_message(path, others))
    return documents


def _rendered_folders(files: Sequence[Path]) -> dict[Path, str]:
    """Not rendered unasked: a base and its overlays, or several charts, are not one deploy."""
    found: dict[Path, str] = {}
    for file in files:
        command = f"run `pytest-quota check {shlex.quote(str(file.parent))}`"
        if file.name == helm.CHART_FILE:
            found[file.parent] = f"a Helm chart; {command}"
        elif file.name in kustomize.FILE_NAMES:
            found.setdefault(file.parent, f"a kustomization; {command}")
    return {at: what for at, what in found.items() if found.keys().isdisjoint(at.parents)}


def _what_else(file: Path, documents: Sequence[Document], in_folder: bool) -> str | None:
    mappings = [each.content for each in documents if isinstance(each.content, dict)]
    for first in mappings[:1]:
        if first.keys() >= {"clusters", "contexts"}:
            return "a kubeconfig"
        for pattern, what in _BY_API_VERSION.items():
            if re.match(pattern, str(first.get("apiVersion"))):
                return what
    # One that merely lacks a field gets the message that names the field.
    if not documents or any(len({"apiVersion", "kind", "metadata"} & {*m}) > 1 for m in mappings):
        return None
    otherwise = "no manifest, as it has no apiVersion and kind" if in_folder else None
    return next((what for name, what in _BY_NAME.items() if fnmatch(file.name, name)), otherwise)


def _message(path: Path, others: dict[Path, str]) -> str:
    if path in others:
        return lines([f"{path} is {others[path]}"])
    listed = sorted(others)[:MOST_LISTED]
    patterns = (re.sub(r"[][*?\\]", r"\\\g<0>", f"/{each.relative_to(path)}") for each in listed)
    return lines(
        [
            f"{path} holds more than manifests:",
            *(f"  {each} is {others[each]}" for each in listed),
            *([f"  and {len(others) - len(listed):,} more"] if len(others) > len(listed) else []),
            "To leave them out, add: " + " ".join(f"--exclude {shlex.quote(p)}" for p in patterns),
        ]
    )
