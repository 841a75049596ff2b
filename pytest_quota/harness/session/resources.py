"""What the namespaces of one test share."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from threading import RLock

from ...errors import ClusterError, Lacking
from ..record import Record
from .worker import Worker


@dataclass(frozen=True)
class TestResources:
    __test__ = False

    worker: Worker
    stack: ExitStack
    """Unwinds when the test is over."""
    conformance: bool
    """Whether the test has a profile, and so was written for a namespace with nothing in it."""
    record: Record = field(default_factory=Record)
    lock: RLock = field(default_factory=RLock)
    """Each call settles before the next begins, so a test's threads take turns."""
    numbers: Counter[str] = field(default_factory=Counter)
    """How many names each `generateName` has given."""

    @property
    def has_other_clients(self) -> bool:
        """Whether the test may write in ways that bypass the harness, as a user's test can."""
        return self.record.has_own_client or not self.conformance

    def obstacle(self, why: str) -> Exception:
        """Something that is not quota is in the way. That skips a conformance test."""
        return Lacking(why) if self.conformance else ClusterError(why)
