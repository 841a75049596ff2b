"""Themes: the moves, quota keys and classes that go together in one case."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ..manifests import priority_class, runtime_class, storage_class
from ..model.devices import DEVICE_CLASS_KEY, IMPLICIT_DEVICE
from ..model.kinds import BUILT_IN, DEVICE_CLAIM, LIMIT_RANGE, RESOURCE_QUOTA
from ..model.manifest import Manifest
from ..model.resources import CPU_AND_MEMORY, SIDES
from ..model.rules import Feature
from ..model.usage import COMPUTE_KEYS, STORAGE_CLASS_KEY
from .case import WIDGET, Action, create
from .completion import EXPLICIT_DEVICE
from .generator_state import GeneratorState
from .moves import cluster_quotas, objects, pods, policies, storage, workloads

_EXTRA_RESOURCES = ("ephemeral-storage", "hugepages-2Mi", "example.com/widget")
_CLAIM_KEYS = ("persistentvolumeclaims", "requests.storage")

Move = Callable[[GeneratorState], Action | Iterator[Action]]
"""Draws an action, or several that belong together."""


class Theme(NamedTuple):
    """A case keeps to one or two of these, so that its objects meet its quotas."""

    weights: Mapping[Move, int]
    keys: tuple[str, ...]
    classes: tuple[Manifest, ...] = ()
    resources: tuple[str, ...] = ()
    """What containers ask for because of it."""


_ALWAYS: Mapping[Move, int] = {
    policies.create_quota: 3,
    policies.edit_limit: 3,
    policies.edit_scopes: 1,
    objects.delete_object: 5,
    objects.create_again: 1,
    objects.relabel: 1,
}
_RANGES: Mapping[Move, int] = {policies.create_range: 2, policies.edit_range: 2}
_PODS = Theme(
    {
        pods.create_pod: 22,
        pods.resize: 6,
        pods.resize_pod_level: 2,
        workloads.run_workload: 1,
        pods.report_resources: 4,
        pods.set_deadline: 2,
        pods.set_phase: 2,
        objects.hold_or_release: 1,
        **_RANGES,
    },
    ("pods", "pods", "count/pods", *sorted(key for key in COMPUTE_KEYS if "storage" not in key)),
    (*map(priority_class, pods.PRIORITIES), runtime_class(pods.OVERHEAD, pods.RUNTIME)),
)
_CLAIMS = Theme(
    {
        storage.create_claim: 8,
        storage.bind_claim: 6,
        storage.resize_claim: 7,
        storage.reclassify_claim: 4,
        storage.report_progress: 4,
        **_RANGES,
    },
    (
        *_CLAIM_KEYS * 2,
        "count/persistentvolumeclaims",
        *(
            name + STORAGE_CLASS_KEY + key
            for name in storage.STORAGE_CLASSES
            for key in _CLAIM_KEYS
        ),
    ),
    (storage_class(storage.GROWING, allowVolumeExpansion=True), storage_class(storage.FIXED)),
)
_SERVICES = Theme(
    {objects.create_service: 8, objects.edit_service: 10},
    ("services", "count/services", "services.loadbalancers", *["services.nodeports"] * 2),
)
_DEVICES = Theme(
    {objects.create_device_claim: 10},
    (*BUILT_IN[DEVICE_CLAIM].count_keys, *(n + DEVICE_CLASS_KEY for n in objects.DEVICE_CLASSES)),
)
_DEVICE_NAMES = tuple(
    prefix + objects.DEVICE_CLASSES[0] for prefix in (IMPLICIT_DEVICE, EXPLICIT_DEVICE)
)
_EXTENDED_DEVICES = Theme(
    {objects.create_device_claim: 8, pods.create_plain_pod: 8, pods.set_phase: 1},
    (*(f"requests.{name}" for name in _DEVICE_NAMES * 2), *_DEVICES.keys),
    (objects.device_class(objects.DEVICE_CLASSES[0]),),
    _DEVICE_NAMES,
)
_WIDGETS = Theme({objects.create_widget: 10, objects.hold_or_release: 2}, WIDGET.count_keys)
_COUNTS = Theme(
    {objects.create_counted: 8, objects.hold_or_release: 1, policies.create_range: 1},
    tuple(
        key
        for kind in (*objects.COUNTED, RESOURCE_QUOTA, LIMIT_RANGE)
        for key in BUILT_IN[kind].count_keys
    ),
)


# This keeps to what the cluster quota stand-in covers, so that it can run there too.
_CLUSTER_QUOTAS: Mapping[Move, int] = {
    cluster_quotas.create_quota: 2,
    policies.edit_limit: 3,
    pods.create_plain_pod: 10,
    pods.set_phase: 2,
    cluster_quotas.create_counted: 4,
    objects.create_service: 1,
    objects.delete_object: 5,
}
_CLUSTER_QUOTA_KEYS = (
    *("pods", "configmaps", "secrets", "services"),
    *(f"{side}.{name}" for side in SIDES for name in CPU_AND_MEMORY),
)


def choose_cluster_quotas(state: GeneratorState) -> list[list[Move]]:
    state.resources, state.keys, state.plain = [*CPU_AND_MEMORY], [*_CLUSTER_QUOTA_KEYS], True
    return [_by_weight(_CLUSTER_QUOTAS)]


def choose_themes(state: GeneratorState, *, most: int, pod_weight: int) -> list[list[Move]]:
    """Set the state up for some themes. Each gets a list of its moves, repeated by weight."""
    context = state.namespace.context
    on_offer = [*[_PODS] * pod_weight, _CLAIMS, _CLAIMS, _SERVICES, _COUNTS]
    on_offer += [_WIDGETS] * (WIDGET.group_kind in context.kinds)
    if Feature.DEVICE_CLAIMS in context.rules and BUILT_IN[DEVICE_CLAIM] in list(context.kinds):
        on_offer += [
            _DEVICES,
            *[_EXTENDED_DEVICES] * (Feature.IMPLICIT_DEVICE_KEYS in context.rules),
        ]
    themes = [on_offer[index] for index in state.some(range(len(on_offer)), most)]
    extras = [name for name in _EXTRA_RESOURCES if state.one_in(3)]
    state.resources = [*CPU_AND_MEMORY, *extras, *(name for t in themes for name in t.resources)]
    state.keys = [key for theme in themes for key in theme.keys]
    if _PODS in themes:
        state.keys += [form + name for name in extras for form in ("requests.", "requests.", "")]
        state.keys += [f"limits.{name}" for name in extras if name == "ephemeral-storage"]

    classes = {each["metadata"]["name"]: each for theme in themes for each in theme.classes}
    for each in classes.values():
        state.take(create(each))
    return [_by_weight({**_ALWAYS, **theme.weights}) for theme in themes]


def _by_weight(weights: Mapping[Move, int]) -> list[Move]:
    return [move for move, times in weights.items() for _ in range(times)]
