"""What a namespace's LimitRanges, classes and quotas make of an object, whatever room there is."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..model import pods
from ..model.kinds import LIMIT_RANGE
from ..model.manifest import GroupKind, Manifest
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

_NO_DEPLOYER = Stored(DEPLOYER_SLOT, stub("v1", "Event", ""))


class Review(NamedTuple):
    stored: Stored
    """The object with its defaults, or as it was sent if it does not get that far."""
    refusal: Refusal | None = None


class Admission:
    """It remembers its answers, and so is replaced whenever a policy changes."""

    def __init__(
        self, state: NamespaceState, quotas: Mapping[QuotaId, Quota], varies: bool = False
    ) -> None:
        self.quotas, self.ranges = quotas, state.all_of(LIMIT_RANGE)
        self.varies = varies
        """Whether anything has got its defaults at random, because LimitRanges compete."""
        self._context = state.context
        self._unlimited = NamespaceState.of(state.context, self.ranges).without_quotas()
        self._reviews: dict[Requested, Review] = {}
        self._usages: dict[Stored, Resources] = {}
        self._charges: dict[Stored, Charge] = {}

    @property
    def has_policies(self) -> bool:
        return bool(self.quotas or self.ranges)

    def counts(self, kind: GroupKind) -> bool:
        return any(kind in quota.kinds for quota in self.quotas.values())

    def selects(self, manifest: Manifest) -> bool:
        return any(quota.selects(manifest, self._context.rules) for quota in self.quotas.values())

    def review(self, requested: Requested) -> Review:
        if requested not in self._reviews:
            self._reviews[requested] = self._review(requested)
        return self._reviews[requested]

    def admitted(self, requested: Requested) -> Stored | None:
        """A deployer pod is taken to run, at no cost, even if a policy refuses it."""
        stored, refusal = self.review(requested)
        if refusal and requested.slot == DEPLOYER_SLOT:
            return _NO_DEPLOYER
        return None if refusal else stored

    def usage(self, stored: Stored) -> Resources:
        if stored not in self._usages:
            self._usages[stored] = usage(stored.manifest, self._context)
        return self._usages[stored]

    def charge(self, stored: Stored) -> Charge:
        if stored not in self._charges:
            self._charges[stored] = {
                (quota_id, key): amount
                for quota_id, quota in self.quotas.items()
                if quota.selects(stored.manifest, self._context.rules)
                for key, amount in quota.share(self.usage(stored)).items()
            }
        return self._charges[stored]

    def total(self, objects: Iterable[tuple[Stored, int]]) -> Charge:
        """The charge of so many copies of each."""
        found: dict[Limit, Quantity] = {}
        for stored, copies in objects:
            for limit, amount in self.charge(stored).items() if copies else ():
                found[limit] = found[limit] + amount * copies if limit in found else amount * copies
        return found

    def worst(self, transitions: Sequence[Transition]) -> Transition:
        """Of what the server may do: a refusal if there is one, or else the dearest defaults."""

        def harm(transition: Transition) -> tuple[bool, object]:
            if not isinstance(transition.verdict, Admitted):
                return True, 0
            demand = pods.demand(transition.verdict.manifest, self._context.rules)
            return False, [sorted(side.items()) for side in demand]

        if len(transitions) == 1:
            return transitions[0]
        self.varies |= any(isinstance(each.verdict, Admitted) for each in transitions)
        return max(transitions, key=harm)

    def _review(self, requested: Requested) -> Review:
        as_sent = Stored(requested.slot, requested.manifest)
        if "spec" not in as_sent.manifest:  # a record, which can only be counted
            return Review(as_sent)
        verdict = self.worst(step(self._unlimited, Create(as_sent.manifest, dry_run=True))).verdict
        if isinstance(verdict, Refusal):
            return Review(as_sent, verdict)
        own = [quota for quota_id, quota in self.quotas.items() if quota_id.namespace]
        lacking = unspecified(self.quotas.values(), verdict.manifest, self._context.rules)
        lacking += uncovered(own, None, verdict.manifest, self._context)
        return Review(Stored(requested.slot, verdict.manifest), next(iter(lacking), None))
