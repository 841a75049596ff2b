"""Generated deploys, predicted by `check` and then made on a real control plane.

python -m tests.check.deploys FIRST_SEED COUNT [FURTHER_SEED ...]
"""

import json
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from pytest_quota.check import check_manifests
from pytest_quota.check.lifecycle import simulated, with_neighbours
from pytest_quota.check.options import Options
from pytest_quota.check.plan import FOREVER
from pytest_quota.check.planning import read_plan
from pytest_quota.clusters.binaries import control_plane_programs
from pytest_quota.clusters.embedded import control_plane
from pytest_quota.errors import ClusterError
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.model.kinds import JOB, POD
from pytest_quota.model.manifest import dig, group_kind_of, merged, name_of
from pytest_quota.model.resources import resources
from pytest_quota.simulation.settling import endings, settle

from ..model.builders import claim, thing
from .applications import fixed
from .generated import CONDITIONS, DEFAULT_BEFORE, HISTORY_MAX, defaults, with_surroundings
from .real import (
    MESH,
    NODES,
    PATIENCE,
    Disagreement,
    Rest,
    Site,
    chart_of,
    node,
    nodes,
    only_if,
    passed_limits,
    path_with_helm,
    sidecars,
)

AT_ONCE = 8
FAILING_HELM_SECONDS = 45
ROLLING = ("Deployment", "StatefulSet", "DaemonSet")
# With these, `check` gives the worse of two cases, so only its "fits" is held to the cluster.
WORST_CASES = {"own quota", "policy change", "drift"}


class WrongFit(Disagreement):
    pass


def title(manifest):
    return f"{manifest['kind']}/{name_of(manifest)}"


