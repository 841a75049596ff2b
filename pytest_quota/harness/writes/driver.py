"""One namespace's writes: send each, take its answer into the model, and let status settle."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...errors import ApiError, ClusterError, ClusterLost
from ...judge.answers import Answer
from ...judge.history import Gap
from ...model.deletion import PASSING_FINALIZERS
from ...model.errors import NotModelled
from ...model.kinds import CLASSES, POD, RESOURCE_QUOTA, SECRET, SERVICE, VOLUME_CLAIM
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
from ...model.quota import QuotaUsage
from ...model.request import Create
from ...model.rules import Feature
from ...model.state import NamespaceState
from ...model.step import step as model_step
from ...model.verdict import Refusal
from ...model.workloads import WORKLOADS
from ..record import Step, action
from ..session.finalizers import release
from ..session.resources import TestResources
from ..status.diff import assert_figures
from ..status.namespace import NamespaceObserver
from ..status.settler import Settler
from .addressing import addressed, effective
from .admission_view import AdmissionView
from .interference import Interference
from .lone_write import write_alone
from .request import ApiRequest, Route
from .safety import check_patch


class NamespaceDriver:
    """Each call is done to the model and to the cluster, and returns once they agree."""

    def __init__(
        self, test: TestResources, stored: Manifest, settler: Settler | None = None
    ) -> None:
        """Namespaces under cluster quotas share a `settler`."""
        self.name, self.test, self.client = name_of(stored), test, test.worker.client
        self.settler = settler or Settler(test)
        self.observer = NamespaceObserver(test, self.name, self.settler.changed)
        self.settler.namespaces[self.name] = self.observer
        self.admission = AdmissionView(test, self.observer, self.settler.cluster)
        self.interference = Interference(test, self.observer)
        self.before_last_write = self.state
        self.workloads: dict[Ref, Manifest] = {}
        """Those that the test created, whether or not they still exist."""
        self.busy = False
        """Whether the namespace holds something scarce, such as running pods or node ports."""
        self._stored, self._worker, self._record = stored, test.worker, test.record
        self._classes: list[Manifest] = []
        self._recounted = True
        test.record.namespaces.append(stored)
        test.stack.callback(self._close)
        if test.worker.target.single_namespace:  # the watches may lag the last test's cleanup
            self.observer.advance()
            self.observer.follow(test.worker.policies)
            self.settler.refresh()
        if not settler:
            self.settle()

    @property
    def state(self) -> NamespaceState:
        return self.observer.state

    def cluster_usages(self) -> Sequence[QuotaUsage]:
        return self.settler.cluster.usages(self.name) if self.settler.cluster else ()

    def create(
        self, manifest: Mapping[str, Any], *, dry_run: bool = False, via: Route = "", user: str = ""
    ) -> Manifest:
        sent = self.addressed(manifest)
        with self._record.step(action("create", sent, sent, "", dry_run, via, user)) as step:
            if group_kind_of(sent) in CLASSES and not dry_run:
                self._classes.append(stored := self.client.as_user(user).create(sent))
                self.observer.stored(ref_of(stored), stored)
                self.observer.advance()
                return stored
            return write_alone(self, self.create_request(sent, dry_run, via, user), step)

    def patch(
        self,
        obj: Mapping[str, Any],
        patch: Mapping[str, Any],
        *,
        subresource: str = "",
        dry_run: bool = False,
        via: Route = "",
        user: str = "",
        settle: bool = True,
    ) -> Manifest:
        """Do not `settle` a patch that sets controllers going, and leaves no rest to wait for."""
        request = self.patch_request(self.latest(obj), patch, subresource, dry_run, via, user)
        how = (request.patch, request.subresource, dry_run, via, user)
        with self._record.step(action("patch", request.new, *how)) as step:
            return write_alone(self, request, step, settle=settle)

    def delete(
        self,
        obj: Mapping[str, Any],
        *,
        grace_seconds: int | None = None,
        via: Route = "",
        user: str = "",
    ) -> None:
        subject = self.here(obj)
        options = None if grace_seconds is None else {"gracePeriodSeconds": grace_seconds}
        with self._record.step(action("delete", subject, options, via=via, user=user)) as step:
            self.begin_write(subject)
            client = self.client.as_user(user)
            remove = client.evict if via == "eviction" else client.delete
            self.observe(subject, remove(subject, grace_seconds), deleted=True)
            step.latency = self.settle()

    def get(self, obj: Mapping[str, Any]) -> Manifest:
        subject = self.here(obj)
        if group_kind_of(subject) == RESOURCE_QUOTA:
            self.settler.restore()
        if found := self.client.read(subject):
            self.observer.expect(found)
            return found
        raise ClusterError(f"{ref_of(subject)} does not exist in {self.name}")

    def list(self, kind: GroupKind) -> Sequence[Manifest]:
        self._worker.namespaces.await_default_objects(self.name, kind)
        if kind == RESOURCE_QUOTA:
            self.settler.restore()
        return self.observer.list(kind, in_full=True)

    def assert_used(self, quota: Mapping[str, Any], used: Mapping[str, object]) -> None:
        name = name_of(dict(quota))
        with self._record.step(
            Step(f"check the usage of ResourceQuota/{name}", "check", self.name)
        ):
            self.observer.include(name)
            self._catch_up()
            if name not in self.state.usages:
                raise AssertionError(f"there is no ResourceQuota/{name} in {self.name}")
            assert_figures(name, used, self.without_injected().statuses()[name])

    def without_injected(self) -> NamespaceState:
        """The state without the containers that webhooks injected."""
        return self._worker.target.webhooks.own_containers(self.state)

    def hold(self, seconds: float) -> None:
        step = Step(f"watch {self.name} for {seconds:g} s", "hold", self.name, seconds=seconds)
        with self._record.step(step):
            self._catch_up()
            self.settler.hold(self.observer, seconds)

    def recount(self) -> None:
        with self._record.step(Step(f"recount {self.name}", "recount", self.name)):
            # A recount's own revision shows that all earlier ones have arrived.
            is_shown = any(map(self.observer.can_recount, self.observer.judged()))
            if self._record.has_own_client or self._has_unseen_changes() or not is_shown:
                self.settler.refresh()
            self.settler.settle(restore=False)
            self.settler.recount(self.observer, restore=self._record.has_own_client)
            self._recounted = True

    def finish(self) -> None:
        """The end of a test that has passed so far: its last figures must survive a recount too."""
        if not self._recounted and self.observer.judged():
            self.recount()

    # The parts of a write, for the scenarios that send their own.

    def addressed(self, manifest: Mapping[str, Any]) -> Manifest:
        sent = addressed(dict(manifest), self.name, self.test)
        return self.interference.complying(sent) if self.test.conformance else sent

    def here(self, obj: Mapping[str, Any]) -> Manifest:
        if not self.client.kinds.of(dict(obj)).namespaced:
            raise NotModelled(f"changing a {obj['kind']}, which is not namespaced")
        return merged(obj, {"metadata": {"namespace": self.name}})

    def latest(self, obj: Mapping[str, Any]) -> Manifest:
        """From a watch, unless something else may just have written the object."""
        if self.test.has_other_clients or self._has_unseen_changes() or self.settler.has_news():
            return self.get(obj)
        return self.observer.watched(ref_of(self.here(obj))) or self.get(obj)

    def effective(self, manifest: Manifest) -> Manifest:
        return effective(manifest, self.state, self._worker)

    def as_admitted(self, manifest: Manifest) -> Manifest:
        """A new object with its defaults, which is what admission would charge for."""
        unlimited = self.state.without(ref_of(manifest)).without_quotas()
        verdict = model_step(unlimited, Create(manifest, dry_run=True))[0].verdict
        return manifest if isinstance(verdict, Refusal) else verdict.manifest

    def begin_write(self, subject: Manifest) -> None:
        """Settle again if status has moved since the last action, before this one hides it."""
        kind, self._recounted = group_kind_of(subject), False
        scarce = kind == SERVICE and dig(subject, "spec", "type") in ("NodePort", "LoadBalancer")
        self.busy |= scarce or kind in WORKLOADS
        if self.settler.has_news():
            self.settle()
        self.before_last_write = self.state

    def sync_admission(self, *kinds: GroupKind) -> None:
        made = (POD, VOLUME_CLAIM) if WORKLOADS.intersection(kinds) else ()
        self.admission.sync({*kinds, *made})

    def begin_race(self, kinds: Collection[GroupKind], *, releases: bool) -> None:
        """`releases` prompt recounts. One now leaves them no older state of the objects to show."""
        if releases and self.observer.has_uncounted_changes():
            self.settler.recount(self.observer)
        if releases and not all(map(self.observer.can_order, kinds)):
            self.observer.add(Gap(self._worker.clock()))
        self.sync_admission(*kinds)

    def create_request(
        self, addressed: Manifest, dry_run: bool = False, via: Route = "", user: str = ""
    ) -> ApiRequest:
        return ApiRequest(addressed, None, "", dry_run, via, user, None, self.effective(addressed))

    def patch_request(
        self,
        old: Manifest,
        patch: Mapping[str, Any],
        subresource: str = "",
        dry_run: bool = False,
        via: Route = "",
        user: str = "",
    ) -> ApiRequest:
        target = self._worker.target
        if subresource == "status" and group_kind_of(old) in (POD, VOLUME_CLAIM):
            target.require("status-writes")
        if subresource == "resize" and Feature.RESIZE_SUBRESOURCE not in target.rules:
            subresource = ""
        check_patch(old, patch, subresource, self.test)
        if via and group_kind_of(old) == SECRET:
            raise NotModelled(f"editing a Secret via {via}, since its values are never read")
        return ApiRequest(merged(old, patch), dict(patch), subresource, dry_run, via, user, old)

    def take(self, request: ApiRequest, answer: Answer) -> None:
        """Take in the answer to a create or an edit."""
        if isinstance(answer, ApiError) or request.dry_run:
            return
        if request.patch is None:
            self.observer.own.add(ref_of(answer))
            if group_kind_of(answer) in WORKLOADS:
                self.workloads[ref_of(answer)] = answer
        self.observe(request.new, answer)

    def observe(self, subject: Manifest, answer: Manifest | None, *, deleted: bool = False) -> None:
        """Take in the answer to an edit or a delete. A finalizer or a grace period may keep it."""
        metadata = dig(answer, "metadata") or {}
        if deleted or metadata.get("deletionTimestamp"):
            kept = metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds")
            answer = self._once_finalized(subject) if kept else None
        self.observer.stored(ref_of(subject), answer)

    def settle(self, *, refresh: bool = False) -> float:
        """With `refresh`, the history is first brought up to the present."""
        if refresh:
            self.settler.refresh()
        return self.settler.settle()

    def _has_unseen_changes(self) -> bool:
        """Controllers make pods, and no event marks the end of a grace period."""
        return bool(self.workloads or self.observer.judgement.objects.terminating)

    def _catch_up(self) -> None:
        if self.test.has_other_clients or self._has_unseen_changes():
            self.settler.refresh()
        self.settler.settle(restore=False)

    def _once_finalized(self, subject: Manifest) -> Manifest | None:
        """What is left of a deleted object once controllers have removed their own finalizers."""
        for _ in self._worker.timeouts.wait(pause=0.005):
            found = self.client.read(subject)
            if PASSING_FINALIZERS.isdisjoint(items(found, "metadata", "finalizers")):
                break
        return found

    def _close(self) -> None:
        with suppress(ClusterError):  # an interrupted write may have left a finalizer too
            self.observer.advance()
        failed = self._record.failed
        with suppress(ClusterLost):  # what a lost cluster keeps is reported once, at the end
            for stored in self.state:  # or the namespace could never be deleted
                with suppress(ApiError):
                    release(self.client, stored)
            self._worker.namespaces.release(self._stored, busy=self.busy, failed=failed)
            if not (failed and self._worker.settings.keep_failed):
                for stored in self._classes:
                    self.client.delete(stored)
