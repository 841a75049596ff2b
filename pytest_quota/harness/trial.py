"""One test's use of the cluster: its namespaces and its record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from ..errors import BadInput, ClusterError, ClusterLost
from ..model.manifest import GroupKind
from .bench import Bench
from .namespace import QuotaNamespace
from .namespaces import QuotaNamespaces
from .record import Record

_EVENT = GroupKind("", "Event")
_MOST_EVENTS = 30


class Trial:
    def __init__(self, bench: Bench, stack: ExitStack) -> None:
        self.bench, self.record, self.stack = bench, Record(), stack
        self._parts: list[QuotaNamespace | QuotaNamespaces] = []
        self._failed = False

    @staticmethod
    @contextmanager
    def open(bench: Bench, needs: Sequence[str] = ()) -> Iterator[Trial]:
        for need in needs:
            if need not in bench.target.capabilities:
                known = ", ".join(sorted(bench.target.capabilities))
                raise BadInput(f"no capability is called {need!r}; there are: {known}")
            bench.target.require(need)
        with ExitStack() as stack:
            trial = Trial(bench, stack)
            trial.record.stand_ins |= bench.target.stand_ins.intersection(needs)
            yield trial

    def namespace(self) -> QuotaNamespace:
        namespace = QuotaNamespace(self.bench, self.record, self.bench.plain_namespace())
        self._adopt(namespace)
        return namespace

    def namespaces(self) -> QuotaNamespaces:
        namespaces = QuotaNamespaces(self.bench, self.record)
        self._adopt(namespaces)
        return namespaces

    def finish(self) -> None:
        """The test has passed so far. Its last figures must survive a recount too."""
        __tracebackhide__ = True
        for part in self._parts:
            part._finish()

    def fail(self) -> None:
        """Gather the evidence that goes away with the namespaces."""
        self._failed = True
        names = sorted({step.namespace for step in self.record.steps} - {""})
        if self.bench.settings.keep_failed:
            for name in names:
                self.record.note(f"kept the namespace {name}")
        with suppress(ClusterError):
            for name in names:
                for event in self.bench.client.list(_EVENT, name)[-_MOST_EVENTS:]:
                    subject = event["involvedObject"]
                    what = f"{subject.get('kind')}/{subject.get('name')} {event.get('reason')}"
                    self.record.events.append(f"{what}: {event.get('message')}")

    def _adopt(self, part: QuotaNamespace | QuotaNamespaces) -> None:
        self._parts.append(part)
        self.stack.callback(self._close, part)

    def _close(self, part: QuotaNamespace | QuotaNamespaces) -> None:
        with suppress(ClusterLost):  # what a lost cluster keeps is reported once, at the end
            part._close(failed=self._failed)
