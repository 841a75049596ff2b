"""What a workload's manifest asks of its controller."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from . import kinds, pods
from .errors import MalformedQuantity, NotModelled
from .manifest import GroupKind, Manifest, Ref, annotation, dig, group_kind_of, items, name_of
from .quantity import quantity
from .validation.workload import TEMPLATE_PATHS

ENDPOINTS = GroupKind("", "Endpoints")
CONTROLLER_REVISION = GroupKind("apps", "ControllerRevision")
ROLLING = frozenset(
    {kinds.DEPLOYMENT, kinds.DEPLOYMENT_CONFIG, kinds.STATEFUL_SET, kinds.DAEMON_SET}
)
WORKLOADS = ROLLING | {kinds.REPLICA_SET, kinds.REPLICATION_CONTROLLER, kinds.JOB, kinds.CRON_JOB}
OWNS_PODS_THROUGH = {
    kinds.DEPLOYMENT: kinds.REPLICA_SET,
    kinds.DEPLOYMENT_CONFIG: kinds.REPLICATION_CONTROLLER,
}
"""Without the objects of that kind, pods cannot be told to be a workload's own."""

_CLASS_FIELDS = {kinds.PRIORITY_CLASS: "priorityClassName", kinds.RUNTIME_CLASS: "runtimeClassName"}
_MINUTE, _HOUR, _DAY = 60, 3600, 86400


def pod_of(workload: Manifest) -> Manifest:
    """The pod that its controller sends, before any default. It has the workload's name."""
    template = dig(workload, *TEMPLATE_PATHS[group_kind_of(workload)]) or {}
    metadata = {**(template.get("metadata") or {}), "name": name_of(workload)}
    spec = template.get("spec") or {}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def classes_named_by(manifests: Iterable[Manifest], kind: GroupKind) -> Iterator[Manifest]:
    """What pods and workloads show of the classes of a kind that cannot be listed."""
    for each in manifests if kind in _CLASS_FIELDS else ():
        pod = pod_of(each) if group_kind_of(each) in WORKLOADS else each
        if group_kind_of(pod) == kinds.POD and (name := dig(pod, "spec", _CLASS_FIELDS[kind])):
            overhead = (fixed := dig(pod, "spec", "overhead")) and {"podFixed": fixed}
            typed = {"apiVersion": f"{kind.group}/v1", "kind": kind.kind}
            yield {**typed, "metadata": {"name": name}, "overhead": overhead}


