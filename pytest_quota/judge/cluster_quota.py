"""What is particular to a ClusterResourceQuota: in every revision, its total is the sum."""

from ..errors import Category
from ..model.cluster_quota import ClusterStatus
from ..model.manifest import Manifest, name_of
from ..model.quota import Status
from .causes import Violation
from .figures import Difference
from .tables import table


def total_name(quota: str) -> str:
    return f"{quota} total"


def entry_name(quota: str, namespace: str) -> str:
    return f"{quota} in {namespace}"


def labelled(name: str, status: ClusterStatus) -> dict[str, Status]:
    """The parts that can be compared.

    With no namespace the total is absent or has a stale `hard`, and need only be zero, which the
    balance ensures.
    """
    if not status.namespaces:
        return {}
    entries = {entry_name(name, namespace): each for namespace, each in status.namespaces.items()}
    parts = {total_name(name): status.total, **entries}
    return {label: without_dropped(each) for label, each in parts.items()}


def without_dropped(status: Status) -> Status:
    """A key dropped from `hard` stays in the total as zero, and a charge copies it to its entry."""
    hard, used = status
    return Status(hard, {key: amount for key, amount in used.items() if amount or key in hard})


def imbalance(quota: Manifest, at: float) -> Violation | None:
    name, status = name_of(quota), ClusterStatus.read(quota)
    if not (gaps := status.gaps()):
        return None
    version = quota["metadata"]["resourceVersion"]
    entries = ((each, *map(s.used.get, gaps)) for each, s in status.namespaces.items())
    return Violation(
        Category.ACCOUNTING,
        f"in revision {version} of {name}, the total is not the sum of its namespaces",
        f"The expected figure is the sum of these:\n{table(entries, 'namespace', *gaps)}",
        [Difference(total_name(name), "used", key, sum_, it) for key, (it, sum_) in gaps.items()],
        at,
    )
