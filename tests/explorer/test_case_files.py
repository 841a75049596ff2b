"""Reading and writing case files, which needs no cluster."""

from itertools import islice

import pytest

from pytest_quota.errors import BadInput
from pytest_quota.explorer.case import Action, Case, create
from pytest_quota.explorer.case_file import as_yaml, read_case
from pytest_quota.explorer.completion import completed, completed_patch, renamed
from pytest_quota.explorer.generation import cases
from pytest_quota.manifests import NOBODY, UNSCHEDULABLE, manifest, resource_quota
from pytest_quota.model.context import Context
from tests.released import STORED

SAMPLE = STORED / "case.yaml"
POD = "{apiVersion: v1, kind: Pod, metadata: {name: web}}"
QUOTA = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}}"
CONCURRENT = f"""
version: 2
tries: 3
withoutDefects: [refusal-overwritten]
steps:
- create: {QUOTA}
- concurrently:
  - clients: 4
    rounds: 10
    steps:
    - create: {POD}
    - delete: Pod/web
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "my.quota.yaml").write_text(text)
        return read_case(path)

    return read


def test_version_1_is_read():
    case = read_case(SAMPLE)
    assert (case.profile, case.needs) == ("core", ("resize-subresource",))
    assert case.bug == "https://example.com/bugs/1"
    assert [(str(step), step.refused) for step in case.steps] == [
        ("create PriorityClass/high", None),
        ("create ResourceQuota/compute", None),
        ("create Pod/web (dry run)", None),
        ("create Pod/web", False),
        ("patch resize of Pod/web", "exceeded quota: compute"),
        ("patch ResourceQuota/compute", True),
        ("delete Pod/web", None),
    ]
    used = {"compute": {"pods": 0, "requests.cpu": 0}}
    assert case.steps[-1] == Action("delete", "Pod/web", used=used)


def test_what_is_written_reads_back_the_same(read):
    spellings = ("1e3", "1E3", "y", "010", "1.", ".5", "+1", "", "null", ".inf", 0.1, 7, None)
    odd = Case(
        (create(resource_quota(dict(zip("abcdefghijklm", spellings, strict=True)), name="n")),)
    )
    drawn = (*islice(cases(Context(), 1), 5), *islice(cases(Context(), 1, clients=8), 10))
    for case in (read_case(SAMPLE), odd, read(CONCURRENT), *drawn):
        assert read(as_yaml(case, "two\n\nparagraphs")) == case


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "a case is one YAML mapping"),
        ("- create: {}", "a case is one YAML mapping"),
        ("steps: []", "version is missing"),
        ("version: 3\nlater: field", "version is 3, and this pytest-quota reads versions 1 and 2"),
        ("version: 1", "steps: Field required"),
        ("version: 1\nstep: []", ".*step: Extra inputs are not permitted"),
        ("version: 1\nsteps: {}", "steps: Input should be a valid list"),
        ("version: 1\nprofile: all\nsteps: [1]", "profile: Input should be 'core'"),
        ("version: 1\nneeds: [[]]\nsteps: [1]", "needs: Input should be a valid string"),
        ("version: 1\nsteps: [", "line "),
    ],
)
def test_a_bad_file_is_named(read, text, why):
    with pytest.raises(BadInput, match=f"my.quota.yaml[:,] {why}"):
        read(text)


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("delete", "a step is a mapping with exactly one of create, patch, delete"),
        ("{delete: Pod/web, patch: Pod/web}", "a step is a mapping with exactly one"),
        ("{delete: web}", "delete: no earlier step creates web; they create Pod/web"),
        ("{delete: Pod/web, dryRun: true}", "dryRun: Extra inputs"),
        ("{patch: Pod/web}", "with: Field required"),
        ("{patch: Pod/web, with: {spec: 1}}", "with: spec must be a mapping"),
        (
            "{patch: Pod/web, with: {metadata: {name: b}}}",
            "with: a patch cannot change metadata.name",
        ),
        (
            "{patch: Pod/web, with: {spec: {}}, subresource: scale}",
            "subresource: .*'status' or 'resize'",
        ),
        ("{create: {kind: Pod}}", "create: apiVersion is required"),
        ("{create: {apiVersion: v1, kind: Pod}}", "create: metadata.name is required"),
        ("{create: {apiVersion: v1, kind: POD}}", "create: apiVersion v1 has no kind POD"),
        ("{create: {apiVersion: v1, kind: List, items: []}}", "create takes one object"),
        (f"{{create: {POD}, refused: 403}}", "refused: .*valid boolean.*valid string"),
        (f"{{create: {POD}, refused: ''}}", "refused: .*at least 1 character"),
        (f"{{create: {POD}, used: {{q: {{}}}}}}", "used.q: used maps the name of a quota"),
        (f"{{create: {QUOTA}, used: {{q: {{cpu: 1K}}}}}}", r"used.q\[cpu\] must be a quantity"),
    ],
)
def test_a_bad_step_is_named_with_its_field(read, step, why):
    with pytest.raises(BadInput, match=f"my.quota.yaml, step 2: {why}"):
        read(f"version: 1\nsteps:\n- create: {POD}\n- {step}")


def test_a_case_is_written_in_the_oldest_version_that_can_say_it(read):
    assert as_yaml(read_case(SAMPLE)).startswith("version: 1\n")
    assert as_yaml(read(CONCURRENT)).startswith("version: 2\ntries: 3\n")


@pytest.mark.parametrize(
    ("right", "wrong", "why"),
    [
        (
            "version: 2",
            "version: 1",
            "it has fields of version 2, but says that it is of version 1",
        ),
        ("tries: 3", "tries: 0", "tries: Input should be greater than or equal to 1"),
        ("refusal-overwritten", "typo", "withoutDefects: Input should be .*'refusal-overwritten'"),
        ("clients: 4", "clients: 17", "step 2: there can be 16 clients at most"),
        ("rounds: 10", "rounds: 1000", "step 2: the clients can send 5,000 requests at most"),
        ("rounds: 10", "round: 10", "step 2, group 1: round: Extra inputs"),
        ("Pod/web", "ResourceQuota/q", "group 1, step 2: delete: no earlier step creates Resource"),
        ("delete: Pod/web", f"create: {QUOTA}", "a ResourceQuota cannot be created concurrently"),
        ("delete: Pod/web", "{delete: Pod/web, used: {}}", "take no refused, used or namespace"),
    ],
)
def test_bad_concurrent_clients_are_named(read, right, wrong, why):
    with pytest.raises(BadInput, match=why):
        read(CONCURRENT.replace(right, wrong))


def test_objects_are_made_harmless():
    bare = {"containers": [{"name": "app"}]}
    pod = completed(manifest("v1", "Pod", spec=bare))
    job = completed(manifest("batch/v1", "Job", spec={"template": {"spec": bare}}))
    assert pod["spec"].items() >= UNSCHEDULABLE.items()
    assert job["spec"]["template"]["spec"] == pod["spec"]
    claim = completed(manifest("v1", "PersistentVolumeClaim"))
    assert claim["spec"]["selector"] == {"matchLabels": {NOBODY: "true"}}
    balancer = {"spec": {"type": "LoadBalancer"}}
    plain = manifest("v1", "Service")
    for sent in (completed(plain | balancer), completed_patch(plain, balancer)):
        assert sent["spec"]["loadBalancerClass"] == NOBODY


def test_a_class_is_renamed_only_where_it_is_referred_to():
    key = "{}.storageclass.storage.k8s.io/requests.storage".format
    written = {"name": "fast", "storageClassName": "fast", "hard": {key("fast"): 1, key("slow"): 2}}
    assert renamed(written, {"fast": "ours"}) == {
        "name": "fast",
        "storageClassName": "ours",
        "hard": {key("ours"): 1, key("slow"): 2},
    }
