"""The few objects that are worth asking about, derived from a policy's scopes and bounds."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

from ..config.settings import PAUSE_IMAGE
from ..model.limit_range import Item
from ..model.manifest import Manifest
from ..model.quantity import ONE, ZERO, Quantity, quantity
from ..model.resources import CPU_AND_MEMORY, Resources, as_text, is_hugepages, largest, total
from ..model.scopes import Scope
from ..simulation.parts import stub

Traits = dict[str, Manifest]
"""What sets some pods apart for scopes: each trait in words, with the fields that give it."""

NAME = "witness"
PLAIN: list[Resources] = [{}]
"""One container that sets nothing."""
MOST_CONTAINERS = 100
_MEBIBYTE = quantity("1Mi")
_UNITS = {"cpu": quantity("1m"), "memory": _MEBIBYTE, "ephemeral-storage": _MEBIBYTE}
_TERM = {"topologyKey": "kubernetes.io/hostname", "namespaces": ["default"]}
_AFFINITY = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_TERM]}}


def trait_combinations(scopes: Collection[Scope], classes: Sequence[str]) -> list[Traits]:
    """One for each way in which the scopes can tell pods apart, the plainest first."""
    names = {scope.name for scope in scopes}
    options: list[Traits] = []
    if names & {"Terminating", "NotTerminating"}:
        options.append({"a deadline": {"activeDeadlineSeconds": 3600}})
    if "CrossNamespacePodAffinity" in names:
        options.append({"affinity across namespaces": {"affinity": _AFFINITY}})
    if "PriorityClass" in names:  # of the classes that the same scopes name, one stands for all
        alike = {tuple(name in s.values for s in scopes): name for name in reversed(classes)}
        named = alike.values()
        options.append({f"the priority class {n}": {"priorityClassName": n} for n in named})
    choices = product(*([None, *each.items()] for each in options))
    return sorted((dict(filter(None, each)) for each in choices), key=len)


def pod(traits: Traits, containers: Sequence[Resources]) -> Manifest:
    """Each container's requests equal its limits, which meets any ratio at the least cost."""
    written: list[dict[str, Any]] = []
    for index, amounts in enumerate(map(as_text, containers)):
        resources = {"resources": {"requests": amounts, "limits": amounts}} if amounts else {}
        written.append({"name": f"app-{index}", "image": PAUSE_IMAGE, **resources})
    fields = {field: value for each in traits.values() for field, value in each.items()}
    return stub("v1", "Pod", NAME, spec={**fields, "containers": written})


def smallest(items: Sequence[Item], wanted: Collection[str]) -> list[Resources]:
    """The containers of the cheapest pod that meets each minimum and asks for what is wanted.

    Any other such pod costs at least as much. So if this one is refused, all are.
    """
    items = [each for each in items if each.type in ("Container", "Pod")]
    least, least_in_all = (_minimum(items, type) for type in ("Container", "Pod"))
    maxima = [each.max for each in items if each.type == "Container"]
    most = {name: min(m[name] for m in maxima if name in m) for name in largest(*maxima)}
    named = {name for each in items for field in each.by_field().values() for name in field}
    positive = {*wanted, *(name for each in items for name in each.ratio)}
    each = {
        name: max(least.get(name, ZERO), _unit(name) if name in positive else ZERO)
        for name in sorted({*named, *wanted, *CPU_AND_MEMORY})
    }
    # A pod's minimum can be more than one container may have.
    needed = (-(-v.nanos // most[name].nanos) for name, v in least_in_all.items() if most.get(name))
    containers = [dict(each) for _ in range(min(max((1, *needed)), MOST_CONTAINERS))]
    for name, minimum in least_in_all.items():
        lacking = minimum - each[name] * len(containers)
        for container in containers:
            added = max(ZERO, min(lacking, most.get(name, minimum) - each[name]))
            container[name], lacking = each[name] + added, lacking - added
    return containers


def undefaulted(least: Sequence[Resources], requests: Resources, limits: Resources) -> Resources:
    """The least that one container must set itself, given these defaults."""
    amounts = total(*least)
    return {n: max(v, requests.get(n, ZERO)) for n, v in amounts.items() if n not in limits}


def smallest_claims(items: Sequence[Item], classes: Collection[str]) -> Iterator[Manifest]:
    size = max(_minimum(items, "PersistentVolumeClaim").get("storage", ZERO), _MEBIBYTE)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": str(size)}}}
    for named in ({}, *({"storageClassName": name} for name in sorted(classes))):
        yield stub("v1", "PersistentVolumeClaim", NAME, spec=spec | named)


def workload(kind: str, one: Manifest) -> Manifest:
    """With no more history, and no more pods, than its controller needs."""
    labels = {"app": NAME}
    template = {"metadata": {"labels": labels}, "spec": one["spec"]}
    spec = {"selector": {"matchLabels": labels}, "revisionHistoryLimit": 0, "template": template}
    return stub("apps/v1", kind, NAME, spec=spec)


def _minimum(items: Sequence[Item], type: str) -> Resources:
    return largest(*(each.min for each in items if each.type == type))


def _unit(name: str) -> Quantity:
    """The least that anyone asks for."""
    return quantity(name.partition("-")[2]) if is_hugepages(name) else _UNITS.get(name, ONE)
