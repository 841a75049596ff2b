"""What a server serves, asked afresh: the client's own cache outlives the cluster it describes."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ..model.kinds import Kind, Kinds
from ..model.manifest import GroupKind, Manifest
from .transport import ApiError, OutcomeUnknown, Transport

_STORAGE_VERBS = {"create", "list", "watch", "delete"}


class Discovery(NamedTuple):
    version: str
    kinds: Kinds
    categories: dict[GroupKind, list[str]]


def discover(transport: Transport) -> Discovery:
    version = transport.request("GET", "/version").get("gitVersion", "").removeprefix("v")
    groups = transport.request("GET", "/apis").get("groups", [])
    # Each group lists its preferred version first.
    api_versions = ["v1", *(v["groupVersion"] for group in groups for v in group["versions"])]

    def served(api_version: str) -> list[Manifest]:
        root = "/apis" if "/" in api_version else "/api"
        # An aggregated API that is down answers 503. It must not hold up the others.
        for _ in range(3):
            try:
                answer = transport.request("GET", f"{root}/{api_version}", once=root == "/apis")
                return [
                    found for found in answer.get("resources") or [] if "/" not in found["name"]
                ]
            except OutcomeUnknown:
                continue
            except ApiError as error:
                if error.code != 404:
                    raise
        return []

    kinds: dict[GroupKind, Kind] = {}
    categories = {}
    with ThreadPoolExecutor(8) as pool:
        for api_version, found in zip(api_versions, pool.map(served, api_versions), strict=True):
            for resource in found:
                stored = set(resource["verbs"]) >= _STORAGE_VERBS
                name, plural = resource["kind"], resource["name"]
                kind = Kind(api_version, name, plural, resource["namespaced"], stored)
                kinds.setdefault(kind.group_kind, kind)
                categories[kind.group_kind] = resource.get("categories") or []
    return Discovery(version, Kinds(kinds.values()), categories)
