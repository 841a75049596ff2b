"""List, then watch, for as long as someone is interested."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread
from typing import NamedTuple

import orjson
import urllib3
from tenacity import Retrying, retry_if_not_result, sleep_using_event, wait_exponential
from urllib3.exceptions import HTTPError

from ..errors import ApiError, ClusterError
from ..model.kinds import RESOURCE_QUOTA
from ..model.manifest import GroupKind, Manifest, name_of
from .client import Client, accept, path, typed

Listener = Callable[[str, Manifest], None]
"""Takes the event's type (ADDED, MODIFIED or DELETED) and its object."""


class _Subscription(NamedTuple):
    listener: Listener
    namespace: str = ""
    on_gap: Callable[[], None] = lambda: None

    def covers(self, stored: Manifest) -> bool:
        return self.namespace in ("", _namespace_of(stored))


class Informer:
    """The objects of one kind, in one namespace or in all, kept current.

    A dropped watch resumes where it stopped. If the server has forgotten that point, it lists
    again, which restores the present but not the revisions in between: a *gap*.
    """

    def __init__(
        self,
        client: Client,
        group_kind: GroupKind,
        namespace: str,
        listener: Listener | None = None,
        *,
        selector: str = "",
        fields: str = "",
        metadata: bool = False,
    ) -> None:
        """`selector` is a label selector, and `fields` a field selector."""
        self.objects: dict[str, Manifest] = {}
        """By name. Across namespaces, by `NAMESPACE/NAME`."""
        self.version = 0
        """The resourceVersion up to which the listeners have been told everything."""
        self._client, self._kind, self._namespace = client, client.kinds[group_kind], namespace
        self._selector, self._fields, self._metadata = selector, fields, metadata
        self._subscriptions = [_Subscription(listener)] if listener else []
        self._lock, self._closed = Lock(), Event()
        self._response: urllib3.BaseHTTPResponse | None = None
        self._resume_at = ""
        self._restarting = False
        self._forbidden: ApiError | None = None
        self._list()
        Thread(target=self._follow, name=f"watch {self._kind.plural}", daemon=True).start()

    def current(self, namespace: str = "") -> list[Manifest]:
        self.raise_if_forbidden()
        known = list(self.objects.values())
        return [each for each in known if namespace in ("", _namespace_of(each))]

    @contextmanager
    def subscribed(
        self, listener: Listener, namespace: str = "", on_gap: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """The listener first hears of the present objects. `on_gap` is for a gap that hid news."""
        with self._lock:
            for each in self.current(namespace):
                listener("ADDED", each)
            self._subscriptions.append(subscription := _Subscription(listener, namespace, on_gap))
        try:
            yield
        finally:
            with self._lock:
                self._subscriptions.remove(subscription)

    def raise_if_forbidden(self) -> None:
        if self._forbidden:  # or what we listed once would pass for the present
            raise self._forbidden

    def close(self) -> None:
        self._closed.set()
        self._hang_up()

    def restart(self) -> None:
        """List again, for a watch that is open and yet delivers nothing."""
        self._restarting = True
        self._hang_up()

    def _hang_up(self) -> None:
        if response := self._response:
            with suppress(ValueError, RuntimeError, OSError):  # it ended by itself meanwhile
                response.shutdown()

    def _list(self) -> None:
        scope = (self._namespace, self._selector, self._metadata, self._fields)
        pages = list(self._client.pages(self._kind.group_kind, *scope))
        listed = {self._key(item): item for page in pages for item in page["items"]}
        with self._lock:
            # All at once, so that no listener sees a mixture of then and now.
            known, self.objects = self.objects, listed
            news = [("DELETED", known[key]) for key in known.keys() - listed.keys()]
            for key, item in listed.items():
                if key not in known or version_of(item) != version_of(known[key]):
                    news.append(("MODIFIED" if key in known else "ADDED", item))
            for each in self._subscriptions:
                if any(each.covers(item) for _, item in news):
                    each.on_gap()
            for change, item in news:
                self._tell(change, item)
        self._resume_at, self.version = str(version_of(pages[0])), version_of(pages[0])

    def _follow(self) -> None:
        until_progress = Retrying(
            retry=retry_if_not_result(bool),
            wait=wait_exponential(multiplier=0.01, max=0.5),
            sleep=sleep_using_event(self._closed),
        )
        while not self._closed.is_set():
            until_progress(self._advance)

    def _advance(self) -> bool:
        """Whether the watch got further before it ended, or is no longer wanted."""
        if self._closed.is_set():
            return True
        before = self._resume_at
        # Whoever waits on this informer also asks the server, and so meets any lasting error.
        with suppress(ClusterError, HTTPError, OSError, orjson.JSONDecodeError):
            self._resume()
        return self._resume_at != before

    def _resume(self) -> None:
        if self._restarting or not self._resume_at:
            self._list()
            self._restarting = False
        try:
            self._watch()
        except ApiError as error:
            self._forbidden = error if error.code == 403 else None
            if error.code != 410:
                raise
            self._resume_at = ""

    def _watch(self) -> None:
        query = {"watch": "true", "resourceVersion": self._resume_at, "timeoutSeconds": 60}
        query |= {"labelSelector": self._selector, "fieldSelector": self._fields}
        query |= {"allowWatchBookmarks": "true"}
        self._response = response = self._client.transport.stream(
            path(self._kind, self._namespace), query, accept(self._kind, self._metadata)
        )
        self._forbidden = None
        try:
            if self._closed.is_set():
                return
            for line in response:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"])
                self._resume_at = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    # Only they say which program has written a quota's status.
                    managed = self._kind.group_kind == RESOURCE_QUOTA
                    found = typed(event["object"], self._kind, managed_fields=managed)
                    self._deliver(event["type"], found)
        except HTTPError:
            if not (self._closed.is_set() or self._restarting):
                self._client.transport.note_broken_connection()
            raise
        finally:
            response.close()
            response.release_conn()

    def _deliver(self, change: str, manifest: Manifest) -> None:
        with self._lock:
            if change == "DELETED":
                self.objects.pop(self._key(manifest), None)
            else:
                self.objects[self._key(manifest)] = manifest
            self._tell(change, manifest)
        self.version = version_of(manifest)

    def _tell(self, change: str, manifest: Manifest) -> None:
        for each in self._subscriptions:
            if each.covers(manifest):
                each.listener(change, manifest)

    def _key(self, stored: Manifest) -> str:
        is_named_alone = self._namespace or not self._kind.namespaced
        return name_of(stored) if is_named_alone else f"{_namespace_of(stored)}/{name_of(stored)}"


def version_of(stored: Manifest) -> int:
    return int(stored["metadata"]["resourceVersion"])


def _namespace_of(stored: Manifest) -> str:
    return stored["metadata"].get("namespace") or ""
