"""What the owner of a workload can do about a refusal. Few of them may raise a quota."""

import re

from ..model.kinds import LIMIT_RANGE
from ..model.manifest import name_of
from ..model.state import NamespaceState

_BOUNDS = r"(usage|ratio) per (Container|Pod|Pers)|less than or equal to \S+ limit"
REFUSAL = re.compile(rf"(exceeded|failed|unknown for|insufficient) quota|{_BOUNDS}")
"""Tells a refusal by a quota or a LimitRange from any other failure."""

# By the words of the refusal. The first that matches holds.
_REMEDIES = {
    _BOUNDS: "set requests and limits within the LimitRange {}, which supplies those not set",
    "must specify": "give each container the requests and limits that the quota names",
    "insufficient quota": "drop its priority class, or ask for a quota that covers that class",
    "count/(replicasets|controllerrevisions|jobs)|replicationcontrollers": (
        "delete old revisions or finished Jobs, and lower the history limits of their owners"
    ),
    "": "lower its requests, limits or replicas, or free some of the quota",
}


def remedy_for(refusal: str, state: NamespaceState) -> str:
    remedy = next(text for words, text in _REMEDIES.items() if re.search(words, refusal))
    return remedy.format(" and ".join(map(name_of, state.all_of(LIMIT_RANGE))))