class Trial:
    """One deploy in a namespace of its own, which has its earlier versions."""

    def __init__(self, site, deploy, folder):
        self.site, self.deploy, self.folder = site, deploy, folder
        if "sidecar" in deploy.traits:
            site.admin.patch(thing("Namespace", site.name), {"metadata": {"labels": MESH}})
        site.enforce(defaults(DEFAULT_BEFORE))
        for each in deploy.neighbours:
            assert site.apply(each) == 201
        for version in deploy.earlier:
            assert self.send(version, PATIENCE, "--set=web=true"), site.said
            site.finish()
        site.finish()
        if "drift" in deploy.traits:
            site.create(claim("1Gi", "kept"))
        site.enforce(*map(self._owned, deploy.policies))
        if "drift" in deploy.traits:  # a create that fails is charged all the same
            site.send(claim("1Gi", "kept"))

    def _owned(self, policy):
        """Helm takes over only what is marked as the release's."""
        if not (self.deploy.uses_helm and name_of(policy) == "own"):
            return policy
        release = {"release-name": "shop", "release-namespace": self.site.name}
        annotations = {f"meta.helm.sh/{key}": value for key, value in release.items()}
        labels = {"app.kubernetes.io/managed-by": "Helm"}
        return merged(policy, {"metadata": {"annotations": annotations, "labels": labels}})

    def send(self, objects, seconds, *flags):
        """By kubectl, the titles of those that are admitted. By Helm, whether it succeeds."""
        if self.deploy.uses_helm:
            flags = *flags, f"--history-max={HISTORY_MAX}", "--force-conflicts"
            return self.site.helm(self.path(objects), seconds, *flags)
        return {title(each) for each in objects if self.site.apply(each) == 201}

    def path(self, objects):
        if not self.deploy.uses_helm:
            path = self.folder / "app.yaml"
            path.write_text("\n---\n".join(map(json.dumps, objects)))
            return path
        conditions = [
            f"({text})" for name, text in CONDITIONS.items() if name in self.deploy.traits
        ]
        condition = f"and true true {' '.join(conditions)}"
        guarded = (only_if(condition, m) if m["kind"] == "Deployment" else m for m in objects)
        return chart_of(self.folder / "chart", [thing("ServiceAccount", "shop"), *guarded])

    def options(self):
        where = {"namespace": self.site.name, "kube_context": self.site.connection.context}
        prune = "pruned" in self.deploy.traits
        return where | {"nodes": NODES, "history_max": HISTORY_MAX, "prune": prune}

    def check(self):
        return check_manifests(self.path(self.deploy.objects), **self.options())

    @cached_property
    def plan(self):
        plan = read_plan([self.path(self.deploy.objects)], Options(**self.options()))
        return with_neighbours(replace(plan, tool=self.deploy.tool))

    def compare(self, result, tally):
        """The cluster admits what was predicted, and comes to rest where it was predicted to."""
        site, objects = self.site, self.deploy.objects
        lifecycle = simulated(self.plan)
        fails = bool(lifecycle.deploy.failures)
        sent = self.send(objects, FAILING_HELM_SECONDS if fails else PATIENCE)
        admitted = {f"{v.kind}/{v.name}" for v in result.verdicts if v.admitted}
        if sent != (not fails if self.deploy.uses_helm else admitted):
            raise Disagreement(f"sent {sent} {site.said}, but\n{result}")
        possible = list(_possible_rests(lifecycle))
        assert possible[0].used == {q.name: resources(q.used) for q in result.quotas}, result
        try:
            rest = site.rest(lambda found: found in possible)
        except Disagreement as error:
            raise Disagreement(f"{error}, not {possible}, as in\n{result}") from None
        tally["compared in full"] += 1
        tally["stalled or failed"] += bool(rest.unfinished or fails)
        tally["depend on the order"] += len(possible) > 1
        if not (result.ok or rest.unfinished or fails or len(possible) > 1):
            self._compare_next_rollout(result, tally)

    def _compare_next_rollout(self, result, tally):
        rolling = [w for w in result.workloads if w.rollout and not w.reason.startswith("once all")]
        if subject := max(rolling, key=lambda w: (w.rollout == "stalls", w.name), default=None):
            name, known = (
                f"{subject.kind}/{subject.name}",
                (*self.deploy.objects, *self.deploy.neighbours),
            )
            self.site.restart(next(each for each in known if title(each) == name))
            self.site.rest(
                lambda found: found.unfinished == ({name} if subject.rollout == "stalls" else set())
            )
            tally["next rollouts"] += 1

    def prove_fit(self, result, is_sent):
        """All is admitted and finishes, and goes on doing so until every history is full."""
        site, objects = self.site, self.deploy.objects
        # Nothing is promised for a neighbour that fails even without the deploy.
        ends = self.plan.neighbours if self.deploy.neighbours else {}
        failing = {str(at.ref) for at, moment in ends.items() if moment != FOREVER}
        if not is_sent and self.send(objects, PATIENCE) not in (True, set(map(title, objects))):
            raise Disagreement(f"the deploy is refused {site.said}")
        site.finish()
        keys = {key for each in result.quotas for key in each.hard}
        everything = (*objects, *(m for m in self.deploy.neighbours if title(m) not in failing))
        for _ in range(4 if any(key.endswith(".apps") for key in keys) else 1):
            for each in (each for each in everything if each["kind"] in ROLLING):
                site.restart(each)
            site.finish()
        for each in (each for each in everything if each["kind"] == "CronJob"):
            run = thing("Job", "run", "batch/v1", spec=each["spec"]["jobTemplate"]["spec"])
            site.create(run)
            site.finish()
            site.admin.delete(site.here(run))
            site.rest(lambda _: not any(name_of(p).startswith("run-") for p in site.list(POD)))
        piles_up = "secrets" in keys or "generated names" in self.deploy.traits
        for _ in range(self.deploy.uses_helm * (HISTORY_MAX + 2 if piles_up else 1)):
            if not self.send(objects, PATIENCE):
                raise Disagreement(f"an upgrade fails: {site.said}")
        for old in (each for each in objects if each["kind"] == "ConfigMap"):
            self._change_settings(old)

    def _change_settings(self, old):
        site = self.site
        for letter in "cdfghk":
            site.create(new := thing("ConfigMap", f"settings-{letter * 10}"))
            if "pruned" in self.deploy.traits:
                site.admin.delete(site.here(old))
                site.until(lambda: site.send(thing("ConfigMap"), dry_run=True)[0], 201)
            old = new


def _possible_rests(lifecycle):
    """The one that `check` reports comes first. There are more only if it says so."""

    def rest(cluster):
        used = {at.name: usage.used for at, usage in cluster.usages().items()}
        return Rest(used, frozenset(str(at.ref) for at in cluster.busy))

    found = [rest(lifecycle.at_rest)]
    for contention in (each for each in lifecycle.deploy.contentions if each.other):
        for ending in endings(contention.start, contention.limits):
            if (other := rest(settle(ending.cluster)[0])) not in found:
                found.append(other)
    return found


