"""The types of the fields that bear on quota, since the model takes them for granted.

A shape is a `Leaf`, a list of one shape, or a dict of shapes, where the key `*` stands for every
key and a trailing `!` marks a required one. Null is absent. Other fields may hold anything.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from ..model import kinds, limit_range
from ..model.manifest import GroupKind
from ..model.scopes import OPERATORS


class Leaf(NamedTuple):
    what: str
    accepts: Callable[[Any], object]


Shape = Leaf | list[Any] | dict[str, Any]


def _is_time(value: object) -> bool:
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(value))
        return moment.tzinfo is not None and moment.year < 9000
    return False


TEXT = Leaf("text", lambda value: type(value) is str)
FLAG = Leaf("true or false", lambda value: type(value) is bool)
WHOLE = Leaf("a whole number of 32 bits", lambda value: type(value) is int and abs(value) < 2**31)
LONG = Leaf("a whole number", lambda value: type(value) is int)
COUNT = Leaf("a whole number from 0 to 2147483647", lambda v: WHOLE.accepts(v) and v >= 0)
QUANTITY = Leaf("a quantity", lambda value: type(value) in (str, int, float))
TIME = Leaf("a time such as 2025-01-31T12:00:00Z", _is_time)
OPERATOR = Leaf(f"one of {', '.join(OPERATORS)}", lambda v: type(v) is str and v in OPERATORS)
SHARE = Leaf(
    "a whole number or a percentage",
    lambda v: re.fullmatch("[0-9]{1,9}%", v) if type(v) is str else COUNT.accepts(v),
)
# The model judges a Deployment's own, as the server does.
_ANY_SHARE = Leaf(SHARE.what, lambda v: len(v) < 20 if type(v) is str else WHOLE.accepts(v))

_ABSENT = Leaf("absent", lambda _: False)

_TEXTS = {"*": TEXT}
_AMOUNTS = {"*": QUANTITY}
_DEMAND = {"requests": _AMOUNTS, "limits": _AMOUNTS}
_METADATA = {
    **dict.fromkeys(("name", "generateName", "namespace"), TEXT),
    "labels": _TEXTS,
    "annotations": _TEXTS,
    "ownerReferences": [{"apiVersion!": TEXT, "kind!": TEXT, "name!": TEXT, "controller": FLAG}],
    "creationTimestamp": TIME,
    "deletionTimestamp": TIME,
    "deletionGracePeriodSeconds": WHOLE,
}
OBJECT = {"apiVersion!": TEXT, "kind!": TEXT, "metadata": _METADATA}

_CLAIM_SPEC = {"resources": _DEMAND, "storageClassName": TEXT, "volumeAttributesClassName": TEXT}
_CLAIM = {"metadata": _METADATA, "spec": _CLAIM_SPEC}
_CONTAINER = {
    "name!": TEXT,
    "resources": _DEMAND,
    "restartPolicy": TEXT,
    "resizePolicy": [{"resourceName": TEXT}],
}
_TERM = {"namespaces": [TEXT], "namespaceSelector": {}}
_AFFINITY = {
    "requiredDuringSchedulingIgnoredDuringExecution": [_TERM],
    "preferredDuringSchedulingIgnoredDuringExecution": [{"podAffinityTerm": _TERM}],
}
_POD_SPEC = {
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "resources": _DEMAND,
    "overhead": _AMOUNTS,
    "activeDeadlineSeconds": LONG,
    "priorityClassName": TEXT,
    "runtimeClassName": TEXT,
    "affinity": {"podAffinity": _AFFINITY, "podAntiAffinity": _AFFINITY},
    "volumes": [{"ephemeral": {"volumeClaimTemplate": _CLAIM}}],
    "resourceClaims": [{"resourceClaimTemplateName": TEXT}],
}
_CONDITIONS = {"conditions": [dict.fromkeys(("type", "status", "reason", "message"), TEXT)]}
_STATE = {"state": {"waiting": {"reason": TEXT}}}
_STATUSES = [{"name!": TEXT, "resources": _DEMAND, "allocatedResources": _AMOUNTS, **_STATE}]
_POD_STATUS = {"containerStatuses": _STATUSES, "initContainerStatuses": _STATUSES, "qosClass": TEXT}
_PROGRESS = {"replicas": WHOLE, "readyReplicas": WHOLE, **_CONDITIONS}
_TEMPLATE = {"template": {"metadata": _METADATA, "spec": _POD_SPEC}}
_REPLICATED = {**_TEMPLATE, "replicas": WHOLE, "revisionHistoryLimit": COUNT}
_JOB_SPEC = {
    **_TEMPLATE,
    **dict.fromkeys(("parallelism", "completions", "ttlSecondsAfterFinished"), COUNT),
    "suspend": FLAG,
}
_PACE = {"maxSurge": SHARE, "maxUnavailable": SHARE}
_UPDATED = {"updateStrategy": {"type": TEXT, "rollingUpdate": {**_PACE, "partition": COUNT}}}
_HOOKS: dict[str, Any] = {"pre": {}, "mid": {}, "post": {}}
_DEVICES = {"deviceClassName": TEXT, "allocationMode": TEXT, "count": COUNT}
_DEVICE_SPEC = {
    "devices": {"requests": [{**_DEVICES, "exactly": _DEVICES, "firstAvailable": [_DEVICES]}]}
}
_SCOPE_SELECTOR = {"matchExpressions": [{"scopeName": TEXT, "operator": TEXT, "values": [TEXT]}]}
_QUOTA_SPEC = {"hard": _AMOUNTS, "scopes": [TEXT], "scopeSelector": _SCOPE_SELECTOR}
_QUOTA_STATUS = {"hard": _AMOUNTS, "used": _AMOUNTS}
_SELECTOR = {
    "matchLabels": _TEXTS,
    "matchExpressions": [{"key!": TEXT, "operator!": OPERATOR, "values": [TEXT]}],
}
_CLUSTER_QUOTA = {
    "spec!": {"quota!": _QUOTA_SPEC, "selector": {"labels": _SELECTOR, "annotations": _TEXTS}},
    "status": {
        "total": _QUOTA_STATUS,
        "namespaces": [{"namespace!": TEXT, "status": _QUOTA_STATUS}],
    },
}
_RULE = {"operations": [TEXT], "resources": [TEXT]}
_SELECTORS = {"namespaceSelector": _SELECTOR, "objectSelector": _SELECTOR}
_BOUNDS = dict.fromkeys(limit_range.FIELDS, _AMOUNTS)

SHAPES: dict[GroupKind, dict[str, Any]] = {
    kinds.POD: {
        "spec": _POD_SPEC,
        "status": {**_POD_STATUS, **_CONDITIONS, "resourceClaimStatuses": [{}]},
    },
    kinds.EVENT: {
        "involvedObject": {"kind": TEXT, "name": TEXT},
        "reason": TEXT,
        "message": TEXT,
        "lastTimestamp": TIME,
    },
    kinds.SERVICE: {
        "spec": {
            "type": TEXT,
            "selector": _TEXTS,
            "ports": [{"name": TEXT, "nodePort": WHOLE}],
            "allocateLoadBalancerNodePorts": FLAG,
        }
    },
    kinds.VOLUME_CLAIM: {
        "spec": _CLAIM_SPEC,
        "status": {
            "allocatedResources": _AMOUNTS,
            "capacity": _AMOUNTS,
            "currentVolumeAttributesClassName": TEXT,
            "modifyVolumeStatus": {"targetVolumeAttributesClassName": TEXT},
        },
    },
    kinds.DEVICE_CLAIM: {"spec": _DEVICE_SPEC},
    kinds.DEVICE_CLAIM_TEMPLATE: {"spec": {"spec": _DEVICE_SPEC}},
    kinds.RESOURCE_QUOTA: {
        "metadata": {"managedFields": [{"time": TIME}]},
        "spec": {**_QUOTA_SPEC, "quota": _ABSENT},
        "status": _QUOTA_STATUS,
    },
    kinds.CLUSTER_QUOTA: _CLUSTER_QUOTA,
    kinds.APPLIED_CLUSTER_QUOTA: _CLUSTER_QUOTA,
    kinds.LIMIT_RANGE: {"spec": {"limits": [{"type": TEXT, **_BOUNDS}]}},
    kinds.PRIORITY_CLASS: {"value": LONG, "globalDefault": FLAG},
    kinds.RUNTIME_CLASS: {"overhead": {"podFixed": _AMOUNTS}},
    kinds.DEVICE_CLASS: {"spec": {"extendedResourceName": TEXT}},
    kinds.CUSTOM_RESOURCE_DEFINITION: {
        "spec!": {
            "group!": TEXT,
            "scope!": TEXT,
            "names!": {"kind!": TEXT, "plural!": TEXT},
            "versions!": [{"name!": TEXT}],
        }
    },
    GroupKind("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): {
        "webhooks": [{"rules": [_RULE], **_SELECTORS}]
    },
    GroupKind("", "PodTemplate"): {**_TEMPLATE, "spec": {"replicas": WHOLE}},
    kinds.REPLICA_SET: {"spec": _REPLICATED, "status": _PROGRESS},
    kinds.REPLICATION_CONTROLLER: {"spec": _REPLICATED, "status": _PROGRESS},
    kinds.DEPLOYMENT: {
        "spec": {
            **_REPLICATED,
            "paused": FLAG,
            "strategy": {"type": TEXT, "rollingUpdate": dict.fromkeys(_PACE, _ANY_SHARE)},
        },
        "status": _PROGRESS,
    },
    kinds.DEPLOYMENT_CONFIG: {
        "spec": {
            **_REPLICATED,
            "paused": FLAG,
            "strategy": {
                "type": TEXT,
                "rollingParams": _PACE | _HOOKS,
                "recreateParams": _HOOKS,
                "resources": _DEMAND,
            },
        },
        "status": _PROGRESS,
    },
    kinds.STATEFUL_SET: {
        "spec": {
            **_REPLICATED,
            **_UPDATED,
            "ordinals": {"start": COUNT},
            "persistentVolumeClaimRetentionPolicy": {},
            "volumeClaimTemplates": [_CLAIM],
        },
        "status": _PROGRESS,
    },
    kinds.DAEMON_SET: {
        "spec": {**_REPLICATED, **_UPDATED},
        "status": {"desiredNumberScheduled": COUNT, "currentNumberScheduled": COUNT, **_PROGRESS},
    },
    GroupKind("apps", "ControllerRevision"): {"data": {"spec": _TEMPLATE}},
    kinds.JOB: {
        "spec": {**_REPLICATED, **_JOB_SPEC},
        "status": {"active": WHOLE, "succeeded": WHOLE, **_PROGRESS},
    },
    kinds.CRON_JOB: {
        "spec": {
            "replicas": WHOLE,
            "schedule": TEXT,
            "suspend": FLAG,
            "successfulJobsHistoryLimit": COUNT,
            "jobTemplate": {"spec": _JOB_SPEC},
        },
        "status": {"lastScheduleTime": TIME, **_CONDITIONS},
    },
    kinds.AUTOSCALER: {
        "spec!": {
            "scaleTargetRef!": {"kind!": TEXT, "name!": TEXT},
            "minReplicas": COUNT,
            "maxReplicas!": COUNT,
        }
    },
}
