import pytest

# The founding bugs come first, so that they are reported even if a dead cluster ends the run.
FOUNDING = (
    "test_init_containers.py",
    "test_status_refresh.py",
    "test_limit_range_defaults.py",
    "test_rolling_update.py",
    "test_cluster_quota_totals.py",
)


def pytest_collection_modifyitems(items):
    """Custom resources come last, by when the quota controller has found their kind.

    The tests that share a private control plane come early, while xdist hands out long stretches.
    """

    def rank(item):
        needs = (need for marker in item.iter_markers("quota_needs") for need in marker.args)
        name = item.path.name
        place = FOUNDING.index(name) if name in FOUNDING else 99
        return "custom-resources" in needs, place, item.path.parent.name != "private"

    items.sort(key=rank)


@pytest.fixture
def settings(_quota_test):
    return _quota_test.worker.settings


@pytest.fixture
def record(_quota_test):
    """What the harness has measured and forgiven in this test."""
    return _quota_test.record


@pytest.fixture
def budget(settings, quota_target):
    """Seconds that a change may typically take. No other tenant slows an embedded control plane."""
    is_embedded = "private-control-plane" in quota_target.capabilities
    return settings.refresh_budget / (5 if is_embedded else 1)
