"""What the author of a deploy can change. Each fix has passed a simulation before it is offered."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..model import kinds, pods
from ..model.errors import NotModelled
from ..model.limit_range import items_of
from ..model.manifest import Manifest, dig, items, merged, ref_of
from ..model.quantity import MILLI, UNIT, ZERO, Notation, Quantity
from ..model.resources import COMPUTE, SIDES
from ..model.validation.workload import TEMPLATE_PATHS
from ..model.verdict import Ground
from ..model.workloads import history_field, history_limit
from ..simulation.cluster import ControllerId
from ..simulation.controller import Controller
from ..simulation.moves import Obstacle
from .explaining import side_and_name
from .lifecycle import Lifecycle, Moment, simulated
from .options import MOST_REVISIONS
from .plan import DeployPlan
from .result import Fix
from .stages import RELEASE
from .tools import argo, helm

MOST_OBJECTS = 600
"""Trying a change costs a whole simulation, so the more objects, the fewer are given advice."""
_PACE_PATHS = {
    kinds.DEPLOYMENT: ("strategy", "rollingUpdate"),
    kinds.DEPLOYMENT_CONFIG: ("strategy", "rollingParams"),
    kinds.DAEMON_SET: ("updateStrategy", "rollingUpdate"),
}
_Change = tuple[Fix, DeployPlan]


def own_fixes(lifecycle: Lifecycle) -> dict[ControllerId, list[Fix]]:
    subjects = list(dict.fromkeys((*lifecycle.failures, *lifecycle.slowed)))
    advised = subjects[: MOST_OBJECTS // (len(lifecycle.plan.actions) + len(lifecycle.own))]
    return {at: list(filter(None, _Advice(lifecycle, at).fixes())) for at in advised}


class _Advice:
    def __init__(self, lifecycle: Lifecycle, at: ControllerId) -> None:
        self._lifecycle, self._plan, self._at = lifecycle, lifecycle.plan, at
        failure = lifecycle.failures.get(at)
        self._obstacle = failure[1] if failure else None
        self._piles_up = failure is not None and failure[0] is Moment.HISTORY

    def fixes(self) -> Iterator[Fix | None]:
        lifecycle, at, obstacle = self._lifecycle, self._at, self._obstacle
        controller, place = lifecycle.own.get(at), lifecycle.places.get(at)
        if at.ref.group_kind == RELEASE:
            shorter = range((self._plan.options.history_max or MOST_REVISIONS) - 1, 1, -1)
            yield self._mildest(shorter, lambda n: self._with(f"--history-max {n}", history_max=n))
        elif place is None:
            return
        elif self._piles_up and lifecycle.plan.actions[place].is_renamed:
            yield self._tried(self._with("--prune", prune=True)) or self._deleted_hook()
        elif self._piles_up and controller:
            field = history_field(at.ref.group_kind)
            yield self._setting(field, range(history_limit(controller.owner))[::-1])
        else:
            if controller and (not obstacle or obstacle.needs):
                yield self._slower_pace(controller)
                yield self._fewer_replicas(controller) if obstacle else None
            is_readable = not self._plan.inputs.objects[place].malformed
            if obstacle and obstacle.sent["kind"] == kinds.POD.kind and is_readable:
                yield self._mildest(range(100, 0, -1), lambda n: self._resources(obstacle, n))

    def _deleted_hook(self) -> Fix | None:
        policies = {"argocd": (argo.DELETE_POLICY, "HookSucceeded")}
        key, value = policies.get(self._plan.tool, (helm.DELETE_POLICY, "hook-succeeded"))
        patch = {"metadata": {"annotations": {key: value}}}
        return self._tried(self._patched(Fix(f"annotate it with {key}={value}", patch=patch)))

    def _slower_pace(self, controller: Controller) -> Fix | None:
        """Less surge if that is enough; otherwise none, and the fewest pods unavailable."""
        strategy, field = _PACE_PATHS.get(self._at.ref.group_kind, ("", ""))
        is_recreated = dig(controller.owner, "spec", strategy, "type") == "Recreate"
        if not (strategy and controller.rolls) or is_recreated:
            return None

        def paced(**pace: int) -> _Change:
            said = " and ".join(f"{name} {value}" for name, value in pace.items())
            return self._patched(Fix(f"set {said}", {}, pace, {"spec": {strategy: {field: pace}}}))

        replicas, surge, unavailable, _ = controller.pace
        surges = range(min(surge - 1, replicas), -1 if unavailable else 0, -1)
        downs = range(unavailable + 1, replicas + 1)
        less_surge = self._mildest(surges, lambda n: paced(maxSurge=n))
        return less_surge or self._mildest(downs, lambda n: paced(maxSurge=0, maxUnavailable=n))

    def _fewer_replicas(self, controller: Controller) -> Fix | None:
        if not (autoscaler := self._lifecycle.autoscalers.get(self._at)):
            written = dig(controller.owner, "spec", "replicas") or 0
            return self._setting("replicas", range(written - 1, 0, -1))
        spec, at = autoscaler["spec"], self._at._replace(ref=ref_of(autoscaler))

        def change(most: int) -> _Change:
            values = {"/spec/maxReplicas": most}
            return self._operated(f"set maxReplicas {most} in {at.ref}", at, values)

        return self._mildest(range(spec.get("minReplicas") or 1, spec["maxReplicas"])[::-1], change)

    def _resources(self, obstacle: Obstacle, percent: int) -> _Change:
        template = obstacle.requested.template or obstacle.requested.manifest
        stored = {each["name"]: pods.declared(each) for each in pods.containers(obstacle.sent)}
        root = "/".join(("", *TEMPLATE_PATHS.get(self._at.ref.group_kind, ()), "spec"))
        values, words = {}, []
        for key in pods.CONTAINER_LISTS:
            for index, container in enumerate(items(template, "spec", key)):
                if new := dict(_other_figures(obstacle, stored[container["name"]], percent)):
                    block = container.get("resources")
                    for (side, name), amount in new.items():
                        block = merged(block, {side: {name: str(amount)}})
                    values[f"{root}/{key}/{index}/resources"] = block
                    figures = ",".join(f"{side}.{name}={n}" for (side, name), n in new.items())
                    words.append(f"{figures} in the container {container['name']}")
        bound = (
            "" if obstacle.refusal.ground in (Ground.LIMIT_RANGE, Ground.INVALID) else "at most "
        )
        return self._operated(f"set {bound}{' and '.join(words)}", self._at, values)

    def _setting(self, field: str, values: range) -> Fix | None:
        def change(value: int) -> _Change:
            return self._patched(Fix(f"set {field} {value}", patch={"spec": {field: value}}))

        return self._mildest(values, change)

    def _with(self, flag: str, **option: Any) -> _Change:
        plan = replace(self._plan, options=replace(self._plan.options, **option))
        return Fix(f"deploy with {flag}, and give that to check too"), plan

    def _patched(self, fix: Fix) -> _Change:
        return fix, self._plan.edited(lambda at, m: merged(m, fix.patch) if at == self._at else m)

    def _operated(self, said: str, target: ControllerId, values: dict[str, Any]) -> _Change:
        operations = [{"op": "add", "path": path, "value": each} for path, each in values.items()]
        plan = self._plan.edited(lambda at, m: _with_values(m, values) if at == target else m)
        return Fix(said, target=str(target.ref), operations=operations), plan

    def _mildest(self, values: Sequence[int], change: Callable[[int], _Change]) -> Fix | None:
        """The values get ever more drastic, but a LimitRange may refuse the most drastic ones."""
        for last in (len(values) - 1, len(values) * 3 // 4) if values else ():
            if self._tried(change(values[last])):
                index = bisect_left(
                    values, True, hi=last, key=lambda n: bool(self._tried(change(n)))
                )
                return change(values[index])[0]
        return None

    def _tried(self, change: _Change) -> Fix | None:
        """The fix, if it cures this object and harms no other."""
        (fix, plan), before = change, self._lifecycle.failures
        try:
            after = dict((again := simulated(plan)).failures)
        except NotModelled:
            return None
        # A slower pace gives up room first, and a controller that is short may take it for good.
        if fix.strategy and any(each.needs for each in again.deploy.stuck.values()):
            return None
        if not self._piles_up:  # history has a cure of its own
            after = {at: each for at, each in after.items() if each[0] is not Moment.HISTORY}
        is_cured = self._at not in after and (self._obstacle or self._at not in again.slowed)
        return fix if is_cured and after.keys() <= before.keys() else None


def _other_figures(
    obstacle: Obstacle, own: pods.Demand, percent: int
) -> Iterator[tuple[tuple[str, str], Quantity]]:
    """For one container: a share of its own, a share of the quota's, or what LimitRanges allow."""
    admission, ground = obstacle.cluster.admission(obstacle.at), obstacle.refusal.ground
    hard = {key: n for q in admission.quotas.values() for key, n in q.hard.items()}
    for key in (each for each in hard if each in obstacle.said):
        side, name = side_and_name(key)
        has, request = getattr(own, side).get(name), own.requests.get(name, ZERO)
        if name in COMPUTE and has and any(key == lacking for _, lacking in obstacle.needs):
            yield (side, name), (less := _share(has, percent, name))
            if less < request:
                yield ("requests", name), less
        elif name in COMPUTE and not has and ground is Ground.MUST_SPECIFY:
            yield (side, name), max(request, _share(hard[key], percent, name))
    bounds = [item for each in admission.ranges for item in items_of(each)]
    for name, amount in (own.limits | own.requests).items():
        if name in obstacle.said and ground in (Ground.LIMIT_RANGE, Ground.INVALID):
            for item in (each for each in bounds if each.type == "Container"):
                amount = min(max(amount, item.min.get(name, ZERO)), item.max.get(name, amount))
            yield from (((side, name), amount) for side in SIDES)


def _share(amount: Quantity, percent: int, name: str) -> Quantity:
    """In whole millicores or mebibytes."""
    step, notation = (MILLI, Notation.DECIMAL) if name == "cpu" else (UNIT << 20, Notation.BINARY)
    return Quantity(max(1, amount.nanos * percent // 100 // step) * step, notation)


def _with_values(manifest: Manifest, values: dict[str, Any]) -> Manifest:
    copy: Manifest = json.loads(json.dumps(manifest))  # in which no two places share a value
    for path, value in values.items():
        _, *steps, last = path.split("/")
        parent: Any = copy
        for step in steps:
            parent = parent[int(step) if step.isdecimal() else step]
        parent[last] = value
    return copy
