"""What administrators do to a healthy cluster: policies, injectors and add-ons."""

import json
from base64 import b64encode
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, repeat
from threading import Timer

from pytest_quota.clusters.cluster import Cluster
from pytest_quota.errors import ApiError, ClusterError
from pytest_quota.kube.informer import Informer
from pytest_quota.kube.waiting import Wait
from pytest_quota.manifests import (
    config_map,
    container,
    limit_range,
    manifest,
    pod,
    resource_quota,
    scope,
    secret,
)
from pytest_quota.model.kinds import (
    NAMESPACE,
    POD,
    VOLUME_CLAIM,
)
from pytest_quota.model.manifest import dig, merged, name_of
from pytest_quota.standins.node import node
from pytest_quota.standins.webhook import admission_server

ADMISSION = "admissionregistration.k8s.io/v1"
TEAM_LABEL = ("--quota-namespace-label", "example.com/team=a")
PLATFORM = {"example.com/managed-by": "platform"}
# The figures of Kyverno's sample policy add-ns-quota.
TEMPLATE = (
    resource_quota(
        {
            "requests.cpu": "4",
            "requests.memory": "16Gi",
            "limits.cpu": "4",
            "limits.memory": "16Gi",
        },
        name="default-resourcequota",
    ),
    limit_range(
        name="default-limitrange",
        default={"cpu": "500m", "memory": "1Gi"},
        defaultRequest={"cpu": "200m", "memory": "256Mi"},
    ),
)
# Like GKE's gke-resource-quotas. The shipped roles cannot list ControllerRevisions.
OBJECT_COUNTS = resource_quota(
    {
        "count/controllerrevisions.apps": "5k",
        "count/ingresses.networking.k8s.io": "100",
        "count/jobs.batch": "5k",
        "pods": "1500",
        "services": "500",
    },
    name="object-counts",
)
CRITICAL = scope("PriorityClass", "In", "system-node-critical", "system-cluster-critical")
# GKE's, and the other example in Kubernetes' documentation.
LIMITED = ({"resource": "pods", "matchScopes": [CRITICAL, scope("CrossNamespacePodAffinity")]},)


def within(namespace, written):
    return merged(written, {"metadata": {"namespace": namespace}})


def admission_configuration(folder, level="restricted", limited=()):
    """The API server's flags for a Pod Security level everywhere, and for `limitedResources`."""
    settings = {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": level},
    }
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    quota = version | {"kind": "ResourceQuotaConfiguration", "limitedResources": limited}
    plugins = [
        {"name": "PodSecurity", "configuration": settings},
        {"name": "ResourceQuota", "configuration": quota},
    ]
    config = version | {"kind": "AdmissionConfiguration", "plugins": plugins}
    (folder / "admission.json").write_text(json.dumps(config))
    return [f"--admission-control-config-file={folder / 'admission.json'}"]


def inject_sidecar(created):
    amounts = {"cpu": "50m", "memory": "32Mi"}
    (mesh,) = pod(container(amounts, amounts, name="mesh"))["spec"]["containers"]
    known = any(each["name"] == "mesh" for each in created["spec"]["containers"])
    return [] if known else [{"op": "add", "path": "/spec/containers/-", "value": mesh}]


def override_requests(created):
    """Like OpenShift's ClusterResourceOverride: under a cpu limit, the request becomes 10m."""
    return [
        {"op": "add", "path": f"/spec/containers/{index}/resources/requests/cpu", "value": "10m"}
        for index, each in enumerate(created["spec"]["containers"])
        if each.get("resources", {}).get("limits", {}).get("cpu", "0") != "0"
    ]


def fill_in_requests(created):
    """Like Kyverno's add-default-resources: only what a container leaves out."""
    return [
        {"op": "add", "path": f"/spec/containers/{index}/resources/requests", "value": requests}
        for index, each in enumerate(created["spec"]["containers"])
        for requests in [{"cpu": "100m", "memory": "100Mi"} | each["resources"].get("requests", {})]
    ]


def overwrite_scheduler(created):
    """Like YuniKorn's and Fargate's."""
    return [{"op": "add", "path": "/spec/schedulerName", "value": "default-scheduler"}]


def release_pods(created):
    """It leaves nothing that would keep a pod from being scheduled."""
    return [
        *overwrite_scheduler(created),
        {"op": "add", "path": "/spec/schedulingGates", "value": []},
    ]


def rule(operations, *resources):
    return {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": operations.split(),
        "resources": resources,
    }


