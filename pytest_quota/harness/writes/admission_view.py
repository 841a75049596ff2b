"""What admission is known to have seen of one namespace, and the waits that bring it up to date."""

import re
from collections.abc import Callable, Collection, Sequence

from ...errors import Category, Disagreement
from ...judge import answers
from ...judge.review import AdmissionReview
from ...manifests import cluster_quota
from ...model.kinds import LIMIT_RANGE, POD, RESOURCE_QUOTA, SERVICE, VOLUME_CLAIM
from ...model.manifest import GroupKind, Manifest, dig, group_kind_of, name_of, ref_of
from ...model.verdict import Ground, Refusal, Verdict
from ..session.resources import TestResources
from ..status.cluster_quota import ClusterQuotaObserver
from ..status.namespace import NamespaceObserver
from .cache_sync import PROBE_KEY, quota_probe, refusal_of
from .request import ApiRequest

_CHARGED_FOR_EDITS = (POD, SERVICE, VOLUME_CLAIM)
_CLASS_FIELDS = ("priorityClassName", "runtimeClassName", "storageClassName")
_UNKNOWN_CLASS = re.compile(r"no PriorityClass with name|pod rejected: |must support resize")


class AdmissionView:
    def __init__(
        self, test: TestResources, observer: NamespaceObserver, cluster: ClusterQuotaObserver | None
    ) -> None:
        self._worker, self._observer, self._cluster_quotas = test.worker, observer, cluster
        self._waits = test.record.admission_waits
        self._limited: set[GroupKind] = set()
        """The kinds that a quota tracks, or did until a moment ago."""
        self._seen_quotas: int | None = 0
        self._seen_ranges: object = []
        self._seen_classes: set[tuple[str, str]] = set()
        self._seen_selections: set[str] = set()

    def sync(self, kinds: Collection[GroupKind]) -> None:
        """Make sure that admission will judge these kinds by the present limits and usage."""
        state, admission = self._observer.state, self._worker.admission
        self._limited.update(kind for quota, _ in state.usages.values() for kind in quota.kinds)
        revisions = self._observer.unseen_by_admission
        if not self._limited.isdisjoint(kinds) and self._seen_quotas != revisions:
            self._waits[RESOURCE_QUOTA.kind].append(admission.sync_quotas())
            self._seen_quotas = revisions
        ranges = [each["metadata"]["resourceVersion"] for each in state.all_of(LIMIT_RANGE)]
        if (POD in kinds or VOLUME_CLAIM in kinds) and self._seen_ranges != ranges:
            self._waits[LIMIT_RANGE.kind].append(admission.sync_ranges())
            self._seen_ranges = ranges
        if self._cluster_quotas and self._cluster_quotas.enforced:
            self._sync_selection(self._cluster_quotas)

    def sync_object(self, old: Manifest) -> None:
        """A server tries an edit on its cached copy first. If that is late, it charges twice."""

        def is_cached() -> bool:
            self._worker.client.await_cached(old)
            return True

        # A lone server's watch is fed by that very cache.
        is_shown = (
            self._observer.judgement.servers.alone and self._observer.watched(ref_of(old)) == old
        )
        if group_kind_of(old) in self._limited.intersection(_CHARGED_FOR_EDITS) and not is_shown:
            self._worker.admission.everywhere(is_cached)

    def forget(self) -> None:
        """An answer has shown that admission is further behind than we knew."""
        self._seen_quotas = self._seen_ranges = None
        self._seen_classes.clear()

    def sync_for(
        self, request: ApiRequest, review: AdmissionReview, verdicts: Sequence[Verdict]
    ) -> None:
        """No sentinel reaches the caches of classes and of cluster quotas, so a dry run asks."""
        grounds = {verdict.ground for verdict in verdicts if isinstance(verdict, Refusal)}
        own_classes = self._observer.state.context.classes != self._worker.context.classes
        named = {(field, dig(request.new, "spec", field)) for field in _CLASS_FIELDS}
        unseen = {each for each in named if each[1]} - self._seen_classes
        # Admission looks classes up for a new pod and for the edit of a claim.
        is_looked_up = (group_kind_of(request.new) == POD) == (request.patch is None)
        if own_classes and unseen and is_looked_up and Ground.CLASS not in grounds:
            self._sync_classes(request)
            if request.patch is None and grounds <= {Ground.EXCEEDED}:  # so it got that far
                self._seen_classes |= unseen
        if self._cluster_quotas and self._cluster_quotas.enforced and self._cluster_quotas.quotas:
            self._sync_totals(request, review, Ground.EXCEEDED in grounds)

    def _sync_classes(self, request: ApiRequest) -> None:
        def knows_class() -> bool:
            answer = request.send(self._worker.client, dry_run=True)
            return not _UNKNOWN_CLASS.search(answers.describe(answer))

        self._until_everywhere(knows_class)

    def _sync_totals(self, request: ApiRequest, review: AdmissionReview, exceeds: bool) -> None:
        state = self._observer.state

        def knows_total() -> bool:
            answer = request.send(self._worker.client, dry_run=True)
            if not (exceeds or "exceeded quota" in answers.describe(answer)):
                return True
            return review.explains(answer, state) or bool(review.known_defect(answer, state))

        self._until_everywhere(knows_total)

    def _until_everywhere(self, holds: Callable[[], bool]) -> None:
        """If it never does, the judge will say so of the real request."""
        any(
            self._worker.admission.everywhere(holds)
            for _ in self._worker.timeouts.wait(pause=0.002)
        )

    def _sync_selection(self, cluster_quotas: ClusterQuotaObserver) -> None:
        namespace = self._observer.name
        for quota in cluster_quotas.selecting(namespace):
            selector = quota["spec"]["selector"]
            selection = str((name_of(quota), selector, cluster_quotas.namespaces[namespace]))
            if selection not in self._seen_selections:
                self._await_selection(selector, namespace)
                self._seen_selections.add(selection)

    def _await_selection(self, selector: Manifest, namespace: str) -> None:
        """A later quota with the same selector refuses only once the earlier one is known too."""
        worker, wait = self._worker, self._worker.timeouts.wait(pause=0.005)
        written = cluster_quota({PROBE_KEY: "0"}, selector) | {
            "metadata": {"name": worker.unique()}
        }
        sentinel = worker.client.create(worker.ours(written))
        probe = worker.ours(quota_probe(), namespace)

        def refuses() -> bool:
            return f"{name_of(sentinel)}," in refusal_of(worker.client, probe)

        try:
            if not any(worker.admission.everywhere(refuses) for _ in wait):
                headline = f"a cluster quota that selects {namespace} refuses nothing there"
                raise Disagreement(Category.ADMISSION, f"{headline} ({wait.waited})")
        finally:
            worker.client.delete(sentinel)
