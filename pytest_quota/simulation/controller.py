"""One controller. It knows nothing of quota: it wants objects, and is told which it got."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..model.kinds import CRON_JOB, DAEMON_SET, DEPLOYMENT, DEPLOYMENT_CONFIG, JOB, STATEFUL_SET
from ..model.manifest import Manifest, Ref, dig
from ..model.rollout import Rollout
from ..model.workloads import ROLLING, completions_of, history_limit
from .parts import DEPLOYER_SLOT, POD_SLOT, Made, Requested, Stored, added, count, trimmed

_KEEP_OLD_PODS_UP = (DEPLOYMENT, DEPLOYMENT_CONFIG)
"""Their old revisions are controllers too, which go on creating pods until scaled down."""


class PodRevision(NamedTuple):
    """One pod template and all that was made for it. To a CronJob, it is one run."""

    pod: Requested | None
    records: tuple[Requested, ...] = ()
    """What must exist before any pod does, such as the ReplicaSet."""
    pod_claims: tuple[Requested, ...] = ()
    """What each pod needs once it exists, such as the claim of an ephemeral volume."""
    started: bool = False
    size: int = 0
    """How many pods it is to have."""
    made: Mapping[Stored, int] = {}

    @property
    def pods(self) -> int:
        return count(self.made, POD_SLOT)

    @property
    def ready(self) -> int:
        if not self.pod_claims:
            return self.pods
        return min(self.pods, *(count(self.made, claim.slot) for claim in self.pod_claims))


class ClaimTemplate(NamedTuple):
    """A StatefulSet's claims outlive their pods, and are found again by name."""

    requested: Requested
    existing: tuple[int, ...] = ()
    """The replicas, counted from 0 and in order, that had theirs already."""

    def missing_below(self, replica: int) -> int:
        return replica - bisect_left(self.existing, replica)

    def served(self, made: int) -> int:
        """How many replicas in a row have their claim, once so many have been made."""
        bounds = range(made + len(self.existing) + 1)
        return bisect_right(bounds, made, key=self.missing_below) - 1


class Want(NamedTuple):
    requested: Requested
    copies: int
    revision: int | None
    """An index into `revisions`. A StatefulSet's claims belong to none."""


