"""The few candidates that a policy yields, against thousands of pods that ignore the policy."""

import re
from itertools import combinations_with_replacement, product
from random import Random

import pytest

from pytest_quota.model.limit_range import possible_defaults
from pytest_quota.model.pods import declared
from pytest_quota.model.request import Create
from pytest_quota.model.step import step
from pytest_quota.model.usage import usage
from pytest_quota.model.verdict import Admitted

from ..model.builders import container, pod, state_of, thing
from .policies import GPU, generated, judged

TERM = {"topologyKey": "zone", "namespaceSelector": {}}
AFFINITY = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [TERM]}}
SORTS = [
    a | b | c
    for a in ({}, {"activeDeadlineSeconds": 1})
    for b in ({}, {"affinity": AFFINITY})
    for c in ({}, {"priorityClassName": "high"}, {"priorityClassName": "system-node-critical"})
]
CPUS = ["cpu=1m", "cpu=100m", "cpu=200m", "cpu=300m"]
ONE = [[pair] for pair in product(["", "cpu=0", *CPUS], repeat=2)]
SEVERAL = [
    [(cpu, cpu) for cpu in cpus] for n in (2, 3) for cpus in combinations_with_replacement(CPUS, n)
]
OTHERS = ["", "memory=0", "memory=1Mi", f"memory=0 {GPU}=1", f"memory=1Mi {GPU}=1"]
SIZES = [
    [
        container(f"{request} {also}", f"{limit} {also}", f"c{index}")
        for index, (request, limit) in enumerate(pairs)
        for also in [other.partition(" ")[0] if index else other]
    ]
    for pairs in (*ONE, *SEVERAL)
    for other in OTHERS
]


def resource(key):
    return re.sub(r"requests\.|limits\.", "", key)


def leaves_defaults(written, defaults):
    """A limit stands in for a missing request, so who sets one must repeat the default request."""
    request, limit = (side.get("cpu") for side in declared(written))
    is_repeated = not defaults.limits and request == defaults.requests.get("cpu", request)
    return is_repeated or (request is None and limit is None)


def by_brute_force(manifests):
    """The resources that have a hole, and whether there is a contradiction."""
    high = thing("PriorityClass", "high", "scheduling.k8s.io/v1")
    state = state_of(*manifests, classes=[high])
    quotas, rules = [each.quota for each in state.usages.values()], state.context.rules
    defaults = possible_defaults([each for each in manifests if each["kind"] == "LimitRange"])
    limited, escaped, contradicts, admits = set(), set(), False, False
    for sort in SORTS:
        fits = takes_defaults = False
        for containers in SIZES:
            sent = pod(containers=containers, **sort)
            selecting = [quota for quota in quotas if quota.selects(sent, rules)]
            limited |= {resource(k) for q in selecting for k, amount in q.hard.items() if amount}
            verdicts = [each.verdict for each in step(state, Create(sent, dry_run=True))]
            if not all(isinstance(each, Admitted) for each in verdicts):
                continue
            stored, admits = verdicts[0].manifest, True
            used = {resource(key) for key, amount in usage(stored, state.context).items() if amount}
            selecting = [quota for quota in quotas if quota.selects(stored, rules)]
            fits |= {"cpu", "memory"} <= used
            used |= set() if selecting else {"cpu", "memory"}
            escaped |= used - {resource(key) for quota in selecting for key in quota.hard}
            takes_defaults |= len(containers) == 1 and leaves_defaults(containers[0], defaults[0])
        sample = pod("cpu=1", **sort)
        is_banned = any(q.selects(sample, rules) and not all(q.hard.values()) for q in quotas)
        contradicts |= not (is_banned or (fits and takes_defaults))
    return escaped & limited, contradicts or bool(limited and not admits)


def compare(seed):
    manifests = generated(Random(seed))
    findings = judged(*manifests).findings
    assert "object-refused" not in {each.rule for each in findings}
    holes = filter(None, (re.search("every quota on (.*), which", each.text) for each in findings))
    escaped = {name for found in holes for name in re.split(", | and ", found[1])}
    contradicts = any(each.rule == "policy-contradiction" for each in findings)
    assert (escaped, contradicts) == by_brute_force(manifests), manifests


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 300))]
)
def test_it_finds_what_brute_force_finds(seed):
    compare(seed)
