"""Earlier runs in the form from which Allure draws its trends and each test's History tab."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from .allure_naming import CATEGORIES, PAGE_STATUSES, category_of, history_id, message
from .remarks import cluster_text
from .summary import ResultSummary, Summary


def write_history(results: Path, earlier: Sequence[Summary]) -> None:
    """`earlier` is newest first."""
    files: dict[str, Any] = {}
    for age, run in enumerate(earlier):
        for name, figures in _trends(run).items():
            point = {"buildOrder": len(earlier) - age, "data": figures}
            files.setdefault(f"{name}-trend.json", []).append(point)
    files["history.json"] = {
        history_id(name): _past_of(name, [run for run in earlier if name in run.tests])
        for name in {name for run in earlier for name in run.tests}
    }
    (results / "history").mkdir()
    for name, content in files.items():
        for folder in (results / "history", results):  # for Allure 2, and for Allure 3
            (folder / name).write_text(json.dumps(content))
    # Only an executor can give this run its number on the trend's axis.
    number = len(earlier) + 1
    executor = {"name": "pytest-quota", "buildName": f"#{number}", "buildOrder": number}
    (results / "executor.json").write_text(json.dumps(executor))


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _past_of(name: str, runs: Sequence[Summary]) -> dict[str, Any]:
    items = [
        {
            "uid": f"{history_id(name)}-{milliseconds(run.started)}",
            "status": PAGE_STATUSES[test.outcome],
            "statusDetails": cluster_text(run.target)
            + ("" if test.outcome == "passed" else f". {message(test)}"),
            "time": {"start": milliseconds(run.started)},
        }
        for run in runs
        for test in [run.tests[name]]
    ]
    return {"statistic": _statistic(run.tests[name] for run in runs), "items": items}


def _trends(run: Summary) -> dict[str, Mapping[str, int]]:
    tests, regressed = run.tests.values(), {change.test for change in run.regressions}
    return {
        "history": _statistic(tests),
        "duration": {"duration": milliseconds(run.finished) - milliseconds(run.started)},
        "retry": {"run": len(tests), "retry": sum(test.reruns for test in tests)},
        "categories": Counter(
            (CATEGORIES["regression"] if name in regressed else category_of(test)).name
            for name, test in run.tests.items()
            if test.outcome != "passed"
        ),
    }


def _statistic(tests: Iterable[ResultSummary]) -> dict[str, int]:
    counts = Counter(PAGE_STATUSES[test.outcome] for test in tests)
    return {status: counts[status] for status in PAGE_STATUSES.values()} | {"total": counts.total()}
