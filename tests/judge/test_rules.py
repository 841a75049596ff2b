"""The five rules, on histories that are right and on histories that are wrong. See `notation`."""

import pytest

from pytest_quota.judge.causes import Patience, too_often
from pytest_quota.judge.fold import replayed
from pytest_quota.judge.history import Change, Revision
from pytest_quota.judge.standing import standing

from .notation import history, outcome

ONE, TWO, NINE = {"q": "secrets=1"}, {"q": "secrets=2"}, {"q": "secrets=9"}
BOTH = {"q": "secrets=1", "roomy": "secrets=9"}
BESIDE = {"q": "secrets=0", "other": "configmaps=9"}
PODS = {"q": "pods=9"}
FIRST = "+s1 q=A1 s1! ."
SWAPPED = f"{FIRST} q<8 q=C1 . +s2 q=A2 s2! -s1"
"""The objects have numbered 1, 2 and then 1. The delete without the create would give 0."""
NO_WRITE, NO_MOMENT = "no writes that were still to be charged", "have not had that usage"


def table(rows):
    return pytest.mark.parametrize(("quotas", "words", "expected"), rows.values(), ids=rows)


def assert_outcome(told, expected):
    found = outcome(told)
    if expected.startswith(("agreed", "waiting", "recount")):
        assert found == expected
    else:
        assert found.startswith("wrong: ")
        assert expected in found


LONE = {
    "a charge": (TWO, "+s1 q=A1 s1!", "agreed"),
    "a charge that the watch delivers late": (TWO, "+s1 s1! q=A1", "agreed"),
    "a release": (TWO, f"{FIRST} -s1 q=C0", "agreed"),
    "an edit": (TWO, f"{FIRST} q<5 q=C1", "agreed"),
    "a refusal": (ONE, f"{FIRST} +s2 s2:q,1/1", "agreed"),
    "a dry run": (ONE, "?s1 s1!", "agreed"),
    "someone else's object": (TWO, "q=A1 *s1", "agreed"),
    "writers that the server does not name": (TWO, "+s1 q=U1 s1! . -s1 q=U0", "agreed"),
    # Rule 1
    "a charge made twice at once": (NINE, "+s1 q=A2 s1!", NO_WRITE),
    "a double charge that a recount mends": (NINE, "+s1 q=A1 q=A2 q=C1 s1!", NO_WRITE),
    "a double charge that comes a step later": (NINE, f"{FIRST} q=A2", NO_WRITE),
    "a charge before its write was sent": (NINE, "q=A1 +s1 s1!", NO_WRITE),
    "a charged dry run": (NINE, "?s1 q=A1 s1!", NO_WRITE),
    "a charged refusal": (BOTH, "+s1 q=A1 roomy=A1 s1! . +s2 roomy=A2 s2:q,1/1", "not stored"),
    "999 for a moment during a delete": (TWO, f"{FIRST} -s1 q=U999 q=C0", NO_MOMENT),
    "999 for a moment during an edit": (TWO, f"{FIRST} q<5 q=C999 q=C1", NO_MOMENT),
    "someone else's object past the limit": (ONE, f"{FIRST} q=A2 *s2", "passes the limit"),
    "a refund by admission": (TWO, f"{FIRST} -s1 q=A0", "only adds"),
    # Rule 2
    "a recount that is too high": (NINE, f"{FIRST} q<5 q=C2", NO_MOMENT),
    "a recount that goes back in time": (NINE, f"{FIRST} q<5 q=C1 . q<6 q=C0", NO_MOMENT),
    "a stale recount": (NINE, f"{FIRST} q<5 q=C0", "recount for lost-charge"),
    "a periodic one that the next mends": (NINE, f"{FIRST} q=C0 q=C1", "agreed with lost-charge"),
    "one that lacks another's object": (NINE, "q=A1 *s1 q=C0", "recount for foreign-object"),
    "one that lacks a workload's pod": (PODS, "q=A1 *p1 q<8 q=C0", "recount for controller-race"),
    # Rule 3
    "a create that is never charged": (TWO, "+s1 s1!", "did not charge q secrets=1"),
    "one that only a recount counts": (TWO, "+s1 s1! q=C1", "did not charge"),
    "one that comes and goes uncharged": (TWO, "+s1 s1! -s1", "did not charge"),
    "a workload's pod that is not charged": (PODS, "*p1 q=C1", "did not charge"),
    "a workload's pod that is charged twice": (PODS, "q=A2 *p1 q=C1", "not stored"),
    "the same beside a conflict alone": (PODS, "q<8 q=C0 q=A2 *p1 q=C1", "not stored"),
    "the same beside a conflict and a refusal": (
        *(PODS, "q<8 q=C0 q=A2 *p1 event q=C1", "agreed with refusal-charged-on-retry"),
    ),
    # Rule 4
    "a refusal where there is room": (ONE, "+s1 s1:q,1/1", "expected: admitted live: refused"),
    "a refusal that quotes too much": (ONE, f"{FIRST} +s2 s2:q,2/1", "used: secrets=2"),
    "a refusal by another limit": (TWO, f"{FIRST} +s2 s2:q,1/1", "expected: admitted"),
    "a dry run past the limit": (ONE, f"{FIRST} ?s2 s2!", "live: admitted"),
    "a create past the limit": (ONE, f"{FIRST} +s2 q=A2 s2!", "live: admitted"),
    "a conflict with nobody": (TWO, "+s1 s1:409", "live: refused, 409"),
    "a create let in by the periodic recount": (
        *(ONE, f"{FIRST} q=C0 +s2 q=A1 s2!", "recount for lost-charge"),
    ),
    # Rule 5
    "an edit that is not counted": (TWO, "q<5", "waiting"),
    "a release that is not counted": (TWO, f"{FIRST} q<5 q=C1 . -s1", "waiting"),
    "a release that frees too much": (
        *(NINE, f"{FIRST} +s2 q=A2 s2! . q<8 q=C2 . -s1 q=C0", NO_MOMENT),
    ),
    # Named causes
    "a duplicate": (TWO, f"{FIRST} +s1 q=A2 s1:exists", "recount for failed-create-charged"),
    "a duplicate charged twice": (NINE, f"{FIRST} +s1 q=A3 s1:exists", NO_WRITE),
    "a duplicate at the limit": (ONE, f"{FIRST} +s1 s1:q,1/1", "agreed with duplicate-forbidden"),
    "a lost answer": (NINE, "+s1 q=A1 s1:lost +s1 q=A2 s1!", "recount for repeated-write"),
    "a lost request": (NINE, "+s1 s1:lost +s1 q=A1 s1!", "agreed"),
    "a lost request that arrives late": (
        *(NINE, "+s1 s1:lost +s1 q=A1 s1! . q=A2", "recount for repeated-write"),
    ),
    "a lost answer charged twice": (NINE, "+s1 q=A2 s1:lost +s1 q=A3 s1!", NO_WRITE),
    "a gap in a watch": (NINE, "+s1 gap q=U3 s1!", "recount for watch-gap"),
    "changes counted out of order": (NINE, f"{SWAPPED} q=C0", NO_MOMENT),
    "the same after a restart": (NINE, f"restart {SWAPPED} q=C0", "recount for server-restart"),
    "the same long after one": (NINE, f"restart later {SWAPPED} q=C0", NO_MOMENT),
    "a count that no order gives after a restart": (NINE, f"restart {SWAPPED} q=C3", NO_MOMENT),
    "half of a pod after a restart": ({"q": "cpu=9"}, "restart q=A2 *p1 q<8 q=C1", NO_MOMENT),
    "a double charge after a restart": (NINE, "restart +s1 q=A2 s1!", NO_WRITE),
    "a stale recount after a restart": (
        *(NINE, f"restart {FIRST} q<5 q=C0", "recount for server-restart"),
    ),
}


