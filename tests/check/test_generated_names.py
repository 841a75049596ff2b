"""What gets a new name at each deploy piles up, unless something deletes it."""

import pytest

from pytest_quota.check import check_manifests
from pytest_quota.model.manifest import merged

from ..model.builders import quota, thing, workload
from .applications import argo, generated_name, headlines, hook

JOB = workload("Job", name="migrate")
SETTINGS = thing("ConfigMap", "settings-mc24c29ghg")


@pytest.mark.parametrize(
    ("policy", "piles_up"),
    [(None, True), ("BeforeHookCreation", True), ("hooksucceeded", True), ("HookSucceeded", False)],
)
@pytest.mark.parametrize("key", ["count/jobs.batch", "count/pods"])
def test_argos_hooks(check, key, policy, piles_up):
    result = check(quota(f"{key}=2"), argo(generated_name(JOB), None, "PreSync", policy))
    assert [each.when for each in result.shortfalls] == ["after 1 more upgrade"] * piles_up
    assert [bool(each.fixes[0].patch) for each in result.shortfalls] == [True] * piles_up


def test_a_job_with_a_lifetime_does_not_pile_up(check):
    passing = merged(generated_name(JOB), {"spec": {"ttlSecondsAfterFinished": 600}})
    assert check(quota("count/jobs.batch=2"), argo(passing, phase="PreSync")).ok


def test_a_job_with_a_short_lifetime_is_still_there_for_the_next_hook(check):
    first = hook(merged(JOB, {"spec": {"ttlSecondsAfterFinished": 30}}), "pre-install", 0)
    second = hook(workload("Job", name="seed"), "pre-install", 1)
    assert check(quota("count/jobs.batch=1"), first, second).verdicts[-1].code == 403


def test_kustomizes_config_maps_fill_any_quota_unless_they_are_pruned(check):
    result = check(quota("configmaps=4"), SETTINGS)
    assert [(s.when, s.piles_up) for s in result.shortfalls] == [("after 2 more upgrades", True)]
    assert not result.fixes and "--prune" in result.shortfalls[0].fixes[0].description
    assert check(quota("configmaps=1000"), SETTINGS).findings
    assert check(quota("configmaps=3"), SETTINGS, prune=True).ok
    assert check(quota("configmaps=2"), SETTINGS, prune=True).findings
    assert check(quota("configmaps=2"), thing("ConfigMap", "settings-production")).ok


def test_the_smallest_quota_has_room_for_changes_of_a_setting(check):
    def size(**options):
        return check(quota("configmaps=0"), SETTINGS, size=True, **options).size[0]["spec"]["hard"]

    assert (size(), size(prune=True)) == ({"configmaps": "14"}, {"configmaps": "3"})


@pytest.mark.parametrize(
    "suffix", ["{{ .Release.Revision }}", "{{ randNumeric 9 }}", "{{ now | unixEpoch }}"]
)
def test_helms_hooks_with_a_new_name_for_each_revision(chart, suffix):
    job = merged(JOB, {"metadata": {"name": f"migrate-{suffix}"}})
    path = chart(hook(job, "pre-install,pre-upgrade"))
    (found,) = headlines(check_manifests(path, quota("count/jobs.batch=3")))
    assert found.endswith("gets 0 of 1 Job after 2 more upgrades")


def test_helm_deletes_an_old_object_only_after_it_has_made_the_new_one(chart):
    path = chart(thing("ConfigMap", "settings-{{ .Release.Revision }}"))
    assert check_manifests(path, quota("configmaps=2")).findings
    assert check_manifests(path, quota("configmaps=3")).ok
