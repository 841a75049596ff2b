"""The exceptions. Importing this is free.

`BadInput`, `ClusterError`, `Disagreement`, `KnownDefect`, `NeedsCluster` and `Refused` are public.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from time import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .judge.figures import Difference
    from .model.defects import Defect


class BadInput(Exception):
    """An option or a file that the user has to correct."""


class ClusterError(Exception):
    """We could not find out. This says nothing about the cluster's quota."""


class ClusterLost(ClusterError):
    """No later test could find out either: the server is gone, or it does not let us in."""


class ApiError(ClusterError):
    """The server answered, with an error."""

    def __init__(self, code: int, status: dict[str, Any]) -> None:
        self.code = code
        self.status = status
        self.message: str = status.get("message") or ""
        super().__init__(f"the API server answered {code}: {self.message}")


class Lacking(Exception):
    """The test does not apply, as the cluster lacks a capability or something is in its way."""

    def __init__(self, why: str, capability: str = "") -> None:
        super().__init__(f"the cluster lacks {capability}: {why}" if capability else why)


class NeedsCluster(Exception):
    """A `QuotaModel` was asked what only a cluster can answer."""


class Refused(Exception):
    """The cluster refused a write, exactly as the model predicted."""

    def __init__(self, code: int, message: str, fields: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.fields = fields
        """For a 422, the paths of the invalid fields: sorted, each once."""


class Category(Enum):
    ACCOUNTING = "wrong accounting"
    ADMISSION = "wrong admission"
    SLOW = "slow convergence"


class Disagreement(AssertionError):
    """The cluster differs from the model."""

    def __init__(
        self,
        category: Category,
        *paragraphs: str,
        differences: Sequence[Difference] = (),
        at: float | None = None,
        fatal: bool = False,
    ) -> None:
        super().__init__("\n\n".join(filter(None, paragraphs)))
        self.category = category
        self.differences = tuple(differences)
        """The figures that the message shows, if it is about a quota's status."""
        self.at = at or time()
        """When the cluster showed them, which is before any recount that followed."""
        self.fatal = fatal
        """Quota is plainly dead, so further tests would only repeat this."""


class KnownDefect(Disagreement):
    """It differs in exactly the way that this release is known to.

    The namespace is left settled, so a caller that catches this can go on.
    """

    def __init__(
        self,
        defect: Defect,
        category: Category,
        *paragraphs: str,
        differences: Sequence[Difference] = (),
        at: float | None = None,
        observed: Any = None,
    ) -> None:
        self.defect = defect
        self.observed = observed
        """What the call would have returned."""
        headline = f"{defect.id}: {defect.value.symptom} ({defect.value.link})"
        super().__init__(category, headline, *paragraphs, differences=differences, at=at)
