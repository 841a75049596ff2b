"""This checkout beside the last release, on one control plane whose audit log counts requests."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree

from pytest_quota.kube.client import Client
from pytest_quota.kube.connection import Connection
from pytest_quota.model.kinds import NAMESPACE
from pytest_quota.model.manifest import dig
from tests.rigs.planes import own_plane
from tests.rigs.runs import run
from tests.rigs.tenancy import eventually

from .measure import SCENARIO, show
from .one_test import floor

RELEASE = "e3e67f8"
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


def _figures(side: Side) -> tuple[list[str], dict[str, float]]:
    few, many = (side.cost(SCENARIO / "of_the_readme.py", REPEATS=n) for n in ("10", "110"))
    side.await_rest()
    bare = floor(side.connection)
    one = median(side.cost(SCENARIO / "with_fixture.py").seconds.values())
    figures = [
        f"{(many.requests - few.requests) / 100:.1f}",
        f"{one / bare:.1f} ({one * 1000:.0f} ms against {bare * 1000:.0f} ms)",
    ]
    print(f"{side.tree}: {'; '.join(figures)}", flush=True)  # the rest takes minutes
    whole = side.cost()
    share = f"{whole.writes / whole.requests:.0%} ({whole.writes:,} of {whole.requests:,})"
    print(f"{side.tree}: {share}", flush=True)
    return [*figures, share], whole.seconds


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        (policy := folder / "policy.json").write_text(json.dumps(POLICY))
        log = folder / "audit.log"
        flags = [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]
        with own_plane(api_server=[*flags, "--audit-log-maxsize=9999"]) as (plane, client):
            (now, after), (then, before) = (
                _figures(Side(tree, plane.cluster.connection, client, log))
                for tree in (ROOT, folder)
            )
    common = before.keys() & after.keys()
    old, new = (sum(seconds[test] for test in common) for seconds in (before, after))
    measures = (
        "requests of the README's test",
        "one test, against the same sent bare",
        "the tests' own writes, of a default run's requests",
    )
    rows = [(what, f"{b}; {RELEASE}: {a}") for what, a, b in zip(measures, then, now, strict=True)]
    ratio = f"{new / old:.2f} ({new:.0f} s against {old:.0f} s)"
    rows.append((f"time for the {len(common)} tests that both pass", ratio))
    show("beside the last release", rows)
