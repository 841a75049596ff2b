"""What a chart would render in other circumstances. Helm is given an edited copy, to find out."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from ...model.release import Release
from .programs import output_of

Edit = dict[str, str]
"""Patterns to look for between a template's braces, each with its replacement."""

# The replacements quote with backticks, since a pattern may also match inside a string.
_REVISION = {
    r"[$\w.]*\.Release\.Revision\b": "9999",
    r"(?<![$\w.\"])now\b": "(toDate `2006-01-02` `2001-01-01`)",
    r"(?=\b(rand[A-Z]\w+|uuidv4)\b)": "",  # these differ in each rendering as they are
}
NEXT_REVISION = (_REVISION | {r"[$\w.]*\.Chart\.(App)?Version\b": "`9999.0.0`"}, _REVISION)
# `dict` takes the four arguments of `lookup` as two further entries.
_FOUND = "dict `metadata` (dict) `data` (dict) `spec` (dict `replicas` 1000) `items` (until 1000)"
_LOOKUP = r"(?<![$\w.\"])lookup(?=\s)"
LOOKUPS = (
    {_LOOKUP: _FOUND},
    # A chart that fails on a Secret without its keys looks it up for the keys' sake.
    {_LOOKUP + r'(?!\s+"v1"\s+"Secret")': _FOUND},
)
_ACTION = re.compile(r"\{\{.*?(\}\}|\Z)", re.DOTALL)
_API = re.compile(r'"((?:[a-z0-9.-]+/)?v\d+(?:(?:alpha|beta)\d+)?(?:/[A-Z]\w+)?)"')


def files_of(chart: Path) -> dict[Path, str]:
    """All that Helm reads of a chart, with its subcharts unpacked. Each byte is one character."""
    with TemporaryDirectory() as folder:
        if chart.is_dir():
            command = ["helm", "package", f"--destination={folder}", str(chart.absolute())]
            output_of(command, chart, ["helm", "package", str(chart)])
        with next(Path(folder).iterdir(), chart).open("rb") as package:
            return dict(_unpacked(package, Path()))


def _unpacked(package: IO[bytes], into: Path) -> Iterator[tuple[Path, str]]:
    with tarfile.open(fileobj=package) as archive:
        for member in archive:
            path = into / member.name.lstrip("/")
            if member.isfile() and ".." not in path.parts and (file := archive.extractfile(member)):
                if path.match("charts/*.tgz"):
                    yield from _unpacked(file, path.parent)
                else:
                    yield path, file.read().decode("latin-1")


def capabilities(files: dict[Path, str], version: str, any_api: bool) -> list[str]:
    """Helm's flags for the latest patch release, with every API that the templates mention."""
    text = "\n".join(text for path, text in files.items() if "templates" in path.parts)
    apis = sorted(set(_API.findall(text))) if any_api and "APIVersions" in text else []
    release = Release.parse(version)
    is_vague = "KubeVersion" in text and version.removeprefix("v") == str(release)
    return [f"--api-versions={api}" for api in apis] + [f"--kube-version={release}.99"] * is_vague


@contextmanager
def edited(files: dict[Path, str], edit: Edit) -> Iterator[Path | None]:
    """A copy of the chart, unless there is nothing in it to edit."""
    found = 0

    def within(action: re.Match[str]) -> str:
        nonlocal found
        text = action[0]
        for pattern, replacement in edit.items():
            text, times = re.subn(pattern, replacement, text)
            found += times
        return text

    changed = {p: _ACTION.sub(within, t) for p, t in files.items() if "templates" in p.parts}
    with TemporaryDirectory() as folder:
        for path, text in (files | changed).items() if found else ():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode("latin-1"))
        yield next(Path(folder).iterdir(), None)
