"""What a namespace's LimitRanges, classes and quotas make of an object, whatever room there is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..model import pods
from ..model.context import Context
from ..model.kinds import LIMIT_RANGE
from ..model.quantity import Quantity
from ..model.quota import Quota, uncovered, unspecified
from ..model.request import Create
from ..model.resources import Resources
from ..model.state import NamespaceState
from ..model.step import Transition, step
from ..model.usage import usage
from ..model.verdict import Admitted, Refusal
from .parts import DEPLOYER_SLOT, Requested, Stored, stub


class QuotaId(NamedTuple):
    namespace: str
    """Empty for a ClusterResourceQuota."""
    name: str


Limit = tuple[QuotaId, str]
"""One key of one quota."""
Charge = Mapping[Limit, Quantity]


class Judgement(NamedTuple):
    stored: Stored | None
    """The object with its defaults, unless it does not get that far."""
    refusal: Refusal | None
    varies: bool = False
    """Whether the server may answer otherwise, because LimitRanges compete."""


class Admission:
    """It remembers its answers, and so is replaced whenever a policy changes."""

    def __init__(self, state: NamespaceState, quotas: Mapping[QuotaId, Quota]) -> None:
        self.quotas = quotas
        self._context = state.context
        self._ranges = NamespaceState.of(state.context, state.all_of(LIMIT_RANGE)).without_quotas()
        self._judged: dict[Requested, Judgement] = {}
        self._usages: dict[Stored, Resources] = {}
        self._charges: dict[Stored, Charge] = {}

    @property
    def varies(self) -> bool:
        """Whether anything that it has judged gets defaults at random."""
        return any(each.varies for each in self._judged.values())

    def judge(self, requested: Requested) -> Judgement:
        if requested not in self._judged:
            self._judged[requested] = self._judge(requested)
        return self._judged[requested]

    def admitted(self, requested: Requested) -> Stored | None:
        """A deployer pod is taken to run, at no cost, even if a policy refuses it."""
        stored, refusal, _ = self.judge(requested)
        if refusal and requested.slot == DEPLOYER_SLOT:
            return _NO_DEPLOYER
        return None if refusal else stored

    def usage(self, stored: Stored) -> Resources:
        if stored not in self._usages:
            self._usages[stored] = usage(stored.manifest, self._ranges.context)
        return self._usages[stored]

    def charge(self, stored: Stored) -> Charge:
        if stored not in self._charges:
            cost, rules = self.usage(stored), self._ranges.context.rules
            self._charges[stored] = {
                (quota_id, key): amount
                for quota_id, quota in self.quotas.items()
                if quota.selects(stored.manifest, rules)
                for key, amount in quota.share(cost).items()
            }
        return self._charges[stored]

    def _judge(self, requested: Requested) -> Judgement:
        context, manifest = self._ranges.context, requested.manifest
        if "spec" not in manifest:  # a record, which can only be counted
            return Judgement(Stored(requested.slot, manifest), None)
        transitions = step(self._ranges, Create(manifest, dry_run=True))
        verdict, varies = worst(transitions, context).verdict, admits_at_random(transitions)
        if isinstance(verdict, Refusal):
            return Judgement(None, verdict, varies)
        own = [quota for quota_id, quota in self.quotas.items() if quota_id.namespace]
        lacking = unspecified(self.quotas.values(), verdict.manifest, context.rules)
        lacking += uncovered(own, None, verdict.manifest, self._context)
        return Judgement(
            Stored(requested.slot, verdict.manifest), next(iter(lacking), None), varies
        )


_NO_DEPLOYER = Stored(DEPLOYER_SLOT, stub("v1", "Event", ""))


def worst(transitions: Sequence[Transition], context: Context) -> Transition:
    """Of what the server may do: a refusal if there is one, or else the dearest defaults."""

    def rank(transition: Transition) -> tuple[bool, object]:
        if not isinstance(transition.verdict, Admitted):
            return True, 0
        demand = pods.demand(transition.verdict.manifest, context.rules)
        return False, [sorted(side.items()) for side in demand]

    return max(transitions, key=rank) if len(transitions) > 1 else transitions[0]


def admits_at_random(transitions: Sequence[Transition]) -> bool:
    return len(transitions) > 1 and any(isinstance(t.verdict, Admitted) for t in transitions)
