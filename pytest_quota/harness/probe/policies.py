"""What a cluster's admission policies demand of pods, and how ours can meet that.

Policies are found by what they do to dry runs, so it does not matter which engine enforces them.
"""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import NamedTuple

from ...errors import ApiError
from ...manifests import UNSCHEDULABLE
from ...model.manifest import Manifest, dig, items, merged
from ...model.pods import CONTAINER_LISTS
from ...model.quantity import quantity
from ...model.resources import CPU_AND_MEMORY, SIDES

SMALL = {"cpu": "20m", "memory": "24Mi"}
"""Amounts for a container of which only a policy wants any. A pause container runs in them."""

DryRun = Callable[[Manifest], Manifest | ApiError]

_BY_QUOTA = re.compile(
    r"(exceeded|failed|insufficient|status unknown for) quota"
    r"|(minimum|maximum) \S+ usage per |limit to request ratio per "
)
_POLICY = re.compile(
    r"ValidatingAdmissionPolicy '[^']*'|admission webhook \"[^\"]*\"|PodSecurity \"[^\"]*\""
)


def _in_containers(pod: Manifest, change: Callable[[Manifest], Manifest], *lists: str) -> Manifest:
    present = [key for key in lists or CONTAINER_LISTS if items(pod, "spec", key)]
    return merged(pod, {"spec": {key: list(map(change, pod["spec"][key])) for key in present}})


def _is_to_run(pod: Manifest) -> bool:
    return bool(dig(pod, "spec", "schedulerName") != UNSCHEDULABLE["schedulerName"])


def _with_amount(side: str, name: str, pod: Manifest) -> Manifest:
    def complete(container: Manifest) -> Manifest:
        if dig(container, "resources", side, name) is not None:
            return container
        given = (dig(container, "resources", each, name) for each in SIDES)
        amount = next((each for each in given if each is not None), SMALL[name])
        if side == "limits" and _is_to_run(pod):  # a request can be too little to run in
            amount = max(amount, SMALL[name], key=quantity)
        return merged(container, {"resources": {side: {name: amount}}})

    return _in_containers(pod, complete)


def _with_fields(fields: Manifest, pod: Manifest) -> Manifest:
    return _in_containers(pod, partial(merged, fields))


def _with_probes(pod: Manifest) -> Manifest:
    """A pause container would never pass them, so a pod that is to run gets none."""
    if _is_to_run(pod):
        return pod
    probes = {
        "livenessProbe": {"tcpSocket": {"port": 1}},
        "readinessProbe": {"httpGet": {"port": 1}},
    }
    return _in_containers(pod, partial(merged, probes), "containers")


def _with_label(key: str, pod: Manifest) -> Manifest:
    return merged({"metadata": {"labels": {key: "pytest-quota"}}}, pod)


# Each adds what the pod leaves out, and changes nothing that it says.
_AMOUNTS: dict[str, Callable[[Manifest], Manifest]] = {
    f"{side}.{name}": partial(_with_amount, side, name) for side in SIDES for name in CPU_AND_MEMORY
}
_OTHERS: dict[str, Callable[[Manifest], Manifest]] = {
    "a read-only root filesystem": partial(
        _with_fields, {"securityContext": {"readOnlyRootFilesystem": True}}
    ),
    "imagePullPolicy Always": partial(_with_fields, {"imagePullPolicy": "Always"}),
    "liveness and readiness probes": _with_probes,
    **{f"the label {key}": partial(_with_label, key) for key in ("app", "app.kubernetes.io/name")},
}


class PodPolicies(NamedTuple):
    demands: tuple[str, ...] = ()
    """What a pod must have, of the things that we can give it, such as `limits.memory`."""
    names: tuple[str, ...] = ()
    """The policies and webhooks that refused a dry run, as the server names them."""
    unmet: str = ""
    """The refusal of a pod that had all of those things."""

    @property
    def amounts(self) -> tuple[str, ...]:
        """The demands for requests and limits. Only these bear on quota."""
        return tuple(each for each in self.demands if each in _AMOUNTS)

    def complying(self, manifest: Manifest, but: Collection[str] = ()) -> Manifest:
        """A pod or a workload that meets all demands `but` these. Other objects are left alone."""
        demands = [each for each in self.demands if each not in but]
        if not demands:
            return manifest
        if job := dig(manifest, "spec", "jobTemplate"):
            return merged(manifest, {"spec": {"jobTemplate": self.complying(job, but)}})
        if template := dig(manifest, "spec", "template"):
            return merged(manifest, {"spec": {"template": _meeting(demands, template)}})
        return _meeting(demands, manifest) if manifest.get("kind") == "Pod" else manifest


def probe_policies(dry_run: DryRun, canary: Manifest) -> PodPolicies:
    """`canary` has requests and limits that fit the namespace."""
    names: list[str] = []

    def refusal(pod: Manifest) -> str:
        answer = dry_run(pod)
        if not isinstance(answer, ApiError) or is_by_quota(answer):
            return ""
        named = _POLICY.search(answer.message)
        names.append(named[0] if named else "an admission plugin")
        return answer.message

    demands = list(_OTHERS) if refusal(canary) else []
    if demands and (unmet := refusal(_meeting(demands, canary))):
        return PodPolicies((), (names[-1],), unmet)
    for demand in list(demands):
        if not refusal(_meeting(set(demands) - {demand}, canary)):
            demands.remove(demand)
    accepted = _meeting(demands, canary)

    def refuses_without(name: str, *sides: str) -> bool:
        removal = {"resources": {side: {name: None} for side in sides}}
        return bool(refusal(_in_containers(accepted, lambda each: merged(each, removal))))

    for name in CPU_AND_MEMORY:  # the server copies a limit to a missing request
        if refuses_without(name, *SIDES):
            demands.append(f"{'limits' if refuses_without(name, 'limits') else 'requests'}.{name}")
    return PodPolicies(tuple(demands), tuple(dict.fromkeys(names)))


def is_by_quota(refusal: ApiError) -> bool:
    """Whether a quota or a LimitRange refused, rather than a policy."""
    return bool(_BY_QUOTA.search(refusal.message))


def _meeting(demands: Iterable[str], pod: Manifest) -> Manifest:
    for demand in demands:
        pod = (_AMOUNTS | _OTHERS)[demand](pod)
    return pod
