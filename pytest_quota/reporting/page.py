"""One self-contained HTML page, made by Allure's own generator."""

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import BadInput
from ..text import counted, printable
from .allure_history import write_history
from .allure_naming import KNOWN_DEFECT, PAGE_STATUSES
from .allure_run import describe_run, results_of
from .folder import PAGE_MARK, Folder, check_is_ours, write_whole
from .overview import overview
from .summary import Summary

PINNED = "allure@3.18.0"
_TIMEOUT = 300
_GENERATE = {"2": ["generate", "--single-file"], "3": ["generate"]}
"""By major version. Version 3 takes the rest from a file."""
# Whatever a generator or an attachment holds, the browser may load nothing from outside the file.
_POLICY = (
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src data: blob: 'unsafe-inline' 'unsafe-eval'; form-action 'none'\">"
)


def find_generator() -> list[str] | None:
    if allure := shutil.which("allure"):
        major = _run([allure, "--version"]).stdout.strip().partition(".")[0]
        if major in _GENERATE:  # Debian has a game of that name, and version 2 needs Java
            return [allure, *_GENERATE[major]]
    npx = shutil.which("npx")
    return [npx, "--yes", "--prefer-offline", PINNED, *_GENERATE["3"]] if npx else None


def make_page(
    folder: Folder, summary: Summary, earlier: Sequence[Summary], generator: list[str]
) -> None:
    check_is_ours(folder.page)
    source = folder.path / summary.allure_results
    results = results_of(source, summary)
    if missing := set(map(printable, summary.tests)) - {r["fullName"] for r in results.values()}:
        raise BadInput(f"{source} lacks the results of {counted(len(missing), 'test')} of that run")
    # Allure reads settings from the current folder, and keeps an old page that is in its way.
    with TemporaryDirectory(prefix="pytest-quota-") as scratch:
        (staged := Path(scratch, "results")).mkdir()
        for file, result in results.items():
            (staged / file.name).write_text(json.dumps(_for_the_page(result)))
        for file in (*source.glob("*-container.json"), *source.glob("*-attachment.*")):
            shutil.copy(file, staged)
        describe_run(staged, summary)
        write_history(staged, earlier)
        title = f"Quota: {summary.headline.partition('.')[0]}"
        # Of version 3's designs, only `allure2` can be made without a tracker.
        design = {"allure2": {"options": {"singleFile": True, "reportName": title}}}
        Path(scratch, "allurerc.json").write_text(json.dumps({"plugins": design}))
        options = ("--output", "page", "--report-name", title)
        done = _run([*generator, staged.name, *options], scratch)
        made = Path(scratch, "page", "index.html")
        if done.returncode or not made.exists():
            raise BadInput(f"Allure made no page:\n{(done.stdout + done.stderr).strip()}")
        html = made.read_text("utf-8")
    body, end, rest = html.replace("<head>", f"<head>{PAGE_MARK}{_POLICY}", 1).rpartition("</body>")
    write_whole(folder.page, body + overview(summary, html) + end + rest)


def _for_the_page(result: dict[str, Any]) -> dict[str, Any]:
    if result.get("status") == "skipped" and KNOWN_DEFECT in result["name"]:
        for part in (result, *result.get("steps", ())):
            if part.get("status") == "skipped":
                part["status"] = PAGE_STATUSES["known defect"]
    return result


def _run(command: list[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"ALLURE_NO_ANALYTICS": "true"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise BadInput(f"{command[0]} did not finish within {_TIMEOUT} s") from None
