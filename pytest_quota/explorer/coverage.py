"""Which rules an exploration has exercised, and which known defects it has met."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from ..judge.causes import Cause, Tolerance
from ..model import kinds, pods
from ..model.defects import Defect
from ..model.errors import MalformedQuantity
from ..model.manifest import GroupKind, Manifest, dig, group_kind_of, items
from ..model.resources import is_extended, is_hugepages
from ..model.scopes import OPERATORS, attributes_classes
from ..model.state import NamespaceState
from ..model.usage import storage_class_of
from ..model.validation.quota import ALLOWED_KEYS
from ..model.workloads import WORKLOADS
from ..text import paragraphs, table
from .case import WIDGET, Action
from .clients import ClientsResult
from .runner import ActionResult


def _has(*path: str) -> Callable[[Manifest], object]:
    return lambda manifest: dig(manifest, *path)


def _asks_for(family: Callable[[str], bool]) -> Callable[[Manifest], object]:
    return lambda pod: any(map(family, pods.container_total(pod, "limits")))


_TRAITS: dict[GroupKind, dict[str, Callable[[Manifest], object]]] = {
    kinds.POD: {
        "pod": bool,
        "pod: init containers": _has("spec", "initContainers"),
        "pod: sidecars": lambda pod: any(map(pods.is_sidecar, pods.containers(pod))),
        "pod: overhead": _has("spec", "runtimeClassName"),
        "pod: pod-level resources": _has("spec", "resources"),
        "pod: hugepages": _asks_for(is_hugepages),
        "pod: extended resources": _asks_for(is_extended),
        "pod: finished": lambda pod: dig(pod, "status", "phase") in ("Succeeded", "Failed"),
        "pod: resources reported": _has("status", "containerStatuses"),
        "pod: resize infeasible": pods.resize_is_infeasible,
    },
    kinds.SERVICE: {
        "service": bool,
        "service: node ports": lambda service: dig(service, "spec", "type") == "NodePort",
        "service: load balancer": lambda service: dig(service, "spec", "type") == "LoadBalancer",
    },
    kinds.VOLUME_CLAIM: {
        "claim": bool,
        "claim: storage class": storage_class_of,
        "claim: bound": lambda claim: dig(claim, "status", "phase") == "Bound",
        "claim: allocated size": _has("status", "allocatedResources"),
        "claim: attributes class": lambda claim: any(attributes_classes(claim)),
    },
    kinds.DEVICE_CLAIM: {
        "device claim": bool,
        "device claim: alternatives": lambda claim: any(
            "firstAvailable" in each for each in items(claim, "spec", "devices", "requests")
        ),
    },
    **{kind: {"workload": bool} for kind in WORKLOADS},
    kinds.RESOURCE_QUOTA: {"quota": bool},
    kinds.CLUSTER_QUOTA: {"cluster quota": bool},
    kinds.LIMIT_RANGE: {"LimitRange": bool},
}
# By words that only such a refusal has.
_GROUNDS = {
    "exceeded quota": "exceeded quota",
    "must specify": "must specify",
    "minimum ": "LimitRange min",
    "maximum ": "LimitRange max",
    "max limit to request ratio": "LimitRange ratio",
    " is invalid": "invalid",
    "cannot be handled": "malformed quantity",
    "already exists": "already exists",
}
RULES = (
    *("create", "patch", "patch status", "patch resize", "delete", "dry run"),
    *dict.fromkeys(rule for traits in _TRAITS.values() for rule in traits),
    "custom resource",
    *("other counted object", "several quotas", "several LimitRanges", "quota exactly full"),
    *(f"scope: {name}" for name in ALLOWED_KEYS),
    *(f"operator: {name}" for name in OPERATORS),
    *(f"refusal: {name}" for name in _GROUNDS.values()),
)


class Coverage:
    def __init__(self, on_step: Callable[["Coverage"], None] = lambda _: None) -> None:
        self._on_step = on_step
        self.steps = 0
        self.cut_short: Counter[str] = Counter()
        """The cases that ended early, by the reason why their next step could not be judged."""
        self.admitted: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.defects: Counter[Defect] = Counter()
        self.histories = 0
        self.needed: Counter[Cause] = Counter()
        """For each tolerance and known defect, how many concurrent cases needed it."""

    @property
    def exercised(self) -> set[str]:
        return {*self.admitted, *self.refused}

    def add(self, step: Action, result: ActionResult, state: NamespaceState) -> None:
        self.steps += 1
        if result.known:
            self.defects[result.known.defect] += 1
        else:
            self._count(step, result.subject, str(result.refusal or ""), state)
        self._on_step(self)

    def add_history(self, result: ClientsResult, state: NamespaceState) -> None:
        self.steps += len(result.operations)
        self.histories += 1
        self.needed.update({each.excuse.cause for each in result.forgiven})
        for action, subject, error in result.operations:
            self._count(action, subject, error.message if error else "", state)
        self._on_step(self)

    def _count(self, step: Action, subject: Manifest, refusal: str, state: NamespaceState) -> None:
        met = {f"{step.verb} {step.subresource}".strip(), *["dry run"] * step.dry_run}
        with suppress(MalformedQuantity):
            met.update(_rules(subject, refusal, state))
        (self.refused if refusal else self.admitted).update(met)

    def __str__(self) -> str:
        rules = ((rule, self.admitted[rule], self.refused[rule]) for rule in RULES)
        defects = ((d.id, times, d.value.link) for d, times in self.defects.most_common())
        needed = (
            (each.id, times, each.value if isinstance(each, Tolerance) else each.value.link)
            for each, times in self.needed.most_common()
        )
        return paragraphs(
            table("RULE ADMITTED REFUSED", rules),
            table("KNOWN-DEFECT MET LINK", defects),
            table("FORGIVEN CONCURRENT-CASES CAUSE", needed),
            table("CASES-CUT-SHORT REASON", ((n, why) for why, n in self.cut_short.most_common())),
        )


def _rules(subject: Manifest, message: str, state: NamespaceState) -> Iterator[str]:
    yield from (f"refusal: {name}" for words, name in _GROUNDS.items() if words in message)
    kind = group_kind_of(subject)
    yield from (rule for rule, holds in _TRAITS.get(kind, {}).items() if holds(subject))
    yield from ["custom resource"] * (kind.kind == WIDGET.name)
    if kind in (kinds.POD, kinds.VOLUME_CLAIM) and len(state.all_of(kinds.LIMIT_RANGE)) > 1:
        yield "several LimitRanges"
    charged = [
        (quota, used, charge)
        for quota, used in state.usages.values()
        if (charge := quota.charge(subject, state.context))
    ]
    yield from ["several quotas"] * (len(charged) > 1)
    for quota, used, charge in charged:
        yield from ["other counted object"] * (kind not in _TRAITS)
        yield from ("quota exactly full" for key in charge if used[key] == quota.hard[key])
        for scope in quota.scopes:
            yield from (f"scope: {scope.name}", f"operator: {scope.operator}")