@contextmanager
def webhook(admin, kind, name, review, matching, **fields):
    """It also refuses the marker, like a policy."""

    def answer(request):
        if request["kind"]["kind"] != "ConfigMap":
            return review(request)
        return {"allowed": False}

    with admission_server("127.0.0.1", answer) as config:
        hook = {"clientConfig": config, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
        hooks = [
            hook
            | {"name": f"{name}.example.com", "rules": [matching], "timeoutSeconds": 30}
            | fields,
            hook
            | {"name": "ready.example.com", "rules": [rule("CREATE", "configmaps")]}
            | {"objectSelector": {"matchLabels": {"rig": name}}},
        ]
        registered = admin.create(manifest(ADMISSION, kind, name, webhooks=hooks))
        try:
            eventually(admin, lambda: refusal(admin, marker(name)))
            yield
        finally:
            admin.delete(registered)
            eventually(admin, lambda: not refusal(admin, marker(name)))


def pod_webhook(admin, change):
    def review(request):
        patch = b64encode(json.dumps(change(request["object"])).encode()).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": patch}

    name = change.__name__.replace("_", "-")
    return webhook(admin, "MutatingWebhookConfiguration", name, review, rule("CREATE", "pods"))


@contextmanager
def policy(admin, name, matching, expression, reason="Invalid"):
    """A ValidatingAdmissionPolicy. It refuses with 422, or with 403 for the reason Forbidden."""
    kind = "ValidatingAdmissionPolicy"
    is_marker = f"object.metadata.name == 'rig-{name}'"
    check = f"request.kind.kind == 'ConfigMap' ? !({is_marker}) : ({expression})"
    spec = {
        "matchConstraints": {"resourceRules": [matching, rule("CREATE", "configmaps")]},
        "validations": [{"expression": check, "message": f"breaks {name}", "reason": reason}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    stored = [
        admin.create(manifest(ADMISSION, kind, name, spec=spec)),
        admin.create(manifest(ADMISSION, f"{kind}Binding", name, spec=binding)),
    ]
    try:
        eventually(admin, lambda: refusal(admin, marker(name)))
        yield
    finally:
        list(map(admin.delete, stored))
        eventually(admin, lambda: not refusal(admin, marker(name)))


def marker(name):
    """A ConfigMap that only this rig refuses, which shows whether the rig is in force."""
    metadata = {"namespace": "default", "labels": {"rig": name}}
    return merged(config_map(f"rig-{name}"), {"metadata": metadata})


def refusal(admin, written):
    """The message that a dry run is refused with, or nothing."""
    try:
        admin.post(written, dry_run=True)
    except ApiError as error:
        return error.message
    return ""


def pod_policy(admin, name, expression, reason="Invalid"):
    return policy(admin, name, rule("CREATE", "pods"), expression, reason)


def required_limits(admin, reason="Invalid"):
    has_both = "has(c.resources.limits) && ['cpu', 'memory'].all(r, r in c.resources.limits)"
    return pod_policy(admin, "limits", f"object.spec.containers.all(c, {has_both})", reason)


def required_label_on_namespaces(admin):
    labelled = "has(object.metadata.labels) && 'example.com/team' in object.metadata.labels"
    return policy(admin, "team", rule("CREATE", "namespaces"), labelled, "Forbidden")


def known_node_selectors(admin):
    """Like GKE Autopilot."""
    known = "object.spec.nodeSelector.all(key, key.startsWith('kubernetes.io/'))"
    return pod_policy(admin, "selectors", f"!has(object.spec.nodeSelector) || {known}")


def least_memory(admin):
    """CRI-O with runc starts no container whose limit is under 12Mi. Here admission says so."""
    enough = "!quantity(string(c.resources.limits.memory)).isLessThan(quantity('12Mi'))"
    unlimited = "!has(c.resources.limits) || !('memory' in c.resources.limits)"
    runs = f"object.spec.containers.all(c, {unlimited} || {enough})"
    return pod_policy(
        admin, "runc", f"object.spec.schedulerName == 'pytest-quota-nobody' || {runs}"
    )


@contextmanager
def witness(admin, name, matching, is_wrong, **fields):
    """Refuses the requests that a run must never send, and fails at the end if any came."""
    wrong = []

    def review(request):
        if not is_wrong(request):
            return {"allowed": True}
        wrong.append(f"{request['operation']} {request['namespace']}/{request.get('name')}")
        return {"allowed": False, "status": {"code": 403, "message": "that is the platform's"}}

    with webhook(admin, "ValidatingWebhookConfiguration", name, review, matching, **fields):
        yield
    assert wrong == []


def could_be_scheduled(created):
    spec = created["spec"]
    is_held = spec.get("schedulingGates") or spec.get("nodeName")
    return spec["schedulerName"] == "default-scheduler" and not is_held


@contextmanager
def other_scheduler(admin, change=overwrite_scheduler):
    """No pod that it could place may be privileged or critical, or be given a status."""

    def is_wrong(request):
        spec = request["object"]["spec"]
        reaches_host = spec.get("hostPID") or spec.get("hostNetwork") or "hostPath" in str(spec)
        matters = reaches_host or spec["priority"] > 0 or request["operation"] == "UPDATE"
        return matters and not request["dryRun"] and could_be_scheduled(request["object"])

    with (
        pod_webhook(admin, change),
        witness(admin, "privileges", rule("CREATE", "pods"), is_wrong),
        witness(admin, "statuses", rule("UPDATE", "pods/status"), is_wrong),
    ):
        yield


def idle_autoscaler(admin):
    """A node may come at any time, so only its kubelet may report on a pod that it could get."""
    return witness(
        admin,
        "kubelets",
        rule("UPDATE", "pods/status"),
        lambda request: could_be_scheduled(request["object"]),
    )


@contextmanager
def overwritten_statuses(admin):
    """Like a virtual cluster, whose host keeps saying that our pods and claims are pending.

    The node stand-in plays the host's nodes, for the pods that can be scheduled.
    """

    def on_change(change, found):
        status = found.get("status", {})
        pending = merged({"phase": "Pending"}, {"qosClass": status.get("qosClass")})
        runs = dig(found, "spec", "schedulerName") == "default-scheduler"
        if change == "MODIFIED" and status != pending and not runs:
            with suppress(ClusterError):
                admin.overwrite_status(found, pending)

    with ExitStack() as stack:
        stack.enter_context(node(admin, Cluster("embedded", connection=None)))
        for kind in (POD, VOLUME_CLAIM):
            stack.callback(Informer(admin, kind, "", on_change).close)
        yield


@contextmanager
def for_each_new_namespace(admin, act, delay, first=None):
    """Act so many seconds after each is made. `first` is another delay for the first."""

    def later(namespace):
        with suppress(ClusterError):  # the namespace, or the control plane, is gone already
            act(namespace)

    def on_change(change, namespace):
        if change == "ADDED" and name_of(namespace) not in older:
            Timer(next(delays), later, [namespace]).start()

    older = set(map(name_of, admin.list(NAMESPACE)))
    delays = chain([delay if first is None else first], repeat(delay))
    informer = Informer(admin, NAMESPACE, "", on_change)
    try:
        yield
    finally:
        informer.close()


def late_objects(admin, delay=0.7):
    """Three secrets and a ConfigMap in every namespace, a moment late, as OpenShift adds them."""

    def add(namespace):
        for written in (*(secret(f"pull-{n}") for n in range(3)), config_map("service-ca")):
            admin.create(within(name_of(namespace), written))

    return for_each_new_namespace(admin, add, delay)


@contextmanager
def template(admin, objects=TEMPLATE, delay=0, first=None):
    """Like Kyverno's add-ns-quota, Capsule and Rancher. The objects are protected, too."""

    def add(namespace):
        for written in objects:
            admin.create(platforms(name_of(namespace), written))

    with protected(admin), for_each_new_namespace(admin, add, delay, first):
        yield


def platforms(namespace, written):
    return merged(written, {"metadata": {"namespace": namespace, "labels": PLATFORM}})


def protected(admin):
    """Nobody may edit or delete the platform's objects, except along with their namespace."""

    def is_wrong(request):
        return not dig(admin.get(NAMESPACE, request["namespace"]), "metadata", "deletionTimestamp")

    matching = rule("UPDATE DELETE", "resourcequotas", "limitranges")
    return witness(admin, "platform", matching, is_wrong, objectSelector={"matchLabels": PLATFORM})


def eventually(admin, holds, seconds=60):
    assert any(holds() for _ in Wait(admin.transport, seconds, longest_pause=0.1))


CONDITIONS = {
    "sidecar": partial(pod_webhook, change=inject_sidecar),
    "rewritten-requests": partial(pod_webhook, change=override_requests),
    "filled-in-requests": partial(pod_webhook, change=fill_in_requests),
    "overwritten-scheduler": other_scheduler,
    "released-pods": partial(other_scheduler, change=release_pods),
    "late-objects": late_objects,
    "template": template,
    "late-template": partial(template, delay=3),
    "template-late-once": partial(template, first=3),
    "unlistable-kinds": partial(template, objects=[OBJECT_COUNTS]),
    "limits-422": required_limits,
    "limits-403": partial(required_limits, reason="Forbidden"),
    "namespace-label": required_label_on_namespaces,
    "node-selectors": known_node_selectors,
    "overwritten-statuses": overwritten_statuses,
    "idle-autoscaler": idle_autoscaler,
    "least-memory": least_memory,
}
"""Each takes an administrator's client, and holds for the length of a `with` block."""
