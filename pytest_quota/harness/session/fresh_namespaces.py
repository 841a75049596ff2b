"""A new namespace for each test, handed out once the cluster has put its own objects there."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from time import monotonic

from ...config.settings import Settings
from ...errors import ClusterError
from ...kube.client import Client
from ...kube.informer import Informer
from ...labels import KEPT
from ...model.kinds import SERVICE_ACCOUNT
from ...model.manifest import GroupKind, Manifest, merged, name_of
from ...model.usage import READ_IN_FULL
from ..probe.default_objects import await_user_ids, foreign
from ..probe.target import Target
from ..timeouts import Timeouts
from .anchor import namespace_metadata

# Deleting a namespace is heavy and slows the tests that run meanwhile, so it is done in batches.
_BATCH = 100
# Where a namespace takes longer than this to get its objects, several are made ahead of the tests.
_SLOW, _MANY_AHEAD = 1.0, 12
_DEFAULT = "metadata.name=default"


class FreshNamespaces:
    def __init__(
        self,
        client: Client,
        timeouts: Timeouts,
        target: Target,
        settings: Settings,
        blank: Callable[[], Manifest],
        policies: Mapping[GroupKind, Informer],
    ) -> None:
        """`blank` gives the manifest of a namespace that has a new name and the run's label."""
        self._client, self._timeouts, self._target = client, timeouts, target
        self._settings, self._blank = settings, blank
        self._policies = policies
        self._accounts = Informer(client, SERVICE_ACCOUNT, "", fields=_DEFAULT, metadata=True)
        self._finished: list[Manifest] = []
        self._makers = ThreadPoolExecutor(_MANY_AHEAD, "next namespace")
        self._ahead: deque[Future[Manifest]] = deque()
        self._slow = False
        self._came: dict[GroupKind, int] = {}
        """How many objects of a kind came to the latest namespace, where that is not as at home."""

    def take(self) -> Manifest:
        """One with no metadata of the test's, which may have been made while earlier tests ran."""
        wanted = _MANY_AHEAD if self._slow else 1
        taken = self._ahead.popleft() if self._ahead else None
        while len(self._ahead) < wanted:
            self._ahead.append(self._makers.submit(self.create))
        if not taken:
            return self.create()
        # The run's oldest namespace may have got a late template since this one was made.
        self._await_template(name_of(namespace := taken.result()))
        return namespace

    def create(self, metadata: Mapping[str, object] | None = None) -> Manifest:
        wanted = merged(self._blank(), {"metadata": namespace_metadata(self._settings)})
        return self.ready(self._client.create(merged(wanted, {"metadata": metadata or {}})))

    def ready(self, namespace: Manifest) -> Manifest:
        """Wait for what any pod needs, and for quotas and ranges that the cluster adds itself."""
        name, started = name_of(namespace), monotonic()
        if self._target.service_accounts:
            any(self._accounts.current(name) for _ in self._timeouts.wait(pause=0.002))
        self._await_template(name)
        self._slow = monotonic() - started > _SLOW and not self._target.cluster.ours
        if self._target.has("security-context-constraints"):
            await_user_ids(self._client, name, self._timeouts.wait(pause=0.01))
        return namespace

    def await_default_objects(self, namespace: str, kind: GroupKind) -> None:
        """Until the cluster has added its own objects of this kind, which it may do late."""
        if kind not in READ_IN_FULL:
            self._await(namespace, kind, partial(self._client.list, kind, metadata=True))

    def admit(self, written: Manifest) -> Manifest:
        """Whatever is written in one of these namespaces goes away with it."""
        return written

    def release(self, namespace: Manifest, *, busy: bool, failed: bool) -> None:
        """`busy` ones hold something scarce, such as running pods or node ports."""
        if failed and self._settings.keep_failed:
            self._client.patch(namespace, {"metadata": {"labels": {KEPT: "true"}}})
        elif busy:
            self._client.delete(namespace)
        elif not self._target.cluster.ours:
            self._finished.append(namespace)
            if len(self._finished) >= _BATCH:
                self._delete_finished()

    def close(self) -> None:
        self._makers.shutdown(cancel_futures=True)
        self._accounts.close()
        with suppress(ClusterError):  # the run's sweep tries again, and says what is left
            self._delete_finished()

    def _delete_finished(self) -> None:
        finished, self._finished = self._finished, []
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self._client.delete, finished))

    def _await_template(self, namespace: str) -> None:
        for kind, informer in self._policies.items():
            self._await(namespace, kind, informer.current)

    def _await(
        self, namespace: str, kind: GroupKind, objects_in: Callable[[str], list[Manifest]]
    ) -> None:
        """For as many as the run's oldest namespace has, which has had the longest to get them.

        If the wait runs out, later ones expect only what did come, until more comes again.
        """
        at_home = len(foreign(objects_in(self._target.home)))
        if not at_home:
            return
        # These come within milliseconds as a rule, sooner than a watch could be opened.
        for _ in self._timeouts.wait(pause=0.002):
            if (came := len(foreign(objects_in(namespace)))) >= self._came.get(kind, at_home):
                break
        self._came[kind] = came
        if came >= at_home:
            self._came.pop(kind, None)
