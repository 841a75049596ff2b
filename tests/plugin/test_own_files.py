"""`pytest-quota run` on a user's own files, which lie outside the suites."""

import pytest

from tests.rigs.runs import run

FILES = {"test_bad.py": "assert False", "test_good.py": "assert quota_namespace.name"}


@pytest.fixture(autouse=True)
def _files(tmp_path):
    for name, body in FILES.items():
        (tmp_path / name).write_text(f"def test_it(quota_namespace): {body}")


def test_tests_of_the_same_name_keep_their_own_results(plane, tmp_path):
    result = run(tmp_path, *FILES, connection=plane.cluster.connection)
    assert result.outcomes == {"test_bad.py::test_it": "failed", "test_good.py::test_it": "passed"}


@pytest.mark.parametrize("workers", [0, 2])
def test_beside_the_suites_their_ids_would_collide(tmp_path, workers):
    result = run(tmp_path, "test_pods.py", *FILES, "-n", workers)
    assert "both have a test with the id ::test_it" in result.output
    assert (result.code, "Traceback" in result.output) == (4, False)