def run_one(admin, connection, seed):
    """Returns counts of what was compared. A deploy that does not fit is tried again with a fix."""
    deploy, tally = with_surroundings(seed), Counter()

    def attempt(version, is_first):
        site = Site(admin, connection, map(group_kind_of, (*version.objects, *version.neighbours)))
        site.kinds.add(JOB)
        with TemporaryDirectory() as folder, node(admin, site.name) as changes:
            trial = Trial(site, version, Path(folder))
            result, since = trial.check(), len(changes)
            is_exact = is_first and not (result.unknowns or WORST_CASES & deploy.traits)
            try:
                if is_exact:
                    trial.compare(result, tally)
                if result.ok:
                    trial.prove_fit(result, is_exact)
            except AssertionError as error:
                said = f"with {sorted(deploy.traits)}, {'' if is_first else 'fixed, '}{error}"
                if result.ok:
                    raise WrongFit(f"{said}\n{result}") from None
                # A cluster that lets in too much can go further than was predicted.
                if not any(passed_limits(changes, since, version.policies[-1])):
                    raise Disagreement(said) from None
                tally["create-delete-race: pods passed a limit"] += 1
        tally["a stale charge stayed until a recount"] += bool(site.stale_charges)
        tally[result.answer if is_first else f"with a fix, {result.answer}"] += 1
        return result

    result = attempt(deploy, True)
    tally.update([deploy.tool, *deploy.traits, *["upgrades"] * bool(deploy.earlier)])
    # Every other seed prefers a change to the only object that has a finding, if one is offered.
    own = [(p, f) for p in result.problems() for f in p.fixes if f.patch or f.operations]
    if own and len(result.findings) == 1 and (seed % 2 or not result.fixes):
        subject, fix = Random(seed).choice(own)
        objects = list(fixed(deploy.objects, f"{subject.kind}/{subject.name}", fix))
        attempt(deploy._replace(objects=objects), False)
    elif result.fixes:

        def raised(manifest):
            hard = result.fixes[0].hard.get(name_of(manifest), {})
            own = {k: v for k, v in hard.items() if k in (dig(manifest, "spec", "hard") or ())}
            return merged(manifest, {"spec": {"hard": own}}) if own else manifest

        policies, objects = (list(map(raised, each)) for each in (deploy.policies, deploy.objects))
        again = attempt(deploy._replace(policies=policies, objects=objects), False)
        # Under the first limit, the create that leaves the drift may itself have been refused.
        assert not again.findings or "drift" in deploy.traits, (
            f"the fix for the whole deploy leaves\n{again}"
        )
    return tally


def run_all(admin, connection, seeds):
    """The counts, and the disagreement of each seed that has one."""

    def attempt(seed):
        try:
            outcome = run_one(admin, connection, seed)
        except (AssertionError, ClusterError) as error:
            outcome = error
        print(f"seed {seed}: {outcome!r}".replace("\\n", "\n  "), flush=True)
        return outcome

    with nodes(admin), sidecars(admin), ThreadPoolExecutor(AT_ONCE) as pool:
        outcomes = dict(zip(seeds, pool.map(attempt, seeds), strict=True))
    tally = sum((each for each in outcomes.values() if isinstance(each, Counter)), Counter())
    return tally, {seed: each for seed, each in outcomes.items() if not isinstance(each, Counter)}


def main(first, count, *further):
    seeds = [*range(first, first + count), *further]
    with control_plane(control_plane_programs()) as plane:
        connection = plane.cluster.connection
        os.environ |= {"KUBECONFIG": connection.kubeconfig, "PATH": path_with_helm()}
        transport = Transport(connection)
        admin = Client(transport, discover(transport).kinds)
        tally, disagreements = run_all(admin, connection, seeds)
    wrong = sum(isinstance(each, WrongFit) for each in disagreements.values())
    print(f"{len(seeds) - len(disagreements)} of {len(seeds)} agree, {wrong} wrong fits: {tally}")
    return bool(disagreements)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
