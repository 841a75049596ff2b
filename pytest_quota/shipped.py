"""Where the suites and their fixtures are."""

from pathlib import Path
from typing import Literal


def shipped(folder: Literal["suites", "fixtures"]) -> Path:
    """A wheel carries them inside the package; a checkout has them beside it."""
    package = Path(__file__).resolve().parent
    inside = package / "_shipped" / folder
    return inside if inside.is_dir() else package.parent / folder
