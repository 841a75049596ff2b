"""Rule 2: a recount shows the objects of each kind as they really were at some moment."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..model.defects import Defect
from ..model.kinds import DEVICE_CLAIM, POD
from ..model.manifest import GroupKind
from ..model.quota import Quota
from ..model.resources import Resources
from ..model.state import NamespaceState
from ..model.usage import kinds_behind
from .figures import Figures
from .judgement import Judgement, Places
from .writes import Write


class Effect(NamedTuple):
    """A change that moved a quota's usage."""

    place: int
    kind: GroupKind
    change: Write
    figures: Figures


class Moments(NamedTuple):
    """Several moments can give the same figures."""

    earliest: Places
    latest: Places


def count_of(quota: Quota, state: NamespaceState) -> Resources:
    kept = state.usages.get(quota.name)
    return kept.used if kept and kept.quota == quota else state.count(quota)


class Counts:
    """Each count of one quota that the objects have had since the controller's cache got here."""

    def __init__(self, so_far: Judgement, quota: Quota, counted: Places) -> None:
        self.quota, self._so_far = quota, so_far
        context = so_far.objects.context
        # Pods and device claims can add to the same key, and then cannot be told apart.
        shared = any(len(kinds_behind(key, context)) > 1 for key in quota.tracked)
        first = min((counted.get(kind, 0) for kind in quota.kinds), default=0)
        first = min(first, so_far.episode.start)
        self.effects = [
            Effect(place, POD if shared and kind == DEVICE_CLAIM else kind, change, figures)
            for place, change in enumerate(so_far.changes[first:], first)
            if (kind := change.ref.group_kind) in quota.kinds
            and (figures := change.effect(quota, context.rules))
        ]

    def moments(self, used: Figures, counted: Places) -> Moments | None:
        """When the objects had this usage, if they have had it since `counted`."""
        found = (self._moments(count - used, counted) for count in self._counts())
        return next(filter(None, found), None)

    def is_mixture(self, used: Figures, counted: Places) -> bool:
        """Whether it is the count without some of the changes since `counted`, in no order."""
        recent = [each.figures for each in self.effects if each.place >= counted.get(each.kind, 0)]
        # Start from the highest count, which lacks every release. From there each part lowers it.
        charges, releases = [f.positive for f in recent], [(-f).positive for f in recent]
        parts, released = Counter([*charges, *releases]), Figures.sum(releases)
        return any((count + released - used).is_sum_of(parts) for count in self._counts())

    def _counts(self) -> Iterator[Figures]:
        so_far = self._so_far
        yield Figures.of(count_of(self.quota, so_far.objects))
        if so_far.objects.terminating:  # no change marks the end of a grace period
            yield Figures.of(count_of(self.quota, so_far.state))
            stuck = so_far.objects.context.rules.with_defects(Defect.STUCK_POD_HOLDS_QUOTA)
            yield Figures.of(count_of(self.quota, so_far.state.under(stuck)))

    def _moments(self, left_out: Figures, counted: Places) -> Moments | None:
        end = len(self._so_far.changes)
        earliest, latest = dict(counted), dict.fromkeys(self.quota.kinds, end)
        for kind, (keys, spans) in self._spans.items():
            least = counted.get(kind, 0)
            fitting = [span for span in spans.get(left_out.only(keys), ()) if span[1] >= least]
            if not fitting:
                return None
            earliest[kind], latest[kind] = max(least, fitting[-1][0]), fitting[0][1]
            left_out -= left_out.only(keys)
        return None if left_out else Moments(earliest, latest)

    @cached_property
    def _spans(self) -> dict[GroupKind, tuple[set[str], dict[Figures, list[tuple[int, int]]]]]:
        """For each kind its keys, and by what a count leaves out, the places where it can end."""
        found = {}
        for kind in {each.kind for each in self.effects}:
            keys: set[str] = set()
            spans: dict[Figures, list[tuple[int, int]]] = {}
            left_out, until = Figures(), len(self._so_far.changes)
            for each in reversed([each for each in self.effects if each.kind == kind]):
                spans.setdefault(left_out, []).append((each.place + 1, until))
                left_out, until = left_out + each.figures, each.place
                keys |= each.figures.keys
            spans.setdefault(left_out, []).append((0, until))
            found[kind] = keys, spans
        return found
