"""Generated deploys, predicted by `check` and then made on a real control plane.

python -m tests.check.deploys FIRST_SEED COUNT
"""

import json
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pytest_quota.check import check_manifests
from pytest_quota.check.lifecycle import simulated, with_neighbours
from pytest_quota.check.options import Options
from pytest_quota.check.planning import read_plan
from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.model.manifest import group_kind_of, merged, name_of
from pytest_quota.model.resources import resources
from pytest_quota.simulation.settling import endings, settle

from .generated import DEFAULT_BEFORE, defaults, generated
from .real import NODES, PATIENCE, Disagreement, Rest, Site, chart_of, node, nodes, path_with_helm

AT_ONCE = 8
FAILING_HELM_SECONDS = 12
ROLLING = ("Deployment", "StatefulSet", "DaemonSet")


def title(manifest):
    return f"{manifest['kind']}/{name_of(manifest)}"


class Trial:
    """One deploy in a namespace of its own, which has its earlier versions."""

    def __init__(self, site, deploy, folder):
        self.site, self.deploy, self.folder = site, deploy, folder
        site.enforce(defaults(DEFAULT_BEFORE))
        for version in deploy.earlier:
            assert self.send(version, PATIENCE), site.said
            site.finish()
        site.enforce(*deploy.policies)

    def send(self, objects, seconds):
        """By kubectl, the titles of those that are admitted. By Helm, whether it succeeds."""
        if self.deploy.uses_helm:
            return self.site.helm(chart_of(self.folder / "chart", objects), seconds)
        return {title(each) for each in objects if self.site.apply(each) == 201}

    def path(self):
        if self.deploy.uses_helm:
            return chart_of(self.folder / "chart", self.deploy.objects)
        path = self.folder / "app.yaml"
        path.write_text("\n---\n".join(map(json.dumps, self.deploy.objects)))
        return path

    def compare(self, tally):
        """Returns what was predicted, once the cluster has done it."""
        site, where = (
            self.site,
            {"namespace": self.site.name, "kube_context": self.site.connection.context},
        )
        result = check_manifests(self.path(), nodes=NODES, **where)
        plan = read_plan([self.path()], Options(nodes=NODES, **where))
        simulation = simulated(with_neighbours(replace(plan, tool=self.deploy.tool)))
        fails = bool(simulation.deploy.failures)
        sent = self.send(self.deploy.objects, FAILING_HELM_SECONDS if fails else PATIENCE)
        admitted = {f"{v.kind}/{v.name}" for v in result.verdicts if v.admitted}
        if sent != (not fails if self.deploy.uses_helm else admitted):
            raise Disagreement(f"sent {sent} {site.said}, but\n{result}")

        possible = list(_possible_rests(simulation))
        assert possible[0].used == {q.name: resources(q.used) for q in result.quotas}
        stalled = {f"{each.kind}/{each.name}" for each in result.problems()}
        assert possible[0].unfinished <= stalled
        try:
            rest = site.rest(lambda found: found in possible)
        except Disagreement as error:
            raise Disagreement(f"{error}, not {possible}, as in\n{result}") from None
        tally["helm" if self.deploy.uses_helm else "kubectl"] += 1
        tally["upgrades"] += bool(self.deploy.earlier)
        tally["stalled or failed"] += bool(rest.unfinished or fails)
        tally["depend on the order"] += len(possible) > 1
        tally["needed a recount"] += bool(site.recounts)
        if not (rest.unfinished or fails or len(possible) > 1):
            self._compare_next_rollout(result, tally)
        return result

    def _compare_next_rollout(self, result, tally):
        rolling = [w for w in result.workloads if w.rollout and not w.reason.startswith("once all")]
        if subject := max(rolling, key=lambda w: (w.rollout == "stalls", w.name), default=None):
            name = f"{subject.kind}/{subject.name}"
            self.site.restart(next(each for each in self.deploy.objects if title(each) == name))
            self.site.rest(
                lambda found: found.unfinished == ({name} if subject.rollout == "stalls" else set())
            )
            tally["next rollouts"] += 1

    def prove_limits(self):
        """All is admitted and finishes, and goes on doing so until every history is full."""
        site, objects = self.site, self.deploy.objects
        if self.send(objects, PATIENCE) not in (True, set(map(title, objects))):
            raise Disagreement(f"under the limits of the fix, the deploy is refused {site.said}")
        site.finish()
        workloads = [each for each in objects if each["kind"] in ROLLING]
        keys = self.deploy.policies[-1]["spec"]["hard"]
        piles = any(key.endswith(".apps") for key in keys)
        for _ in range(4 if piles else 1):
            for each in workloads:
                site.restart(each)
            site.finish()
        for _ in range(self.deploy.uses_helm * (11 if "secrets" in keys else 1)):
            if not self.send(objects, PATIENCE):
                raise Disagreement(f"under the limits of the fix, an upgrade fails: {site.said}")

    def prove_patch(self, subject, harmed):
        """The workload finishes the deploy, and then all the rollouts that were promised."""
        site, name = self.site, f"{subject.kind}/{subject.name}"
        self.send(self.deploy.objects, FAILING_HELM_SECONDS)
        patched = next(each for each in self.deploy.objects if title(each) == name)
        for rollout in range(5 if getattr(subject, "piles_up", False) else 2):
            if rollout:
                site.restart(patched)
            site.rest(lambda found: name not in found.unfinished and found.unfinished <= harmed)


