"""Seeded deploys: several workloads, a tight quota, and often an earlier version to upgrade."""

from random import Random
from typing import NamedTuple

from pytest_quota.model.manifest import merged

from ..model.builders import claim, container, limit_range, pod, quota, rolling, thing, workload
from .applications import hook
from .real import NODES, ON_OUR_NODES

KINDS = ["Deployment"] * 5 + ["StatefulSet"] * 2 + ["DaemonSet", "Job"]
PACES = [{}, {}, {"type": "Recreate"}, *(rolling(*n) for n in ((1, 0), (2, 0), (0, 1), (1, 1)))]
PACES += [rolling("50%", "50%")]
POLICIES = [
    "",
    "hook-succeeded",
    "before-hook-creation,hook-succeeded",
    "before-hook-creation,hook-failed",
]
DEFAULT_BEFORE = 100
HISTORY_MAX = 3
CONDITIONS = {
    "lookup": 'lookup "v1" "ServiceAccount" .Release.Namespace "default"',
    "served kind": '.Capabilities.APIVersions.Has "apps/v1/Deployment"',
    "patch release": 'not (hasSuffix ".0" (semver .Capabilities.KubeVersion.Version).String)',
    "stored values": ".Values.web",
}
"""Each holds on a cluster, but not in a plain `helm template`."""


class Deploy(NamedTuple):
    earlier: list
    """The versions that were deployed before, oldest first, with no quota yet."""
    policies: list
    objects: list
    uses_helm: bool
    neighbours: tuple = ()
    """Workloads that run already, and are not in the input."""
    traits: frozenset = frozenset()

    @property
    def tool(self):
        return "helm" if self.uses_helm else "kubectl"


class Part(NamedTuple):
    """A workload's figures, from which each version of it is made."""

    kind: str
    name: str
    replicas: int
    cpu: int | None
    spec: dict
    init: int = 0
    version: int = 0

    def cost(self, default):
        pods = {"DaemonSet": NODES, "Job": 0}.get(self.kind, self.replicas)
        return pods * max(self.cpu or default, self.init), pods

    def manifest(self):
        pod_spec = dict(ON_OUR_NODES) if self.kind == "DaemonSet" else {}
        if self.init:
            pod_spec["initContainers"] = [container(f"cpu={self.init}m", name="init")]
        sizes = {"DaemonSet": {}, "Job": {"completions": min(self.replicas, 2)}}
        spec = sizes.get(self.kind, {"replicas": self.replicas}) | self.spec
        name = f"{self.name}-{self.version}" if self.kind == "Job" else self.name
        made = workload(
            self.kind, f"cpu={self.cpu}m" if self.cpu else "", "", name, pod_spec, **spec
        )
        marks = {"metadata": {"annotations": {"version": str(self.version)}}}
        return merged(made, {"spec": {"template": marks}})


def defaults(cpu):
    return limit_range(defaultRequest=f"cpu={cpu}m")


def generated(seed):
    random = Random(seed)
    uses_helm = random.random() < 0.2
    names = ["web"] if uses_helm else ["web", "api", "db", "queue"][: random.randint(2, 4)]
    old = [
        _part(random, name, "Deployment" if uses_helm else random.choice(KINDS)) for name in names
    ]
    versions = random.choice([0, 0, 1, 1, 1, 2])
    earlier = [[p._replace(version=n).manifest() for p in old] for n in range(versions)]
    old = [each._replace(version=versions - 1) for each in old]
    new = [_changed(random, each) for each in old]
    default = random.choice([DEFAULT_BEFORE, DEFAULT_BEFORE, 50, 200, 300])

    extras = _hooks(random) if uses_helm else _bare(random)
    if uses_helm and earlier:
        earlier[-1] += extras
    costs = [[p.cost(default) for p in new], [p.cost(DEFAULT_BEFORE) for p in old if versions]]
    cpu, pods = (max(sum(cost[n] for cost in each) for each in costs) for n in (0, 1))
    hard = {
        "requests.cpu": f"{max(100, cpu + random.choice([-200, 0, 0, 100, 200, 300, 500, 900]))}m"
    }
    for key, chance, figure in (
        ("pods", 0.3, max(1, pods + random.randint(-1, 3))),
        ("count/pods", 0.15, pods + random.randint(1, 5)),
        ("count/replicasets.apps", 0.3, random.randint(2, 8)),
        ("count/controllerrevisions.apps", 0.15, random.randint(2, 6)),
        ("count/jobs.batch", 0.25, random.randint(1, 3)),
        ("requests.storage", 0.4, f"{random.randint(2, 7)}Gi"),
        ("secrets", 0.5 * uses_helm, random.choice([1, 2, 3, 4, 12])),
    ):
        if random.random() < chance:
            hard[key] = figure
    policies = [defaults(default), quota(" ".join(f"{key}={n}" for key, n in hard.items()))]
    return Deploy(earlier, policies, [*extras, *(each.manifest() for each in new)], uses_helm)


