"""What a cluster's own webhooks do to pods, such as injecting a sidecar."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...errors import ApiError, Lacking
from ...kube.client import Client
from ...kube.transport import NotPermitted
from ...model import pods
from ...model.kinds import POD
from ...model.manifest import Manifest, annotation, dig, items, merged
from ...model.resources import SIDES
from ...model.rules import Rules
from ...model.state import NamespaceState
from ...model.validation import problems
from .policies import DryRun, is_by_quota

# We ask what becomes of the containers, and a refusal for one of these would hide it.
_MAY_BE_REFUSED = ("overhead", "resources")
_SET_BY_LIMIT_RANGER = re.compile(r"(?:: |; )([^;:]+) (request|limit) for container ([^;]+)")


class PodWebhooks(NamedTuple):
    canary: Manifest | None = None
    """A plain pod as the webhooks left it, if they changed it."""
    injected: frozenset[str] = frozenset()
    rewrite: bool = False
    """Whether they change the resources of the pod's own containers."""
    filled: tuple[str, ...] = ()
    """The amounts that they give a container which has none, such as `requests.cpu`."""

    @staticmethod
    def seen_in(full: Manifest, bare: Manifest, dry_run: DryRun) -> PodWebhooks:
        """From a canary with requests and limits, and one with as few as the policies allow."""
        stored = dry_run(full)
        if isinstance(stored, ApiError):
            return PodWebhooks()
        ours, theirs = _demands(full), _demands(stored)
        injected = frozenset(theirs.keys() - ours.keys())
        filled = _filled_in(bare, dry_run(bare))
        rewrite = bool(filled) or any(theirs.get(name) != each for name, each in ours.items())
        return PodWebhooks(stored if injected or rewrite else None, injected, rewrite, filled)

    @property
    def change_pods(self) -> bool:
        return self.canary is not None

    @property
    def changes(self) -> str:
        """In words, after "they"."""
        filled = ", ".join(self.filled)
        rewriting = f"fill in {filled}" if filled else "rewrite requests or limits"
        injecting = [f"inject the container {name}" for name in sorted(self.injected)]
        return " and ".join([*injecting, *([rewriting] if self.rewrite else [])])

    def effective(self, pod: Manifest, client: Client, aside: str, rules: Rules) -> Manifest:
        """The pod that quota will see, from a dry run in the namespace `aside`.

        Unless the webhooks are known to rewrite them, our own containers stay as they were sent, so
        that their defaulting is still predicted and not copied.
        """
        if self.canary is None:
            return pod
        try:
            plain = {"metadata": {"namespace": aside}, "spec": dict.fromkeys(_MAY_BE_REFUSED)}
            shown = client.post(merged(pod, plain), dry_run=True)
        except NotPermitted:
            raise
        except ApiError as error:  # the webhooks come before validation and quota
            if self.rewrite and is_by_quota(error):
                why = "webhooks rewrite pods, and no dry run of this one passes quota to show how"
                raise Lacking(why) from None
            spoilt = self.rewrite and "must be less than or equal to" in error.message
            if spoilt and not any(problems(None, pod, "", rules)):
                why = "webhooks rewrite a request to more than its limit"
                raise Lacking(why) from None
            shown = self._like_canary(pod)
        ours = {} if self.rewrite else {each["name"]: each for each in pods.containers(pod)}
        lists = {
            key: [ours.get(each["name"], each) for each in items(shown, "spec", key)] or None
            for key in pods.CONTAINER_LISTS
        }
        return merged(pod, {"spec": lists})

    def own_containers(self, state: NamespaceState) -> NamespaceState:
        """The state without the containers that were injected."""
        for pod in state.all_of(POD) if self.injected else ():
            state = state.put(self.without_injected(pod))
        return state

    def without_injected(self, pod: Manifest) -> Manifest:
        lists = {
            key: [each for each in items(pod, "spec", key) if each["name"] not in self.injected]
            for key in pods.CONTAINER_LISTS
        }
        return merged(pod, {"spec": lists, "status": {"qosClass": None}})

    def _like_canary(self, pod: Manifest) -> Manifest:
        spec = {}
        for key in pods.CONTAINER_LISTS:
            spec[key] = [
                each
                for place in items(self.canary, "spec", key)
                for each in ([place] if place["name"] in self.injected else items(pod, "spec", key))
            ]
            spec[key] += [each for each in items(pod, "spec", key) if each not in spec[key]]
        return {"spec": spec}


def _demands(pod: Manifest) -> dict[str, pods.Demand]:
    return {each["name"]: pods.declared(each) for each in pods.containers(pod)}


def _filled_in(sent: Manifest, stored: Manifest | ApiError) -> tuple[str, ...]:
    """The amounts that our container gained, other than from the server or from a LimitRange."""
    if isinstance(stored, ApiError):
        return ()
    (ours,) = pods.containers(sent)
    theirs = next((each for each in pods.containers(stored) if each["name"] == ours["name"]), {})
    limits = dig(ours, "resources", "limits") or {}
    explained = {(side, name) for side in SIDES for name in limits}
    explained |= {("requests", name) for name in dig(ours, "resources", "requests") or {}}
    note = annotation(stored, "kubernetes.io/limit-ranger") or ""
    for names, side, container in _SET_BY_LIMIT_RANGER.findall(note):
        if container == ours["name"]:
            explained |= {(f"{side}s", name) for name in names.split(", ")}
    amounts = ((side, name) for side in SIDES for name in dig(theirs, "resources", side) or {})
    return tuple(".".join(each) for each in amounts if each not in explained)