def _possible_rests(simulation):
    """The one that `check` reports comes first. There are more only if it says so."""

    def rest(cluster):
        used = {at.name: usage.used for at, usage in cluster.usages().items()}
        return Rest(used, frozenset(str(at.ref) for at in cluster.busy))

    found = [rest(simulation.at_rest)]
    for contention in (each for each in simulation.deploy.contentions if each.other):
        for ending in endings(contention.start, contention.limits):
            if (other := rest(settle(ending.cluster).cluster)) not in found:
                found.append(other)
    return found


def run_one(admin, connection, seed):
    """Returns counts of what was compared."""
    deploy, tally, fix = generated(seed), Counter(), None

    @contextmanager
    def trial(version):
        site = Site(admin, connection, map(group_kind_of, version.objects))
        with TemporaryDirectory() as folder, node(admin, site.name):
            try:
                yield Trial(site, version, Path(folder))
            except Disagreement as error:
                raise Disagreement(f"after {dict(tally)}, with {fix}: {error}") from None

    with trial(deploy) as first:
        result = first.compare(tally)
    for fix in result.fixes:
        raised = merged(deploy.policies[-1], {"spec": {"hard": dict(fix.hard["q"])}})
        with trial(deploy._replace(policies=[*deploy.policies[:-1], raised])) as again:
            again.prove_limits()
        tally["fixes of limits"] += 1
    harmed = {f"{each.kind}/{each.name}" for each in result.problems()}
    for subject in (*result.workloads, *result.shortfalls):
        for fix in (each for each in subject.fixes if each.patch):
            own = f"{subject.kind}/{subject.name}"
            objects = [merged(m, fix.patch) if title(m) == own else m for m in deploy.objects]
            with trial(deploy._replace(objects=objects)) as again:
                again.prove_patch(subject, harmed)
            tally["fixes of a workload"] += 1
    return tally


def run_all(admin, connection, seeds):
    """The counts, and the disagreement of each seed that has one."""

    def attempt(seed):
        try:
            return run_one(admin, connection, seed)
        except AssertionError as error:
            return error

    with nodes(admin), ThreadPoolExecutor(AT_ONCE) as pool:
        outcomes = dict(zip(seeds, pool.map(attempt, seeds), strict=True))
    tally = sum((each for each in outcomes.values() if isinstance(each, Counter)), Counter())
    return tally, {seed: each for seed, each in outcomes.items() if not isinstance(each, Counter)}


def main(first, count):
    with control_plane(control_plane_programs()) as plane:
        connection = plane.cluster.connection
        os.environ |= {"KUBECONFIG": connection.kubeconfig, "PATH": path_with_helm()}
        transport = Transport(connection)
        admin = Client(transport, discover(transport).kinds)
        tally, disagreements = run_all(admin, connection, range(first, first + count))
    for seed, error in disagreements.items():
        print(f"seed {seed}: {error!r}".replace("\\n", "\n"), end="\n\n")
    print(f"{count - len(disagreements)} of {count} agree: {dict(tally)}")
    return bool(disagreements)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
