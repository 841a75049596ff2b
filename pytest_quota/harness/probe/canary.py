"""Plain objects that show what a cluster does to ours. All but one are only ever dry runs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from ...config.settings import Settings
from ...errors import ApiError
from ...kube.client import Client
from ...kube.transport import NotPermitted
from ...kube.waiting import Wait
from ...labels import RUN
from ...manifests import container, pod, priority_class, storage_class, volume_claim
from ...model.kinds import CLASSES, PRIORITY_CLASS, STORAGE_CLASS
from ...model.limit_range import Item, items_of
from ...model.manifest import GroupKind, Manifest, dig, merged
from ...model.resources import as_text, largest, resources
from ..scheduling import gated, holds_on
from .default_objects import templates_in
from .policies import SMALL, PodPolicies, probe_policies
from .webhooks import PodWebhooks

# How long a status that we wrote must stand. What overwrites one does so from a watch, at once.
_STATUS_STANDS = 1.0
COULD_RUN = "a node could run our pods, so only its kubelet may write their status"
_DEFAULT_CLASS = {"storageclass.kubernetes.io/is-default-class": "true"}


class Canary:
    def __init__(
        self, client: Client, namespace: str, run_id: str, settings: Settings, *, bare: bool
    ) -> None:
        """A `bare` cluster is one that we have started, and so has no policies."""
        self._client, self._timeout = client, settings.timeout
        name = f"canary-{run_id}"
        self._metadata = {"name": name, "namespace": namespace, "labels": {RUN: run_id}}
        self._bounds = [item for each in templates_in(client, namespace) for item in items_of(each)]
        amounts = _least(SMALL, self._bounds)
        full = gated(pod(container(amounts, amounts, image=settings.pause_image)))
        self.policies = PodPolicies() if bare else probe_policies(self._dry_run, full)
        self._full = self.policies.complying(full)
        self._minimal = self.policies.complying(pod(container(image=settings.pause_image)))

    def webhooks(self) -> PodWebhooks:
        return PodWebhooks.seen_in(self._full, self._minimal, self._dry_run)

    def classes(self) -> Iterator[Manifest]:
        """Where we may not list a kind, its default still shows in what it does to an object."""
        for kind in CLASSES:
            try:
                yield from self._client.list(kind) if kind in self._client.kinds else ()
            except NotPermitted:
                yield from self._default_class(kind)

    def holds(self) -> frozenset[str] | None:
        """What keeps our pods from being scheduled after admission. None if it admits no pod."""
        stored = self._dry_run(self._full)
        return None if isinstance(stored, ApiError) else holds_on(stored)

    def why_no_status_writes(self) -> str:
        """A virtual cluster copies each status from its host, over any that we write."""
        written = merged(self._full, {"metadata": self._metadata})
        with suppress(ApiError):  # a test that is refused as well says so itself
            stored = self._client.create(written)
            try:
                if not holds_on(stored):
                    return COULD_RUN
                self._client.patch(stored, {"status": {"phase": "Running"}}, "status")
                for _ in Wait(self._client.transport, _STATUS_STANDS, is_timeout=False):
                    if dig(self._client.read(stored), "status", "phase") != "Running":
                        return "something overwrites the status that we give a pod"
            finally:
                self._client.delete(stored)
        return ""

    def _default_class(self, kind: GroupKind) -> Iterator[Manifest]:
        if kind == PRIORITY_CLASS and (spec := self._spec_given(self._full)):
            if name := spec.get("priorityClassName"):
                yield priority_class(name) | {"globalDefault": True, "value": spec.get("priority")}
        elif kind == STORAGE_CLASS:
            size = _least({"storage": "1"}, self._bounds)["storage"]
            if name := self._spec_given(volume_claim(size, None)).get("storageClassName"):
                yield merged(storage_class(name), {"metadata": {"annotations": _DEFAULT_CLASS}})

    def _spec_given(self, written: Manifest) -> Manifest:
        stored = self._dry_run(written)
        return {} if isinstance(stored, ApiError) else stored["spec"]

    def _dry_run(self, written: Manifest) -> Manifest | ApiError:
        sent = merged(written, {"metadata": self._metadata})
        for _ in Wait(self._client.transport, self._timeout, pause=0.02):
            try:
                return self._client.post(sent, dry_run=True)
            except NotPermitted:
                raise
            except ApiError as error:
                refusal = error
            if "status unknown for quota" not in refusal.message:  # which has only just come
                break
        return refusal


def _least(wanted: dict[str, str], bounds: Iterable[Item]) -> dict[str, str]:
    """These amounts, raised to any minimum that a LimitRange sets."""
    least = as_text(largest(resources(wanted), *(item.min for item in bounds)))
    return {name: least[name] for name in wanted}
