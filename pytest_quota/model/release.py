"""Kubernetes releases, and ranges of them."""

from __future__ import annotations

import re
from typing import NamedTuple


class Release(NamedTuple):
    major: int
    minor: int

    @staticmethod
    def parse(version: str) -> Release:
        """Accepts `1.34`, `1.34.3` and vendors' forms such as `v1.34.3-gke.1`."""
        match = re.fullmatch(r"v?([0-9]{1,3})\.([0-9]{1,3})(?:[.+-].*)?", version.strip())
        if not match:
            raise ValueError(f"{version!r} is not a Kubernetes version such as 1.34 or 1.34.3")
        return Release(int(match[1]), int(match[2]))

    @property
    def modelled(self) -> Release:
        """The release whose rules the model uses for this one."""
        return min(self, PREVIEWED)

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


OLDEST_RUN = Release(1, 29)
NEWEST_RUN = Release(1, 36)
"""The model was compared with real servers from the oldest to this one."""
NEWEST_KNOWN = Release(1, 37)
"""The rules of the releases after `NEWEST_RUN` were read, and not run."""
PREVIEWED = Release(1, 38)
"""Some of its changes were read in its alphas. The model uses those, and may lack any other."""


class Span(NamedTuple):
    """The minor releases of Kubernetes 1 from `first` to `last`; None leaves that end open."""

    first: int | None = None
    last: int | None = None

    def covers(self, release: Release) -> bool:
        return (self.first or 0) <= release.minor <= (self.last or release.minor)

    def __str__(self) -> str:
        if self.first and self.last:
            return f"1.{self.first} to 1.{self.last}"
        if self.first:
            return f"1.{self.first} and later"
        return f"up to 1.{self.last}" if self.last else "all"