@table(LONE)
def test_lone_writes(quotas, words, expected):
    assert_outcome(history(quotas, words), expected)


RACING = {
    "creates past the limit on a count from after a restart": (
        TWO,
        f"restart {FIRST} q<3 q=C1 . q<2 q=C1 . +s2 q=A2 s2! -s1 q=C0 +s3 +s4 q=A2 s3! s4!",
        "recount for create-delete-race, server-restart",
    ),
    "one batch": (TWO, "+s1 +s2 q=A2 s2! s1!", "agreed"),
    "a refusal that is answered first": (ONE, "+s1 +s2 s2:q,1/1 q=A1 s1!", "agreed"),
    "a refusal by an earlier member of its batch": (
        *(TWO, "+s1 +s2 +s3 q=A2 s3:q,2/2 s1! s2!", "agreed"),
    ),
    "a refusal before a release is counted": (ONE, f"{FIRST} -s1 +s2 s2:q,1/1 q=C0", "agreed"),
    "a duplicate at a limit that a release then frees": (
        *(ONE, "+s1 q=A1 s1! +s1 s1:q,1/1 -s1 q=C0", "agreed with duplicate-forbidden"),
    ),
    "a stale recount that the next one mends": (
        *(NINE, f"{FIRST} +s2 q=A2 -s1 q=C0 s2! q=C1", "agreed"),
    ),
    "two creates past one limit": (ONE, "+s1 +s2 q=A2 s1! s2!", "passes the limit"),
    "two creates on one charge": (ONE, "+s1 +s2 q=A1 s1! s2!", "did not charge"),
    "0, 9, 0 under a limit of 2": (TWO, "+s1 q=A9 s1! -s1 q=C0", "passes the limit"),
    "refused before the other was sent": (ONE, "+s2 s2:q,1/1 +s1 q=A1 s1!", "expected: admitted"),
    "refusals that vouch for each other": (
        *(ONE, "+s1 +s2 s1:q,1/1 s2:q,1/1", "expected: admitted"),
    ),
    "a dry run by a figure that admission has raised": (
        *(ONE, "+s1 q=A1 s1! ?s2 s2!", "live: admitted"),
    ),
    "no enforcement beside one delete": (
        *(ONE, f"{FIRST} -s1 q=C0 +s2 +s3 q=A1 q=A2 s2! s3!", "passes the limit"),
    ),
    "a conflict with the controller": (
        *(TWO, f"{FIRST} -s1 +s2 q=C0 s2:409 +s2 q=A1 s2!", "agreed with quota-conflict"),
    ),
    "a charge lost to a release": (
        *(TWO, f"{FIRST} +s2 q=A2 -s1 q=C0 s2!", "recount for create-delete-race"),
    ),
    "the limit passed on a stale recount": (
        TWO,
        f"{FIRST} +s2 q=A2 -s1 q=C0 s2! +s3 +s4 q=A2 s3! s4! q=C3",
        "agreed with create-delete-race",
    ),
    "releases that met conflicts": (
        NINE,
        f"{FIRST} +s2 q=A2 s2! . q<8 q=C2 . -s1 -s2 +s3 q=A3 s3!",
        "recount for controller-back-off",
    ),
    "a refusal charged on the retry": (
        TWO,
        f"{FIRST} +s2 +s3 -s1 q=C0 q=A2 s2! s3:q,2/2",
        "recount for refusal-charged-on-retry",
    ),
    "a refusal charged to the other quota": (
        BOTH,
        "+s1 q=A1 roomy=A1 s1! . -s1 +s2 roomy=C0 roomy=A1 s2:q,1/1 q=C0",
        "recount for refused-create-charged",
    ),
    "the same with no conflict": (
        *(BOTH, "+s1 +s2 q=A1 roomy=A2 s1! s2:q,1/1", "for writes that were not stored"),
    ),
    "an overwritten refusal": (
        BESIDE,
        "+c1 other=A1 c1! . -c1 +c2 +s1 other=C0 other=A1 c2! s1!",
        "recount for refusal-overwritten",
    ),
    "one that a roomy quota is not charged for either": (
        BESIDE | {"roomy": "secrets=9"},
        "+c1 other=A1 c1! . -c1 +c2 +s1 other=C0 other=A1 c2! s1!",
        "recount for refusal-overwritten",
    ),
    "a missing charge where nothing could refuse": (
        BESIDE | NINE,
        "+c1 other=A1 c1! . -c1 +c2 +s1 other=C0 other=A1 c2! s1!",
        "did not charge",
    ),
    "a refusal lost with no second writer": (BESIDE, "+c2 +s1 other=A1 c2! s1!", "live: admitted"),
    "a refusal lost under one quota": ({"q": "secrets=0"}, "q<0 +s1 s1!", "live: admitted"),
}


