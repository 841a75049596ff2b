"""What the benchmarks share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from tabulate import tabulate

from pytest_quota.clusters import conda
from pytest_quota.kube.connection import Connection
from tests.rigs.runs import run

SCENARIO = Path(__file__).parent / "scenario"


def durations(
    *arguments: object, connection: Connection | None = None, **environment: str
) -> dict[str, float]:
    """Run tests in a process of their own. Each one's seconds include set-up and tear-down."""
    with TemporaryDirectory() as folder:
        result = run(
            folder, *arguments, "--junitxml=junit.xml", connection=connection, **environment
        )
        if result.code:
            sys.exit(result.output)
        cases = ElementTree.parse(Path(folder, "junit.xml")).iter("testcase")
        return {f"{c.get('classname')}::{c.get('name')}": float(c.attrib["time"]) for c in cases}


def kubectl() -> Path:
    return conda.programs("kubernetes-client", "1.34.3") / "kubectl"


def show(title: str, rows: Sequence[Sequence[str]]) -> None:
    print(tabulate(rows, (title, "measured", "target"), disable_numparse=True), flush=True)
