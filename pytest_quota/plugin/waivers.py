"""`--quota-known-defects FILE`: a user's own known defects."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ..model.release import Release, Span
from ..reporting.result import DefectRef
from ..waivers import DefectEntry, pattern_of, read_waiver_file


class Waiver(NamedTuple):
    excuse: DefectRef
    tests: re.Pattern[str]
    symptom: str
    releases: Span

    def covers(self, test: str, release: Release, message: str) -> bool:
        """As with the built-in ones, a failure with any other symptom stays a failure."""
        shown = " ".join(message.split())
        return (
            bool(self.tests.search(test))
            and self.releases.covers(release)
            and self.symptom in shown
        )


def read_waivers(path: Path) -> list[Waiver]:
    return list(map(_waiver, read_waiver_file(path).defects or ()))


def _waiver(entry: DefectEntry) -> Waiver:
    return Waiver(
        DefectRef(entry.id, entry.link, bool(entry.intermittent)),
        pattern_of(entry.tests),
        " ".join(entry.symptom.split()),
        Span(entry.first, entry.last),
    )