@table(RACING)
def test_racing_writes(quotas, words, expected):
    assert_outcome(history(quotas, words, racing=True), expected)


def test_an_entry_that_admission_writes_before_the_controller_has_no_limits_to_pass():
    told = history(NINE, "q=A1 *s1 q=A2 *s2")
    *_, first, second = (each for each in told.events if isinstance(each, Revision))
    events = [each._replace(status=each.status._replace(hard={})) for each in (first, second)]
    events += (each for each in told.events if isinstance(each, Change))
    assert outcome(told._replace(events=events)) == "waiting"


SEVERAL = {
    "a refusal by a released figure": (
        *(ONE, f"{FIRST} -s1 q=C0 . +s2 s2:q,1/1", "agreed with stale-verdict"),
    ),
    "a refusal by a figure that never was": (ONE, "+s2 s2:q,1/1", "expected: admitted"),
    "a server that has yet to hear of the quota": (TWO, "+s1 s1!", "recount for stale-verdict"),
    "but not once it has been charged": (TWO, f"{FIRST} +s2 s2!", "did not charge"),
    "no late cache charges past the limit": (ONE, f"{FIRST} +s2 q=A2 s2!", "live: admitted"),
    "a conflict": (TWO, "+s1 s1:409 +s1 q=A1 s1!", "agreed with quota-conflict"),
}


@table(SEVERAL)
def test_where_there_may_be_several_api_servers(quotas, words, expected):
    assert_outcome(history(quotas, words, alone=False), expected)


def test_only_one_of_several_servers_can_go_by_an_old_figure_in_a_race():
    told = history(ONE, "+s1 q=A1 s1! ?s2 s2!", racing=True, alone=False)
    assert outcome(told) == "agreed with admission-cache-lag"


def test_a_lone_release_gets_the_whole_timeout_before_a_late_copy_is_blamed():
    *_, last = map(standing, replayed(history(TWO, f"{FIRST} -s1")))
    assert [(each.cause.id, each.patience) for each in last.excuses] == [
        ("create-delete-race", Patience.TIMEOUT)
    ]


def test_a_rate_is_taken_for_each_sort_over_the_run_in_any_order():
    rare, common = {"create Pod": (1, 60)}, {"patch Pod/resize": (1, 1), "create Pod": (0, 1)}
    tests = [rare] * 50 + [common] * 6
    assert too_often(tests) == too_often(reversed(tests)) == {"patch Pod/resize": (6, 6)}
    assert too_often([{"create Pod": (1, 30)}] * 30) == {"create Pod": (30, 900)}
