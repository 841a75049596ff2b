"""Policies with known faults, sound ones, and random ones."""

from pytest_quota.check.options import Options
from pytest_quota.policy import check_policy

from ..model.builders import limit_range, quota, selector

GPU = "example.com/gpu"
GOLD = "gold.storageclass.storage.k8s.io/requests.storage"


def judged(*manifests, **options):
    return check_policy(manifests, Options(kube_version="1.34", **options))


def of_class(hard, name, operator, *values):
    return quota(hard, name, scopeSelector=selector("PriorityClass", operator, *values))


def ranges(*items):
    return limit_range() | {"spec": {"limits": [each["spec"]["limits"][0] for each in items]}}


DEFAULTS = limit_range(default="cpu=200m memory=256Mi", defaultRequest="cpu=100m memory=128Mi")
ACROSS = selector("CrossNamespacePodAffinity", "Exists")

# By the rule and some words of the one finding.
FAULTY = {
    "hole: with a deadline escapes every quota on cpu and pods": [
        quota("requests.cpu=1 pods=5", scopes=["NotTerminating"])
    ],
    "hole: a BestEffort pod escapes every quota on cpu and pods": [
        quota("cpu=1 pods=5", scopes=["NotBestEffort"]),
        DEFAULTS,  # which a pod undoes by asking for zero
    ],
    "hole: class system-cluster-critical escapes every quota on memory": [
        of_class("memory=1Gi", "a", "In", "high"),
        of_class("memory=1Gi", "b", "DoesNotExist"),
    ],
    "hole: with a deadline and the priority class high escapes": [
        quota("cpu=1", scopes=["NotTerminating"]),
        of_class("cpu=1", "b", "NotIn", "high"),
    ],
    f"hole: a pod escapes every quota on {GPU}": [
        quota("cpu=1"),
        of_class(f"requests.{GPU}=2", "b", "In", "high"),
    ],
    "hole: a pod escapes every quota on pods": [quota("pods=1", scopeSelector=ACROSS)],
    "contradiction: provided ratio is 10": [
        limit_range(default="cpu=1", defaultRequest="cpu=100m", maxLimitRequestRatio="cpu=4")
    ],
    "contradiction: maximum memory usage per Pod is 128Mi": [
        ranges(DEFAULTS, limit_range("Pod", max="memory=128Mi"))
    ],
    "contradiction: defaults is refused: exceeded quota": [
        quota("limits.memory=1Gi"),
        limit_range(max="memory=2Gi"),
    ],
    "contradiction: requested: requests.cpu=2,": [  # though a plain pod is told to specify memory
        quota("requests.cpu=1 requests.memory=1Gi"),
        limit_range(default="cpu=2"),
    ],
    f"contradiction: requested: requests.{GPU}=2": [
        quota(f"requests.{GPU}=0"),
        limit_range(max=f"{GPU}=2"),
    ],
    "contradiction: smallest pod with a deadline that meets each minimum": [
        quota("cpu=4"),
        quota("cpu=100m", "jobs", scopes=["Terminating"]),
        limit_range(min="cpu=200m"),
    ],
    "contradiction: refused at random": [
        limit_range(name="a", max="memory=512Mi"),
        limit_range(name="b", default="memory=1Gi"),
    ],
    "contradiction: maximum cpu usage per Pod is 100m": [
        ranges(limit_range(min="cpu=200m"), limit_range("Pod", max="cpu=100m"))
    ],
    "contradiction: limited: memory=512m": [quota("memory=512m")],
    "contradiction: every pod is refused": [quota("pods=0 cpu=4")],
    "contradiction: smallest claim is refused": [
        quota(f"{GOLD}=1Gi"),
        limit_range("PersistentVolumeClaim", min="storage=2Gi"),
    ],
    "dead-end: count/deployments: nothing counts": [quota("count/deployments=3")],
    f"dead-end: limits.{GPU}: nothing counts": [quota(f"limits.{GPU}=3")],
    "dead-end: scopes select no object": [quota("count/secrets=3", scopes=["Terminating"])],
    "dead-end: scopes select no pod": [
        quota("pods=3", scopes=["Terminating"], scopeSelector=selector("NotTerminating", "Exists"))
    ],
    "dead-end: spec.hard is empty": [quota(""), DEFAULTS],
    "dead-end: has configmaps=1": [quota("configmaps=0")],
    "dead-end: has count/serviceaccounts=1": [quota("count/serviceaccounts=0")],
    "dead-end: no Deployment can ever roll": [quota("count/replicasets.apps=1")],
    "dead-end: no StatefulSet can ever roll": [quota("count/controllerrevisions.apps=1")],
    "refused: min value 2 is greater than max value 1": [limit_range(min="cpu=2", max="cpu=1")],
}

