"""The pod templates of workloads, and a Deployment's strategy."""

from collections.abc import Iterator

from .. import kinds
from ..manifest import GroupKind, Manifest, dig, group_kind_of
from ..rules import Rules
from ..verdict import Reason
from .fields import forbidden, invalid
from .pod import pod_problems

_LONG_RUNNING = {
    kinds.DEPLOYMENT: "ReplicaSet",
    kinds.REPLICA_SET: "ReplicaSet",
    kinds.REPLICATION_CONTROLLER: "ReplicationController",
    kinds.STATEFUL_SET: "StatefulSet",
    kinds.DAEMON_SET: "DaemonSet",
}
TEMPLATE_PATHS: dict[GroupKind, tuple[str, ...]] = {
    **dict.fromkeys((*_LONG_RUNNING, kinds.DEPLOYMENT_CONFIG), ("spec", "template")),
    kinds.JOB: ("spec", "template"),
    kinds.CRON_JOB: ("spec", "jobTemplate", "spec", "template"),
    GroupKind("", "PodTemplate"): ("template",),
}
_ROLLING = "spec.strategy.rollingUpdate"


def workload_problems(workload: Manifest, rules: Rules) -> Iterator[Reason]:
    group_kind = group_kind_of(workload)
    if group_kind not in TEMPLATE_PATHS:
        return
    path = ".".join((*TEMPLATE_PATHS[group_kind], "spec"))
    template = dig(workload, *TEMPLATE_PATHS[group_kind]) or {}
    yield from pod_problems(template, rules, path)
    if group_kind in _LONG_RUNNING and dig(template, "spec", "activeDeadlineSeconds") is not None:
        why = f"activeDeadlineSeconds in {_LONG_RUNNING[group_kind]} is not Supported"
        yield forbidden(f"{path}.activeDeadlineSeconds", why)
    if (replicas := dig(workload, "spec", "replicas") or 0) < 0:
        yield invalid("spec.replicas", replicas, "must be greater than or equal to 0")
    if group_kind == kinds.DEPLOYMENT:
        yield from _strategy_problems(dig(workload, "spec", "strategy") or {})


def _strategy_problems(strategy: Manifest) -> Iterator[Reason]:
    written = strategy.get("rollingUpdate")
    if strategy.get("type") == "Recreate":
        if written is not None:
            yield forbidden(_ROLLING, "may not be specified when strategy `type` is 'Recreate'")
        return
    for key in ("maxUnavailable", "maxSurge"):
        value = dig(written, key)
        if isinstance(value, int) and value < 0:
            yield invalid(f"{_ROLLING}.{key}", value, "must be greater than or equal to 0")
        elif isinstance(value, str) and _percent(value) is None:
            yield invalid(f"{_ROLLING}.{key}", value, "a valid percent string must end in '%'")
    surge, unavailable = dig(written, "maxSurge"), dig(written, "maxUnavailable")
    field = f"{_ROLLING}.maxUnavailable"
    if surge in (0, "0%") and unavailable in (0, "0%"):
        yield invalid(field, unavailable, "may not be 0 when `maxSurge` is 0")
    if isinstance(unavailable, str) and (_percent(unavailable) or 0) > 100:
        yield invalid(field, unavailable, "must not be greater than 100%")


def _percent(text: str) -> int | None:
    return int(text[:-1]) if text.endswith("%") and text[:-1].isdecimal() else None
