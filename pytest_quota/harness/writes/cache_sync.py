"""Waiting until admission has seen what we have seen.

Admission reads quotas and LimitRanges from caches, each fed by one ordered stream for the whole
cluster. So we write a rising number into a sentinel of our own, and dry-run a probe request that
the sentinel refuses. Once the refusal quotes that number, every earlier change has arrived too.
Unlike a dry run of the real request, this also works when old and new state give the same verdict.

Each API server has its own caches. Where there are several, a whole round of probes must agree.
"""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Barrier

from ...errors import ApiError, Category, Disagreement
from ...kube.client import Client
from ...kube.transport import NotPermitted
from ...kube.waiting import Wait
from ...manifests import limit_range, manifest, pod, resource_quota, volume_claim
from ...model.manifest import Manifest, dig
from ...model.quantity import ONE, quantity
from ..timeouts import Timeouts

PROBE_KEY = "count/podtemplates"
CONNECTIONS = 16
"""A round of probes, and a race, use this many connections at once."""
_SENTINEL = "pytest-quota-sentinel"
_LARGEST_CLAIM = 8 * 10**15
"""The sentinel LimitRange may share a namespace with a test, so it must bound no real claim."""
_CALIBRATIONS, _QUICK = 3, 0.25
"""So many rounds must agree, each within so many seconds, before servers are taken for one. A
slower round shows nothing, since a late server may have caught up meanwhile."""
_MOST_OTHER_REFUSALS = 60


def quota_probe() -> Manifest:
    """What we dry-run to make a quota speak: a kind that nothing else creates."""
    return manifest("v1", "PodTemplate", "probe", template={"spec": pod()["spec"]})


def refusal_of(client: Client, request: Manifest) -> str:
    """The message that a dry run is refused with, or nothing."""
    try:
        client.post(request, dry_run=True)
    except NotPermitted:
        raise
    except ApiError as error:
        return error.message
    return ""


class AdmissionCacheSync:
    def __init__(
        self,
        client: Client,
        timeouts: Timeouts,
        place: Callable[[Manifest], Manifest],
        *,
        alone: bool,
    ):
        """`place` puts a manifest into the namespace that holds the sentinels.

        `alone` says that there is known to be one API server.
        """
        self._client, self._timeouts = client, timeouts
        self._ticks = count(2)
        self._quota = client.create(place(resource_quota({PROBE_KEY: "0"}, name=_SENTINEL)))
        self._range = client.create(place(_range_at(1)))
        self._quota_probe = place(quota_probe())
        self._range_probe = place(volume_claim("9P", name="probe"))
        self._calibrations = 0 if alone else _CALIBRATIONS
        self.several_servers = not alone and len(set(_round(self._server_address))) > 1
        """Whether the servers gave different addresses, or one was seen to lag another."""

    def everywhere(self, holds: Callable[[], bool]) -> bool:
        """Whether a check of admission holds on every API server, as far as a client can tell."""
        if not holds():
            return False
        if not (self.several_servers or self._calibrations):
            return True
        agreed = all(_round(holds))
        self.several_servers |= not agreed  # a lone server never goes back in time
        return agreed

    def sync_quotas(self) -> float:
        """Returns for how long the cache was seen to be late, as `sync_ranges` does."""
        quoted = rf"{_SENTINEL}, .*used: {PROBE_KEY}=(\w+)"
        return self._sync("ResourceQuota", self._signal_quota, self._quota_probe, quoted, 0)

    def sync_ranges(self) -> float:
        def signal(tick: int) -> None:
            self._client.patch(self._range, {"spec": _range_at(tick)["spec"]})

        quoted = r"PersistentVolumeClaim is (80000\d{4,}[kMG]?), but"
        return self._sync("LimitRanger", signal, self._range_probe, quoted, _LARGEST_CLAIM)

    def is_recounted_twice(self, seconds: float) -> bool:
        """Whether the periodic recount comes so often. Nothing else would mend the sentinel."""
        looks = Wait(
            self._client.transport, seconds, pause=0.05, longest_pause=0.05, is_timeout=False
        )

        def is_mended() -> bool:
            self._signal_quota(next(self._ticks))
            found = (self._client.read(self._quota) for _ in looks)
            return any(dig(each, "status", "used", PROBE_KEY) == "0" for each in found)

        return is_mended() and is_mended()

    def _signal_quota(self, tick: int) -> None:
        status = {"hard": {PROBE_KEY: "0"}, "used": {PROBE_KEY: str(tick)}}
        self._client.patch(self._quota, {"status": status}, "status")

    def _sync(
        self, plugin: str, signal: Callable[[int], None], probe: Manifest, quoted: str, base: int
    ) -> float:
        wait, first, message = self._timeouts.wait(pause=0.001), 0, ""

        def is_current() -> bool:
            nonlocal message
            # Where the sentinels share a test's namespace, that test's limits may answer instead.
            for _ in range(_MOST_OTHER_REFUSALS):
                message = said = refusal_of(self._client, probe)
                if shown := re.search(quoted, said):
                    return quantity(shown[1]) >= ONE * (base + first)
                if not re.search("exceeded quota|maximum storage usage", said):
                    break
            return False

        for attempt, _ in enumerate(wait):
            # Signalling again mends a sentinel that the controller has recounted meanwhile.
            if attempt % 3 == 0:
                signal(tick := next(self._ticks))
                first = first or tick
            late = wait.elapsed  # without the time that our own last probes take
            if self.everywhere(is_current):
                if wait.elapsed < _QUICK:
                    self._calibrations = max(0, self._calibrations - 1)
                self._timeouts.answered(plugin)
                return late
        hint = f"Is the {plugin} admission plugin on?"
        if re.search(quoted, message):
            hint = f"The {plugin} admission plugin is on, but an API server's cache is late."
        raise Disagreement(
            Category.ADMISSION,
            f"admission does not enforce what is stored ({wait.waited}). {hint}",
            f"expected: a dry run of a {probe['kind']} is refused, with the latest figures\n"
            f"    live: {message or 'admitted'}",
            fatal=plugin == "ResourceQuota" and self._timeouts.is_dead(plugin),
        )

    def _server_address(self) -> str:
        return str(self._client.transport.request("GET", "/api").get("serverAddressByClientCIDRs"))


def _round(ask: Callable[[], object]) -> list[object]:
    """Ask on many connections at once, so that a balancer of either sort reaches every server."""
    together = Barrier(CONNECTIONS)

    def one(_: int) -> object:
        together.wait()
        return ask()

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(one, range(CONNECTIONS)))


def _range_at(tick: int) -> Manifest:
    size = str(_LARGEST_CLAIM + tick)
    return limit_range("PersistentVolumeClaim", _SENTINEL, max={"storage": size})
