from copy import deepcopy
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_quota.model import pods
from pytest_quota.model.manifest import ref_of
from pytest_quota.model.quantity import UNIT, ZERO, quantity
from pytest_quota.model.verdict import Admitted

from .builders import (
    claim,
    container,
    limit_range,
    pod,
    quota,
    rules,
    service,
    sidecar,
    state_of,
    stored,
    verdicts_on,
)

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)

SUFFIXES = {
    "m": Fraction(1, 1000),
    "": 1,
    "k": 1000,
    "G": 10**9,
    "Ki": 2**10,
    "Gi": 2**30,
    "e4": 10**4,
}
numbers, suffixes = st.integers(0, 10**6), st.sampled_from(list(SUFFIXES))
quantities = st.builds(lambda number, suffix: quantity(f"{number}{suffix}"), numbers, suffixes)
names = st.sampled_from("abcd")
cpus = st.integers(0, 900).map("cpu={}m".format)
containers = st.builds(container, cpus)
inits = st.lists(containers | st.builds(sidecar, cpus), max_size=4)
some_pods = st.builds(
    pod, cpus, name=names, initContainers=inits, activeDeadlineSeconds=st.none() | st.just(5)
)
objects = st.one_of(
    some_pods,
    st.builds(claim, st.integers(1, 4).map("{}Gi".format), names),
    st.builds(service, st.sampled_from(["ClusterIP", "NodePort"]), st.integers(1, 3), names),
)
QUOTAS = (
    quota("pods=3 cpu=1500m requests.storage=5Gi services.nodeports=3"),
    quota("cpu=1", "timed", scopes=["Terminating"]),
)


@quick
@given(numbers, suffixes)
def test_parsing_is_exact(number, suffix):
    assert quantity(f"{number}{suffix}").nanos == number * SUFFIXES[suffix] * UNIT


@quick
@given(quantities, quantities)
def test_sums_and_differences_survive_printing(one, other):
    assert quantity(str(one + other)) == other + one
    assert quantity(str(one - other)) + other == one


@quick
@given(st.lists(containers, min_size=1, max_size=3), inits)
def test_a_pod_costs_the_most_that_ever_runs_at_once(apps, inits):
    def cpu(running):
        return sum((quantity(c["resources"]["requests"]["cpu"]) for c in running), ZERO)

    running, moments = [], []
    for each in inits:
        running.append(each)
        moments.append(cpu(running))
        if "restartPolicy" not in each:
            running.pop()
    charged = pods.demand(pod(containers=apps, initContainers=inits), rules()).requests["cpu"]
    assert charged == max([*moments, cpu(running + apps)])


@quick
@given(st.lists(st.tuples(st.booleans(), objects), max_size=12))
def test_running_totals_equal_a_count_from_scratch(steps):
    state = state_of(*QUOTAS)
    for keep, manifest in steps:
        state = state = state.put(manifest) if keep else state.without(ref_of(manifest))
    assert state.statuses() == {
        name: (each.hard, state.count(each)) for name, (each, _) in state.usages.items()
    }


@quick
@given(st.lists(objects, max_size=10))
def test_a_create_is_refused_exactly_if_it_would_pass_a_limit(manifests):
    state = state_of(*QUOTAS)
    for index, manifest in enumerate(manifests):
        manifest = manifest | {"metadata": {"name": str(index)}}
        forced = state_of(*state, manifest).statuses().values()
        fits = all(used[key] <= hard[key] for hard, used in forced for key in used)
        assert {isinstance(each, Admitted) for each in verdicts_on(state, manifest)} == {fits}
        if fits:
            state = state.put(manifest)


@quick
@given(some_pods)
def test_defaulting_twice_changes_nothing_more(manifest):
    state = state_of(limit_range(default="cpu=1 memory=1Gi"))
    once = stored(state, manifest)
    assert stored(state, once) == once


@quick
@given(objects)
def test_a_prediction_changes_neither_the_manifest_nor_the_state(manifest):
    state = state_of(*QUOTAS, limit_range(default="cpu=1 memory=1Gi"))
    before = deepcopy((manifest, list(state), state.statuses()))
    verdicts_on(state, manifest)
    assert (manifest, list(state), state.statuses()) == before
