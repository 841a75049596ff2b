"""What mutating admission adds to a workload's pods, as one of its live pods shows it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model import pods
from ..model.kinds import LIMIT_RANGE
from ..model.limit_range import possible_defaults
from ..model.manifest import Manifest, annotation, dig, items, merged
from ..model.resources import SIDES, Resources, as_pairs, as_text, increase, largest, resources
from ..model.state import NamespaceState
from .parts import POD_SLOT, Requested

# The labels and annotations that steer Istio, Linkerd, Consul, Kuma, Vault, Dapr and their like.
_SETTING = re.compile(r"inject|istio\.io/(rev|proxy)|linkerd\.io/|^(dapr|vault|gke-gcsfuse)\b")
_OFF = {"false", "disabled"}
_SCOPE_FIELDS = ("priorityClassName", "runtimeClassName", "activeDeadlineSeconds")


def injector_settings(manifest: Manifest | None) -> dict[str, str]:
    """Of a pod or a Namespace."""
    written = (dig(manifest, "metadata", field) or {} for field in ("labels", "annotations"))
    return {key: value for each in written for key, value in each.items() if _SETTING.search(key)}


def opts_out(manifest: Manifest | None) -> bool:
    switches = {v for k, v in injector_settings(manifest).items() if re.search("inject|enabled", k)}
    return bool(switches) and switches <= _OFF


class Injection(NamedTuple):
    settings: dict[str, str]
    """Those of the template that it was seen with."""
    containers: dict[str, list[Manifest]]
    """By the list that they are in."""
    raised: dict[tuple[str, str], Resources]
    """By container and side, the amounts that are higher than the template's."""
    fields: Manifest

    @staticmethod
    def seen_in(pod: Manifest, template: Manifest, state: NamespaceState) -> "Injection":
        written = {each["name"]: pods.declared(each) for each in pods.containers(template)}
        defaults = possible_defaults(state.all_of(LIMIT_RANGE))[0]
        defaulted = annotation(pod, "kubernetes.io/limit-ranger") or ""
        raised = {}
        for container in (each for each in pods.containers(pod) if each["name"] in written):
            requests, limits = written[container["name"]]
            for side, own, default in zip(
                SIDES, (limits | requests, limits), defaults, strict=True
            ):
                live = resources(container, "resources", side)
                # A LimitRange's defaults are left to admission, since they may have changed.
                names = [n for n in increase(own, live) if n in own or n not in default]
                if found := {n: live[n] for n in names if n in own or n not in defaulted}:
                    raised[container["name"], side] = found
        added = {
            key: [each for each in items(pod, "spec", key) if each["name"] not in written]
            for key in pods.CONTAINER_LISTS
        }
        fields = {k: dig(pod, "spec", k) for k in _SCOPE_FIELDS if not dig(template, "spec", k)}
        return Injection(injector_settings(template), added, raised, merged({}, fields))

    @property
    def adds_resources(self) -> bool:
        return bool(self.raised or any(self.containers.values()))

    def into(self, template: Manifest) -> Manifest:
        if opts_out(template) and injector_settings(template) != self.settings:
            return template

        def dearer(container: Manifest) -> Manifest:
            for side, own in zip(SIDES, pods.declared(container), strict=True):
                if raised := self.raised.get((container["name"], side)):
                    amounts = as_text(largest(own, raised))
                    container = merged(container, {"resources": {side: amounts}})
            return container

        names = {each["name"] for each in pods.containers(template)}
        lists = {
            key: [c for c in added if c["name"] not in names]
            + list(map(dearer, items(template, "spec", key)))
            for key, added in self.containers.items()
        }
        return template | {"spec": self.fields | template["spec"] | lists}


def as_sent(template: Manifest, injection: Injection | None) -> Requested:
    return Requested(POD_SLOT, injection.into(template) if injection else template, template)


def injected(requested: Requested) -> Iterator[str]:
    """What admission adds to a pod beyond its template."""
    written = {c["name"]: pods.declared(c) for c in pods.containers(requested.template or {})}
    for container in pods.containers(requested.manifest) if written else ():
        name, (requests, _) = container["name"], (declared := pods.declared(container))
        if declared != written.get(name):
            how = f"{'raises' if name in written else 'adds'} the container {name}"
            yield f"live pods show that admission {how}, requesting {as_pairs(requests) or 0}"
