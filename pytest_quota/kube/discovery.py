"""What a server serves, asked afresh: the client's own cache outlives the cluster it describes."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from ..errors import ApiError
from ..model.kinds import Kind, Kinds
from ..model.manifest import GroupKind, Manifest, dig, items
from .transport import OutcomeUnknown, Transport

_STORAGE_VERBS = {"create", "list", "watch", "delete"}
# As kubectl asks. Some groups appear only in aggregated discovery, and some proxies cannot give it.
_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
_ACCEPT = {"Accept": f"{_AGGREGATED.format('v2')},{_AGGREGATED.format('v2beta1')},application/json"}


class Discovery(NamedTuple):
    version: str
    kinds: Kinds
    categories: dict[GroupKind, list[str]]
    unavailable: Mapping[str, str]
    """The API versions whose kinds are missing because they could not be read, each with why."""
    emulation_minor: str = ""


class _Listing(NamedTuple):
    """The resources of one API version, in the words of plain discovery."""

    api_version: str
    resources: list[Manifest]
    problem: str = ""


def discover(transport: Transport) -> Discovery:
    about = transport.request("GET", "/version")
    version = about.get("gitVersion", "").removeprefix("v")
    listings = [*_listings(transport, "/api"), *_listings(transport, "/apis")]
    kinds: dict[GroupKind, Kind] = {}
    categories = {}
    for api_version, resources, _ in listings:  # each group has its preferred version first
        for resource in resources:
            stored = set(resource.get("verbs") or ()) >= _STORAGE_VERBS
            name, plural = resource["kind"], resource["name"]
            kind = Kind(api_version, name, plural, resource["namespaced"], stored)
            kinds.setdefault(kind.group_kind, kind)
            categories[kind.group_kind] = resource.get("categories") or []
    unavailable = {each.api_version: each.problem for each in listings if each.problem}
    emulation_minor = about.get("emulationMinor", "")
    return Discovery(version, Kinds(kinds.values()), categories, unavailable, emulation_minor)


def _listings(transport: Transport, root: str) -> list[_Listing]:
    answer = transport.request("GET", root, headers=_ACCEPT)
    if answer.get("kind") == "APIGroupDiscoveryList":
        return [listing for group in items(answer, "items") for listing in _aggregated(group)]
    if root == "/api":  # nothing works without it, so its errors stand
        return [_Listing("v1", _whole_objects(transport.request("GET", "/api/v1")))]
    versions = [v["groupVersion"] for g in items(answer, "groups") for v in items(g, "versions")]
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(partial(_plain, transport), versions))


def _aggregated(group: Manifest) -> Iterator[_Listing]:
    for version in items(group, "versions"):
        api_version = "/".join(filter(None, (dig(group, "metadata", "name"), version["version"])))
        if version.get("freshness") == "Stale":
            yield _Listing(api_version, [], "the server behind it does not answer")
            continue
        resources = [
            found
            | {"name": found["resource"], "kind": kind, "namespaced": found["scope"] != "Cluster"}
            for found in items(version, "resources")
            if (kind := dig(found, "responseKind", "kind"))  # or it has only subresources
        ]
        yield _Listing(api_version, resources)


def _plain(transport: Transport, api_version: str) -> _Listing:
    """The server relays the errors of an aggregated API, which must not hold up the others."""
    try:
        return _Listing(api_version, _whole_objects(_ask_briefly(transport, api_version)))
    except (ApiError, OutcomeUnknown) as error:
        return _Listing(api_version, [], str(error))


@retry(retry=retry_if_exception_type(OutcomeUnknown), stop=stop_after_attempt(3), reraise=True)
def _ask_briefly(transport: Transport, api_version: str) -> Manifest:
    return transport.request("GET", f"/apis/{api_version}", once=True)


def _whole_objects(answer: Manifest) -> list[Manifest]:
    return [found for found in items(answer, "resources") if "/" not in found["name"]]
