"""One test's use of the cluster, from its first namespace to its last recount."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta

from ...errors import BadInput, ClusterError
from ...judge.causes import Tolerance
from ...model.kinds import EVENT
from ...model.manifest import Manifest
from ..writes.cluster_quota import ClusterQuotaDriver
from ..writes.controls import run_controls
from ..writes.driver import NamespaceDriver
from .resources import TestResources
from .worker import Worker

_MOST_EVENTS = 30
_CLOCK_ERROR = timedelta(seconds=3)


class TestContext:
    __test__ = False

    def __init__(self, resources: TestResources) -> None:
        self.resources, self.worker, self.record = resources, resources.worker, resources.record
        self._began, self._prolonged = self.worker.now(), self.worker.timeouts.tolerances.copy()
        self._failed_writes = self.worker.client.transport.failed_writes.copy()
        self._namespaces: list[NamespaceDriver] = []
        self._cluster_quotas: list[ClusterQuotaDriver] = []

    @staticmethod
    @contextmanager
    def open(
        worker: Worker, needs: Sequence[str] = (), *, conformance: bool = False
    ) -> Iterator[TestContext]:
        for need in needs:
            if need not in worker.target.capabilities:
                known = ", ".join(sorted(worker.target.capabilities))
                raise BadInput(f"no capability is called {need!r}; there are: {known}")
            worker.target.require(need)
        with ExitStack() as stack:
            test = TestContext(TestResources(worker, stack, conformance))
            test.record.stand_ins |= worker.target.stand_ins.intersection(needs)
            yield test

    def namespace(self) -> NamespaceDriver:
        self._namespaces.append(NamespaceDriver(self.resources, self.worker.namespaces.take()))
        return self._namespaces[-1]

    def cluster_quotas(self) -> ClusterQuotaDriver:
        self._cluster_quotas.append(ClusterQuotaDriver(self.resources))
        return self._cluster_quotas[-1]

    def finish(self) -> None:
        """The test has passed so far. Its last figures must survive a recount too."""
        for namespace in self._namespaces:
            namespace.finish()
            run_controls(self.resources, namespace.settler, {namespace.name: namespace})
        for cluster in self._cluster_quotas:
            cluster.finish()
            run_controls(self.resources, cluster.settler, cluster.namespaces, cluster)
        self.record.tolerances += self.worker.timeouts.tolerances - self._prolonged
        failed = self.worker.client.transport.failed_writes - self._failed_writes
        for code, count in failed.items():
            cause = Tolerance.SERVER_ERROR if code >= 500 else Tolerance.UNANSWERED_WRITE
            self.record.tolerances[cause.id] += count

    def fail(self) -> None:
        """Gather the evidence that goes away with the namespaces."""
        self.record.failed = True
        names = sorted({step.namespace for step in self.record.steps} - {""})
        if self.worker.settings.keep_failed:
            for name in names:
                self.record.note(f"kept the namespace {name}")
        with suppress(ClusterError):
            for name in names:
                events = filter(self._is_recent, self.worker.client.list(EVENT, name))
                for event in list(events)[-_MOST_EVENTS:]:
                    subject = event["involvedObject"]
                    what = f"{subject.get('kind')}/{subject.get('name')} {event.get('reason')}"
                    self.record.events.append(f"{what}: {event.get('message')}")

    def _is_recent(self, event: Manifest) -> bool:
        """With `--quota-namespace`, older events are of other tests and of the user's workloads."""
        created = datetime.fromisoformat(event["metadata"]["creationTimestamp"])
        return created >= self._began - _CLOCK_ERROR
