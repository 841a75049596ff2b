"""Everything that one test did and saw. Failure messages and reports are views of this."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import time
from typing import Any, Literal, NamedTuple

from ..errors import Lacking
from ..judge.history import History
from ..model.kinds import SECRET
from ..model.manifest import GroupKind, Manifest, dig, group_kind_of, name_of
from ..model.quota import Status
from ..model.verdict import Admitted, Verdict
from .writes.request import Route

_SERVICE_ACCOUNT = "kubernetes.io/service-account.name"
"""The annotation without which a token's Secret is invalid."""

Statuses = dict[str, Status]
Verb = Literal[
    "create", "patch", "delete", "race", "wait", "rollout", "define", "recount", "hold", "check"
]


@dataclass
class Step:
    """One call of a test. No field ever holds a Secret's values."""

    title: str
    verb: Verb = "check"
    namespace: str = ""
    group_kind: GroupKind | None = None
    name: str = ""
    body: Manifest | None = None
    """What was sent: a manifest, a merge patch (of a rollout too), or a delete's options."""
    subresource: str = ""
    dry_run: bool = False
    via: Route = ""
    user: str = ""
    """Whom the request impersonated."""
    creates: Sequence[Manifest] = ()
    deletes: Sequence[Manifest] = ()
    patches: Sequence[tuple[Manifest, Manifest, str]] = ()
    """Those of a race. Each names its namespace, and a patch its subresource too."""
    seconds: float = 0
    """How long a hold lasts."""
    started: float = field(default_factory=time)
    ended: float = 0
    answer: str = ""
    verdicts: Sequence[Verdict] = ()
    """Those that the model allows a write."""
    stored: Manifest | None = None
    """What the server made of a write that it admitted, if that is not what the model expects."""
    outcome: Mapping[str, int] = field(default_factory=dict)
    """What the model expects: of a race the `fewest` and `most` admitted, of a wait the `pods` and
    how many of them are `ready`, and of a rollout whether it `completes`."""
    expected: Statuses = field(default_factory=dict)
    """What the model expects of each quota that this step waited for.

    The key is a ResourceQuota's name, or a cluster quota's `NAME total` or `NAME in NAMESPACE`.
    """
    latency: float | None = None
    """Seconds from the server's answer until status agreed."""
    notes: list[str] = field(default_factory=list)
    """Help that the harness gave, such as a recount, and why."""
    error: BaseException | None = None

    @property
    def is_write(self) -> bool:
        return self.verb in ("create", "patch", "delete")

    @property
    def sort(self) -> str:
        """Such as `patch Pod/resize`. Rates of forgiveness are taken for each."""
        subject = "/".join(
            filter(None, (self.group_kind and self.group_kind.kind, self.subresource))
        )
        return f"{self.verb} {subject}".strip()

    def expect(self, verdicts: Sequence[Verdict]) -> None:
        self.verdicts = [
            Admitted(without_values(each.manifest))
            if isinstance(each, Admitted) and self.group_kind == SECRET
            else each
            for each in verdicts
        ]


class TimedStatus(NamedTuple):
    at: float
    source: Literal["model", "live"]
    quota: str
    status: Status


