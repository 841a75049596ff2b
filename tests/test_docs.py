"""The manual names only what exists, and the reference names all that users depend on."""

import inspect
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import pytest_quota
from pytest_quota import errors, manifests
from pytest_quota.commands.main import COMMANDS
from pytest_quota.config.options import PROFILES
from pytest_quota.config.settings import OPTIONS
from pytest_quota.judge.causes import Tolerance
from pytest_quota.model.defects import Defect
from tests.reporting.conftest import summary_in
from tests.rigs.runs import PROGRAM, assert_green, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")


def page(name):
    return (ROOT / "docs" / name).read_text()


def rows(heading, name="reference.md"):
    """The cells of each table under a heading, up to the next heading."""
    text = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", page(name), re.M | re.S)[1]
    lines = re.findall(r"^\|(?!-)(.*)\|\n(?!\|-)", text, re.M)
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def listed(heading):
    """What the first column of the reference has as code."""
    return {code for row in rows(heading) for code in re.findall(r"`(.+?)`", row[0])}


def signature(name, value):
    """As the reference writes it: with defaults, and without annotations or `self`."""
    if not callable(value):
        return name
    parameters = inspect.signature(value).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return name + str(inspect.Signature(plain)).replace("'", '"')


def methods(cls):
    found = inspect.getmembers(cls, inspect.isfunction)
    return {signature(name, value) for name, value in found if not name.startswith("_")}


def pytest_says(folder, *arguments):
    command = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.check_output(command, text=True, cwd=folder)


@cache
def flags_of(command):
    helps = subprocess.check_output([PROGRAM, command, "--help"], text=True)
    spellings = re.findall(r"^  (-\S.*?)(?:  |$)", helps, re.M)
    return set(FLAG.findall(" ".join(spellings))) - {"-h", "--help"}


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


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_the_files_that_a_page_names_exist(source):
    named = re.findall(r"`((?:\w+/)+[\w-]+\.(?:py|yaml))`", source.read_text())
    places = (ROOT, ROOT / "pytest_quota", ROOT / "suites")
    assert [name for name in named if not any((each / name).exists() for each in places)] == []


def test_the_commands_that_pages_show_take_their_options(tmp_path):
    of_pytest = set(FLAG.findall(pytest_says(tmp_path, "--help")))
    for source in PAGES:
        shown = re.findall(rf"pytest-quota ({'|'.join(COMMANDS)}) ([^`#|;\n]*)", source.read_text())
        for command, arguments in shown:
            taken = of_pytest if command == "run" else flags_of(command)
            assert set(FLAG.findall(arguments)) <= taken, f"{source.name}: {command} {arguments}"


def test_the_reference_has_the_options_of_each_command():
    documented = {row[0].strip("`").split()[1]: row[2] for row in rows("Commands")}
    assert documented.keys() == COMMANDS.keys()
    for command, cell in documented.items():
        heading = "Options" if command == "run" else f"Options of `{command}`"
        text = " ".join(listed(heading)) if "(#options" in cell else cell
        assert set(FLAG.findall(text)) == flags_of(command), command


def test_the_reference_has_pytests_options_with_their_values_and_ini_keys(tmp_path):
    ini_keys = re.findall(r"^  (quota_\w+) \(", pytest_says(tmp_path, "--help"), re.M)
    documented = {row[0]: row[1].strip("`") for row in rows("Options")}
    for option in OPTIONS.values():
        spelling = f"{option.flag} {option.metavar}".strip()
        default = documented.pop(f"`{spelling}`" + " †" * (option.key not in ini_keys))
        if said := re.search(r"\(default: (.*)\)", option.help):
            assert default == said[1]
    assert documented == {}


def test_the_reference_has_the_keywords_of_check():
    documented = {row[1].strip("`") for row in rows("Options of `check`") if row[1]}
    assert documented | {"paths"} == set(inspect.signature(pytest_quota.check_manifests).parameters)


def test_the_reference_has_the_markers_and_fixtures(tmp_path):
    def added(option, pattern):
        ours, without = (
            set(re.findall(pattern, pytest_says(tmp_path, option, *more), re.M))
            for more in ((), ("-p", "no:quota"))
        )
        return ours - without

    assert added("--markers", r"^@pytest\.mark\.(.*?):") == listed("Markers") | listed("Profiles")
    assert listed("Profiles") == set(PROFILES)
    assert added("--fixtures", r"^(\w+)(?: \[.*\])? -- ") == listed("Fixtures")


def test_the_reference_has_each_signature():
    assert listed("`QuotaNamespace`") == methods(pytest_quota.QuotaNamespace) | {"name"}
    assert listed("`QuotaNamespaces`") == methods(pytest_quota.QuotaNamespaces) | {"unique"}
    assert listed("Builders") == {signature(n, getattr(manifests, n)) for n in manifests.__all__}
    assert listed("Exceptions") == set(re.findall(r"`(\w+)`", errors.__doc__))
    by_name = {each.partition("(")[0]: each for each in listed("Python")}
    assert by_name.keys() == set(pytest_quota.__all__)
    for name in ("QuotaModel", "audit_cluster"):
        assert by_name[name] == signature(name, getattr(pytest_quota, name))


def test_known_defects_and_tolerances_are_listed():
    defects, tolerances = (
        {row[0] for row in rows(heading, "known-defects.md")}
        for heading in ("Known defects", "Tolerances")
    )
    assert defects == {f"[{each.id}]({each.value.link})" for each in Defect}
    assert tolerances == {f"`{each.id}`" for each in Tolerance}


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
