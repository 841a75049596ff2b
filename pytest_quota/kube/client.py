"""The verbs of the Kubernetes API."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from urllib.parse import quote

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from ..errors import ApiError
from ..model.kinds import BUILT_IN, SECRET, Kind, Kinds
from ..model.manifest import GroupKind, Manifest, dig, group_kind_of, name_of
from .secrets import without_secret_values
from .transport import OutcomeUnknown, Transport

PAGE = 500
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"
_JSON_PATCH = {"Content-Type": "application/json-patch+json"}
_MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
_APPLY_PATCH = {"Content-Type": "application/apply-patch+yaml"}


class Client:
    def __init__(self, transport: Transport, kinds: Kinds = BUILT_IN, user: str = "") -> None:
        self.transport = transport
        self.kinds = kinds
        # In this group anyone may do anything, so that admission alone decides.
        posing = {"Impersonate-User": user, "Impersonate-Group": "system:masters"}
        self._impersonation = posing if user else {}

    def as_user(self, user: str) -> Client:
        """A client whose writes come from this user. Without a name, this very client."""
        return Client(self.transport, self.kinds, user) if user else self

    def get(self, group_kind: GroupKind, name: str, namespace: str = "") -> Manifest | None:
        kind = self.kinds[group_kind]
        where = path(kind, namespace, name)
        found = _if_there(lambda: self.transport.request("GET", where, headers=accept(kind)))
        return found and typed(found, kind)

    def pages(
        self,
        group_kind: GroupKind,
        namespace: str = "",
        selector: str = "",
        metadata: bool = False,
        fields: str = "",
    ) -> Iterator[Manifest]:
        """A list, page by page. Without a namespace it spans the cluster."""
        kind = self.kinds[group_kind]
        options = {"limit": PAGE, "labelSelector": selector, "fieldSelector": fields}
        query = {name: value for name, value in options.items() if value}
        while True:
            page = self.transport.request(
                "GET", path(kind, namespace), query=query, headers=accept(kind, metadata, "List")
            )
            page["items"] = [typed(item, kind) for item in page.get("items") or []]
            query["continue"] = dig(page, "metadata", "continue")
            yield page
            if not query["continue"]:
                return

    def list(
        self, group_kind: GroupKind, namespace: str = "", selector: str = "", metadata: bool = False
    ) -> list[Manifest]:
        pages = self.pages(group_kind, namespace, selector, metadata)
        return [item for page in pages for item in page["items"]]

    def post(self, manifest: Manifest, *, dry_run: bool = False) -> Manifest:
        """A create that is sent once, so that it can end in OutcomeUnknown."""
        return self._write("POST", manifest, (), manifest, _dry(dry_run), once=not dry_run)

    @retry(retry=retry_if_exception_type(OutcomeUnknown), stop=stop_after_attempt(10), reraise=True)
    def create(self, manifest: Manifest) -> Manifest:
        """For an object whose name is ours alone, so that finding it means that we made it."""
        try:
            return self.post(manifest)
        except OutcomeUnknown:
            if found := self.read(manifest):
                return found
            raise

    def read(self, manifest: Manifest) -> Manifest | None:
        """The stored version of an object."""
        namespace = dig(manifest, "metadata", "namespace") or ""
        return self.get(self.kinds.of(manifest).group_kind, name_of(manifest), namespace)

    def await_cached(self, stored: Manifest) -> None:
        """A server answers this only once its cache has this version of the object, or a later."""
        kind, metadata = self.kinds.of(stored), stored["metadata"]
        where = path(kind, metadata.get("namespace") or "", name_of(stored))
        query = {"resourceVersion": metadata["resourceVersion"]}
        _if_there(lambda: self.transport.request("GET", where, query=query, headers=accept(kind)))

    def patch(
        self,
        manifest: Manifest,
        patch: Mapping[str, object],
        subresource: str = "",
        *,
        dry_run: bool = False,
        once: bool = False,
    ) -> Manifest:
        """A JSON merge patch."""
        where = (name_of(manifest), subresource)
        return self._write("PATCH", manifest, where, patch, _dry(dry_run), _MERGE_PATCH, once=once)

    def put(self, manifest: Manifest, subresource: str = "", *, dry_run: bool = False) -> Manifest:
        """Sent once, like `post`."""
        where = (name_of(manifest), subresource)
        return self._write("PUT", manifest, where, manifest, _dry(dry_run), once=not dry_run)

    def apply(
        self, manifest: Manifest, subresource: str = "", *, dry_run: bool = False
    ) -> Manifest:
        """A server-side apply that takes over every field that it names. Sent once, like `post`."""
        where = (name_of(manifest), subresource)
        query = _dry(dry_run) | {"fieldManager": "pytest-quota", "force": "true"}
        return self._write(
            "PATCH", manifest, where, manifest, query, _APPLY_PATCH, once=not dry_run
        )

    def overwrite_status(self, manifest: Manifest, status: Manifest) -> Manifest:
        patch = [{"op": "add", "path": "/status", "value": status}]
        return self._write("PATCH", manifest, (name_of(manifest), "status"), patch, {}, _JSON_PATCH)

    def delete(
        self, manifest: Manifest, grace_seconds: int | None = None, propagation: str = "Background"
    ) -> Manifest | None:
        """The server's answer, a Status or the object. None if the object was already gone."""
        options = {"propagationPolicy": propagation, "gracePeriodSeconds": grace_seconds}
        return _if_there(lambda: self._write("DELETE", manifest, (name_of(manifest),), options))

    def evict(self, pod: Manifest, grace_seconds: int | None = None) -> Manifest | None:
        """What remains of the pod."""
        body = eviction(name_of(pod)) | {"deleteOptions": {"gracePeriodSeconds": grace_seconds}}
        _if_there(lambda: self._write("POST", pod, (name_of(pod), "eviction"), body))
        return self.read(pod)

    def _write(
        self,
        method: str,
        subject: Manifest,
        rest: tuple[str, ...],
        body: object,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        once: bool = False,
    ) -> Manifest:
        where, sent = self._path_to(subject, *rest), {**(headers or {}), **self._impersonation}
        try:
            return self.transport.request(method, where, body, query=query, headers=sent, once=once)
        except (ApiError, OutcomeUnknown) as error:
            if group_kind_of(subject) != SECRET:
                raise
            withheld = without_secret_values(error)
        raise withheld  # out here, so that the first error is not its context

    def _path_to(self, manifest: Manifest, *rest: str) -> str:
        known = self.kinds.of(manifest)
        kind = Kind(manifest["apiVersion"], known.name, known.plural, known.namespaced)
        return path(kind, dig(manifest, "metadata", "namespace") or "", *rest)