class Controller(NamedTuple):
    ref: Ref
    owner: Manifest
    pace: Rollout
    fresh: PodRevision
    """What the owner's template gives, before anything is made."""
    revisions: tuple[PodRevision, ...] = ()
    """Oldest first. The last is the current one."""
    claim_templates: Sequence[ClaimTemplate] = ()
    claims: Mapping[Stored, int] = {}
    turn: int = 0
    """Controllers with lower turns were started earlier."""

    @property
    def replicas(self) -> int:
        return self.pace.replicas

    @property
    def is_paused(self) -> bool:
        return self.ref.group_kind in _KEEP_OLD_PODS_UP and self._spec("paused") is True

    @property
    def rolls(self) -> bool:
        """Whether a change of its template replaces its pods."""
        if self.ref.group_kind in _KEEP_OLD_PODS_UP:
            return not self.is_paused
        return self.ref.group_kind in ROLLING and self._spec("updateStrategy", "type") != "OnDelete"

    @property
    def has_rollout(self) -> bool:
        """That of a DaemonSet cannot be told without the number of its nodes."""
        return self.rolls and bool(self.replicas or self.ref.group_kind != DAEMON_SET)

    @property
    def runs_again(self) -> bool:
        """Whether it has a next rollout or, as a CronJob, a next run."""
        return self.has_rollout or (self.ref.group_kind == CRON_JOB and self.replicas > 0)

    @property
    def runs_to_completion(self) -> bool:
        return self.ref.group_kind in (JOB, CRON_JOB)

    @property
    def old_pods(self) -> int:
        return 0 if self.runs_to_completion else sum(old.pods for old in self.revisions[:-1])

    @property
    def final_size(self) -> int:
        """How many pods the current revision has in the end."""
        if self.runs_to_completion:
            return completions_of(self.owner) if self.replicas else 0
        return self.replicas - self.left_alone

    @property
    def left_alone(self) -> int:
        """How many old pods a partition or the OnDelete strategy keeps."""
        if len(self.revisions) < 2 or self.ref.group_kind in _KEEP_OLD_PODS_UP:
            return 0
        partition = self._spec("updateStrategy", "rollingUpdate", "partition") or 0
        is_partitioned = self.ref.group_kind == STATEFUL_SET
        most = self.replicas if not self.rolls else partition if is_partitioned else 0
        return min(self.old_pods, self.replicas, most)

    @property
    def progress(self) -> Hashable:
        """Equal for two states of one controller that will behave alike."""
        revisions = ((r.started, r.size, frozenset(r.made.items())) for r in self.revisions)
        return tuple(revisions), frozenset(self.claims.items())

    def pods(self) -> Iterator[tuple[Stored, int]]:
        return (each for each in self.holdings() if each[0].slot == POD_SLOT)

    def holdings(self) -> Iterator[tuple[Stored, int]]:
        yield from self.claims.items()
        for revision in self.revisions:
            yield from revision.made.items()

    def rolled(self) -> Controller:
        """After any change of its template. A CronJob is due."""
        return self._replace(revisions=(*self.revisions, self.fresh))

    def scaled(self, pace: Rollout) -> Controller:
        """A Deployment scales its one active ReplicaSet first, even if that is the old one."""
        active = [index for index, each in enumerate(self.revisions) if each.size]
        if self.is_paused and not active and self.revisions:
            active = [len(self.revisions) - 1]
        if self.ref.group_kind != DEPLOYMENT or len(active) != 1 or pace.replicas == self.replicas:
            return self._replace(pace=pace)
        resized = self.revisions[active[0]]._replace(size=pace.replicas)
        return self._with(active[0], resized)._replace(pace=pace)

    def wants(self) -> list[Want]:
        """What it is trying to create now."""
        if not self.revisions:
            return []
        last, current = len(self.revisions) - 1, self.revisions[-1]
        wants = self._records()
        allowed = current.size
        if self.claim_templates and current.started:
            pods = self.old_pods + current.pods
            # Claims are made just before their pod, and whether or not that is then refused. In
            # parallel, pods start in batches of 1, 2, 4... and a batch is always finished.
            in_parallel = self._spec("podManagementPolicy") == "Parallel"
            reach = 2 ** (pods + 1).bit_length() - 1 if in_parallel else pods + 1
            wants += self._claims(min(reach, self.replicas))
            served = (t.served(count(self.claims, t.requested.slot)) for t in self.claim_templates)
            allowed = min(allowed, min(served) - self.old_pods)
        for index, revision in enumerate(self.revisions):
            if revision.size:
                size = allowed if index == last else revision.size
                wants += _pods(revision, index, size, min(size, revision.pods))
        return wants

    def outstanding(self) -> list[Want]:
        """All that it must still create to reach its goal."""
        if self.is_paused or not self.revisions:
            return self.wants()
        size = self.final_size
        pods = _pods(self.revisions[-1], len(self.revisions) - 1, size, size)
        return self._records() + self._claims(self.replicas) + pods

    def given(self, want: Want, stored: Stored, copies: int) -> Controller:
        if want.revision is None:
            return self._replace(claims=added(self.claims, stored, copies))
        revision = self.revisions[want.revision]
        made = added(revision.made, stored, copies)
        size = max(revision.size, count(made, POD_SLOT) if stored.slot == POD_SLOT else 0)
        return self._with(want.revision, revision._replace(made=made, size=size))

    def resized(self, shrink: bool = True) -> Controller:
        """With each revision's size as the strategy has it now, or before any old pod goes."""
        if self.is_paused or not self.revisions:
            return self
        *old, new = self.revisions
        if not new.started and not self._records():
            new = new._replace(started=True)
        if self.runs_to_completion:
            finished = sum(n for stored, n in new.made.items() if stored.has_finished)
            size = max(new.pods, min(self.final_size, finished + self.replicas))
        elif old:
            old, size = self._rolling(old, new, shrink)
        else:
            size = self.replicas
        return self._replace(revisions=(*old, new._replace(size=size if new.started else 0)))

    def synced(self) -> Controller:
        """After all that needs no quota: pods become ready or finish, and the surplus goes."""
        if self.runs_to_completion:
            synced = self._replace(revisions=tuple(map(_after_its_pods, self.revisions))).resized()
        else:
            synced = self.resized()
            synced = synced._replace(revisions=tuple(map(_cut_to_size, synced.revisions)))
        if not synced.revisions or synced.outstanding():
            return synced
        *old, new = synced.revisions
        new = new._replace(made=_after_its_deployer(new.made))
        if self.ref.group_kind == CRON_JOB:
            runs = (*old, new)
            return synced._replace(revisions=runs[max(0, len(runs) - history_limit(self.owner)) :])
        if old:
            idle = [index for index, each in enumerate(old) if not (each.size or each.pods)]
            gone = set(idle[: max(0, len(idle) - history_limit(self.owner))])
            old = [each for index, each in enumerate(old) if index not in gone]
        return synced._replace(revisions=(*old, new))

    def _rolling(
        self, old: list[PodRevision], new: PodRevision, shrink: bool
    ) -> tuple[list[PodRevision], int]:
        """The old revisions and the size of the new one: at most so many over, and so many down."""
        replicas, surge, unavailable, surges_first = self.pace
        if self.ref.group_kind not in _KEEP_OLD_PODS_UP:
            old = [each._replace(size=min(each.size, each.pods)) for each in old]
        if not new.started:
            recreates = shrink and self._spec("strategy", "type") == "Recreate"
            return [each._replace(size=0) for each in old] if recreates else old, 0
        kept = total = sum(each.size for each in old)
        goal = self.final_size
        size = min(goal, max(new.size, replicas + surge - total))
        ready = min(size, new.ready)
        if shrink and not (surges_first and ready < size):
            kept = min(total, max(replicas - goal, replicas - unavailable - ready))
        newest_first = self.ref.group_kind == STATEFUL_SET  # which has the highest ordinals
        old = _shrunk(old, total - kept, newest_first)
        return old, min(goal, max(size, replicas + surge - kept))

    def _records(self) -> list[Want]:
        current, last = self.revisions[-1], len(self.revisions) - 1
        if current.started or self.is_paused:
            return []
        return [Want(r, 1, last) for r in current.records if not count(current.made, r.slot)]

    def _claims(self, replicas: int) -> list[Want]:
        return [
            Want(template.requested, missing, None)
            for template in self.claim_templates
            if (missing := template.missing_below(replicas)) > 0
            if (missing := missing - count(self.claims, template.requested.slot)) > 0
        ]

    def _with(self, index: int, revision: PodRevision) -> Controller:
        revisions = (*self.revisions[:index], revision, *self.revisions[index + 1 :])
        return self._replace(revisions=revisions)

    def _spec(self, *path: str) -> Any:
        return dig(self.owner, "spec", *path)


