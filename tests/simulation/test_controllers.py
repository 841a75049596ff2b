from random import Random

import pytest

from pytest_quota.model.context import Context
from pytest_quota.model.defects import Defect
from pytest_quota.model.request import Update
from pytest_quota.model.rules import Rules
from pytest_quota.model.state import NamespaceState
from pytest_quota.model.workloads import pod_of, wanted_pods
from pytest_quota.simulation.cluster import Existing, SimulatedCluster
from pytest_quota.simulation.moves import moved, possible
from pytest_quota.simulation.settling import settle

from ..check.applications import running
from ..model.builders import quota, rolling, workload

CONTEXT = Context(Rules.of().with_defects(Defect.DEPLOYMENT_CONFIG_STALLS))


@pytest.mark.parametrize(
    ("kind", "spec", "pods"),
    [
        ("Deployment", {}, 1),
        ("DeploymentConfig", {}, 0),
        ("StatefulSet", {"replicas": 0}, 0),
        ("Job", {"parallelism": 3, "completions": 2}, 2),
        ("CronJob", {"parallelism": 3}, 3),
        ("Job", {"suspend": True}, 0),
    ],
)
def test_any_workload_says_which_pods_it_wants(kind, spec, pods):
    subject = workload(kind, "cpu=1", **spec)
    assert wanted_pods(subject) == pods
    assert pod_of(subject)["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "1"}}


def every_end(cluster, seen):
    """By brute force: the controllers that are left unfinished, in each order of single creates."""
    controllers = {at: cluster.controller(at) for at in cluster.busy}
    if (key := frozenset((at, c.progress) for at, c in controllers.items())) in seen:
        return
    seen.add(key)
    moves = [move for at, each in controllers.items() for move in possible(cluster, at, each)]
    if not moves:
        yield frozenset((at, each.progress) for at, each in controllers.items() if each.wants())
    for move in moves:
        yield from every_end(moved(cluster, move._replace(copies=1)), seen)


def test_the_search_of_orders_misses_no_end_that_brute_force_finds():
    random, races = Random(1), 0
    paces = [rolling(1, 0), rolling(0, 1), rolling(2, 1), {"type": "Recreate"}]

    def version(name):
        sizes = {"replicas": random.randint(1, 3), "strategy": random.choice(paces)}
        return workload("Deployment", f"cpu={random.randint(1, 5)}", name=name, **sizes)

    for _ in range(40):
        held = [quota(f"cpu={random.randint(14, 26)}"), *running(*map(version, "abc"))]
        cluster = SimulatedCluster(NamespaceState(CONTEXT)).opened("n", Existing(held))
        for name in "abc":
            cluster = cluster.written("n", Update(version(name)))[1]
        synced = {at: cluster.controller(at).synced() for at in cluster.busy}
        ends = set(every_end(cluster.with_controllers(synced), set()))
        after, contentions = settle(cluster)
        assert frozenset((at, after.controller(at).progress) for at in after.busy) in ends
        assert bool(after.busy) == any(ends)
        assert any(contention.other for contention in contentions) == (len(ends) > 1)
        races += len(ends) > 1
    assert races >= 3