def deployer_pod(config: Manifest) -> Manifest:
    """The pod in which OpenShift rolls out a version of a DeploymentConfig."""
    resources = dig(config, "spec", "strategy", "resources")
    containers = [{"name": "deployment", "image": "deployer", "resources": resources}]
    spec = {"containers": containers, "activeDeadlineSeconds": 6 * _HOUR}
    metadata = {"name": f"{name_of(config)}-deploy"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def wanted_pods(workload: Manifest) -> int:
    """How many pods it runs at once: a CronJob when it is due, a DaemonSet as its status says."""
    group_kind = group_kind_of(workload)
    if group_kind == kinds.DAEMON_SET:
        return dig(workload, "status", "desiredNumberScheduled") or 0
    if group_kind in (kinds.JOB, kinds.CRON_JOB):
        job = job_spec_of(workload)
        if dig(workload, "spec", "suspend") or job.get("suspend"):
            return 0
        return min(_or(job.get("parallelism"), 1), completions_of(workload))
    # OpenShift cannot tell an omitted number of replicas from zero.
    return _or(dig(workload, "spec", "replicas"), 0 if group_kind == kinds.DEPLOYMENT_CONFIG else 1)


def job_spec_of(workload: Manifest) -> Manifest:
    path = (
        ("spec", "jobTemplate", "spec") if group_kind_of(workload) == kinds.CRON_JOB else ("spec",)
    )
    return dig(workload, *path) or {}


def completions_of(workload: Manifest) -> int:
    """How many pods a Job, or one run of a CronJob, makes in all."""
    job = job_spec_of(workload)
    return _or(job.get("completions"), _or(job.get("parallelism"), 1))


def history_field(group_kind: GroupKind) -> str:
    return "successfulJobsHistoryLimit" if group_kind == kinds.CRON_JOB else "revisionHistoryLimit"


def history_limit(workload: Manifest) -> int:
    """How many old revisions stay beside the current one, or a CronJob's finished Jobs."""
    group_kind = group_kind_of(workload)
    written = dig(workload, "spec", history_field(group_kind))
    if group_kind != kinds.CRON_JOB:
        return _or(written, 10) if group_kind in ROLLING else 0
    lifetime = job_spec_of(workload).get("ttlSecondsAfterFinished")
    if lifetime is None:
        return _or(written, 3)
    period = _shortest_period(dig(workload, "spec", "schedule") or "")
    return min(_or(written, 3), lifetime // period)


def _shortest_period(schedule: str) -> int:
    """In seconds. It is exact for the usual schedules, and too short for the rest."""
    if schedule.startswith("@") and not schedule.startswith("@every"):
        return _HOUR if schedule == "@hourly" else _DAY
    for field, unit, whole in zip(schedule.split(), (_MINUTE, _HOUR), (60, 24), strict=False):
        if every := re.fullmatch(r"\*/([1-9][0-9]?)", field):
            return unit * (whole % int(every[1]) or int(every[1]))
        if not field.isdecimal():
            return unit
    return _DAY if schedule else _MINUTE


def owner_of(manifest: Manifest) -> Ref | None:
    if group_kind_of(manifest) == ENDPOINTS:  # which are tied to their Service by name alone
        return Ref(kinds.SERVICE, name_of(manifest))
    for owner in items(manifest, "metadata", "ownerReferences"):
        if owner.get("controller"):
            return Ref(group_kind_of(owner), owner["name"])
    return None


def revision_of(record: Manifest) -> int:
    """The number of a ReplicaSet, ReplicationController or ControllerRevision, or 0."""
    written = (
        annotation(record, "deployment.kubernetes.io/revision")
        or annotation(record, "openshift.io/deployment-config.latest-version")
        or str(record.get("revision"))
    )
    return int(written) if written.isdecimal() and len(written) < 20 else 0


def condition(manifest: Manifest, type: str, status: str = "True") -> Manifest | None:
    found = items(manifest, "status", "conditions")
    return next((c for c in found if (c.get("type"), c.get("status")) == (type, status)), None)


def is_finished(pod_or_job: Manifest) -> bool:
    if group_kind_of(pod_or_job) == kinds.POD:
        return pods.has_finished(pod_or_job)
    return bool(condition(pod_or_job, "Complete") or condition(pod_or_job, "Failed"))


def same_template(written: Manifest, stored: Manifest) -> bool:
    """Whether two pods come from one template, where `stored` may have the server's defaults.

    A field that only `stored` has is taken for a default, unless it bears on quota.
    """

    def bearing_on_quota(pod: Manifest) -> object:
        spec = pod["spec"]
        classes = [spec.get(field) or "" for field in _CLASS_FIELDS.values()]
        return classes, [pods.declared(holder) for holder in (spec, *pods.containers(pod))]

    unnamed = {**written, "metadata": {**written["metadata"], "name": None}}
    return is_within(unnamed, stored) and bearing_on_quota(written) == bearing_on_quota(stored)


def is_within(written: Any, stored: Any) -> bool:
    """Whether `stored` is `written` with the server's defaults."""
    if isinstance(written, dict):
        held = stored if isinstance(stored, dict) else {}
        return all(is_within(value, held.get(key)) for key, value in written.items())
    if isinstance(written, list):
        held_items = stored if isinstance(stored, list) else []
        return len(written) == len(held_items) and all(map(is_within, written, held_items))
    if written is None or written == stored or not (written or stored):
        return True
    with suppress(MalformedQuantity, NotModelled):
        return quantity(written) == quantity(stored)
    return False


def _or(written: int | None, default: int) -> int:
    return default if written is None else written
