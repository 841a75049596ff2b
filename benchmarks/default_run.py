"""The whole default run, and the part of it that matches upstream's `resource_quota.go`."""

import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import psutil

from pytest_quota.clusters.embedded import API_SERVER, CONTROLLERS, ETCD
from tests.rigs.planes import own_plane
from tests.rigs.runs import finish, start

from .measure import durations, show
from .one_test import floor

PROGRAMS = (API_SERVER, CONTROLLERS, ETCD)
MAP = Path(__file__).parents[1] / "docs" / "upstream.md"


def upstream_equivalents() -> list[str]:
    section = MAP.read_text().split("\n## ")[1]
    return sorted(set(re.findall(r"`(test_\w+\.py::\S+)`", section)))


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of resident memory of the largest pytest process."""
    megabytes_in_all: float
    """The sum of the peaks of all pytest processes."""
    cpu: Counter[str]
    """Seconds, by program."""
    tests: int


def whole_run(*arguments: str) -> Cost:
    peaks, cpu = Counter[int](), {}
    with TemporaryDirectory() as folder:
        started, process = perf_counter(), start(folder, "-q", *arguments)
        while process.poll() is None:
            with suppress(TimeoutExpired, psutil.Error):
                root = psutil.Process(process.pid)
                for each in (root, *root.children(recursive=True)):
                    program = next((p for p in PROGRAMS if each.name() == p), "")
                    if not program and each.name().startswith(("python", "pytest")):
                        program = "pytest"
                        peaks[each.pid] = max(peaks[each.pid], each.memory_info().rss)
                    cpu[program, each.pid] = sum(each.cpu_times()[:2])
                process.communicate(timeout=0.5)
        seconds, result = perf_counter() - started, finish(process, folder)
    if result.code:
        sys.exit(result.output)
    by_program: Counter[str] = Counter()
    for (program, _), used in cpu.items():
        by_program[program or "other programs"] += used
    largest, in_all = max(peaks.values()) / 1e6, peaks.total() / 1e6
    return Cost(seconds, largest, in_all, by_program, len(result.outcomes))


def main() -> None:
    with own_plane() as (plane, _):
        least = floor(plane.cluster.connection)
    default, serial = whole_run(), whole_run("-n", "0")
    equivalents = durations(*upstream_equivalents())

    def in_floors(cost: Cost) -> str:
        return f"{cost.seconds:.0f} s, {cost.seconds / least:,.0f} floors"

    show(
        "the suites",
        [
            ("the floor", f"{least * 1000:.0f} ms"),
            (f"the default run of {default.tests} tests", in_floors(default), "700 floors"),
            *((f"  CPU time of {name}", f"{s:.0f} s") for name, s in default.cpu.most_common()),
            ("  the largest pytest process", f"{default.megabytes:.0f} MB", "under 250 MB"),
            ("  all pytest processes", f"{default.megabytes_in_all:.0f} MB"),
            ("the same run with -n 0", in_floors(serial)),
            ("  pytest's peak memory", f"{serial.megabytes:.0f} MB", "under 250 MB"),
            (
                f"the {len(equivalents)} tests that match resource_quota.go",
                f"{sum(equivalents.values()):.1f} s",
                "at most 5 s",
            ),
        ],
    )
