"""One namespace's writes: send each, take its answer into the model, and let status settle."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...errors import ClusterError, ClusterLost, Refused
from ...kube.transport import ApiError
from ...model.deletion import PASSING_FINALIZERS
from ...model.errors import MalformedQuantity, NotModelled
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
from ...model.quota import Quota, QuotaUsage
from ...model.recounts import Write, waits_for_recount
from ...model.request import Create
from ...model.rules import Feature
from ...model.state import NamespaceState
from ...model.step import step as model_step
from ...model.verdict import Refusal
from ...model.workloads import WORKLOADS
from ..record import Step, action
from ..session.finalizers import release
from ..session.resources import TestResources
from ..status.cluster_quota import ClusterQuotaTracker
from ..status.convergence import Ceiling
from ..status.diff import assert_figures
from ..status.expected import ExpectedState
from ..status.resource_quota import ResourceQuotaTracker
from ..tolerances import Allowance, Tolerance
from . import responses
from .addressing import addressed, effective
from .admission_view import AdmissionView
from .judging import VerdictJudge
from .request import ApiRequest, Route
from .responses import Answer
from .safety import check_patch
from .verdicts import Question

_MOST_SENDS = 8
_LATE_FIRST_COUNT = Tolerance.LATE_FIRST_COUNT


class NamespaceDriver:
    """Each call is done to the model and to the cluster, and returns once they agree."""

    def __init__(
        self, test: TestResources, stored: Manifest, cluster: ClusterQuotaTracker | None = None
    ) -> None:
        self.name, self.test, self.client = name_of(stored), test, test.worker.client
        self.expected = ExpectedState(test.worker, self.name)
        self.quotas = ResourceQuotaTracker(test, self.expected)
        self.judge = VerdictJudge(test, self.expected, self.quotas)
        self.workloads: dict[Ref, Manifest] = {}
        """Those that the test created, whether or not they still exist."""
        self.created: list[Manifest] = []
        """What was sent for each object that the test created."""
        self.busy = False
        """Whether the namespace holds something scarce, such as running pods or node ports."""
        self._stored, self._cluster = stored, cluster
        self._worker, self._record = test.worker, test.record
        self._admission = AdmissionView(test.worker, self.expected, self.quotas, cluster)
        self._classes: list[Manifest] = []
        self._recounted = True
        test.record.namespaces.append(stored)
        test.stack.callback(self._close)
        if not test.worker.target.cluster.ours:
            self.refresh()
            self.quotas.settle()

    @property
    def state(self) -> NamespaceState:
        return self.expected.state

    def cluster_usages(self) -> Sequence[QuotaUsage]:
        return self._cluster.usages(self.name) if self._cluster else ()

    def create(
        self, manifest: Mapping[str, Any], *, dry_run: bool = False, via: Route = "", user: str = ""
    ) -> Manifest:
        sent, late = self.addressed(manifest), self._record.tolerances[_LATE_FIRST_COUNT.id]
        with self._record.step(action("create", sent, sent, "", dry_run, via, user)) as step:
            if group_kind_of(sent) in CLASSES and not dry_run:
                self._classes.append(stored := self.client.as_user(user).create(sent))
                self.expected.observe(ref_of(stored), stored)
                return stored
            stored = self._write(ApiRequest(sent, None, "", dry_run, via, user), step)
        if self._record.tolerances[_LATE_FIRST_COUNT.id] > late:
            self._record.note("a copy follows as a control, and must be counted right unaided")
            control = merged(manifest, {"metadata": {"name": None, "generateName": "control-"}})
            with suppress(Refused):  # by a limit on the number of quotas
                self.delete(self.create(control))
        return stored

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
        if subresource == "resize" and Feature.RESIZE_SUBRESOURCE not in self._worker.target.rules:
            subresource = ""
        if subresource == "status" and group_kind_of(dict(obj)) in (POD, VOLUME_CLAIM):
            self._worker.target.require("status-writes")
        old, how = self.get(obj), (dict(patch), subresource, dry_run, via, user)
        check_patch(old, patch, subresource, self.test)
        if via and group_kind_of(old) == SECRET:
            raise NotModelled(f"editing a Secret via {via}, since its values are never read")
        with self._record.step(action("patch", old, *how)) as step:
            if old != self.state.get(ref_of(old)):  # someone else has edited it
                self.expected.observe(ref_of(old), old)
            return self._write(ApiRequest(merged(old, patch), *how), step, settle=settle)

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
            self.expected.begin_write()
            client = self.client.as_user(user)
            remove = client.evict if via == "eviction" else client.delete
            self.observe(subject, remove(subject, grace_seconds), deleted=True)
            step.latency = self.settle()

    def get(self, obj: Mapping[str, Any]) -> Manifest:
        subject = self.here(obj)
        if found := self.client.read(subject):
            return found
        raise ClusterError(f"{ref_of(subject)} does not exist in {self.name}")

    def list(self, kind: GroupKind) -> Sequence[Manifest]:
        self.expected.follow([kind])  # which waits for the cluster's own
        return self.client.list(kind, self.name)

    def assert_used(self, quota: Mapping[str, Any], used: Mapping[str, object]) -> None:
        name = name_of(dict(quota))
        with self._record.step(
            Step(f"check the usage of ResourceQuota/{name}", "check", self.name)
        ):
            self.quotas.include(name)
            self.refresh()
            self.settle(ask=True)
            if name not in self.state.usages:
                raise AssertionError(f"there is no ResourceQuota/{name} in {self.name}")
            assert_figures(name, used, self.without_injected().statuses()[name])

    def without_injected(self) -> NamespaceState:
        """The state without the containers that webhooks injected."""
        return self._worker.target.webhooks.own_containers(self.state)

    def hold(self, seconds: float) -> None:
        step = Step(f"watch {self.name} for {seconds:g} s", "hold", self.name, seconds=seconds)
        with self._record.step(step):
            self.refresh()
            self.settle()
            self.quotas.hold(seconds)

    def recount(self, *, restore: bool = True) -> None:
        with self._record.step(Step(f"recount {self.name}", "recount", self.name)):
            self.refresh()
            self.quotas.settle()
            self.quotas.recount(restore=restore)
            self._recounted = True

    def finish(self) -> None:
        """The end of a test that has passed so far: its last figures must survive a recount too."""
        if not self._recounted and self.quotas.judged():
            self.recount(restore=False)

    # The parts of a write, for the scenarios that send their own.

    def addressed(self, manifest: Mapping[str, Any]) -> Manifest:
        sent = addressed(dict(manifest), self.name, self.test)
        return self.judge.premise().complying(sent) if self.test.conformance else sent

    def here(self, obj: Mapping[str, Any]) -> Manifest:
        if not self.client.kinds.of(dict(obj)).namespaced:
            raise NotModelled(f"changing a {obj['kind']}, which is not namespaced")
        return merged(obj, {"metadata": {"namespace": self.name}})

    def effective(self, manifest: Manifest) -> Manifest:
        return effective(manifest, self.state, self._worker)

    def as_admitted(self, manifest: Manifest) -> Manifest:
        """A new object with its defaults, which is what admission would charge for."""
        unlimited = replace(self.state.without(ref_of(manifest)), usages={})
        verdict = model_step(unlimited, Create(manifest, dry_run=True))[0].verdict
        return manifest if isinstance(verdict, Refusal) else verdict.manifest

    def begin_write(self, subject: Manifest) -> None:
        """Settle again if status has moved since the last action, before this one hides it."""
        kind, self._recounted = group_kind_of(subject), False
        scarce = kind == SERVICE and dig(subject, "spec", "type") in ("NodePort", "LoadBalancer")
        self.busy |= scarce or kind in WORKLOADS
        if self.quotas.has_moved():
            self.quotas.settle()

    def sync_admission(self, *kinds: GroupKind) -> None:
        made = (POD, VOLUME_CLAIM) if WORKLOADS.intersection(kinds) else ()
        self._admission.sync({*kinds, *made})

    def take_created(self, sent: Manifest, stored: Manifest) -> None:
        last = self.state.get(ref_of(self.created[-1])) if self.created else None
        if last and group_kind_of(stored) == RESOURCE_QUOTA != group_kind_of(last):
            self.expected.allow(Allowance(_LATE_FIRST_COUNT, [last]))
        self.created.append(sent)
        self.expected.created(stored)
        self.expected.allow(Allowance(Tolerance.LOST_CHARGE, [stored]))
        if group_kind_of(stored) in WORKLOADS:
            self.workloads[ref_of(stored)] = stored

    def allow_without_cluster_admission(self, stored: Sequence[Manifest]) -> None:
        if self._cluster and not self._cluster.enforced:
            self._cluster.allow(Allowance(Tolerance.NO_ADMISSION, stored))

    def observe(self, subject: Manifest, answer: Manifest | None, *, deleted: bool = False) -> None:
        """Take in the answer to an edit or a delete. A finalizer or a grace period may keep it."""
        metadata = dig(answer, "metadata") or {}
        if deleted or metadata.get("deletionTimestamp"):
            kept = metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds")
            answer = self._once_finalized(subject) if kept else None
        self.expected.observe(ref_of(subject), answer)

    def refresh(self) -> None:
        self.expected.refresh()

    def settle(self, *, ask: bool = False) -> float:
        latency = self.quotas.settle(ask=ask)
        if self._cluster:
            self._cluster.settle()
        return latency

    def check_premise_of_create(self, sent: Manifest, effective: Manifest) -> None:
        question = Question(Create(effective), None, self.cluster_usages())
        self.judge.check_premise(ApiRequest(sent), question)

    def _write(self, request: ApiRequest, step: Step, *, settle: bool = True) -> Manifest:
        """The stored object. Raises Refused if model and cluster agree to refuse."""
        kind, is_create = group_kind_of(request.new), request.patch is None
        new = self.effective(request.new) if is_create else request.new
        self.begin_write(new)
        if kind == RESOURCE_QUOTA:
            # Start from rest: a quota made before the cluster's own objects would miss them.
            with suppress(MalformedQuantity):
                self.expected.follow(Quota.read(new, self.state.context).kinds)
            self.quotas.watch()
        question = Question(
            request.modelled(new), self.state.get(ref_of(new)), self.cluster_usages()
        )
        self.judge.check_premise(request, question)
        verdicts = question.verdicts(self.state)
        step.expect(verdicts)
        answer = self._send(request, question)
        if not (agreed := any(responses.agrees(answer, verdict) for verdict in verdicts)):
            answer = self._unless_stale(request, question, answer)
        step.answer = responses.describe(answer)
        if not (agreed or isinstance(answer, ApiError) or kind == SECRET):
            step.stored = answer
        known = None if agreed else self.judge.explain(request, question, answer)

        before, versions = self.state, dict(self.quotas.versions)
        self.expected.begin_write(question.request)
        if not (request.dry_run or isinstance(answer, ApiError)):
            self._take(request, question.old, answer)
        if known:
            self.quotas.recount(f"to go on after {known.defect.id}")
            raise known
        if self._cluster and not request.dry_run:
            self._allow_for_cluster_quotas(question, answer)
        if settle:
            charges = is_create and kind != RESOURCE_QUOTA
            allowed = len(self.expected.allowances)
            step.latency = self.settle(ask=charges or request.dry_run)
            if charges and not isinstance(answer, ApiError) and not request.dry_run:
                if len(self.expected.allowances) == allowed and not self._record.tolerances:
                    self._cap_at_one_charge(answer, before, versions)
                self._admission.charged(kind)
        if isinstance(answer, ApiError):
            raise responses.as_refused(answer)
        return answer

    def _send(self, request: ApiRequest, question: Question) -> Answer:
        repeats: list[Manifest] = []

        def prepare() -> None:
            self.sync_admission(group_kind_of(request.new))
            self._admission.sync_for(request, question.verdicts(self.state))
            if question.old and request.patch is not None:
                self._admission.sync_object(question.old)

        def before_repeat(_: bool) -> None:
            self._record.note("sent again, since the answer was lost or was a conflict on a quota")
            repeats.append(
                request.new if question.old else self.as_admitted(question.request.manifest)
            )
            self.expected.allow(Allowance(Tolerance.REPEATED_WRITE, overcharged=repeats[-1:]))
            self.expected.begin_write(question.request)  # it may have arrived, with a known defect
            self.refresh()
            self.settle(ask=True)
            self._admission.forget()
            prepare()

        prepare()
        answer = request.answer(self.client, before_repeat, _MOST_SENDS)
        if repeats:  # the lost one may have arrived late
            self.expected.allow(Allowance(Tolerance.REPEATED_WRITE, overcharged=repeats))
        return answer

    def _unless_stale(self, request: ApiRequest, question: Question, answer: Answer) -> Answer:
        """If a state that has just ended gives this answer exactly, undo it and ask once more."""
        if not self._worker.admission.several_servers or self._worker.settings.strict:
            return answer
        if not any(question.explains(answer, state) for state in self.expected.recent_states()):
            return answer
        if question.known_defect(answer, self.state):  # a prompt server would have said the same
            return answer
        if not (request.dry_run or isinstance(answer, ApiError)):
            if request.patch is not None and question.old:
                undo = responses.reverse_patch(question.old, request.patch)
                if isinstance(replace(request, patch=undo, via="").send(self.client), ApiError):
                    return answer
            else:
                self.client.delete(answer, grace_seconds=0)
                if self._once_finalized(answer):
                    return answer
            self.quotas.recount("to undo a write that was admitted from a late cache")
        self._record.tolerances[Tolerance.STALE_VERDICT.id] += 1
        self._record.note(f"sent again: {Tolerance.STALE_VERDICT.value}")
        self._admission.forget()
        return self._send(request, question)

    def _take(self, request: ApiRequest, old: Manifest | None, stored: Manifest) -> None:
        if old is None or request.patch is None:
            self.take_created(request.new, stored)
            return
        self.observe(request.new, stored)
        self.expected.allow(Allowance(Tolerance.LOST_CHARGE, [stored]))
        if waits_for_recount(Write(old, stored, request.subresource), self.state.context):
            by_the_node = [stored] if request.subresource == "status" else []
            self.expected.allow(Allowance(Tolerance.PENDING_RESIZE, by_the_node, [old]))

    def _allow_for_cluster_quotas(self, question: Question, answer: Answer) -> None:
        stored = [] if isinstance(answer, ApiError) else [answer]
        self.allow_without_cluster_admission(stored)
        if self._cluster and question.old:  # what leaves a ResourceQuota stale does so to these
            both = [question.old, *(stored or [self.as_admitted(question.request.manifest)])]
            for defect in {defect for defect, state in self.expected.symptoms() if state.stale}:
                self._cluster.allow(Allowance(defect, both, both))

    def _cap_at_one_charge(
        self, stored: Manifest, before: NamespaceState, versions: Mapping[str, int]
    ) -> None:
        """No revision on the way may show the create twice, even if a recount then mends it."""
        for name, version in versions.items():
            if name in before.usages and name in self.quotas.versions and not self.workloads:
                was = before.usages[name]
                charge = was.quota.charge(stored, before.context)
                most = {key: was.used[key] + amount for key, amount in charge.items()}
                ceiling = Ceiling(name, version, self.quotas.versions[name], most)
                self.quotas.cap(ceiling, f"after the create of {ref_of(stored)}")

    def _once_finalized(self, subject: Manifest) -> Manifest | None:
        """What is left of a deleted object once controllers have removed their own finalizers."""
        for _ in self._worker.timeouts.wait(pause=0.005):
            found = self.client.read(subject)
            if PASSING_FINALIZERS.isdisjoint(items(found, "metadata", "finalizers")):
                break
        return found

    def _close(self) -> None:
        self.quotas.close()
        failed = self._record.failed
        with suppress(ClusterLost):  # what a lost cluster keeps is reported once, at the end
            for stored in self.state:  # or the namespace could never be deleted
                with suppress(ApiError):
                    release(self.client, stored)
            self._worker.dispose(self._stored, busy=self.busy, failed=failed)
            if not (failed and self._worker.settings.keep_failed):
                for stored in self._classes:
                    self.client.delete(stored)
