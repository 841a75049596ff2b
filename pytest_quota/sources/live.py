"""A cluster, read with GET requests alone and with whatever rights the user has."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import orjson
from urllib3.exceptions import HTTPError

from ..kube.client import Client, path
from ..kube.connection import Connection
from ..kube.discovery import discover
from ..kube.transport import ApiError, Transport
from ..model import kinds
from ..model.context import Context
from ..model.kinds import APPLIED_CLUSTER_QUOTA
from ..model.manifest import GroupKind, Manifest, items, name_of
from ..model.rules import Feature, Rules
from ..model.usage import READ_IN_FULL
from .source import Unavailable, namespace_of

# Quota reads nothing but the metadata of any other kind.
_READ_WHOLE = {
    *READ_IN_FULL,
    *kinds.CLASSES,
    kinds.CLUSTER_QUOTA,
    APPLIED_CLUSTER_QUOTA,
}


class Live:
    def __init__(self, kube_context: str, kubeconfig: Path | None = None) -> None:
        self.connection = Connection.of_user(kube_context, kubeconfig)
        self.kubectl: Sequence[str] = ("kubectl", *self.connection.options())
        transport = Transport(self.connection)
        found = discover(transport)
        self._client = Client(transport, found.kinds)
        self._listed_at: dict[GroupKind, str] = {}
        rules = Rules.of_server(found.version, found.emulation_minor)
        self._context = Context(rules.with_defects(*rules.known_defects), found.kinds)
        if Feature.EXTENDED_DEVICES in rules:
            with suppress(Unavailable):
                self._context = self._context.with_classes(*self.objects(kinds.DEVICE_CLASS, ""))

    @property
    def context(self) -> Context:
        return replace(self._context, now=datetime.now(UTC))

    def close(self) -> None:
        self._client.transport.close()

    def objects(
        self, group_kind: GroupKind, namespace: str, whole: bool = False
    ) -> Iterator[Manifest]:
        """One page is in memory at a time. A kind that is not served has no objects."""
        if group_kind not in self._client.kinds:
            return
        metadata = not (whole or group_kind in _READ_WHOLE)
        with self._reading(group_kind):
            for page in self._client.pages(group_kind, namespace, metadata=metadata):
                self._listed_at[group_kind] = page["metadata"].get("resourceVersion", "")
                yield from page["items"]

    def objects_in(self, group_kind: GroupKind, namespaces: Collection[str]) -> Iterator[Manifest]:
        return self.objects(group_kind, next(iter(namespaces)) if len(namespaces) == 1 else "")

    def managed_fields(self, manifest: Manifest) -> list[Manifest]:
        """The client drops them from all that it reads, as they are half of most objects."""
        where = path(self._client.kinds.of(manifest), namespace_of(manifest), name_of(manifest))
        with suppress(ApiError):
            return items(self._client.transport.request("GET", where), "metadata", "managedFields")
        return []

    def covers(self, group_kind: GroupKind, namespace: str) -> bool:
        return True

    def namespaces(self, only: str) -> dict[str, Manifest] | None:
        with suppress(Unavailable), self._reading(kinds.NAMESPACE):
            if not only:
                return {name_of(each): each for each in self.objects(kinds.NAMESPACE, "")}
            found = self._client.get(kinds.NAMESPACE, only)
            return {only: found} if found else {}
        return None

    def cluster_quotas(self, namespace: str) -> list[Manifest]:
        try:
            return list(self.objects(kinds.CLUSTER_QUOTA, ""))
        except Unavailable:
            if not namespace or APPLIED_CLUSTER_QUOTA not in self._client.kinds:
                raise
        return list(self.objects(APPLIED_CLUSTER_QUOTA, namespace))

    def bookmarks(self) -> dict[GroupKind, str]:
        """The version of each kind's latest list."""
        return dict(self._listed_at)

    def revisions(self, group_kind: GroupKind, namespace: str, since: str) -> list[Manifest] | None:
        """Every write to that kind after a bookmark, or None if it cannot be watched."""
        query = {"watch": "true", "resourceVersion": since, "timeoutSeconds": 1}
        where = path(self._client.kinds[group_kind], namespace)
        try:
            body = self._client.transport.stream(where, query, {}).data
        except (ApiError, HTTPError):
            return None
        events = [orjson.loads(line) for line in body.splitlines()]
        return None if any(e["type"] == "ERROR" for e in events) else [e["object"] for e in events]

    @contextmanager
    def _reading(self, group_kind: GroupKind) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.code == 401:
                raise
            resource = self._client.kinds[group_kind].resource
            raise Unavailable(f"cannot list {resource}: {error.message}", error.code) from None
