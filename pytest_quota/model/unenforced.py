"""The keys of a quota that can never refuse anything."""

from collections.abc import Iterator

from .context import Context
from .quota import Quota

_SPELLING = "write count/PLURAL.GROUP for a kind, or requests.NAME for an extended resource"


def unenforced(quota: Quota, context: Context) -> Iterator[tuple[str, str, str]]:
    """Each with the reason and a remedy."""
    for key in quota.hard:
        if key not in quota.tracked:
            yield key, "nothing counts this key", _SPELLING
    for key in quota.out_of_scope(context):
        why = "the quota's scopes select no object of this kind"
        yield key, why, "move it to a quota without scopes"
