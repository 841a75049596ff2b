"""Attempts and changes, with what they cost. Each is priced once, and then read by every rule."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from ..errors import ApiError
from ..labels import WORKLOAD
from ..model.admission import quotas_apply
from ..model.context import Context
from ..model.devices import is_generated
from ..model.kinds import POD, VOLUME_CLAIM
from ..model.manifest import Manifest, Ref, dig, merged, ref_of
from ..model.quota import Quota
from ..model.request import Create, Update
from ..model.resources import Resources
from ..model.rules import Rules
from ..model.state import NamespaceState
from ..model.step import step
from ..model.usage import usage
from ..model.verdict import Admitted
from .answers import is_quota_conflict, is_verdict
from .figures import Figures
from .history import Attempt


class Priced(NamedTuple):
    manifest: Manifest
    usage: Resources

    @staticmethod
    def of(manifest: Manifest | None, context: Context) -> Priced | None:
        return Priced(manifest, usage(manifest, context)) if manifest else None


class Author(Enum):
    TEST = auto()
    WORKLOAD = auto()
    """The controller of a workload that the test created."""
    OTHER = auto()

    @staticmethod
    def of_unsent(ref: Ref, stored: Manifest | None) -> Author:
        labelled = dig(stored, "metadata", "labels", WORKLOAD)
        is_replica = labelled and ref.group_kind in (POD, VOLUME_CLAIM)
        return Author.WORKLOAD if is_replica else Author.OTHER


class Fate(Enum):
    STORED = auto()
    UNCHECKED = auto()
    """Stored by a route that admission need not charge, and never limits, such as `status`."""
    DRY_RUN = auto()
    REFUSED = auto()
    CONFLICT = auto()
    FAILED = auto()
    """It may have passed admission, and was not stored."""
    LOST = auto()
    """Nobody knows. A controller's attempts count as lost, since only its successes show."""


class Write(NamedTuple):
    ref: Ref
    old: Priced | None
    new: Priced | None
    author: Author
    fate: Fate
    answered: float
    sent: float = -inf
    attempt: Attempt | None = None

    @property
    def racing(self) -> bool:
        return self.attempt.racing if self.attempt else self.author is Author.WORKLOAD

    @property
    def subresource(self) -> str:
        """Of a change, the one that it must have come by."""
        if self.attempt:
            request = self.attempt.request
            return request.subresource if isinstance(request, Update) else ""
        if not (self.old and self.new):
            return ""
        old, new = self.old.manifest, self.new.manifest

        def changes(*path: str) -> bool:
            return bool(dig(old, *path) != dig(new, *path))

        parts = ("containers", "initContainers", "resources")
        if self.ref.group_kind == POD and any(changes("spec", part) for part in parts):
            return "resize"
        return "status" if changes("status") and not changes("spec") else ""

    def effect(self, quota: Quota, rules: Rules) -> Figures:
        """What it does to a quota's usage if it is stored. Admission charges the positive part."""
        if self.ref.group_kind not in quota.kinds:
            return Figures()
        old, new = (
            Figures.of(quota.share(each.usage) if each and quota.selects(each[0], rules) else {})
            for each in (self.old, self.new)
        )
        return new - old if old else new


def writes_of(attempt: Attempt, state: NamespaceState) -> list[Write]:
    """One for each object that admission may have seen: where defaults are arbitrary, several."""
    request, answer, context = attempt.request, attempt.answer, state.context
    old = attempt.old if isinstance(request, Update) else None
    if isinstance(answer, dict):
        seen = [answer]
        if is_generated(answer):  # it is spared what its pod is charged
            context = state.put(answer).context
    else:
        seen = _as_admission_saw(attempt, state)
    ref, fate = ref_of(request.manifest), _fate(attempt, context.rules)
    times = (attempt.answered, attempt.at)
    before = Priced.of(old, context)
    return [
        Write(ref, before, Priced.of(new, context), Author.TEST, fate, *times, attempt)
        for new in seen
    ]


def _as_admission_saw(attempt: Attempt, state: NamespaceState) -> list[Manifest]:
    request = replace(attempt.request, dry_run=True)
    if isinstance(request, Create):  # storage refuses a duplicate only after admission
        request = replace(request, manifest=merged(request.manifest, {"metadata": {"name": None}}))
    elif attempt.old:
        state = state.put(attempt.old)
    verdicts = (verdict for verdict, _ in step(state.without_quotas(), request))
    return [verdict.manifest for verdict in verdicts if isinstance(verdict, Admitted)]


def _fate(attempt: Attempt, rules: Rules) -> Fate:
    request, answer = attempt.request, attempt.answer
    if request.dry_run:
        return Fate.DRY_RUN
    if answer is None:
        return Fate.LOST
    if not isinstance(answer, ApiError):
        checked = isinstance(request, Create) or quotas_apply(
            attempt.old, answer, request.subresource, rules
        )
        return Fate.STORED if checked else Fate.UNCHECKED
    if is_quota_conflict(answer):
        return Fate.CONFLICT
    return Fate.REFUSED if is_verdict(answer) and answer.code != 409 else Fate.FAILED
