"""What one process shares among its tests: the connection, the sentinels and the namespaces."""

import json
import secrets
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import count
from time import monotonic, time

from ...config.settings import PAUSE_IMAGE, Settings
from ...kube.client import Client
from ...kube.informer import Informer
from ...kube.transport import Transport
from ...labels import RUN, SENTINEL, WRITE
from ...manifests import manifest
from ...model.context import Context
from ...model.manifest import GroupKind, Manifest, merged, name_of
from ..probe.default_objects import TEMPLATE_KINDS
from ..probe.permissions import Right, may
from ..probe.target import Target
from ..timeouts import Timeouts
from ..writes.cache_sync import AdmissionCacheSync
from .fresh_namespaces import FreshNamespaces
from .single_namespace import SingleNamespace


class Worker:
    def __init__(self, target: Target, settings: Settings) -> None:
        self.target, self.settings = target, settings
        self.client = Client(Transport(target.cluster.connection), target.kinds)
        self.timeouts = Timeouts(self.client, settings.timeout, self._probe_at_home)
        context = Context(target.rules, target.kinds, limited=target.limited)
        self.context = context.with_classes(*target.classes)
        self.prefix = f"quota-{target.run_id}-{secrets.token_hex(2)}"
        self.epoch = time() + target.clock_offset.total_seconds() - monotonic()
        """The cluster's time at which the monotonic clock read zero."""
        self._serials = count(1)
        self._rights: dict[Right, bool] = {}
        scope = target.home if target.single_namespace else ""
        self.policies = {kind: Informer(self.client, kind, scope) for kind in TEMPLATE_KINDS}
        """Quotas and LimitRanges. Every test needs them, and each new watch costs a handshake."""
        self.namespaces = (
            SingleNamespace(self.client, target, settings, self.may, self._catch_up)
            if target.single_namespace
            else FreshNamespaces(
                self.client, self.timeouts, target, settings, self._blank_namespace, self.policies
            )
        )

    @cached_property
    def admission(self) -> AdmissionCacheSync:
        target = self.target
        home = target.home if target.single_namespace else name_of(self.namespaces.create())
        place, alone = partial(self._sentinel, home), target.cluster.api_servers == 1
        return AdmissionCacheSync(self.client, self.timeouts, place, alone=alone)

    def clock(self) -> float:
        """The cluster's time in seconds. It never goes back."""
        return self.epoch + monotonic()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.clock(), UTC)

    def unique(self) -> str:
        """A name that no other test, worker or run has."""
        return f"{self.prefix}-{next(self._serials)}"

    def may(self, verb: str, kind: GroupKind) -> bool:
        """Whether these credentials may do that in a test's namespace."""
        right = Right(verb, kind.group, self.client.kinds[kind].plural)
        if right not in self._rights:
            self._rights[right] = may(self.client, right, self.target.home)
        return self._rights[right]

    def ours(self, written: Manifest, namespace: str = "") -> Manifest:
        """A copy to send: labelled with the run, and with the user's choice of pause image.

        Raises Lacking if the run must not write such an object.
        """
        return self.namespaces.admit(self._labelled(written, namespace))

    def close(self) -> None:
        self.namespaces.close()
        for informer in self.policies.values():
            informer.close()
        self.client.transport.close()

    def _labelled(self, written: Manifest, namespace: str = "") -> Manifest:
        text = json.dumps(written).replace(
            json.dumps(PAUSE_IMAGE), json.dumps(self.settings.pause_image)
        )
        metadata = {
            "namespace": namespace or None,
            "labels": {RUN: self.target.run_id},
            "annotations": {WRITE: secrets.token_hex(4)},
        }
        return merged(json.loads(text), {"metadata": metadata})

    def _sentinel(self, namespace: str, written: Manifest) -> Manifest:
        labelled = merged(written, {"metadata": {"labels": {SENTINEL: "true"}}})
        return self._labelled(labelled, namespace)

    def _probe_at_home(self, written: Manifest) -> Manifest:
        named = merged(written, {"metadata": {"name": self.unique()}})
        return self._sentinel(self.target.home, named)

    def _blank_namespace(self) -> Manifest:
        return self._labelled(manifest("v1", "Namespace", self.unique()))

    def _catch_up(self) -> None:
        self.admission.sync_quotas()
        self.admission.sync_ranges()
