"""What the judge can find: a broken rule, or a named cause for which something is forgiven."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from ..errors import Category
from ..model.defects import Defect
from ..model.manifest import Ref
from .figures import Difference


class Tolerance(Enum):
    """A cause for which a healthy cluster can be wrong for a while."""

    LOST_CHARGE = "a recount whose cache lacked a new object overwrote that object's charge"
    LATE_FIRST_COUNT = "a new quota was counted from a cache that lacked the newest objects"
    FOREIGN_OBJECT = "an object that the test did not create was miscounted"
    REPEATED_WRITE = "a write was sent again, and may have been charged each time"
    CONTROLLER_RACE = "a controller created pods while a recount was under way"
    CONTROLLER_BACK_OFF = "the quota controller lost conflicts to racing creates, and backed off"
    PENDING_RESIZE = "a resize is released only once the node reports other resources"
    NO_ADMISSION = "cluster quota admission is off, so only a recount sees a create"
    STALE_VERDICT = "one of several API servers answered from a cache that was late"
    ADMISSION_CACHE_LAG = "one of several API servers went by figures that another had raised"
    QUOTA_CONFLICT = "admission gave up with 409, because others kept writing a quota's status"
    WATCH_GAP = "a watch could not resume, so some revisions could not be checked"
    CONTROLLER_PAUSE = "the controller manager stood still, and that time was not counted"
    SERVER_RESTART = "the control plane had been away, and the controllers had yet to reconnect"
    SERVER_ERROR = "the API server answered a write with a 5xx, so it was sent again"
    UNANSWERED_WRITE = "a write was throttled or got no answer, so it was sent again"

    @property
    def id(self) -> str:
        return self.name.lower().replace("_", "-")


Cause = Tolerance | Defect
BY_CHANCE = frozenset(
    {
        Tolerance.LOST_CHARGE,
        Tolerance.LATE_FIRST_COUNT,
        Tolerance.FOREIGN_OBJECT,
        Tolerance.STALE_VERDICT,
    }
)
"""Those that one history cannot tell from a fault. Only how often they are needed can."""


class Patience(IntEnum):
    """How long the cluster gets to do better by itself, before an excuse is accepted."""

    NONE = auto()
    BRIEF = auto()
    """The cluster may have been fixed, or a write that we have yet to see may explain it."""
    TIMEOUT = auto()
    """A cluster that is merely slow looks just the same."""


class Excuse(NamedTuple):
    cause: Cause
    patience: Patience = Patience.NONE
    subject: Ref | None = None
    """The object that it befell, if that need not be the one that the test wrote last."""
    verdict: str = ""
    """Expected against live, if it excuses an answer and not a status."""


class Violation(NamedTuple):
    """Something that no rule explains."""

    category: Category
    headline: str
    why: str
    differences: Sequence[Difference] = ()
    at: float | None = None
    final: bool = True
    """Whether it stands once every watch is up to date. If not, a write may still be under way."""


_FREE, _PERCENT = 5, 2


def too_often(tests: Iterable[Mapping[str, Sequence[int]]]) -> dict[str, tuple[int, int]]:
    """The sorts of write for which a run needed `BY_CHANCE` more often than a healthy cluster does.

    Each test gives, for each sort, how many of its writes needed one and how many it made.
    """
    excused, made = Counter[str](), Counter[str]()
    for sort, (some, of) in (each for rates in tests for each in rates.items()):
        excused[sort] += some
        made[sort] += of
    most = {sort: _FREE + count * _PERCENT // 100 for sort, count in made.items()}
    return {
        sort: (excused[sort], made[sort]) for sort in sorted(made) if excused[sort] > most[sort]
    }
