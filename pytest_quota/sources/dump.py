"""A cluster as `kubectl get`, `kubectl cluster-info dump` or `oc adm inspect` wrote it down."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from ..documents import Document
from ..documents.manifests import Located, bad_input, is_list, kinds_with, shaped, unlisted
from ..errors import BadInput
from ..model import kinds
from ..model.context import Context
from ..model.kinds import APPLIED_CLUSTER_QUOTA, CLUSTER_QUOTA, RESOURCE_QUOTA
from ..model.manifest import GroupKind, Manifest, group_kind_of, name_of
from ..model.rules import Rules
from ..model.validation.quota import quota_problems
from .layouts import DumpFile, dump_files, is_cluster_info
from .source import Source, namespace_of

_EVERYWHERE = _ANY_GROUP = "*"
_NAMESPACE = re.compile("[a-z0-9-]+")


class Dump(Source):
    """A flaw in an object is raised only to whoever asks for its kind in its namespace."""

    def __init__(self, paths: Iterable[Path], rules: Rules) -> None:
        # By namespace and name, since must-gather writes a pod both in a list and in a file.
        self._objects: dict[GroupKind, dict[str, dict[str, Manifest]]] = defaultdict(dict)
        self._flaws: dict[GroupKind, dict[str, BadInput]] = defaultdict(dict)
        self._covered: set[tuple[GroupKind, str]] = set()
        self.skipped: list[str] = []
        """What could not be read as objects at all, and why."""
        for path in paths:
            for file in dump_files(path):
                self._read(file, rules)
        everything = (each for kind in self._objects for each in self._sound(kind, ""))
        context = Context(rules, kinds_with(everything), now=datetime.now(UTC))
        self.context = context.with_classes(*self._sound(kinds.DEVICE_CLASS, ""))

    def objects(self, group_kind: GroupKind, namespace: str, whole: bool = False) -> list[Manifest]:
        flaws = self._flaws[group_kind] | self._flaws[GroupKind(_ANY_GROUP, group_kind.kind)]
        for where in (namespace, _EVERYWHERE) if namespace else flaws:
            if where in flaws:
                raise flaws[where]
        return list(self._sound(group_kind, namespace))

    def covers(self, group_kind: GroupKind, namespace: str) -> bool:
        return not self._covered.isdisjoint({(group_kind, namespace), (group_kind, _EVERYWHERE)})

    def namespaces(self, only: str) -> dict[str, Manifest] | None:
        found = {name_of(each): each for each in self.objects(kinds.NAMESPACE, "")}
        return {name: each for name, each in found.items() if only in ("", name)} or None

    def cluster_quotas(self, namespace: str) -> list[Manifest]:
        found = [*self.objects(APPLIED_CLUSTER_QUOTA, ""), *self.objects(CLUSTER_QUOTA, "")]
        return list({name_of(each): each for each in found}.values())

    def namespace_names(self) -> set[str]:
        """All that it says anything about."""
        return {where for _, where in self._covered} - {_EVERYWHERE} | {
            name for by_namespace in self._objects.values() for name in by_namespace if name
        }

    def _sound(self, group_kind: GroupKind, namespace: str) -> Iterator[Manifest]:
        found = self._objects.get(group_kind, {})
        for named in [found.get(namespace, {})] if namespace else found.values():
            yield from named.values()

    def _read(self, file: DumpFile, rules: Rules) -> None:
        """A file speaks for its kinds in its one namespace, or in all if it spans several."""
        try:
            documents = file.documents()
            kept = [self._keep(each, rules) for each in unlisted(documents)]
        except BadInput as error:
            if not file.collected:
                raise
            self.skipped.append(str(error))
            return
        manifests = list(filter(None, kept))
        lists = [content for content, *_ in documents if is_list(content)]
        held = set(map(group_kind_of, manifests)) if lists or not file.collected else set()
        for listing in lists:
            group = str(listing.get("apiVersion")).rpartition("/")[0]
            held.add(GroupKind(group, listing["kind"].removesuffix("List")))
        namespaces = (set(map(namespace_of, manifests)) or {file.namespace}) - {""}
        spans_all = len(namespaces) > 1 and not is_cluster_info(documents)
        reach = {_EVERYWHERE} if spans_all else namespaces
        self._covered |= {(kind, where) for kind in held for where in reach}

    def _keep(self, document: Document, rules: Rules) -> Manifest | None:
        try:
            manifest = _as_stored(shaped(document), rules)
        except BadInput as flaw:
            content = document.content
            if kind := _text(content, "kind"):
                version = _text(content, "apiVersion")
                group = version.rpartition("/")[0] if version else _ANY_GROUP
                where = _text(content.get("metadata"), "namespace") or _EVERYWHERE
                self._flaws[GroupKind(group, kind)].setdefault(where, flaw)
            elif isinstance(content, dict) and "metadata" in content:
                raise  # an object of no known kind, which a quota might count
            else:
                self.skipped.append(str(flaw))
            return None
        by_namespace = self._objects[group_kind_of(manifest)]
        by_namespace.setdefault(namespace_of(manifest), {})[name_of(manifest)] = manifest
        return manifest


def _text(mapping: object, key: str) -> str:
    value = mapping.get(key) if isinstance(mapping, dict) else None
    return value if isinstance(value, str) else ""


def _as_stored(located: Located, rules: Rules) -> Manifest:
    """Refuses what no server can have stored."""
    manifest, where, malformed = located
    if malformed:
        raise bad_input(where, f"{malformed[0]} is not a quantity")
    group_kind = group_kind_of(manifest)
    if group_kind in (RESOURCE_QUOTA, CLUSTER_QUOTA, APPLIED_CLUSTER_QUOTA):
        spec = manifest.get("spec") if group_kind == RESOURCE_QUOTA else manifest["spec"]["quota"]
        for reason in quota_problems(None, {"spec": spec}, rules):
            if reason.field.endswith(".operator"):
                raise bad_input(where, reason)
    if group_kind == RESOURCE_QUOTA and not _NAMESPACE.fullmatch(namespace_of(manifest)):
        why = "is no namespace's name" if namespace_of(manifest) else "is required"
        raise bad_input(where, f"metadata.namespace {why}: a dump holds stored objects")
    if not name_of(manifest):
        raise bad_input(where, "metadata.name is required: a dump holds stored objects")
    return manifest
