"""What a server serves, asked afresh: the client's own cache outlives the cluster it describes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from ..errors import ApiError
from ..model.kinds import Kind, Kinds
from ..model.manifest import GroupKind, Manifest, dig, items, name_of
from .transport import OutcomeUnknown, Transport

_STORAGE_VERBS = {"create", "list", "watch", "delete"}
# As kubectl asks. Some groups appear only in aggregated discovery, and some proxies cannot give it.
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
_ACCEPT = {"Accept": f"{_AGGREGATED.format('v2')},{_AGGREGATED.format('v2beta1')},application/json"}


class Discovery(NamedTuple):
    version: str
    emulation_minor: str
    kinds: Kinds
    """Without those of an aggregated API that is down."""
    categories: dict[GroupKind, list[str]]


def discover(transport: Transport) -> Discovery:
    about = transport.request("GET", "/version")
    kinds: dict[GroupKind, Kind] = {}
    categories = {}
    served = _resources(transport, "/api") | _resources(transport, "/apis")
    for api_version, resources in served.items():  # each group has its preferred version first
        for resource in resources:
            stored = set(resource.get("verbs") or ()) >= _STORAGE_VERBS
            name, plural = resource["kind"], resource["name"]
            kind = Kind(api_version, name, plural, resource["namespaced"], stored)
            kinds.setdefault(kind.group_kind, kind)
            categories[kind.group_kind] = resource.get("categories") or []
    version = about.get("gitVersion", "").removeprefix("v")
    return Discovery(version, about.get("emulationMinor", ""), Kinds(kinds.values()), categories)


def _resources(transport: Transport, root: str) -> dict[str, list[Manifest]]:
    """Those of each API version, in the words of plain discovery."""
    answer = transport.request("GET", root, headers=_ACCEPT)
    if answer.get("kind") == "APIGroupDiscoveryList":
        return {
            f"{name_of(group)}/{version['version']}".lstrip("/"): _aggregated(version)
            for group in items(answer, "items")
            for version in items(group, "versions")
            if version.get("freshness") != "Stale"
        }
    if root == "/api":  # nothing works without it, so its errors stand
        return {"v1": _whole_objects(transport.request("GET", "/api/v1"))}
    versions = [v["groupVersion"] for g in items(answer, "groups") for v in items(g, "versions")]
    with ThreadPoolExecutor(8) as pool:
        return dict(zip(versions, pool.map(partial(_plain, transport), versions), strict=True))


def _aggregated(version: Manifest) -> list[Manifest]:
    return [
        found | {"name": found["resource"], "kind": kind, "namespaced": found["scope"] != "Cluster"}
        for found in items(version, "resources")
        if (kind := dig(found, "responseKind", "kind"))  # or it has only subresources
    ]


def _plain(transport: Transport, api_version: str) -> list[Manifest]:
    """The server relays the errors of an aggregated API, which must not hold up the others."""
    with suppress(ApiError, OutcomeUnknown):
        return _whole_objects(_ask_briefly(transport, api_version))
    return []


@retry(retry=retry_if_exception_type(OutcomeUnknown), stop=stop_after_attempt(3), reraise=True)
def _ask_briefly(transport: Transport, api_version: str) -> Manifest:
    return transport.request("GET", f"/apis/{api_version}", once=True)


def _whole_objects(answer: Manifest) -> list[Manifest]:
    return [found for found in items(answer, "resources") if "/" not in found["name"]]
