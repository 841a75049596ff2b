"""This checkout beside the last release, on one control plane whose audit log counts requests."""

import json
import re
import subprocess
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree
from zlib import crc32

from pytest_quota.kube.client import Client
from pytest_quota.kube.connection import Connection
from pytest_quota.model.kinds import NAMESPACE
from pytest_quota.model.manifest import dig
from tests.rigs.planes import own_plane
from tests.rigs.runs import run
from tests.rigs.tenancy import eventually

from .measure import SCENARIO
from .one_test import floor

RELEASE = "e3e67f8"
TURNS = 4
ROOT = Path(__file__).parents[1]
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [
        {"level": "None", "userGroups": ["system:serviceaccounts"]},
        {"level": "Metadata"},
    ],
}


class Cost(NamedTuple):
    requests: int
    writes: int
    """Those that the tests asked for, by the steps of their reports."""
    seconds: dict[str, float]
    """Of each test that passed, with its set-up and tear-down."""


class Side(NamedTuple):
    tree: Path
    connection: Connection
    client: Client
    log: Path

    def await_rest(self) -> None:
        """Namespaces that are being deleted would slow whatever is measured next."""

        def is_at_rest() -> bool:
            found = self.client.list(NAMESPACE, metadata=True)
            return not any(dig(each, "metadata", "deletionTimestamp") for each in found)

        eventually(self.client, is_at_rest, seconds=600)

    def cost(self, *arguments: object, **environment: str) -> Cost:
        self.await_rest()
        before = self._requests()
        with TemporaryDirectory() as folder:
            options = (*arguments, "--junitxml=junit.xml")
            environment["PYTHONPATH"] = str(self.tree)
            result = run(folder, *options, connection=self.connection, **environment)
            assert not result.having("failed", "error"), result.output
            cases = ElementTree.parse(Path(folder, "junit.xml")).iter("testcase")
            passed = (each for each in cases if each.find("skipped") is None)
            seconds = {
                f"{each.attrib['classname'].rpartition('.')[2]}::{each.get('name')}": float(
                    each.attrib["time"]
                )
                for each in passed
            }
            return Cost(self._requests() - before, sum(_writes(Path(folder))), seconds)

    def _requests(self) -> int:
        with self.log.open() as lines:
            return sum('"userAgent":"pytest-quota"' in line for line in lines)


def _writes(folder: Path) -> Iterator[int]:
    for result in folder.glob("reports/allure-results/*-result.json"):
        for step in json.loads(result.read_text()).get("steps", ()):
            verb = step["name"].partition(" ")[0]
            if verb == "race":
                yield sum(map(int, re.findall(r"\d+", step["name"])))
            yield verb in ("create", "patch", "delete")


def _in_turns(sides: Sequence[Side]) -> Iterator[tuple[int, Side]]:
    """Each goes first in every other turn, so that the machine's changing speed favours neither."""
    for turn in range(TURNS):
        yield from ((turn, side) for side in sides[:: -1 if turn % 2 else 1])


def _readme_requests(side: Side) -> str:
    few, many = (side.cost(SCENARIO / "of_the_readme.py", REPEATS=n) for n in ("10", "60"))
    return f"{(many.requests - few.requests) / 50:.1f}"


def _one_test(sides: Sequence[Side]) -> Iterator[str]:
    bare, seconds = [], defaultdict(list)
    for _, side in _in_turns(sides):
        side.await_rest()
        bare.append(floor(side.connection))
        seconds[side.tree] += side.cost(SCENARIO / "with_fixture.py", REPEATS="30").seconds.values()
    for one in (median(seconds[side.tree]) for side in sides):
        yield f"{one / median(bare):.1f} ({one * 1000:.0f} ms against {median(bare) * 1000:.0f} ms)"


def _default_runs(sides: Sequence[Side]) -> Iterator[Cost]:
    """In parts, each of which has the files whose names hash alike."""
    parts = defaultdict(list)
    for turn, side in _in_turns(sides):
        suites = side.tree / "suites"
        files = (*suites.rglob("test_*.py"), *suites.rglob("*.quota.yaml"))
        chosen = sorted(each for each in files if crc32(each.name.encode()) % TURNS == turn)
        parts[side.tree].append(side.cost(*chosen))
    for side in sides:
        requests, writes, seconds = zip(*parts[side.tree], strict=True)
        yield Cost(sum(requests), sum(writes), dict(ChainMap(*seconds)))


def _compare(sides: Sequence[Side]) -> None:
    def row(what: str, figures: Iterable[str]) -> None:
        today, then = figures
        print(f"{what}: {today}; at {RELEASE}: {then}", flush=True)

    row("requests of the README's test", map(_readme_requests, sides))
    row("one test, against the same sent bare", _one_test(sides))
    now, then = runs = list(_default_runs(sides))
    shares = (f"{each.writes / each.requests:.0%} of {each.requests:,}" for each in runs)
    row("the tests' own writes, of a default run's requests", shares)
    common = now.seconds.keys() & then.seconds.keys()
    totals = (f"{sum(each.seconds[test] for test in common):.0f} s" for each in runs)
    row(f"time for the {len(common)} tests that both pass", totals)


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        (policy := folder / "policy.json").write_text(json.dumps(POLICY))
        log = folder / "audit.log"
        flags = [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]
        with own_plane(api_server=[*flags, "--audit-log-maxsize=9999"]) as (plane, client):
            _compare([Side(tree, plane.cluster.connection, client, log) for tree in (ROOT, folder)])
