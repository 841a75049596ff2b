"""Which objects a scoped quota selects."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from . import pods
from .defects import Defect
from .errors import NotModelled
from .kinds import POD, VOLUME_CLAIM
from .manifest import GroupKind, Manifest, dig, items
from .resources import is_qualified
from .rules import Feature, Rules


class Scope(NamedTuple):
    name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()
    short: bool = False
    """Written in `scopes` rather than in `scopeSelector`."""


POD_TRAITS: dict[str, Callable[[Manifest, Rules], bool]] = {
    "Terminating": lambda pod, _: pods.has_deadline(pod),
    "NotTerminating": lambda pod, _: not pods.has_deadline(pod),
    "BestEffort": pods.is_best_effort,
    "NotBestEffort": lambda pod, rules: not pods.is_best_effort(pod, rules),
    "CrossNamespacePodAffinity": lambda pod, _: pods.has_cross_namespace_affinity(pod),
}

# Label selectors use the same four. An absent value is None, which `NotIn` accepts.
OPERATORS: dict[str, Callable[[str | None, Collection[str]], bool]] = {
    "In": lambda value, values: value in values,
    "NotIn": lambda value, values: value not in values,
    "Exists": lambda value, _: value is not None,
    "DoesNotExist": lambda value, _: value is None,
}


def scopes_of(spec: Manifest | None) -> tuple[Scope, ...]:
    selected = [
        Scope(e.get("scopeName") or "", e.get("operator") or "", tuple(items(e, "values")))
        for e in items(spec, "scopeSelector", "matchExpressions")
    ]
    return (*(Scope(name, short=True) for name in items(spec, "scopes")), *selected)


def can_select(scope: Scope, group_kind: GroupKind) -> bool:
    return group_kind == (VOLUME_CLAIM if scope.name == "VolumeAttributesClass" else POD)


def in_scope(scope: Scope, group_kind: GroupKind, manifest: Manifest, rules: Rules) -> bool:
    if group_kind == POD and scope.name in POD_TRAITS:
        return POD_TRAITS[scope.name](manifest, rules)
    if group_kind == POD and scope.name == "PriorityClass":
        if scope.short and Defect.PRIORITY_SCOPE_MISCOUNTED in rules:
            return False
        return _any_class(scope, [dig(manifest, "spec", "priorityClassName")])
    if group_kind == VOLUME_CLAIM and scope.name == "VolumeAttributesClass":
        return Feature.ATTRIBUTES_SCOPE in rules and _any_class(scope, attributes_classes(manifest))
    return False


def attributes_classes(claim: Manifest) -> list[str | None]:
    """A claim that is changing class belongs to the old one and the new one."""
    return [
        dig(claim, "spec", "volumeAttributesClassName"),
        dig(claim, "status", "currentVolumeAttributesClassName"),
        dig(claim, "status", "modifyVolumeStatus", "targetVolumeAttributesClassName"),
    ]


def _any_class(scope: Scope, names: list[str | None]) -> bool:
    for value in scope.values:
        if value and ("/" in value or not is_qualified(value)):
            raise NotModelled(f"the {scope.name} scope's value {value!r}, which is no label value")
    present: list[str | None] = [name for name in names if name]
    return any(OPERATORS[scope.operator](name, scope.values) for name in present or [None])
