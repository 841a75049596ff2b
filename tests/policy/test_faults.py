"""Each fault is found, and a real control plane does with its witness what the finding says."""

import re
from random import Random

import pytest

from pytest_quota.model.kinds import EVENT, POD, RESOURCE_QUOTA
from pytest_quota.model.quota import Status

from ..audit.tenant import Tenant
from ..model.builders import pod, thing
from .policies import FAULTY, SOUND, generated, judged


@pytest.fixture(scope="module")
def high(admin):
    made = admin.create(thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=1))
    tenant = Tenant(admin)
    tenant.until(lambda: tenant.send(pod(priorityClassName="high"), dry_run=True)[0], 201)
    yield
    admin.delete(made)


def under(admin, manifests):
    """A new namespace whose admission has seen the policy, as a last quota that refuses shows."""
    tenant = Tenant(admin)
    for each in manifests:
        assert tenant.send(each) == (201, "")
    ready = thing("ResourceQuota", "ready", spec={"hard": {"count/podtemplates": "0"}})
    assert tenant.send(ready) == (201, "")
    spec = pod()["spec"]
    tenant.until(lambda: tenant.send(thing("PodTemplate", template={"spec": spec}), True)[0], 403)
    tenant.until(lambda: all(q["status"] or not q["spec"] for q in tenant.list(RESOURCE_QUOTA)))
    return tenant


def figures(tenant):
    quotas = tenant.list(RESOURCE_QUOTA)
    return {q["metadata"]["name"]: Status.read(q["status"]).used for q in quotas}


def confirm(admin, manifests, finding):
    witness, text = finding.witness, finding.text.partition("\n")[0]
    if finding.rule == "object-refused":
        assert Tenant(admin).send(witness)[0] == 422
        return
    tenant = under(admin, manifests)

    def refusal():
        return tenant.send(witness, dry_run=True)[1]

    if finding.outcome in ("refused", "sometimes refused"):
        # Of several refusals, the server gives any one. Admission also lags a new LimitRange.
        quoted = re.search("refused.*?: (.*)", text)
        reasons = quoted[1].split("; ") if quoted else ["exceeded quota"]
        tenant.until(lambda: all(map(refusal().__contains__, reasons)))
        if finding.outcome == "refused":
            assert all(refusal() for _ in range(5))
        else:
            tenant.until(refusal, "")
    elif finding.outcome == "admitted":
        before = figures(tenant)
        tenant.create(witness)
        names = text.partition("quota on ")[2].partition(", which")[0].replace(" and ", ", ")
        for quota, used in figures(tenant).items():
            for key in (key for key in used if key.endswith(tuple(names.split(", ")))):
                assert used[key] == before[quota][key]
    elif finding.outcome == "uncounted":
        tenant = under(admin, [witness])
        for index, deadline in enumerate((None, 1)):
            both = "cpu=1m memory=1Mi example.com/gpu=1"
            tenant.create(pod(both, both, f"p{index}", activeDeadlineSeconds=deadline))
        tenant.create(thing("Secret"))
        assert not any(figures(tenant)["witness"].values())
    else:
        tenant.create(witness)
        tenant.until(lambda: tenant.list(POD))
        restart = {"spec": {"template": {"metadata": {"annotations": {"restart": "1"}}}}}
        stored = tenant.admin.patch(tenant.here(witness), restart)
        if witness["kind"] == "Deployment":
            tenant.until(lambda: "exceeded quota" in str(tenant.list(EVENT)))
        else:  # its controller records no event, so send what it sends
            revision = thing("ControllerRevision", "next", "apps/v1", revision=2, data=stored)
            assert "exceeded quota" in tenant.send(revision)[1]


@pytest.mark.parametrize("expected", FAULTY)
def test_a_fault_is_found_and_its_witness_shows_it(admin, high, expected):
    rule, _, words = expected.partition(": ")
    (finding,) = judged(*FAULTY[expected]).findings
    assert finding.rule.endswith(rule) and words in finding.text
    confirm(admin, FAULTY[expected], finding)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_policy_passes(name):
    result = judged(*SOUND[name])
    assert result.ok, str(result)


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 300))]
)
def test_the_witnesses_of_a_generated_policy(admin, high, seed):
    manifests = generated(Random(seed))
    for finding in judged(*manifests).findings:
        confirm(admin, manifests, finding)
