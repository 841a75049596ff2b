"""A test that has handled a Secret's value can fail in any way, and no output has any of it."""

import json
import re
from base64 import b64encode
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rigs.runs import run

# Every value is these words among other characters, so that any piece of it gives itself away.
WORD = "qzxjkvwqzx"
BETWEEN = ("\n", "\r\n", " ", "'", '"', "\\", "\t", "\x00", "\x1b", "é", "<", "&", "%s", "=")

FAILING = """
import json, logging, os
from base64 import b64encode
from pathlib import Path

import allure, pytest
from kubernetes.client import CoreV1Api
from pytest_quota.errors import ClusterError
from pytest_quota.manifests import *

VALUES = [bytes.fromhex(each) for each in json.loads(Path(os.environ["VALUES"]).read_text())]

class Own(Exception):
    def __init__(self, value, other):
        self.value = value
    def __str__(self):
        return repr(self.value)

def contains(ns, value, sent): assert "nothing" in value
def diffs(ns, value, sent): assert value == "other"
def compares_objects(ns, value, sent): assert ns.create(sent) == sent
def lists(ns, value, sent): assert [value] == []
def explains(ns, value, sent): assert False, value
def looks_up(ns, value, sent): {}[value]
def fails(ns, value, sent): pytest.fail(value)
def skips(ns, value, sent): pytest.skip(value)
def expects_to_fail(ns, value, sent): pytest.xfail(value)
def raises_its_own(ns, value, sent): raise Own(value, 1)
def raises_ours(ns, value, sent): raise ClusterError(value)
def groups(ns, value, sent): raise ExceptionGroup(value, [ValueError(value)])
def sends_bytes(ns, value, sent): ns.create(sent | {"data": {"key": value.encode()}})
def sends_no_base64(ns, value, sent): ns.create(sent | {"data": {"key": "!" + value}})

def prints(ns, value, sent):
    print(value)
    logging.error(value)
    assert False

def chains(ns, value, sent):
    try:
        int(value)
    except ValueError as error:
        error.add_note(value)
        ns.assert_used(ns.create(resource_quota({"pods": "1"})), {"pods": 1})

def steps(ns, value, sent):
    allure.step("a step")(diffs)(ns, value, sent)

WAYS = [contains, diffs, compares_objects, lists, explains, looks_up, fails, skips, expects_to_fail,
        raises_its_own, raises_ours, groups, sends_bytes, sends_no_base64, prints, chains, steps]

def holding(value):
    return secret() | {"data": {"key": b64encode(value).decode()}}

@pytest.mark.parametrize("number", range(int(os.environ["EACH"])))
@pytest.mark.parametrize("way", WAYS)
def test_fails(quota_namespace, way, number):
    value = VALUES[(WAYS.index(way) + number) % len(VALUES)]
    quota_namespace.create(holding(value))
    way(quota_namespace, value.decode("latin-1"), holding(value))

@pytest.mark.parametrize("route", ["patch", "race", "racing-patch", "api-client"])
def test_by_another_route(quota_namespace, quota_api_client, route):
    ns, sent = quota_namespace, holding(VALUES[0])
    empty, edit = ns.create(secret()), {"data": sent["data"]}
    {
        "patch": lambda: ns.patch(empty, edit),
        "race": lambda: ns.race([sent]),
        "racing-patch": lambda: ns.race(patches=[(empty, edit)]),
        "api-client": lambda: CoreV1Api(quota_api_client).create_namespaced_secret(ns.name, sent),
    }[route]()
    assert VALUES[0] == sent

@pytest.fixture
def spoilt(quota_namespace, request):
    quota_namespace.create(holding(VALUES[0]))
    if request.param == "teardown":
        yield
    with allure.step("in a fixture"):
        assert VALUES[0] == b""

@pytest.mark.parametrize("spoilt", ["setup", "teardown"], indirect=True)
def test_in_a_fixture(spoilt):
    pass

@pytest.mark.xfail(raises=KeyError, strict=True)
def test_the_type_is_kept(quota_namespace):
    quota_namespace.create(holding(VALUES[0]))
    {}[VALUES[0]]

def test_without_a_value(quota_namespace):
    quota_namespace.create(secret())
    assert 40 + 2 == 43
"""


def values(count):
    """The usual shapes, and as many more as Hypothesis draws."""
    shapes = [
        "\n".join(["-----BEGIN KEY-----", *[WORD * 6] * 6, "-----END KEY-----"]).encode(),
        f"{WORD}'\"\\{WORD}".encode(),
        (WORD * 2000).encode(),
        b64encode((WORD * 9).encode()),
        WORD.encode().join(Random(0).randbytes(3) for _ in range(20)),
    ]

    @settings(max_examples=count, derandomize=True, database=None)
    @given(st.lists(st.sampled_from(BETWEEN) | st.text(max_size=3), min_size=2, max_size=60))
    def draw(parts):
        shapes.append(WORD.join(parts).encode())

    draw()
    return shapes


def signs_of(value):
    """Pieces of the word, and of the value in base64, short enough to outlast pytest's cuts."""
    encoded = b64encode(value).decode()
    pieces = {encoded[start : start + 10] for start in range(min(len(encoded), 600) - 10)}
    return {WORD[:6], WORD[-6:], b64encode(WORD.encode()).decode()[:8], *pieces}


@pytest.mark.parametrize(
    ("options", "each"),
    [
        ("-vv --showlocals -rA -n2 --reruns=1", 1),
        pytest.param("--full-trace --tb=native", 1, marks=pytest.mark.slow),
        pytest.param("-vv --showlocals -rA --alluredir=own", 20, marks=pytest.mark.slow),
    ],
)
def test_no_output_has_any_part_of_the_value(plane, tmp_path, tmp_path_factory, options, each):
    sent, file = values(15), tmp_path_factory.mktemp("values") / "values.json"
    file.write_text(json.dumps([value.hex() for value in sent]))
    (tmp_path / "test_failing.py").write_text(FAILING)
    junit = ("--junitxml=junit.xml", "-o", "junit_logging=all")
    arguments = ("test_failing.py", *options.split(), *junit)
    connection = plane.cluster.connection
    result = run(tmp_path, *arguments, connection=connection, VALUES=str(file), EACH=str(each))

    assert len(result.outcomes) == 17 * each + 8, result.output
    assert not result.having("passed"), result.output
    files = [found for found in tmp_path.rglob("*") if found.is_file() and found.suffix != ".pyc"]
    texts = {found: found.read_text(errors="replace") for found in files} | {"": result.output}
    assert {"junit.xml", "summary.json"} <= {found.name for found in files}
    signs = re.compile("|".join(re.escape(sign) for value in sent for sign in signs_of(value)))
    assert [where for where, text in texts.items() if signs.search(text)] == []

    for shown in (
        'assert "nothing" in value',
        "KeyError: [withheld",
        "pytest's introspection of the assertion, locals",
        "assert (40 + 2) == 43",
    ):
        assert shown in result.output
    assert result.outcomes["test_failing.py::test_fails[diffs-0]"] == "failed"
    assert result.outcomes["test_failing.py::test_fails[looks_up-0]"] == "error"
    assert result.outcomes["test_failing.py::test_the_type_is_kept"] == "skipped"
    summary = json.loads((tmp_path / "reports" / "summary.json").read_text())
    assert (
        "the test's own figures"
        in summary["tests"]["test_failing.py::test_fails[chains-0]"]["reason"]
    )
