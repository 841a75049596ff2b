"""List, then watch, for as long as someone is interested."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

import orjson
import urllib3
from tenacity import (
    Retrying,
    retry_if_not_result,
    sleep_using_event,
    wait_exponential,
)
from urllib3.exceptions import HTTPError

from ..errors import ApiError, ClusterError
from ..model.kinds import RESOURCE_QUOTA
from ..model.manifest import GroupKind, Manifest, name_of
from .client import Client, accept, path, typed

Listener = Callable[[str, Manifest], None]
"""Takes the event's type (ADDED, MODIFIED or DELETED) and its object."""


class Informer:
    """The objects of one kind in one namespace, or of a cluster-scoped kind, kept current.

    A dropped watch resumes where it stopped. If the server has forgotten that point, it lists
    again, which restores the present but not the revisions in between. If something has changed
    meanwhile, `on_gap` is called first.
    """

    def __init__(
        self,
        client: Client,
        group_kind: GroupKind,
        namespace: str,
        listener: Listener,
        *,
        selector: str = "",
        metadata: bool = False,
        on_gap: Callable[[], None] = lambda: None,
    ) -> None:
        self.objects: dict[str, Manifest] = {}
        self.version = 0
        """The resourceVersion up to which the listener has been told everything."""
        self._on_gap = on_gap
        self._client, self._kind, self._listener = client, client.kinds[group_kind], listener
        self._namespace, self._selector, self._metadata = namespace, selector, metadata
        self._closed = Event()
        self._response: urllib3.BaseHTTPResponse | None = None
        self._version = ""
        self._following = self._restarting = False
        self._forbidden: ApiError | None = None
        self._list()
        self._following = True
        Thread(target=self._follow, name=f"watch {self._kind.plural}", daemon=True).start()

    def current(self) -> list[Manifest]:
        self.insist_on_access()
        return list(self.objects.values())

    def insist_on_access(self) -> None:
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
        pages = list(
            self._client.pages(
                self._kind.group_kind, self._namespace, self._selector, self._metadata
            )
        )
        listed = {name_of(item): item for page in pages for item in page["items"]}
        # All at once, so that no listener sees a mixture of then and now.
        known, self.objects = self.objects, listed
        if self._following and _versions(listed) != _versions(known):
            self._on_gap()
        for name in known.keys() - listed.keys():
            self._listener("DELETED", known[name])
        for name, item in listed.items():
            if name not in known or version_of(item) != version_of(known[name]):
                self._listener("MODIFIED" if name in known else "ADDED", item)
        self._version, self.version = pages[0]["metadata"]["resourceVersion"], version_of(pages[0])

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
        before = self._version
        # Whoever waits on this informer also asks the server, and so meets any lasting error.
        with suppress(ClusterError, HTTPError, OSError, orjson.JSONDecodeError):
            self._resume()
        return self._version != before

    def _resume(self) -> None:
        if self._restarting or not self._version:
            self._list()
            self._restarting = False
        try:
            self._watch()
        except ApiError as error:
            self._forbidden = error if error.code == 403 else None
            if error.code != 410:
                raise
            self._version = ""

    def _watch(self) -> None:
        query = {"watch": "true", "resourceVersion": self._version, "timeoutSeconds": 60}
        query |= {"allowWatchBookmarks": "true", "labelSelector": self._selector}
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
                self._version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    # Only they say which program has written a quota's status.
                    managed = self._kind.group_kind == RESOURCE_QUOTA
                    found = typed(event["object"], self._kind, managed_fields=managed)
                    self._deliver(event["type"], found)
        finally:
            response.close()
            response.release_conn()

    def _deliver(self, change: str, manifest: Manifest) -> None:
        if change == "DELETED":
            self.objects.pop(name_of(manifest), None)
        else:
            self.objects[name_of(manifest)] = manifest
        self._listener(change, manifest)
        self.version = version_of(manifest)


def version_of(stored: Manifest) -> int:
    return int(stored["metadata"]["resourceVersion"])


def _versions(objects: dict[str, Manifest]) -> dict[str, int]:
    return {name: version_of(each) for name, each in objects.items()}
