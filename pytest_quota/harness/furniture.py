"""The objects that a cluster puts into every new namespace by itself."""

from threading import Event

from ..kube.client import Client
from ..kube.feed import Feed
from ..kube.waiting import Wait
from ..labels import RUN
from ..model.kinds import CONFIG_MAP, LIMIT_RANGE, RESOURCE_QUOTA, SECRET, SERVICE_ACCOUNT
from ..model.manifest import GroupKind, Manifest, dig
from ..model.usage import READ_IN_FULL
from .patience import Patience

_USUAL = (SERVICE_ACCOUNT, CONFIG_MAP, SECRET, RESOURCE_QUOTA, LIMIT_RANGE)


def census(client: Client, namespace: str, timeout: float, quiet: float) -> dict[GroupKind, int]:
    """Count them, once there is a service account and nothing has come for `quiet` seconds."""
    arrived, lull = Event(), Wait(client.transport, quiet)

    def on_change(change: str, _: Manifest) -> None:
        if change == "ADDED":
            lull.restart()
            arrived.set()

    feeds = {kind: Feed(client, kind, namespace, on_change, metadata=True) for kind in _USUAL}
    try:
        for _ in Wait(client.transport, timeout + quiet, arrived, longest_pause=0.1):
            if feeds[SERVICE_ACCOUNT].objects and lull.elapsed >= quiet:
                break
        return {kind: len(feed.objects) for kind, feed in feeds.items() if feed.objects}
    finally:
        for feed in feeds.values():
            feed.close()


def await_count(
    client: Client, patience: Patience, namespace: str, kind: GroupKind, wanted: int
) -> list[Manifest]:
    """All objects of a kind, once `wanted` of them are not ours, or when patience runs out."""

    def enough(found: list[Manifest]) -> bool:
        return sum(not dig(each, "metadata", "labels", RUN) for each in found) >= wanted

    # These come within milliseconds as a rule, sooner than a watch could be opened.
    for _ in patience.wait(pause=0.002):
        if enough(found := client.list(kind, namespace, metadata=kind not in READ_IN_FULL)):
            break
    return found
