import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_quota.reporting.folder import Folder
from pytest_quota.reporting.summary import ResultSummary, Summary
from tests.released import STORED

HERE = Path(__file__).parent
SAMPLE = STORED / "summary.json"
VANISHED = 16
MARKUP = "<img src=x onerror="
SECRET = "correct-horse-battery"


class Run(NamedTuple):
    exit_code: int
    output: str
    reports: Path


def summary_in(reports):
    return json.loads((reports / "summary.json").read_text())


def results_in(folder):
    return [json.loads(file.read_text()) for file in folder.glob("*-result.json")]


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """One run of every outcome under xdist, after an earlier run that is also its baseline."""
    project = tmp_path_factory.mktemp("mixed")
    shutil.copy(HERE / "every_outcome.py", project / "test_every_outcome.py")
    names = ["miscounted", "lacking", *(f"gone_{n}" for n in range(VANISHED))]
    passed = {f"test_every_outcome.py::test_{name}": ResultSummary("passed") for name in names}
    before = replace(Summary.read(SAMPLE), tests=passed)
    (project / "before.json").write_text(before.as_json())
    (project / "reports").mkdir()
    Folder(project / "reports").save(before)
    options = ("-v", "-n2", "--junitxml=reports/j.xml", "--quota-baseline=before.json")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=project,
        env=os.environ | {"A_SECRET": SECRET},
        capture_output=True,
        text=True,
        check=False,
    )
    return Run(done.returncode, done.stdout, project / "reports")
