"""A namespace on a real control plane, deployed to as kubectl and Helm do it.

There is no kubelet. A stand-in reports pods as ready, and those that are to end as succeeded.
"""

import json
import os
import subprocess
from base64 import b64encode
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count
from time import monotonic
from typing import NamedTuple

from pytest_quota.clusters import conda
from pytest_quota.errors import ApiError
from pytest_quota.kube.informer import Informer
from pytest_quota.kube.waiting import Wait
from pytest_quota.model import kinds
from pytest_quota.model.context import Context
from pytest_quota.model.manifest import dig, items, merged, name_of, ref_of
from pytest_quota.model.quantity import quantity
from pytest_quota.model.quota import Quota
from pytest_quota.model.resources import resources
from pytest_quota.model.rules import Rules
from pytest_quota.model.workloads import CONTROLLER_REVISION, history_limit, owner_of

from ..audit.tenant import Tenant
from ..model.builders import pod, thing
from ..rigs.tenancy import inject_sidecar, rule, webhook

NODES = 2
MESH = {"mesh": "yes"}
ON_OUR_NODES = {"nodeSelector": {"deploys": "yes"}, "tolerations": [{"operator": "Exists"}]}
WORKLOADS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.JOB)
RECORDS = {
    "Deployment": kinds.REPLICA_SET,
    "StatefulSet": CONTROLLER_REVISION,
    "DaemonSet": CONTROLLER_REVISION,
}
PATIENCE = 90
QUIET = 1.5
"""How long a stalled state must last, while its controllers are made to retry."""


@contextmanager
def node(client, namespace):
    """Yields each change of a pod, as the watch shows it."""
    changes = []

    def on_change(change, stored):
        changes.append((change, stored))
        if change == "ADDED":
            since = stored["metadata"]["creationTimestamp"]
            ready = [{"type": "Ready", "status": "True", "lastTransitionTime": since}]
            ends = stored["spec"]["restartPolicy"] == "Never"
            status = {"phase": "Succeeded"} if ends else {"phase": "Running", "conditions": ready}
            with suppress(ApiError):  # the pod is gone already
                client.patch(stored, {"status": status}, "status")

    informer = Informer(client, kinds.POD, namespace, on_change)
    try:
        yield changes
    finally:
        informer.close()


def passed_limits(changes, since, limit):
    """The keys that a new pod took past their limit, which only a lost charge lets it do."""
    context, held = Context(Rules.of()), {}
    quota = Quota.read(limit, context)
    for index, (change, stored) in enumerate(changes):
        held[name_of(stored)] = None if change == "DELETED" else stored
        if change == "ADDED" and index >= since:
            used = quota.count(held.values(), context)
            yield from (k for k in quota.charge(stored, context) if used[k] > quota.hard[k])


@contextmanager
def nodes(client):
    """For DaemonSets. They stay tainted as not ready, so that other tests' pods keep off them."""
    labels = {"metadata": {"labels": ON_OUR_NODES["nodeSelector"]}}
    made = [client.create(merged(thing("Node", f"deploys-{n}"), labels)) for n in range(NODES)]
    try:
        yield
    finally:
        for each in made:
            client.delete(each)


class Rest(NamedTuple):
    """How a namespace comes to rest."""

    used: dict
    unfinished: frozenset
    """Such as `Deployment/web`."""


class Disagreement(AssertionError):
    pass


