"""Our own terms, explained for a reader who has only the page."""

_TERMS = {
    "model": "The model is pytest-quota's own specification of quota. What it works out is "
    "“expected”, and what the cluster showed is “live”.",
    "known defect": "A known defect is a fault that this release is known to have, or one that you "
    "have waived. It does not fail the run.",
    "stand-in": "A stand-in is pytest-quota's imitation of a part that the cluster lacks, such as "
    "a node or an API of OpenShift. It says nothing about the real part.",
    "tolerance": "A tolerance is a named cause for which a healthy cluster is wrong for a short "
    "while. The run forgives it, and counts it.",
    "baseline": "The baseline is an earlier run, and a regression is a test that is worse now.",
    "profile": "A profile is a group of the shipped tests.",
    "partial": "Partial means that not all of the tests ran on the real cluster, not that any "
    "failed.",
    "conformant": "Conformant means that all of the tests ran and none failed.",
    "recount": "In a recount, the quota controller counts the objects afresh.",
    "settled": "An action has settled once the quota's status agrees with the model.",
}


def explained(*texts: object) -> list[str]:
    """The explanation of each term that these use."""
    used = str(texts).lower()
    return [meaning for term, meaning in _TERMS.items() if term in used]