def with_surroundings(seed):
    """The same deploy, with some of what its manifests alone do not show."""
    deploy, random = generated(seed), Random(f"surroundings {seed}")
    earlier, (ranges, limit), objects, uses_helm, *_ = deploy
    chances = {"neighbours": 0.35, "sidecar": 0.25, "drift": 0.15, "generated names": 0.3}
    chances |= {"own quota": 0.2, "roomy": 0.35, "pruned": 0.3}
    chances |= dict.fromkeys(CONDITIONS, 0.3) if uses_helm else {"policy change": 0.15}
    traits = {trait for trait, chance in chances.items() if random.random() < chance}
    hard, neighbours, more = dict(limit["spec"]["hard"]), [], 0
    if uses_helm:  # which would wait for the claim to be bound, and nothing binds it here
        traits -= {"drift"}
    if not earlier:
        traits -= {"stored values", "policy change"}
    if "generated names" not in traits or uses_helm:
        traits -= {"pruned"}
    if "neighbours" in traits:
        other = _part(random, "other", "Deployment")
        neighbours = [
            other.manifest(),
            workload("CronJob", f"cpu={_cpu(random) or 400}m", name="report"),
        ]
        more += other.cost(DEFAULT_BEFORE)[0]
        hard |= {
            key: int(hard[key]) + other.replicas for key in ("pods", "count/pods") if key in hard
        }
    more += 300 * ("sidecar" in traits) + 1000 * ("roomy" in traits)
    hard["requests.cpu"] = f"{int(hard['requests.cpu'][:-1]) + more}m"
    if "drift" in traits:
        hard["requests.storage"] = f"{random.randint(3, 9)}Gi"
        objects = [claim("1Gi", "uploads"), *objects]
    if "generated names" in traits and uses_helm:
        job = workload("Job", "cpu=100m", name="seed-{{ .Release.Revision }}")
        objects = [
            *objects,
            hook(job, "pre-install,pre-upgrade", 0, random.choice(POLICIES) or None),
        ]
    elif "generated names" in traits:
        objects = [thing("ConfigMap", "settings-bbbbbbbbbb"), *objects]
        hard |= {"configmaps": random.randint(2, 5)} if random.random() < 0.7 else {}
    limit = merged(limit, {"spec": {"hard": {key: str(each) for key, each in hard.items()}}})
    if "policy change" in traits:
        traits -= {"own quota", "generated names", "pruned"}
        neighbours += [each for each in earlier[-1] if each["kind"] != "Job"]
        ranges = merged(ranges, {"spec": {"limits": [_bounded(ranges, random)]}})
        policies, objects = [defaults(DEFAULT_BEFORE), quota("requests.cpu=20")], [ranges, limit]
        earlier = []
    elif (
        "own quota" in traits
    ):  # the deploy raises the limit on CPU, but only at that object's turn
        tight, raised = (quota(f"requests.cpu={n}", "own") for n in (hard["requests.cpu"], 20))
        policies = [ranges, merged(limit, {"spec": {"hard": {"requests.cpu": "20"}}}), tight]
        objects = [*objects, raised] if random.random() < 0.5 else [raised, *objects]
    else:
        policies = [ranges, limit]
    return Deploy(earlier, policies, objects, uses_helm, tuple(neighbours), frozenset(traits))


def _bounded(ranges, random):
    most = {"max": {"cpu": random.choice(["300m", "450m", "1"])}}
    return ranges["spec"]["limits"][0] | (most if random.random() < 0.5 else {})


def _cpu(random):
    return random.choice([None, None, 100, 200, 300, 500])


def _part(random, name, kind):
    spec = {"revisionHistoryLimit": random.choice([0, 1, 1, 2])}
    if kind == "Deployment":
        spec["strategy"] = random.choice(PACES)
    elif kind == "DaemonSet":
        spec["updateStrategy"] = random.choice([rolling(0, 1), rolling(1, 0), rolling(0, 2)])
    elif kind == "StatefulSet":
        spec["podManagementPolicy"] = random.choice(["OrderedReady", "Parallel"])
        spec["updateStrategy"] = {"rollingUpdate": {"partition": 0}}
        spec["volumeClaimTemplates"] = [claim("1Gi", "data")] * random.randint(0, 1)
    else:
        spec = {"parallelism": random.randint(1, 2)}
    init = random.choice([0, 0, 0, 0, 400])
    return Part(kind, name, random.randint(1, 4), _cpu(random), spec, init)


def _changed(random, part):
    if random.random() < 0.3:
        part = part._replace(replicas=random.randint(1, 4))
    if random.random() < 0.8 or part.kind == "Job":
        cpu = _cpu(random) if random.random() < 0.6 else part.cpu
        part = part._replace(cpu=cpu, version=part.version + 1)
    return part


def _bare(random):
    """They come before the workloads, so that no controller races them."""
    choices = [pod("cpu=200m", name="debug"), claim("2Gi", "backup")]
    return [each for each in choices if random.random() < 0.2]


def _hooks(random):
    def hook(name):
        cpu = f"cpu={random.choice([100, 200, 400])}m"
        manifest = random.choice(
            [
                workload("Job", cpu, name=name),
                workload("Job", cpu, name=name),
                pod(cpu, name=name, restartPolicy="Never"),
                thing("Secret", name),
            ]
        )
        events = ["pre-install,pre-upgrade", "post-install,post-upgrade", "pre-upgrade"]
        annotations = {
            "helm.sh/hook": random.choice([*events, *events, "pre-install", "test", "pre-delete"]),
            "helm.sh/hook-weight": str(random.randint(-1, 1)),
            "helm.sh/hook-delete-policy": random.choice(POLICIES) or None,
        }
        return merged(manifest, {"metadata": {"annotations": annotations}})

    return [hook(name) for name in ("migrate", "backup", "warm")[: random.randint(1, 3)]]
