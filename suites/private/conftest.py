from contextlib import ExitStack
from functools import cache, partial

import pytest

from .plane import NEVER, Plane


@pytest.fixture(scope="package")
def _shared_plane():
    """It starts with the first test that is not skipped."""
    with ExitStack() as stack:
        yield cache(partial(Plane, stack))


@pytest.fixture
def plane(_shared_plane, settings):
    if (plane := _shared_plane(settings)).resync != NEVER:  # which would mend what a test looks for
        plane.restart(NEVER)
    return plane
