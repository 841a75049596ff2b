"""The quotas and LimitRanges of one namespace, and what the model says of objects under them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..check.plan import FRESH
from ..model import kinds
from ..model.context import Context
from ..model.defaulting import SYSTEM_PRIORITIES
from ..model.limit_range import items_of
from ..model.manifest import Manifest, Ref, dig, name_of, ref_of
from ..model.quota import Quota, QuotaUsage
from ..model.request import Create
from ..model.resources import CPU_AND_MEMORY
from ..model.state import NamespaceState
from ..model.step import step
from ..model.usage import kinds_behind
from ..model.verdict import Admitted, Refusal, Verdict
from ..simulation.parts import stub
from .candidates import PLAIN, Traits, pod, smallest, trait_combinations


class Policy:
    """It is judged in a new namespace, which holds only what the cluster adds by itself."""

    def __init__(self, context: Context, manifests: Sequence[Manifest], has_all_classes: bool):
        """Unless the context has all priority classes, those that scopes name are assumed."""
        self.context, self.written = context, {ref_of(each): each for each in manifests}
        self.invalid: dict[Ref, Refusal] = {}
        self._state, quotas = NamespaceState.of(context, FRESH.objects), {}
        for ref, manifest in self.written.items():
            if shared := dig(manifest, "spec", "quota"):  # a cluster quota wraps the same spec
                manifest = stub("v1", kinds.RESOURCE_QUOTA.kind, name_of(manifest), spec=shared)
            [(verdict, _)] = step(NamespaceState(context), Create(manifest))
            if isinstance(verdict, Refusal):
                self.invalid[ref] = verdict
                continue
            if not shared:
                self._state = self._state.put(verdict.manifest)
            if ref.group_kind != kinds.LIMIT_RANGE:
                quotas[ref] = Quota.read(verdict.manifest, context)
        self.quotas = quotas
        self.usages = {ref: QuotaUsage(q, self._state.count(q)) for ref, q in quotas.items()}
        self.ranges = self._state.all_of(kinds.LIMIT_RANGE)
        self.items = [item for each in self.ranges for item in items_of(each)]
        scopes = {scope for quota in quotas.values() for scope in quota.scopes}
        named = {value for each in scopes if each.name == "PriorityClass" for value in each.values}
        assumed = [] if has_all_classes else sorted(filter(None, named))
        stubs = (stub("scheduling.k8s.io/v1", "PriorityClass", name) for name in assumed)
        context = context.with_classes(*stubs, *context.classes.values())
        self._state = replace(self._state, context=context)
        classes = [*map(name_of, context.classes_of(kinds.PRIORITY_CLASS)), *SYSTEM_PRIORITIES]
        self.combinations = trait_combinations(scopes, classes)
        self.limited = {
            resource_of(key): ref
            for ref, quota in quotas.items()
            if self.selects_a_pod(quota)
            for key in quota.tracked
            if quota.hard[key] and kinds.POD in kinds_behind(key, context)
        }
        """Each resource that it limits for some pods, and where. A limit of zero is a ban."""

    def verdicts(self, manifest: Manifest) -> list[Verdict]:
        shared = [u for ref, u in self.usages.items() if ref.group_kind == kinds.CLUSTER_QUOTA]
        return [each.verdict for each in step(self._state, Create(manifest, dry_run=True), shared)]

    def admitted(self, traits: Traits) -> Iterator[tuple[Manifest, Manifest]]:
        """As sent and as stored: a plain pod, and the smallest with and without each resource."""
        names = sorted({*self.limited, *CPU_AND_MEMORY} - {"pods"})
        usual = (smallest(self.items, {*CPU_AND_MEMORY, name}) for name in names)
        with_zeros = (smallest(self.items, each) for each in (*([name] for name in names), []))
        for containers in (*usual, PLAIN, *with_zeros):
            first, *others = self.verdicts(sent := pod(traits, containers))
            if isinstance(first, Admitted) and not others:
                yield sent, first.manifest

    def selects_a_pod(self, quota: Quota) -> bool:
        sizes = PLAIN, smallest((), CPU_AND_MEMORY)
        pods = (pod(traits, size) for traits in self.combinations for size in sizes)
        return any(quota.selects(each, self.context.rules) for each in pods)


def resource_of(key: str) -> str:
    """A quota on its requests or on its limits bounds a resource either way."""
    return re.sub(r"^(requests\.|limits\.|count/)", "", key)