def _pods(revision: PodRevision, index: int, pods: int, with_claims: int) -> list[Want]:
    if revision.pod is None:
        return []
    targets = [(revision.pod, pods), *((claim, with_claims) for claim in revision.pod_claims)]
    return [
        Want(requested, missing, index)
        for requested, target in targets
        if (missing := target - count(revision.made, requested.slot)) > 0
    ]


def _shrunk(old: list[PodRevision], by: int, newest_first: bool) -> list[PodRevision]:
    """Pods that are not ready go first."""
    sizes = [each.size for each in old]
    order = range(len(old))[:: -1 if newest_first else 1]
    for floors in ([each.ready for each in old], [0] * len(old)):
        for index in order:
            cut = min(by, max(0, sizes[index] - floors[index]))
            sizes[index] -= cut
            by -= cut
    return [r if r.size == n else r._replace(size=n) for r, n in zip(old, sizes, strict=True)]


def _cut_to_size(revision: PodRevision) -> PodRevision:
    made = trimmed(revision.made, POD_SLOT, revision.size)
    if made is revision.made:
        return revision
    for claim in revision.pod_claims:
        made = trimmed(made, claim.slot, revision.size)
    return revision._replace(made=made)


def _after_its_deployer(made: Made) -> Made:
    """The finished pod stays as an object for as long as its ReplicationController does."""
    return {each.finished if each.slot == DEPLOYER_SLOT else each: n for each, n in made.items()}


def _after_its_pods(run: PodRevision) -> PodRevision:
    """A pod that has its claims finishes. It stays as an object, and so do they."""
    made: Made = {}
    finishing = run.ready
    for stored, copies in run.made.items():
        finished = min(copies, finishing) if stored.slot == POD_SLOT else 0
        finishing -= finished
        made = added(added(made, stored.finished, finished), stored, copies - finished)
    return run._replace(made=made)
