"""Findings, in the formats that CI systems read."""

from collections.abc import Callable

from ..finding import Report
from .github import as_annotations
from .junit import as_junit
from .sarif import as_sarif

FORMATS: dict[str, Callable[[Report], str]] = {
    "sarif": as_sarif,
    "junit": as_junit,
    "github": as_annotations,
}
