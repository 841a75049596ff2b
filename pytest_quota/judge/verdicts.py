"""Rule 4: each answer is the model's, at the figures of one revision.

Rules 1 and 3 already hold a stored write to its limits. A refusal or a dry run leaves no charge,
so it may go by any revision since the last that admission is known to have seen. A refusal quotes
its figures, which may include the earlier writes of its batch.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..errors import ApiError, Category
from ..model.defects import Defect
from ..model.manifest import name_of, ref_of
from ..model.quantity import ZERO
from ..model.quota import QuotaUsage
from ..model.resources import Resources, total
from ..model.state import NamespaceState
from .answers import Answer, contrast, is_quota_conflict, is_verdict, quoted_usage
from .causes import Excuse, Tolerance, Violation
from .figures import Figures
from .judgement import Answered, Judgement
from .review import AdmissionReview
from .revisions import Revisions, Shown
from .writes import Fate, Write

View = tuple[AdmissionReview, NamespaceState]
"""A request, and a state to which admission may have put it."""


def judge_answer(
    so_far: Judgement, quotas: Sequence[Revisions], answered: Answered, may_be_late: bool
) -> Excuse | Violation | None:
    attempt, answer = answered.attempt, answered.attempt.answer
    if answer is None:
        return None
    if isinstance(answer, ApiError) and not is_verdict(answer):
        if not is_quota_conflict(answer):
            return None  # it says nothing about quota
        if so_far.is_contended:
            return Excuse(Tolerance.QUOTA_CONFLICT)
    views = _Views(so_far, quotas, answered, answer)
    if any(review.explains(answer, state) for review, state in views.current()):
        return None
    review, state = views.at_rest(answered.state)
    kind, name = state.context.kinds.of(attempt.request.manifest), name_of(attempt.request.manifest)
    text = contrast(answer, review.verdicts(state), kind, name)
    for review, state in views.current():
        if defect := review.known_defect(answer, state):
            return Excuse(defect, verdict=text)
    for cause, late in views.excusable(may_be_late):
        if any(review.explains(answer, state) for review, state in late):
            return Excuse(cause, verdict=text)
    whose = f"{'the racing ' * attempt.racing}{kind.name}/{name}"
    headline = f"the verdict on {whose} differs from the model"
    return Violation(Category.ADMISSION, headline, text, at=attempt.answered)


class _Views:
    def __init__(
        self, so_far: Judgement, quotas: Sequence[Revisions], answered: Answered, answer: Answer
    ) -> None:
        self._so_far, self._answered, self._attempt = so_far, answered, answered.attempt
        self._quoted = quoted_usage(answer.message) if isinstance(answer, ApiError) else None
        self._is_stored = not (isinstance(answer, ApiError) or self._attempt.request.dry_run)
        self._old = self._attempt.old
        if isinstance(answer, ApiError) and answer.code == 409 and not self._old:
            ref = ref_of(self._attempt.request.manifest)  # a racing create may have been first
            made = (each.new for each in so_far.changes if each.ref == ref and each.new)
            self._old = next((each.manifest for each in made), None)
        enforced = so_far.servers.enforce_cluster_quotas
        self._quotas = [
            each for each in quotas if enforced or not each.shown[-1].revision.is_shared
        ]

    def at_rest(self, state: NamespaceState) -> View:
        """With the model's own usage. That of a cluster quota needs the other namespaces too."""
        shared = (each.shown[0] for each in self._quotas if each.shown[0].revision.is_shared)
        return AdmissionReview(self._attempt.request, self._old, [*map(_usage, shared)]), state

    def current(self) -> Iterator[View]:
        if self._is_stored or not self._attempt.racing:
            yield self.at_rest(self._answered.state)
        for state in (self._answered.state, self._so_far.state):  # others may have written too
            yield from self._at_revisions(state, recent=True)

    def excusable(self, may_be_late: bool) -> Iterator[tuple[Tolerance | Defect, Iterator[View]]]:
        state, writes = self._answered.state, self._answered.writes
        if writes and any(each.charges.may_be_overwritten(writes[0]) for each in self._quotas):
            yield Defect.REFUSAL_OVERWRITTEN, iter([self._view(state.without_quotas(), [])])
        if may_be_late:
            yield Tolerance.ADMISSION_CACHE_LAG, self._at_revisions(state, recent=False)
            yield Tolerance.STALE_VERDICT, map(self.at_rest, reversed(self._so_far.earlier))

    def _at_revisions(self, state: NamespaceState, *, recent: bool) -> Iterator[View]:
        """Each quota is read by itself. Only the one that a refusal names can have been full."""
        usable = [(each, self._usable(each, recent=recent)) for each in self._quotas]
        roomiest = [self._roomiest(shown) for _, shown in usable]
        if not self._quoted:
            yield self._view(state, [(each, _usage(each)) for each in roomiest])
            return
        name, quoted = self._quoted
        others = [(each, _usage(each)) for each in roomiest if each.quota.name != name]
        for revisions, shown in usable:
            for each in reversed(shown) if revisions.quota.name == name else ():
                quota, used = _usage(each)
                batch = Figures.of(quoted) - Figures.of(used).only(quoted)
                if quoted.keys() <= used.keys() and self._is_batch(revisions, batch, quoted):
                    yield self._view(state, [*others, (each, QuotaUsage(quota, used | quoted))])

    def _usable(self, revisions: Revisions, *, recent: bool) -> list[Shown]:
        """It cannot have seen the charges of later writes, and has seen those of earlier ones."""
        charges, writes = revisions.charges, self._answered.writes
        rules, quota = self._so_far.objects.context.rules, revisions.shown[-1].quota
        own = (
            each.effect(quota, rules).positive for each in writes if each.fate is not Fate.DRY_RUN
        )
        most = charges.sent_before(self._attempt.answered) - Figures.sum(own).size
        is_bound = recent and not (self._is_stored or any(charges.missing))
        least = charges.stored_before(self._attempt.at) if is_bound else 0
        shown = revisions.shown
        return [each for each in shown if least <= each.charged <= most] or shown

    def _roomiest(self, shown: list[Shown]) -> Shown:
        rules, writes = self._so_far.objects.context.rules, self._answered.writes

        def fits(each: Shown, write: Write) -> bool:
            (quota, used), cost = _usage(each), write.effect(each.quota, rules).positive
            return (Figures.of(used) + cost).only(cost.keys) <= Figures.of(quota.hard)

        fitting = (each for each in shown if any(fits(each, write) for write in writes))
        return next(fitting, shown[-1])

    def _is_batch(self, revisions: Revisions, batch: Figures, keys: Resources) -> bool:
        """Whether overlapping writes that got past this quota add up to it."""
        if batch != batch.positive or not batch:
            return not batch
        attempt, costs = self._attempt, Counter[Figures]()
        for write, figures, _ in revisions.charges.costs:
            overlaps = write.sent < attempt.answered and write.answered > attempt.at
            # A write that passes at first can be refused when a conflict has it judged again.
            passed = write.fate is not Fate.REFUSED or (
                self._so_far.is_contended and _quotes_a_revision(write, revisions)
            )
            costs[figures.only(keys)] += overlaps and passed and write.attempt is not attempt
        return batch.is_sum_of(costs)

    def _view(self, state: NamespaceState, usages: list[tuple[Shown, QuotaUsage]]) -> View:
        own = {usage.quota.name: usage for shown, usage in usages if not shown.revision.is_shared}
        shared = [usage for shown, usage in usages if shown.revision.is_shared]
        review = AdmissionReview(self._attempt.request, self._old, shared)
        before = review.before(state)
        return review, replace(before, usages={**before.usages, **own})


def _quotes_a_revision(write: Write, revisions: Revisions) -> bool:
    """Or else refusals could vouch for each other."""
    if not (write.attempt and (found := quoted_usage(str(write.attempt.answer)))):
        return False
    name, quoted = found
    return name != revisions.quota.name or any(
        quoted.items() <= _usage(each).used.items() for each in revisions.shown
    )


def _usage(shown: Shown) -> QuotaUsage:
    revision, quota, _ = shown
    used = total(revision.status.used, revision.elsewhere)
    return QuotaUsage(quota, {key: used.get(key, ZERO) for key in quota.tracked})
