"""Short ways to write manifests, and to ask the model about them."""

from pytest_quota.model.admission import predict
from pytest_quota.model.context import Context
from pytest_quota.model.manifest import name_of
from pytest_quota.model.release import Release
from pytest_quota.model.request import Create, Update
from pytest_quota.model.resources import as_text
from pytest_quota.model.rules import Rules
from pytest_quota.model.state import NamespaceState
from pytest_quota.model.step import step
from pytest_quota.model.verdict import Admitted


def amounts(text):
    """`"cpu=1 memory=1Gi"` as a resource list."""
    return dict(pair.split("=") for pair in text.split())


def demand(requests="", limits=""):
    sides = {"requests": amounts(requests), "limits": amounts(limits)}
    return {side: values for side, values in sides.items() if values}


def thing(kind, name="x", api_version="v1", namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def container(requests="", limits="", name="app", **fields):
    return {"name": name, "image": "pause", "resources": demand(requests, limits), **fields}


def sidecar(requests="", limits="", name="sidecar"):
    return container(requests, limits, name, restartPolicy="Always")


def pod(requests="", limits="", name="p", status=None, **spec):
    spec = {"containers": [container(requests, limits)], **spec}
    return thing("Pod", name, spec=spec) | ({"status": status} if status else {})


def quota(hard, name="q", **spec):
    return thing("ResourceQuota", name, spec={"hard": amounts(hard), **spec})


def selector(scope, operator, *values):
    expression = {"scopeName": scope, "operator": operator, "values": list(values)}
    return {"matchExpressions": [expression]}


def cluster_quota(hard, name="shared", **selector):
    spec = {"quota": {"hard": amounts(hard)}, "selector": selector}
    return thing("ClusterResourceQuota", name, "quota.openshift.io/v1", spec=spec)


def labelled(name, **labels):
    return thing("Namespace") | {"metadata": {"name": name, "labels": labels}}


def limit_range(type="Container", name="range", **fields):
    item = {"type": type} | {field: amounts(text) for field, text in fields.items()}
    return thing("LimitRange", name, spec={"limits": [item]})


def claim(size, name="c", status=None, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": demand(f"storage={size}"), **spec}
    return thing("PersistentVolumeClaim", name, spec=spec) | ({"status": status} if status else {})


def service(type="ClusterIP", ports=1, name="s", **spec):
    entries = [{"name": f"p{index}", "port": 80 + index} for index in range(ports)]
    return thing("Service", name, spec={"type": type, "ports": entries, **spec})


def workload(kind, requests="", limits="", name="web", pod_spec=(), **spec):
    labels = {"app": name}
    pods = {"containers": [container(requests, limits)], **dict(pod_spec)}
    template = {"metadata": {"labels": labels}, "spec": pods}
    if kind in ("Job", "CronJob"):
        pods["restartPolicy"] = "Never"
        spec = {"template": template, **spec}
        if kind == "CronJob":
            spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": spec}}
        return thing(kind, name, "batch/v1", spec=spec)
    older = {"ReplicationController": "v1", "DeploymentConfig": "apps.openshift.io/v1"}
    matching = labels if kind in older else {"matchLabels": labels}
    spec = {"selector": matching, "template": template, **spec}
    return thing(kind, name, older.get(kind, "apps/v1"), spec=spec)


def rolling(surge, unavailable, key="rollingUpdate"):
    return {key: {"maxSurge": surge, "maxUnavailable": unavailable}}


def rules(release="1.34", *defects):
    return Rules.of(Release.parse(release)).with_defects(*defects)


def state_of(*manifests, release="1.34", defects=(), classes=()):
    return NamespaceState.of(Context(rules(release, *defects)).with_classes(*classes), manifests)


def used(state, name="q"):
    return as_text(state.statuses()[name].used)


def create(state, manifest):
    """The one verdict, as `said` words it."""
    [(verdict, _)] = step(state, Create(manifest))
    return said(verdict)


def after_create(state, manifest):
    return state.put(stored(state, manifest))


def update(state, manifest, subresource=""):
    [(verdict, _)] = step(state, Update(manifest, subresource))
    return said(verdict)


def said(verdict):
    if isinstance(verdict, Admitted):
        return "admitted"
    return f"{verdict.code} {'; '.join(map(str, verdict.reasons))}".strip()


def stored(state, manifest):
    [(verdict, _)] = step(state, Create(manifest))
    assert isinstance(verdict, Admitted), f"{name_of(manifest)}: {said(verdict)}"
    return verdict.manifest


def verdicts_on(state, manifest, cluster_quotas=()):
    return predict(state, Create(manifest), cluster_quotas)