def path(kind: Kind, namespace: str = "", *rest: str) -> str:
    root = f"/apis/{kind.api_version}" if "/" in kind.api_version else f"/api/{kind.api_version}"
    scope = ("namespaces", namespace) if namespace and kind.namespaced else ()
    return "/".join(
        [root, *(quote(part, safe="") for part in (*scope, kind.plural, *rest) if part)]
    )


def eviction(pod: str) -> Manifest:
    return {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}


def accept(kind: Kind, metadata: bool = False, suffix: str = "") -> dict[str, str]:
    """Secrets are only ever read as metadata, so their values never reach this process."""
    return {"Accept": _METADATA.format(suffix)} if metadata or kind.group_kind == SECRET else {}


def typed(item: Manifest, kind: Kind, *, managed_fields: bool = False) -> Manifest:
    """Items of a list name no kind, and metadata names the wrong one."""
    item.update(apiVersion=kind.api_version, kind=kind.name)
    if not managed_fields:
        item["metadata"].pop("managedFields", None)
    if kind.group_kind == SECRET:  # this annotation repeats the values
        applied = "kubectl.kubernetes.io/last-applied-configuration"
        (item["metadata"].get("annotations") or {}).pop(applied, None)
    return item


def _if_there(request: Callable[[], Manifest]) -> Manifest | None:
    try:
        return request()
    except ApiError as error:
        if error.code == 404:
            return None
        raise


def _dry(dry_run: bool) -> dict[str, object]:
    return {"dryRun": "All"} if dry_run else {}
