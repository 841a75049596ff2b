"""The manual names only what exists, and all that users depend on."""

import re
from pathlib import Path

import pytest

import pytest_quota
from pytest_quota import manifests
from pytest_quota.commands.main import COMMANDS
from pytest_quota.config.settings import OPTIONS
from pytest_quota.judge.causes import Tolerance
from pytest_quota.model.defects import Defect
from tests.reporting.conftest import summary_in
from tests.rigs.runs import assert_green, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_every_test_that_a_page_names_exists(tmp_path):
    named = {
        test for each in PAGES for test in re.findall(r"`(test_\w+\.py::\S+)`", each.read_text())
    }
    assert len(named) > 28
    result = run(tmp_path, *named, "--collect-only", "--quota-slow")
    assert result.code == 0, result.output


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(source):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(\S+?)\)", source.read_text())
    ):
        target = source.parent / path if path else source
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_lists_the_public_surface():
    surface = [
        *(option.flag for option in OPTIONS.values()),
        *pytest_quota.__all__,
        *(f"pytest-quota {c}" for c in COMMANDS),
    ]
    assert [name for name in surface if f"`{name}" not in page("reference.md")] == []


def test_every_known_defect_is_listed_with_its_link():
    assert [d for d in Defect if f"[{d.id}]({d.value.link})" not in page("known-defects.md")] == []


def test_the_reference_lists_every_call_and_builder():
    members = [*vars(pytest_quota.QuotaNamespace), *vars(pytest_quota.QuotaNamespaces)]
    surface = [*manifests.__all__, *(name for name in members if not name.startswith("_"))]
    assert [name for name in surface if f"`{name}" not in page("reference.md")] == []


def test_every_tolerance_is_listed():
    assert [t for t in Tolerance if f"| `{t.id}` |" not in page("known-defects.md")] == []


def test_the_examples_run_in_an_empty_project(tmp_path):
    for name, text in {"readme": PAGES[0].read_text(), "manual": page("writing-tests.md")}.items():
        blocks = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
        (tmp_path / f"test_{name}.py").write_text("\n".join(blocks))
    result = run(tmp_path, "test_readme.py", "test_manual.py")
    assert_green(result)
    assert len(result.outcomes) == 6
    # Any rollout can meet a defect that shows by chance.
    tests = summary_in(tmp_path / "reports")["tests"]
    certain = [t for t in result.having("known defect") if not tests[t]["defect"]["intermittent"]]
    assert certain == ["test_manual.py::test_a_rollout_gets_past_a_full_quota[DeploymentConfig]"]