SOUND = {
    "no defaults": [quota("requests.cpu=1 limits.memory=1Gi pods=1")],
    "a LimitRange alone": [DEFAULTS],
    "bounds without defaults": [limit_range("Pod", min="cpu=200m", max="cpu=1")],
    "a maximum above the quota": [quota("cpu=1"), limit_range(max="cpu=8", default="cpu=1")],
    "both sides of a scope": [
        quota("requests.cpu=1 pods=5", "a", scopes=["NotTerminating"]),
        quota("limits.cpu=1 count/pods=5", "b", scopes=["Terminating"]),
    ],
    "a minimum that rules BestEffort out": [
        quota("cpu=1 pods=5", scopes=["NotBestEffort"]),
        limit_range(min="cpu=10m"),
    ],
    "BestEffort pods that are counted": [
        quota("cpu=1 pods=5", scopes=["NotBestEffort"]),
        quota("pods=2", "b", scopes=["BestEffort"]),
    ],
    "a ban in place of a quota": [
        quota("cpu=1", scopes=["NotTerminating"]),
        quota("pods=0", "b", scopes=["Terminating"]),
    ],
    "bans": [
        quota(f"cpu=1 services.nodeports=0 requests.{GPU}=0 {GOLD}=0 resourcequotas=3"),
        quota("pods=0", "b", scopeSelector=ACROSS),
        quota("pods=0", "c", scopes=["BestEffort"]),
    ],
    "a frozen namespace": [quota("pods=0 persistentvolumeclaims=0")],
    "no Deployments": [quota("count/deployments.apps=0 count/replicasets.apps=0")],
    "just enough to roll": [quota("count/replicasets.apps=2 configmaps=1")],
    "a custom resource": [quota("count/certificates.cert-manager.io=5")],
}


def generated(random):
    """One to three quotas and up to two LimitRanges, each valid, with cpu in steps of 100m."""

    def cpu(most=4):
        return f"{random.randint(1, most)}00m"

    def maybe(chance):
        return random.random() < chance

    manifests = []
    for name in "abc"[: random.randint(1, 3)]:
        choices = [
            ("Terminating", "Exists"),
            ("NotTerminating", "Exists"),
            ("BestEffort", "Exists"),
            ("NotBestEffort", "Exists"),
            ("CrossNamespacePodAffinity", "Exists"),
            ("PriorityClass", random.choice(["In", "NotIn"]), "high"),
            ("PriorityClass", random.choice(["Exists", "DoesNotExist"])),
        ]
        scopes = random.sample(choices, random.choice([0, 0, 1, 1, 1, 2]))
        names = {scope[0] for scope in scopes}
        if any({name, f"Not{name}"} <= names for name in ("Terminating", "BestEffort")):
            scopes = scopes[:1]
        keys = [f"pods={random.choice([0, 5, 5])}", f"requests.{GPU}=2"]
        if "BestEffort" not in names:
            keys += [f"requests.cpu={cpu(9)}", f"limits.cpu={cpu(9)}", "memory=1Gi"]
        expressions = [selector(*scope)["matchExpressions"][0] for scope in scopes]
        hard = " ".join(random.sample(keys, random.randint(1, 2)))
        manifests.append(quota(hard, name, scopeSelector={"matchExpressions": expressions}))
    for name in "de"[: random.choice([0, 1, 1, 2])]:
        kind = random.choice(["Container", "Container", "Pod"])
        fields = ["min", *(["defaultRequest", "default"] * (kind == "Container")), "max"]
        amounts = sorted(cpu(3) for _ in fields)
        bounds = {f: f"cpu={n}" for f, n in zip(fields, amounts, strict=True) if maybe(0.5)}
        if not {"min", "max"} <= bounds.keys() and maybe(0.3):
            bounds["maxLimitRequestRatio"] = "cpu=2"
        manifests.append(limit_range(kind, name, **bounds))
    return manifests
