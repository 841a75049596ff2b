"""What being installed costs an unrelated pytest run."""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from .measure import show

PAIRS = 21


def seconds(folder: str, *arguments: str) -> float:
    started = perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return perf_counter() - started


def main() -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "test_unrelated.py").write_text("def test_sum(): assert 1 + 1 == 2")
        added = median(seconds(folder) - seconds(folder, "-p", "no:quota") for _ in range(PAIRS))
    show("an unrelated run", [("added by the plugin", f"{added * 1000:.0f} ms", "at most 30 ms")])