@dataclass
class Record:
    steps: list[Step] = field(default_factory=list)
    revisions: list[TimedStatus] = field(default_factory=list)
    recounts: list[float] = field(default_factory=list)
    """When the harness forced one."""
    namespaces: list[Manifest] = field(default_factory=list)
    """As they were stored when the test got them."""
    tolerances: Counter[str] = field(default_factory=Counter)
    """How often each tolerance was needed, by its id."""
    excused: Counter[str] = field(default_factory=Counter)
    """For each sort of step, how many needed an excuse that must stay rare."""
    admission_waits: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """For quotas and for LimitRanges, the seconds until admission had seen each change."""
    histories: list[History] = field(default_factory=list)
    """What the judge was told, for each namespace."""
    stand_ins: set[str] = field(default_factory=set)
    events: list[str] = field(default_factory=list)
    """The namespaces' Kubernetes events, gathered only after a failure."""
    altered: Lacking | None = None
    """What the platform changed in the test's objects, so that its own figures may not apply."""
    has_secret: bool = False
    """Whether the test has sent or been sent a Secret's values, which its failure must not show."""
    secret_texts: set[str] = field(default_factory=set, repr=False)
    """Those values as the test wrote them, since its source may have them too."""
    has_own_client: bool = False
    """Whether the test has `quota_api_client`, whose writes are not among its steps."""
    failed: bool = False
    _latest: dict[tuple[str, str], Status] = field(default_factory=dict)

    @contextmanager
    def step(self, step: Step) -> Iterator[Step]:
        self.steps.append(step)
        try:
            yield step
        except BaseException as error:
            step.error = error
            raise
        finally:
            step.ended = time()

    @property
    def latencies(self) -> list[float]:
        return [step.latency for step in self.steps if step.latency is not None]

    @property
    def delays(self) -> dict[str, list[float]]:
        """The latencies of each sort of step, and the waits for admission."""
        found = {f"admission sees {kind}": each for kind, each in self.admission_waits.items()}
        for step in self.steps:
            if step.latency is not None:
                found.setdefault(step.sort, []).append(step.latency)
        return found

    @property
    def rates(self) -> dict[str, tuple[int, int]]:
        """For each sort of write, how many were `excused`, and of how many."""
        sorts = Counter(step.sort for step in self.steps if step.is_write or step.verb == "race")
        return {sort: (self.excused[sort], count) for sort, count in sorts.items()}

    def story(self) -> str:
        """One line for each action and for each piece of help that it got."""
        lines = []
        for step in self.steps:
            settled = "" if step.latency is None else f"settled in {step.latency * 1000:.0f} ms"
            lines.append("; ".join(filter(None, (step.title, step.answer, settled))))
            lines += (f"    {note}" for note in step.notes)
        return "\n".join([*lines, *(f"event: {event}" for event in self.events)])

    def note_secret(
        self, kind: GroupKind, body: Mapping[str, Any], *, is_edit: bool = False
    ) -> None:
        """The answer to any edit of a Secret has its values, also those that a controller gave."""
        if kind == SECRET and (is_edit or body.get("data") or body.get("stringData")):
            self.has_secret = True
            parts = (body.get("data"), body.get("stringData"))
            values = (each.values() if isinstance(each, dict) else [each] for each in parts if each)
            self.secret_texts.update(str(value) for each in values for value in each)

    def note(self, text: str) -> None:
        if self.steps and text not in self.steps[-1].notes:
            self.steps[-1].notes.append(text)

    def saw(self, source: Literal["model", "live"], statuses: Mapping[str, Status]) -> None:
        if source == "model" and self.steps:
            self.steps[-1].expected.update(statuses)
        for quota, status in statuses.items():
            if self._latest.get((source, quota)) != status:
                self._latest[source, quota] = status
                self.revisions.append(TimedStatus(time(), source, quota, status))


def action(
    verb: Verb,
    subject: Manifest,
    body: Manifest | None = None,
    subresource: str = "",
    dry_run: bool = False,
    via: Route = "",
    user: str = "",
) -> Step:
    group_kind, name = group_kind_of(subject), name_of(subject)
    if body and group_kind == SECRET:
        body = without_values(body)
    words = (
        verb,
        subresource and f"{subresource} of",
        f"{group_kind.kind}/{name}",
        via and f"via {via}",
        user and f"as {user}",
        dry_run and "(dry run)",
    )
    title = " ".join(word for word in words if isinstance(word, str) and word)
    namespace = subject["metadata"].get("namespace") or ""
    return Step(title, verb, namespace, group_kind, name, body, subresource, dry_run, via, user)


def without_values(secret: Manifest) -> Manifest:
    """A Secret, or a patch to one, with its keys alone. An annotation can repeat the values."""
    emptied = {
        key: {k: None if v is None else "" for k, v in values.items()}
        if isinstance(values, dict)
        else {}
        for key, values in secret.items()
        if key in ("data", "stringData")
    }
    metadata = {k: v for k, v in (secret.get("metadata") or {}).items() if k != "annotations"}
    if account := dig(secret, "metadata", "annotations", _SERVICE_ACCOUNT):
        metadata["annotations"] = {_SERVICE_ACCOUNT: account}
    return secret | emptied | {"metadata": metadata}