class Site(Tenant):
    def __init__(self, admin, connection, kinds=WORKLOADS):
        super().__init__(admin)
        self.connection, self._ticks = connection, count()
        self.kinds = set(kinds)
        self.said = ""
        self.stale_charges = 0
        """How often the namespace stood still on usage that a recount then corrected."""

    def until(self, look, expected=None):
        for _ in Wait(self.admin.transport, PATIENCE, pause=0.02, longest_pause=0.3):
            if (found := look()) if expected is None else (found := look()) == expected:
                return
        raise Disagreement(f"waited for {expected or 'anything'}, but found {found}")

    def apply(self, manifest):
        """The code that `check` gives: 201 for whatever is admitted."""
        while True:
            try:
                self.admin.apply(self.here(manifest))
                return 201
            except ApiError as error:
                if error.code != 409:
                    return error.code

    def enforce(self, *policies):
        """Apply a quota, after any LimitRange, and wait until admission goes by them."""
        for policy in policies:
            assert self.apply(policy) == 201
            if policy["kind"] == "LimitRange":
                wanted = policy["spec"]["limits"][0]["defaultRequest"]["cpu"]
                self.until(lambda: self._default_request() == wanted)  # noqa: B023
            else:
                cpu = resources(policy, "spec", "hard")["requests.cpu"]
                wanted = f"limited: requests.cpu={cpu}"
                self.until(lambda: wanted in self._refusal_of_too_much(policy))  # noqa: B023

    def restart(self, workload):
        """As `kubectl rollout restart` does."""
        marks = {"metadata": {"annotations": {"restart": str(next(self._ticks))}}}
        self.admin.patch(self.here(workload), {"spec": {"template": marks}})

    def helm(self, chart, seconds, *flags):
        """Whether `helm upgrade --install` succeeds."""
        command = ["helm", "upgrade", "--install", *flags]
        command += ["shop", chart, "-n", self.name, "--wait", f"--timeout={seconds}s"]
        command += ["--kubeconfig", self.connection.kubeconfig]
        command += ["--kube-context", self.connection.context]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as helm:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    self.said = helm.communicate(timeout=1)[1].decode()
                    return helm.returncode == 0
                self.wake()

    def rest(self, accepts):
        """Wait until the namespace stays in a state that is accepted, and return that."""
        since, last, woke_at = monotonic(), None, monotonic()
        for _ in Wait(self.admin.transport, PATIENCE, pause=0.2, longest_pause=0.7):
            found = Rest(self.used(), self.unfinished())
            if found != last:
                since, last = monotonic(), found
            quiet = monotonic() - since
            if accepts(found) and quiet >= (QUIET if found.unfinished else 0):
                return found
            if found.unfinished and quiet > 0.3 and monotonic() - woke_at > 0.6:
                woke_at = self.wake()
            if quiet > 10 * QUIET:  # Kubernetes' own races leave usage wrong for five minutes
                self.recount()
                self.stale_charges += self.used() != found.used
                since = monotonic()
        sets = {name_of(each): each["spec"]["replicas"] for each in self.list(kinds.REPLICA_SET)}
        raise Disagreement(f"the cluster rests at {last}, with the ReplicaSets {sets}")

    def finish(self):
        self.rest(lambda found: not found.unfinished)

    def unfinished(self):
        """A controller trims its history only after it has reported its rollout as complete.

        A rollout that starts in between needs one more ReplicaSet. If that is refused, the
        Deployment never trims its history again.
        """
        found = [each for kind in WORKLOADS if kind in self.kinds for each in self.list(kind)]
        done = [each for each in found if _has_finished(each)]
        records = {RECORDS.get(each["kind"]) for each in done} - {None}
        kept = Counter(owner_of(each) for kind in records for each in self.list(kind))
        done = [each for each in done if kept[ref_of(each)] <= history_limit(each) + 1]
        return frozenset(str(ref_of(each)) for each in found if each not in done)

    def wake(self):
        """Refused controllers back off for minutes. An edit makes them try again at once."""
        mark = {"metadata": {"annotations": {"wake": str(next(self._ticks))}}}
        for kind in (kinds.REPLICA_SET, *(set(WORKLOADS) & self.kinds)):
            for each in self.list(kind):
                reasons = {c.get("reason") for c in items(each, "status", "conditions")}
                is_own = kind != kinds.DEPLOYMENT or "ReplicaSetCreateError" in reasons
                if is_own and not _has_finished(each):
                    with suppress(ApiError):  # it has been deleted meanwhile
                        self.admin.patch(each, mark)
        return monotonic()

    def _default_request(self):
        """A pod in a namespace that is full is refused, but the refusal gives its cost."""
        probe = self.here(_unmeshed(pod(name="probe")))
        try:
            stored = self.admin.post(probe, dry_run=True)
            return dig(stored["spec"]["containers"][0], "resources", "requests", "cpu")
        except ApiError as error:
            return (
                error.message.partition("requested: ")[2]
                .partition("requests.cpu=")[2]
                .partition(",")[0]
            )

    def _refusal_of_too_much(self, quota):
        hard = dig(self.admin.read(self.here(quota)), "status", "hard")
        if resources(hard) != resources(quota, "spec", "hard"):
            return ""
        cpu = resources(hard)["requests.cpu"] + quantity("1m")  # which a larger quota admits
        message = self.send(_unmeshed(pod(f"cpu={cpu} memory=0", name="probe")), dry_run=True)[1]
        limited = message.partition("limited: ")[2].split(",")
        return " ".join(f"limited: {each}" for each in limited)


def _unmeshed(probe):
    return merged(probe, {"metadata": {"labels": {"probe": "yes"}}})


def sidecars(admin):
    """A real webhook, which adds a container to the pods of namespaces with the label MESH."""

    def review(request):
        patch = b64encode(json.dumps(inject_sidecar(request["object"])).encode()).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": patch}

    others = {"matchExpressions": [{"key": "probe", "operator": "DoesNotExist"}]}
    selectors = {"namespaceSelector": {"matchLabels": MESH}, "objectSelector": others}
    kind = "MutatingWebhookConfiguration"
    return webhook(admin, kind, "deploys", review, rule("CREATE", "pods"), **selectors)


def _has_finished(workload):
    spec, status = workload["spec"], workload.get("status") or {}
    if workload["kind"] == "Job":
        return any(each["type"] == "Complete" for each in status.get("conditions", ()))
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return False
    if workload["kind"] == "DaemonSet":
        figures = ("updatedNumberScheduled", "numberAvailable", "currentNumberScheduled")
        return all(status.get(each) == NODES for each in figures)
    figures = ["replicas", "availableReplicas"]
    figures += ["updatedReplicas"] * (workload["kind"] != "ReplicaSet")
    return all(status.get(each, 0) == spec["replicas"] for each in figures)


def path_with_helm():
    return f"{conda.programs('kubernetes-helm', '4.2.0')}{os.pathsep}{os.environ['PATH']}"


def only_if(condition, manifest):
    return f"{{{{ if {condition} }}}}\n{json.dumps(manifest, indent=1)}\n{{{{ end }}}}"


def chart_of(folder, manifests):
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    texts = (each if isinstance(each, str) else json.dumps(each, indent=1) for each in manifests)
    (folder / "templates" / "all.yaml").write_text("\n---\n".join(texts))
    return folder
