"""The events of a namespace's history. Each has its time, in seconds by the cluster's clock."""

from typing import Literal, NamedTuple

from ..model.context import Context
from ..model.kinds import CLUSTER_QUOTA
from ..model.manifest import Manifest, Ref, group_kind_of
from ..model.quota import Status
from ..model.request import Create, Update
from ..model.resources import Resources
from .answers import Answer

Writer = Literal["admission", "controller", "unknown", "client"]
"""Unknown becomes `client` in a test with a client of its own, which may write any status."""


class Attempt(NamedTuple):
    """One send of a create or an update. A repeat is another attempt."""

    at: float
    answered: float
    request: Create | Update
    old: Manifest | None
    """What had the object's name when the request was sent."""
    answer: Answer | None
    """None if the answer was lost."""
    racing: bool = False
    """Whether the test sent other writes at the same time."""


class Change(NamedTuple):
    """An object as it was stored, whoever wrote it. The changes of one kind come in order."""

    at: float
    ref: Ref
    stored: Manifest | None


class Revision(NamedTuple):
    """A ResourceQuota, or this namespace's entry in a cluster quota, as a watch showed it."""

    at: float
    name: str
    quota: Manifest | None
    """The kind, name and spec. None once the quota or the entry has gone."""
    status: Status
    writer: Writer = "unknown"
    elsewhere: Resources = {}  # noqa: RUF012  # a field, and never changed
    """What a cluster quota's other namespaces use."""

    @property
    def is_shared(self) -> bool:
        """Whether it is a cluster quota's."""
        return bool(self.quota and group_kind_of(self.quota) == CLUSTER_QUOTA)


class FailedCreate(NamedTuple):
    """A Kubernetes event says that quota has refused a controller. Its attempts do not show."""

    at: float


class Bookmark(NamedTuple):
    """Every revision that was written before this time is in the history."""

    at: float


class Gap(NamedTuple):
    """A watch could not resume, so some changes or revisions may be missing."""

    at: float


class Restart(NamedTuple):
    """The API server had been away until this time, or the controllers may have lost theirs."""

    at: float


class Settled(NamedTuple):
    """The harness has accepted the history so far, and the test goes on."""

    at: float


Event = Attempt | Change | Revision | FailedCreate | Bookmark | Gap | Restart | Settled


class Servers(NamedTuple):
    """What is known of the cluster's API servers."""

    alone: bool = False
    """Whether there is certainly just one. Of a cluster that we did not start, we never know."""
    enforce_cluster_quotas: bool = True


class History(NamedTuple):
    namespace: str
    context: Context
    servers: Servers
    events: list[Event]
