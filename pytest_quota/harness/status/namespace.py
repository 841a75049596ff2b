"""Recording one namespace's history, and keeping the judge up with it."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import inf
from threading import Event

from ...judge import history
from ...judge.fold import advance
from ...judge.history import (
    Bookmark,
    Change,
    FailedCreate,
    Gap,
    Restart,
    Revision,
    Servers,
    Settled,
    Writer,
)
from ...judge.judgement import Judgement
from ...kube.informer import Informer, version_of
from ...labels import RECOUNT, SENTINEL
from ...model.kinds import EVENT, RESOURCE_QUOTA, SECRET
from ...model.manifest import (
    GroupKind,
    Manifest,
    Ref,
    dig,
    group_kind_of,
    items,
    merged,
    name_of,
    ref_of,
)
from ...model.quota import Quota, Status
from ...model.resources import resources
from ...model.state import NamespaceState
from ...model.usage import READ_IN_FULL
from ...model.workloads import WORKLOADS
from ..record import Statuses, without_values
from ..session.resources import TestResources

_PER_REVISION = ("resourceVersion", "managedFields")
_WRITERS: dict[str, Writer] = {
    "kube-apiserver": "admission",
    "kube-controller-manager": "controller",
}


class NamespaceObserver:
    """It watches quotas, LimitRanges and each counted kind. Watches only queue what they see.

    Any other kind is known from the answers to the test's own writes. The test's own quotas are
    judged, and in a user's test the platform's too.
    """

    def __init__(self, test: TestResources, name: str, changed: Event) -> None:
        self.name, self._test, self._worker, self._changed = name, test, test.worker, changed
        worker, self.clock = test.worker, test.worker.clock
        servers = Servers(
            alone=worker.target.cluster.api_servers == 1,
            enforce_cluster_quotas=worker.target.has("cluster-quota-enforcement"),
        )
        empty = NamespaceState(replace(worker.context, kinds=worker.client.kinds))
        self.judgement = Judgement(empty, servers)
        self.history = history.History(name, empty.context, servers, [])
        self.own: set[Ref] = set()
        """The objects that the test created."""
        self.unseen_by_admission = 0
        """It rises with each revision that admission may not know of yet."""
        self._events: deque[history.Event] = deque()
        self._quota_events: deque[tuple[float, str, Manifest]] = deque()
        self._quotas: dict[str, Manifest] = {}
        self._included: set[str] = set()
        self._followed: set[GroupKind] = set()
        self._informers = dict(worker.policies)
        self._subscribed: dict[GroupKind, Informer] = {}
        """The informers whose events go into the history."""
        # What the watches must still deliver: some versions, and the ends of some objects.
        self._awaited: list[tuple[GroupKind, int]] = []
        self._ending: dict[Ref, str] = {}
        self._recovered_at = -inf
        test.record.histories.append(self.history)
        for kind in worker.policies:
            self._subscribe(kind)

    @property
    def subscribed(self) -> list[Informer]:
        return [*self._subscribed.values()]

    @property
    def state(self) -> NamespaceState:
        objects = self.judgement.objects
        return objects.at(self._worker.now()) if objects.terminating else objects

    def judged(self) -> list[str]:
        return [name for name in self.state.usages if name in self.judgement.settlements]

    def expected(self) -> Statuses:
        statuses = self.state.statuses()
        return {name: statuses[name] for name in self.judged()}

    def include(self, name: str) -> None:
        """Judge this quota from now on, whoever made it."""
        self.advance()
        self._included.add(name)
        if name in self._quotas and name not in self.judgement.settlements:
            self.add(_revision(self.clock(), self._quotas[name], None))

    def add(self, event: history.Event) -> None:
        self._events.append(event)

    def stored(self, ref: Ref, stored: Manifest | None) -> None:
        """Take in what a write or a list has shown of an object."""
        if ref.group_kind not in self._subscribed:
            shown = without_values(stored) if stored and ref.group_kind == SECRET else stored
            self.add(Change(self.clock(), ref, shown))
        elif stored:
            self.expect(stored)
        else:
            self._ending[ref] = _uid(self.judgement.objects.get(ref))

    def expect(self, stored: Manifest) -> None:
        """The history is not up to date until a watch of its kind has shown this version."""
        if (kind := group_kind_of(stored)) in self._subscribed:
            self._awaited.append((kind, version_of(stored)))

    def ended(self, stored: Manifest) -> None:
        """An object has gone, whose create the watch may not even have delivered."""
        self.stored(ref := ref_of(stored), None)
        self._ending[ref] = _uid(stored)

    def informer(self, kind: GroupKind) -> Informer:
        """It lasts as long as the test."""
        if kind not in self._informers:
            metadata = kind not in READ_IN_FULL | WORKLOADS
            informer = Informer(self._worker.client, kind, self.name, metadata=metadata)
            self._informers[kind] = self._test.stack.enter_context(closing(informer))
        return self._informers[kind]

    def watched(self, ref: Ref) -> Manifest | None:
        """The whole object, if a watch has it."""
        informer = self._subscribed.get(ref.group_kind) if ref.group_kind in READ_IN_FULL else None
        known = informer.current(self.name) if informer else []
        found = next((each for each in known if name_of(each) == ref.name), None)
        return found and merged(found, {"metadata": {"managedFields": None}})

    def follow(self, kinds: Iterable[GroupKind]) -> None:
        """Know the objects of these kinds from now on, once the cluster has added its own."""
        worker = self._worker
        for kind in sorted(set(kinds) - self._followed - set(worker.target.unlistable)):
            self._followed.add(kind)
            worker.namespaces.await_default_objects(self.name, kind)
            if kind in self._subscribed:
                continue
            if worker.target.cluster.ours or worker.may("watch", kind):
                self._subscribe(kind)
            else:
                self.list(kind)

    def has_uncounted_changes(self) -> bool:
        """Whether a stale recount could leave some out."""
        counted = self.judgement.counted
        changes = enumerate(each.ref.group_kind for each in self.judgement.changes)
        counts = {kind for name in self.judged() for kind in self.state.usages[name].quota.kinds}
        return any(kind in counts and place >= counted.get(kind, 0) for place, kind in changes)

    def can_order(self, kind: GroupKind) -> bool:
        """Whether concurrent changes of this kind will be known in their true order."""
        return kind in self._subscribed or kind not in self._followed

    def list_again(self, *, quotas_only: bool) -> None:
        for kind in sorted({RESOURCE_QUOTA, *(() if quotas_only else self._followed)}):
            self.list(kind)
        so_far = self.judgement
        if not quotas_only and so_far.workload_written > -inf and not so_far.has_failed_create:
            events = self._worker.client.list(EVENT, self.name)
            if any("exceeded quota" in each.get("message", "") for each in events):
                self.add(FailedCreate(so_far.now))

    def advance(self) -> bool:
        """Pass on what has been queued. Returns whether all that is awaited has been delivered."""
        for informer in self._subscribed.values():
            informer.raise_if_forbidden()
        reached = {kind: informer.version for kind, informer in self._subscribed.items()}
        if (recovered_at := self._worker.client.transport.recovered_at) > self._recovered_at:
            self._recovered_at = recovered_at
            self.add(Restart(self._worker.epoch + recovered_at))
        while self._quota_events:
            self._take_quota(*self._quota_events.popleft())
        events = [self._events.popleft() for _ in range(len(self._events))]
        self.history.events.extend(events)
        self.judgement = advance(self.judgement, events)
        objects = self.judgement.objects
        self._awaited = [
            (kind, version) for kind, version in self._awaited if version > reached[kind]
        ]
        if not self._awaited:
            ending = self._ending.items()
            self._ending = {
                ref: uid for ref, uid in ending if uid and uid == _uid(objects.get(ref))
            }
        return not (self._awaited or self._ending)

    def conclude(self, event: Bookmark | Settled) -> None:
        """Whatever the watches have queued since `advance` comes after this."""
        self.history.events.append(event)
        self.judgement = advance(self.judgement, [event])

    def can_recount(self, quota: str) -> bool:
        """A platform's quota is never edited."""
        return Ref(RESOURCE_QUOTA, quota) in self.own

    def mark(self, value: str | None) -> None:
        """Set or remove a key that limits nothing. Any edit of `spec.hard` forces a recount."""
        for quota in self.state.all_of(RESOURCE_QUOTA):
            if self.can_recount(name_of(quota)):
                edit = {"spec": {"hard": {RECOUNT: value}}}
                self.stored(ref_of(quota), self._worker.client.patch(quota, edit))

    def _subscribe(self, kind: GroupKind) -> None:
        informer = self._subscribed[kind] = self.informer(kind)
        on_event = self._on_quota if kind == RESOURCE_QUOTA else partial(self._on_object, kind)
        self._test.stack.enter_context(informer.subscribed(on_event, self.name, self._on_gap))
        present = set(map(ref_of, informer.current(self.name)))
        for ref in set(map(ref_of, self.judgement.objects.all_of(kind))) - present:
            self.add(Change(self.clock(), ref, None))

    def _take_quota(self, at: float, change: str, quota: Manifest) -> None:
        name, was = name_of(quota), self._quotas.pop(name_of(quota), None)
        if change == "DELETED":
            self.unseen_by_admission += 1
            self.add(Change(at, ref_of(quota), None))
            self.add(Revision(at, name, None, Status({}, {})))
            return
        self._quotas[name], is_sentinel = quota, dig(quota, "metadata", "labels", SENTINEL)
        if is_edited := not was or _as_written(was) != _as_written(quota):
            self.add(Change(at, ref_of(quota), _as_written(quota)))
            self.follow(Quota.read(quota, self.judgement.objects.context).kinds)
        revision = _revision(at, quota, was)
        if revision.writer == "unknown" and self._test.record.has_own_client:
            revision = revision._replace(writer="client")
        is_platforms = not (self.can_recount(name) or name in self._included)
        is_judged = not (is_platforms and (self._test.conformance or is_sentinel))
        if is_judged:
            self.add(revision)
        # A lone API server remembers the status that its own admission has just written.
        is_known = self.judgement.servers.alone and revision.writer == "admission"
        self.unseen_by_admission += is_edited or (is_judged and not is_known)

    def _on_quota(self, change: str, quota: Manifest) -> None:
        self._quota_events.append((self.clock(), change, quota))
        shows = change != "DELETED" and quota.get("status")
        if shows and not dig(quota, "metadata", "labels", SENTINEL):
            self._test.record.saw("live", {name_of(quota): Status.read(quota["status"])})
        self._changed.set()

    def _on_object(self, kind: GroupKind, change: str, found: Manifest) -> None:
        stored = None if change == "DELETED" else found
        self.add(Change(self.clock(), Ref(kind, name_of(found)), stored))
        self._changed.set()

    def _on_gap(self) -> None:
        self.add(Gap(self.clock()))

    # Last, since its name hides the built-in from any annotation below it.
    def list(self, kind: GroupKind, *, in_full: bool = False) -> Sequence[Manifest]:
        """What the server has now. The history of a followed kind must then get that far."""
        metadata = not (in_full or kind in READ_IN_FULL)
        listed = self._worker.client.list(kind, self.name, metadata=metadata)
        if kind in self._followed or kind in self._subscribed:
            known = {ref_of(each): each for each in self.judgement.objects.all_of(kind)}
            for each in sorted(listed, key=version_of):
                was = known.pop(ref_of(each), None)
                if not was or dig(was, "metadata", "resourceVersion") != str(version_of(each)):
                    self.stored(ref_of(each), each)
            for ref in known:
                self.stored(ref, None)
        return listed


def _uid(stored: Manifest | None) -> str:
    return dig(stored, "metadata", "uid") or ""


def _as_written(quota: Manifest) -> Manifest:
    """Without what each write of its status changes."""
    metadata = {k: v for k, v in quota["metadata"].items() if k not in _PER_REVISION}
    return {key: value for key, value in quota.items() if key != "status"} | {"metadata": metadata}


def _revision(at: float, quota: Manifest, was: Manifest | None) -> Revision:
    """The managed fields name the program that last changed each figure."""
    used, before = (resources(each, "status", "used") for each in (quota, was))
    changed = {f"f:{key}" for key in used if used[key] != before.get(key)}
    managers = {
        entry.get("manager")
        for entry in items(quota, "metadata", "managedFields")
        if not changed.isdisjoint(dig(entry, "fieldsV1", "f:status", "f:used") or ())
    }
    writers = {_WRITERS.get(manager, "unknown") for manager in managers}
    writer = writers.pop() if len(writers) == 1 else "unknown"
    spec = {key: quota.get(key) for key in ("apiVersion", "kind", "spec")}
    named = spec | {"metadata": {"name": name_of(quota)}}
    return Revision(at, name_of(quota), named, Status.read(quota.get("status")), writer)
