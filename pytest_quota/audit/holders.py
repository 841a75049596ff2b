"""Who holds each key of a namespace's quotas."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from ..model.quantity import ZERO, Quantity, quantity
from .contents import NamespaceContents
from .result import Holder, KeyUsage
from .snapshot import ObservedUsage


def key_usages(
    usages: Sequence[ObservedUsage], contents: NamespaceContents, alone: bool
) -> list[KeyUsage]:
    """The fullest first. Other namespaces are named one by one only if they have no rows."""
    found = (each for usage in usages for each in _key_usages(usage, contents, alone))
    return sorted(found, key=_fullness, reverse=True)


def _key_usages(usage: ObservedUsage, within: NamespaceContents, alone: bool) -> Iterator[KeyUsage]:
    kind, namespace, name = usage.ref
    reported, entries = usage.whole or (usage.reported, {})
    for key in usage.quota.tracked:
        held: dict[str, list[Quantity]] = defaultdict(list)
        for ref, amount in usage.behind(key).items():
            held[within.holder_of(ref)].append(amount)
        shares = [(sum(amounts, ZERO), owner, len(amounts)) for owner, amounts in held.items()]
        others = {"(other namespaces)": usage.elsewhere(key)}
        if alone:
            others = {f"Namespace/{at}": s.used.get(key, ZERO) for at, s in entries.items()}
            others.pop(f"Namespace/{namespace}", None)
        shares += [(amount, owner, 0) for owner, amount in others.items() if amount]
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
