"""The whole default run, and the part of it that matches upstream's `resource_quota.go`."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil

from tests.rigs.runs import finish, start

from .measure import durations, show

MAP = Path(__file__).parents[1] / "docs" / "upstream.md"


def upstream_equivalents() -> list[str]:
    section = MAP.read_text().split("\n## ")[1]
    return sorted(set(re.findall(r"`(test_\w+\.py::\S+)`", section)))


def whole_run() -> tuple[float, float, int]:
    """Seconds, pytest's peak of resident memory in MB, and the number of tests."""
    with TemporaryDirectory() as folder:
        started, process, peak = perf_counter(), start(folder, "-q"), 0
        while process.poll() is None:
            with suppress(TimeoutExpired, psutil.Error):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                process.communicate(timeout=0.2)
        seconds, result = perf_counter() - started, finish(process, folder)
    if result.code:
        sys.exit(result.output)
    return seconds, peak / 1e6, len(result.outcomes)


def main() -> None:
    seconds, megabytes, count = whole_run()
    equivalents = durations(*upstream_equivalents())
    show(
        "the suites",
        [
            (f"the default run, {count} tests, start to exit", f"{seconds:.1f} s", "at most 60 s"),
            ("pytest's memory", f"{megabytes:.0f} MB", "under 250 MB"),
            (
                f"the {len(equivalents)} tests that match resource_quota.go",
                f"{sum(equivalents.values()):.1f} s",
                "at most 5 s",
            ),
        ],
    )
