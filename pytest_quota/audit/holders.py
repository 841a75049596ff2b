"""Who holds each key of a namespace's quotas."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from ..model.cluster_quota import ClusterStatus
from ..model.kinds import CLUSTER_QUOTA
from ..model.quantity import ZERO, Quantity, quantity
from .contents import NamespaceContents
from .result import Holder, KeyUsage
from .snapshot import ObservedUsage


def key_usages(usages: Sequence[ObservedUsage], contents: NamespaceContents) -> list[KeyUsage]:
    """The fullest first."""
    found = (each for usage in usages for each in _key_usages(usage, contents))
    return sorted(found, key=_fullness, reverse=True)


def _key_usages(usage: ObservedUsage, contents: NamespaceContents) -> Iterator[KeyUsage]:
    (kind, namespace, name), reported, elsewhere = usage.ref, usage.reported, {}
    if kind == CLUSTER_QUOTA:
        reported, entries = ClusterStatus.read(usage.manifest)
        elsewhere = {at: status.used for at, status in entries.items() if at != namespace}
    for key in usage.quota.tracked:
        held: dict[str, list[Quantity]] = defaultdict(list)
        for ref, amount in usage.behind(key).items():
            held[contents.holder_of(ref)].append(amount)
        shares = [(sum(amounts, ZERO), owner, len(amounts)) for owner, amounts in held.items()]
        shares += [(u[key], f"Namespace/{at}", 0) for at, u in elsewhere.items() if u.get(key)]
        shares.sort(key=lambda share: (-share[0].nanos, share[1]))
        counted = sum((amount for amount, *_ in shares), ZERO)
        yield KeyUsage(
            kind.kind,
            namespace,
            name,
            key,
            hard=str(reported.hard.get(key, usage.quota.hard[key])),
            reported=str(reported.used[key]) if key in reported.used else None,
            expected=None if key in usage.unknown else str(counted),
            holders=tuple(Holder(owner, str(amount), count) for amount, owner, count in shares),
        )


def _fullness(usage: KeyUsage) -> Fraction:
    used, hard = quantity(usage.reported or usage.expected or "0"), quantity(usage.hard)
    return Fraction(used.nanos, hard.nanos or 1)
