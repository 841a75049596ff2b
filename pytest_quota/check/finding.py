"""A reason why a check does not pass, and where in the user's files it arises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..text import lines

RULES = {
    "object-refused": "The API server would refuse an object.",
    "controller-refused": "A controller would be refused something that it has to create.",
    "rollout-stalls": "A rollout would not finish within the quota.",
    "history-fills-quota": "What rollouts, runs or upgrades leave behind would fill the quota.",
    "policy-hole": "A sort of pod escapes every quota on a resource that is limited for others.",
    "policy-contradiction": "A policy's defaults, bounds and limits cannot all be met.",
    "policy-dead-end": "A limit counts nothing, is exceeded from the start, or stops all rollouts.",
    "nothing-limited": "No quota limits the workloads, so nothing has been checked.",
    "note": "Something was assumed or left out. Only with --strict.",
    "unknown-tool": "The answer depends on the tool that deploys the objects.",
    "unknown-rendering": "The answer depends on what a chart learns from the cluster.",
    "unknown-nodes": "The answer depends on how many nodes a DaemonSet runs on.",
    "unknown-controller": "The answer depends on what a controller from elsewhere creates.",
    "unknown-injection": "The answer depends on what a webhook adds to pods.",
    "unknown-state": "The answer depends on something in the cluster that was not seen.",
    "not-modelled": "The answer depends on something that the simulation cannot follow.",
}


@dataclass(frozen=True)
class Finding:
    rule: str
    """A key of `RULES`."""
    text: str
    file: str = ""
    line: int = 0
    subject: str = ""
    """Such as `Deployment/web in shop`."""
    settled_by: str = ""
    """Only an unknown has this: what to give or do, so that there is an answer."""
    reason: str = ""
    """Why a waiver accepts it, if one does."""


class Report(NamedTuple):
    """All that a format for CI needs."""

    findings: Sequence[Finding]
    summary: str
    notes: Sequence[str] = ()
    checked: Sequence[str] = ()
    """The subjects that were looked at."""


def message_of(finding: Finding) -> str:
    head = "cannot tell" if finding.settled_by else ""
    text = ": ".join(filter(None, (finding.subject, head, finding.text)))
    return lines([*text.split("\n"), *[f"  to settle it: {finding.settled_by}"] * bool(head)])


def title_of(kind: str, namespace: str, name: str) -> str:
    """Without what the simulation has added to a generated name."""
    return f"{kind}/{name.partition('#')[0]}" + (f" in {namespace}" if namespace else "")
