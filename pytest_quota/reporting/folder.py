"""The reports folder. It may hold the user's files too, so we remove only what bears our mark."""

import re
from pathlib import Path
from tempfile import TemporaryFile

from ..errors import BadInput
from .summary import Summary

PAGE_MARK = '<meta name="generator" content="pytest-quota">'
_MARKS = {
    "summary.json": r'"tool":\s*"pytest-quota ',
    "index.html": re.escape(PAGE_MARK),
    "environment.xml": "<key>Tool</key><value>pytest-quota ",
}
_CLAIM = ".pytest-quota"
"""In a folder of Allure results that only we have written to."""
_KEPT = 20
"""How many summaries the history holds, which is as many as Allure's trend shows."""
_RESULTS = ("*-result.json", "*-container.json", "*-attachment.*", "*-globals.json")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary = path / "summary.json"
        self.previous_summary = path / "summary.previous.json"
        self.history = path / "history"
        self.page = path / "index.html"
        self.results = path / "allure-results"

    def clear(self, alluredir: Path | None) -> None:
        """Retire the last run. Its summary is only moved aside: it may be someone's baseline."""
        if is_ours(self.summary):
            self.summary.replace(self.previous_summary)
        if is_ours(self.page):
            self.page.unlink()
        if not (claim := self.results / _CLAIM).exists():
            return
        claim.unlink()
        if alluredir != self.results.resolve():
            for pattern in (*_RESULTS, "environment.xml", "categories.json"):
                for file in self.results.glob(pattern):
                    file.unlink()

    def prepare(self, alluredir: Path | None) -> None:
        check_is_ours(self.summary)
        (self.path if alluredir else self.results).mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=self.path) as trial:  # better now than when the run is over
            trial.write(b"is there room?")
        if not alluredir and not any(any(self.results.glob(each)) for each in _RESULTS):
            (self.results / _CLAIM).touch()

    def save(self, summary: Summary) -> None:
        write_whole(self.summary, text := summary.as_json())
        self.history.mkdir(exist_ok=True)
        write_whole(self.in_history(summary), text)
        for old in self._kept()[_KEPT:]:
            old.unlink()

    def in_history(self, summary: Summary) -> Path:
        moment = f"{summary.started:%Y%m%dT%H%M%S.%f}"[:-3]
        return self.history / f"summary-{moment}Z.json"

    def earlier_than(self, summary: Summary) -> list[Path]:
        """The summaries of the runs before it, newest first."""
        return [file for file in self._kept() if file < self.in_history(summary)][: _KEPT - 1]

    def _kept(self) -> list[Path]:
        return sorted(self.history.glob("summary-????????T??????.???Z.json"), reverse=True)


def is_ours(file: Path) -> bool:
    return file.is_file() and bool(re.search(_MARKS[file.name].encode(), file.read_bytes()))


def check_is_ours(file: Path) -> None:
    if file.exists() and not is_ours(file):
        raise BadInput(
            f"{file} was not written by pytest-quota: move it, or choose another --quota-reports"
        )


def write_whole(file: Path, text: str) -> None:
    """All or nothing, even if the run is killed."""
    draft = file.with_name(f".{file.name}.draft")
    try:
        draft.write_text(text, "utf-8")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
