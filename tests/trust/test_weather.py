"""A bad network is no reason to go red."""

import pytest

from tests.rigs.proxy import proxy
from tests.rigs.runs import SAMPLE, assert_green, run
from tests.rigs.weather import WEATHER


@pytest.mark.parametrize("weather", WEATHER)
def test_the_suites_pass(plane, tmp_path, weather):
    workers = ("-n", 3) if weather == "latency" else ()
    with proxy(plane.cluster.connection, tmp_path, WEATHER[weather]()) as connection:
        assert_green(run(tmp_path, *SAMPLE, *workers, connection=connection))
