"""A cluster, read with GET requests and dry runs alone, and with whatever rights the user has."""

import marshal
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from pathlib import Path

import orjson
from urllib3.exceptions import HTTPError

from ..errors import ApiError
from ..harness.probe.limited import probe_limited_resources
from ..kube.client import Client, path
from ..kube.connection import Connection
from ..kube.discovery import discover
from ..kube.transport import Transport
from ..model import kinds
from ..model.context import Context
from ..model.kinds import APPLIED_CLUSTER_QUOTA
from ..model.manifest import GroupKind, Manifest, items, name_of
from ..model.rules import Feature, Rules
from ..model.usage import READ_IN_FULL
from .source import Source, Unavailable, namespace_of

_PROBE_SECONDS = 10
# Quota reads nothing but the metadata of any other kind.
_READ_WHOLE = {*READ_IN_FULL, *kinds.CLASSES, kinds.CLUSTER_QUOTA, APPLIED_CLUSTER_QUOTA}


class Live(Source):
    def __init__(self, kube_context: str, kubeconfig: Path | None = None) -> None:
        self.connection = Connection.of_user(kube_context, kubeconfig)
        self.kubectl = ("kubectl", *self.connection.options())
        transport = Transport(self.connection)
        found = discover(transport)
        self._client = Client(transport, found.kinds)
        self._kept: Callable[[GroupKind, bool], dict[str, list[bytes]] | None] | None = None
        rules, now = Rules.of_server(found.version, found.emulation_minor), datetime.now(UTC)
        self.context = Context(rules.with_defects(*rules.known_defects), found.kinds, now=now)
        if Feature.EXTENDED_DEVICES in rules:
            with suppress(Unavailable):
                self.context = self.context.with_classes(*self.objects(kinds.DEVICE_CLASS, ""))

    def probe_limited_resources(self, namespace: str) -> None:
        """It takes the right to create pods, although a dry run stores nothing."""
        namespaces = filter(None, (namespace, self.connection.namespace(), "default"))
        # On a connection of its own, so that a webhook which is down costs little and ends nothing.
        with closing(Transport(self.connection, _PROBE_SECONDS)) as transport:
            found = probe_limited_resources(Client(transport, self._client.kinds), namespaces)
        self.context = replace(self.context, limited=found)

    def close(self) -> None:
        self._client.transport.close()

    def objects(
        self, group_kind: GroupKind, namespace: str, whole: bool = False
    ) -> Iterator[Manifest]:
        """One page is in memory at a time. A kind that is not served has no objects."""
        if self._kept and (kept := self._kept(group_kind, whole)) is not None:
            return map(marshal.loads, kept[namespace] if namespace else chain(*kept.values()))
        return self._listed(group_kind, namespace, whole)

    def keep_lists(self, keep: bool) -> None:
        """Forget what was listed. With `keep`, list each kind only once, for all namespaces."""
        self._kept = cache(self._by_namespace) if keep else None

    def _by_namespace(self, group_kind: GroupKind, whole: bool) -> dict[str, list[bytes]] | None:
        found = defaultdict(list)
        with suppress(Unavailable):
            for each in self._listed(group_kind, "", whole):
                found[namespace_of(each)].append(marshal.dumps(each))  # far smaller than a dict
            return found
        return None  # the user may not, so each namespace is listed by itself

    def _listed(self, group_kind: GroupKind, namespace: str, whole: bool) -> Iterator[Manifest]:
        if group_kind not in self._client.kinds:
            return
        metadata = not (whole or group_kind in _READ_WHOLE)
        with self._reading(group_kind):
            for page in self._client.pages(group_kind, namespace, metadata=metadata):
                yield from page["items"]

    def objects_in(self, group_kind: GroupKind, namespaces: Collection[str]) -> Iterator[Manifest]:
        return self.objects(group_kind, next(iter(namespaces)) if len(namespaces) == 1 else "")

    def managed_fields(self, manifest: Manifest) -> list[Manifest]:
        """The client drops them from all that it reads, as they are half of most objects."""
        where = path(self._client.kinds.of(manifest), namespace_of(manifest), name_of(manifest))
        with suppress(ApiError):
            return items(self._client.transport.request("GET", where), "metadata", "managedFields")
        return []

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

    def watched(self, group_kind: GroupKind, namespace: str, since: str) -> list[Manifest] | None:
        query = {"watch": "true", "resourceVersion": since, "timeoutSeconds": 1}
        where = path(self._client.kinds[group_kind], namespace)
        try:
            body = self._client.transport.stream(where, query, {}).data
        except (ApiError, HTTPError):
            return None
        events = [orjson.loads(line) for line in body.splitlines()]
        return None if any(e["type"] == "ERROR" for e in events) else events

    @contextmanager
    def _reading(self, group_kind: GroupKind) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.code == 401:
                raise
            resource = self._client.kinds[group_kind].resource
            raise Unavailable(f"cannot list {resource}: {error.message}", error.code) from None
