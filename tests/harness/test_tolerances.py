"""What is forgiven, and where that ends."""

import pytest

from pytest_quota.harness.status.charges_shown import ChargesShown
from pytest_quota.harness.status.diff import Difference
from pytest_quota.harness.tolerances import (
    LOST_IN_A_RUN,
    LOST_IN_A_TEST,
    Allowance,
    Tolerance,
    tolerated,
)
from pytest_quota.model.defects import Defect
from pytest_quota.model.quantity import quantity
from pytest_quota.model.quota import Status

SMALL, LARGE = {"cpu": "100m"}, {"cpu": "700m"}
FOREIGN = Allowance(Tolerance.FOREIGN_OBJECT, [SMALL], [SMALL])
LOST = Allowance(Tolerance.LOST_CHARGE, [LARGE])
REPEATED = Allowance(Tolerance.REPEATED_WRITE, overcharged=[LARGE])
RACE = Allowance(Defect.CREATE_DELETE_RACE, [SMALL])


def causes(live, allowances, *, was_shown=True, key="cpu", part="used"):
    """For a quota that should show 1. Each object is its own charge."""
    expected = quantity(1)
    found = [Difference("q", part, key, expected, live and quantity(live))]
    shown = [("q", key, expected)] if was_shown else []
    return tolerated(found, allowances, lambda _, o: {"cpu": quantity(o["cpu"])}, shown)


@pytest.mark.parametrize(
    ("live", "allowances", "needed"),
    [
        ("900m", [], []),
        ("900m", [FOREIGN], [FOREIGN]),
        ("1100m", [FOREIGN], [FOREIGN]),
        ("899m", [FOREIGN], []),
        ("1101m", [FOREIGN], []),
        ("800m", [FOREIGN, FOREIGN], [FOREIGN]),
        ("300m", [LOST], [LOST]),
        ("299m", [LOST], []),
        ("1001m", [LOST], []),
        ("1700m", [REPEATED], [REPEATED]),
        ("999m", [REPEATED], []),
        ("200m", [LOST, FOREIGN, REPEATED], [FOREIGN, LOST]),
        ("900m", [LOST, RACE, FOREIGN], [FOREIGN]),
        ("900m", [LOST, RACE], [RACE]),
    ],
)
def test_a_cause_explains_its_objects_charges_in_its_direction(live, allowances, needed):
    assert causes(live, allowances) == [each.cause for each in needed]


def test_a_charge_that_never_showed_was_not_lost():
    assert causes("300m", [LOST], was_shown=False) == []


@pytest.mark.parametrize(
    ("revisions", "highest"),
    [
        ([0, 1, 2, 3], 3),
        ([0, 1, 2, 3, 2], 3),
        ([0, 1, 2, 3, 2, 3], 4),
        ([0, 1, 0, 1, 0, 1], 3),
        ([0, 1, 0, "agreed", 1], 1),
    ],
)
def test_charges_add_up_across_a_recount_that_overwrote_one(revisions, highest):
    shown, statuses = ChargesShown(), {}
    for pods in revisions:
        if pods == "agreed":
            shown.agreed(statuses)
        else:
            shown.watched(statuses := {"q": Status.read({"used": {"pods": pods}})})
    assert max(shown.figures) == ("q", "pods", quantity(highest))


@pytest.mark.parametrize("how", [{"key": "memory"}, {"part": "hard"}, {"live": None}])
def test_nothing_explains_another_key_a_limit_or_a_missing_figure(how):
    assert causes(**{"live": "900m"} | how, allowances=[FOREIGN, LOST]) == []


@pytest.mark.parametrize(
    ("rate", "occasions", "most"),
    [(LOST_IN_A_TEST, 7, 2), (LOST_IN_A_TEST, 100, 4), (LOST_IN_A_RUN, 1000, 35)],
)
def test_charges_may_be_lost_only_at_a_low_rate(rate, occasions, most):
    assert (rate.allows(most, occasions), rate.allows(most + 1, occasions)) == (True, False)
