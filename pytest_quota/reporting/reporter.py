"""The pytest plugin that gathers results and writes the reports."""

from collections.abc import Sequence

import pytest

from ..harness.target import Target
from ..settings import Settings


class Reporter:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings

    def begin(self, tests: Sequence[tuple[str, str | None, bool, bool]]) -> None:
        """Before any cluster starts; not called in xdist workers."""

    def name_target(self, target: Target) -> None:
        """Once the cluster is up; not called in xdist workers."""
