"""`summary.json`. These classes are its format: a new field needs a default, and none may go."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from ..errors import BadInput
from ..text import printable

VERSION = 1
Outcome = Literal["passed", "failed", "error", "skipped", "known defect"]
Conformance = Literal["conformant", "conformant with known defects", "partial", "failed"]
Conclusion = Conformance | Literal["passed", "interrupted", "could not find out", "no test ran"]
BugState = Literal["present", "absent", "not testable"]
STATES = {"present": "present", "absent": "absent", "not testable": "not testable here"}
_LACKS_OWN_PLANE = "the cluster lacks private-control-plane:"
_CLUSTERS = {"embedded": "the embedded control plane", "context": "context"}


@dataclass(frozen=True)
class Latency:
    """Seconds from the server's answer to an action until status agreed."""

    count: int
    median: float
    p95: float
    worst: float

    @staticmethod
    def of(seconds: Sequence[float]) -> Latency | None:
        """By nearest rank, so that one outlier never moves the median of two."""
        if not (ranked := sorted(seconds)):
            return None
        figures = (ranked[ceil(len(ranked) * share / 100) - 1] for share in (50, 95, 100))
        return Latency(len(ranked), *(round(figure, 4) for figure in figures))

    @staticmethod
    def by_sort(tests: Sequence[Mapping[str, Sequence[float]]]) -> dict[str, Latency]:
        sorts = sorted({sort for test in tests for sort in test})
        found = {sort: Latency.of([s for t in tests for s in t.get(sort, ())]) for sort in sorts}
        return {sort: latency for sort, latency in found.items() if latency}


@dataclass(frozen=True)
class ClusterSummary:
    """The cluster that was tested."""

    cluster: str
    context: str
    kubernetes: str
    openshift: str
    capabilities: tuple[str, ...]
    lacks: tuple[str, ...]
    stand_ins: tuple[str, ...]

    def __str__(self) -> str:
        openshift = self.openshift and f"OpenShift {self.openshift}, "
        return f"{openshift}Kubernetes {self.kubernetes}"

    @property
    def place(self) -> str:
        return f"{_CLUSTERS.get(self.cluster, self.cluster)} {self.context}".strip()


@dataclass(frozen=True)
class DefectRef:
    """A known defect, built in or a user's own."""

    id: str
    link: str
    intermittent: bool


@dataclass(frozen=True)
class ResultSummary:
    """One test."""

    outcome: Outcome | Literal["not run"]
    profile: str | None = None
    slow: bool = False
    reason: str = ""
    category: str = ""
    defect: DefectRef | None = None
    stand_ins: tuple[str, ...] = ()
    latency: Latency | None = None
    tolerances: dict[str, int] = field(default_factory=dict)
    reruns: int = 0
    """Attempts that failed before the one that counts."""
    applies: bool = True
    """False if it was skipped for a feature that the cluster's release does not have by default,
    or because it tests the programs of the embedded control plane and no given cluster."""

    @property
    def is_for_embedded_only(self) -> bool:
        return self.outcome == "skipped" and self.reason.startswith(_LACKS_OWN_PLANE)

    @property
    def shown_defect(self) -> DefectRef | None:
        """Whether or not --quota-strict made it a failure."""
        return None if self.outcome == "error" else self.defect

    @property
    def tested_stand_ins(self) -> list[str]:
        """Those that replace the thing under test, which the node does not."""
        return sorted(set(self.stand_ins) - {"node"})

    @property
    def ran(self) -> bool:
        return self.outcome not in ("skipped", "not run")


@dataclass(frozen=True)
class ProfileSummary:
    verdict: Conformance
    reasons: tuple[str, ...]
    """Why it is failed or partial."""
    known_defects: tuple[str, ...]
    stand_ins: tuple[str, ...]
    unselected: int = 0

    @property
    def conforms(self) -> bool:
        return self.verdict not in ("partial", "failed")


@dataclass(frozen=True)
class BugSummary:
    state: BugState
    title: str
    link: str
    reason: str
    stand_ins: tuple[str, ...]
    """Those that gave the answer in place of the cluster."""
    tests: tuple[str, ...]
    """Those that the answer rests on."""
    asked: bool
    """Whether `--quota-bug` named it."""


@dataclass(frozen=True)
class RunVerdict:
    conclusion: Conclusion
    reason: str

    def __str__(self) -> str:
        return f"{self.conclusion} ({self.reason})"


@dataclass(frozen=True)
class BaselineSummary:
    """The earlier run that this one was compared with."""

    path: str
    started: datetime
    target: ClusterSummary | None
    uncovered: int
    """Tests that ran now and not then, so that only a failure of theirs would be noticed."""


@dataclass(frozen=True)
class BaselineChange:
    """How a test differs from the baseline."""

    test: str
    change: str
    regression: bool
    detail: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    version: int = VERSION
    tool: str
    started: datetime
    finished: datetime
    verdict: RunVerdict | None = None
    """None in a file of the first release."""
    headline: str = ""
    exit_code: int
    allure_results: str
    """That folder, relative to this file's."""
    target: ClusterSummary | None
    latency: Latency | None
    delays: dict[str, Latency] = field(default_factory=dict)
    """The same for each sort of action, and how long admission took to see a change."""
    tolerances: dict[str, int] = field(default_factory=dict)
    too_often: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The sorts of write that needed a tolerance too often: how many did, and of how many."""
    absent_defects: tuple[str, ...] = ()
    """The known defects that no longer show, on a release newer than any that was run."""
    bugs: dict[str, BugSummary] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    profiles: dict[str, ProfileSummary]
    baseline: BaselineSummary | None = None
    changes: tuple[BaselineChange, ...] | None
    """None without a baseline."""
    unselected: int = 0
    """How many tests use a cluster and are not in `tests`."""
    tests: dict[str, ResultSummary]

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(test.outcome for test in self.tests.values())

    @property
    def regressions(self) -> list[BaselineChange]:
        return [change for change in self.changes or () if change.regression]

    @property
    def profiles_in_play(self) -> dict[str, ProfileSummary]:
        """Those that were required, or that had a test selected."""
        names = {*self.required, *(test.profile for test in self.tests.values())}
        return {name: profile for name, profile in self.profiles.items() if name in names}

    def as_json(self) -> str:
        content = TypeAdapter(Summary).dump_python(self)  # of a `Result`, only the fields above
        return json.dumps(content, indent=2, default=datetime.isoformat) + "\n"

    @staticmethod
    def read(path: Path) -> Summary:
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{path} is not valid JSON: {error}") from None
        match content:
            case {"version": int(version)} if version > VERSION:
                raise BadInput(f"{path}: version {version} needs a newer pytest-quota")
            case {"version": 1}:
                try:
                    return TypeAdapter(Summary).validate_python(content)
                except ValidationError as error:
                    first = error.errors()[0]
                    where = printable(" > ".join(map(str, first["loc"][:3])))
                    raise BadInput(f"{path} is damaged at {where}: {first['msg']}") from None
        raise BadInput(f"{path} is not a summary.json of pytest-quota: it has no version {VERSION}")
