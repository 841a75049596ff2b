"""What makes an object invalid (422), as far as quota and LimitRanges depend on it.

Everything else about a manifest is taken to be valid.
"""

from collections.abc import Iterator

from ..kinds import LIMIT_RANGE, POD, RESOURCE_QUOTA, VOLUME_CLAIM
from ..manifest import Manifest, group_kind_of
from ..rules import Rules
from ..verdict import Reason
from .claim import claim_problems
from .limit_range import limit_range_problems
from .pod import pod_problems
from .pod_update import pod_update_problems
from .quota import quota_problems
from .workload import workload_problems


def problems(
    old: Manifest | None, new: Manifest, subresource: str, rules: Rules
) -> Iterator[Reason]:
    group_kind = group_kind_of(new)
    if group_kind == POD and old:
        return pod_update_problems(old, new, subresource, rules)
    if group_kind == POD:
        return pod_problems(new, rules)
    if group_kind == RESOURCE_QUOTA:
        return quota_problems(old, new, rules)
    if group_kind == LIMIT_RANGE:
        return limit_range_problems(new, rules)
    if group_kind == VOLUME_CLAIM:
        return claim_problems(old, new, rules)
    return workload_problems(new, rules)
