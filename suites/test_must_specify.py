"""A quota on cpu or memory obliges every container to declare that very value."""

import pytest

from pytest_quota.manifests import container, pod, resource_quota

from .support import SMALL, cpu, refused

pytestmark = pytest.mark.quota_profile("core")


@pytest.mark.parametrize(
    "key", ["cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"]
)
def test_a_bare_container_is_refused(quota_namespace, key):
    quota_namespace.create(resource_quota({key: "1Gi"}))
    with refused(f"must specify {key} for"):
        quota_namespace.create(pod())


def test_every_lacking_container_is_named(quota_namespace):
    quota_namespace.create(resource_quota({"requests.cpu": "1", "limits.memory": "1Gi"}))
    with refused("limits.memory for: app-0.*; requests.cpu for: app-1"):
        quota_namespace.create(pod(container(cpu("100m")), container(limits={"memory": "64Mi"})))


def test_one_bare_init_container_is_enough(quota_namespace):
    quota_namespace.create(resource_quota({"requests.cpu": "1"}))
    with refused("must specify requests.cpu for: .*init-0"):
        quota_namespace.create(pod(requests=SMALL, init=[container()]))


def test_a_request_does_not_stand_in_for_a_limit(quota_namespace):
    quota_namespace.create(resource_quota({"limits.cpu": "1"}))
    with refused("must specify limits.cpu"):
        quota_namespace.create(pod(requests=SMALL))


def test_an_explicit_zero_is_a_value(quota_namespace):
    quota_namespace.create(resource_quota({"requests.cpu": "1", "limits.memory": "1Gi"}))
    quota_namespace.create(pod(requests=cpu("0"), limits={"memory": "0"}))


def test_no_other_resource_need_be_declared(quota_namespace):
    others = ("limits.ephemeral-storage", "hugepages-2Mi", "requests.example.com/dongle")
    quota_namespace.create(resource_quota(dict.fromkeys(others, "1Gi")))
    quota_namespace.create(pod())


def test_a_quota_demands_nothing_outside_its_scope(quota_namespace):
    quota_namespace.create(resource_quota({"requests.cpu": "1"}, "Terminating"))
    quota_namespace.create(pod())
    with refused("must specify"):
        quota_namespace.create(pod(activeDeadlineSeconds=3600))


def test_it_comes_before_any_limit(quota_namespace):
    quota_namespace.create(resource_quota({"pods": "0"}))
    quota_namespace.create(resource_quota({"requests.cpu": "1"}))
    with refused("must specify"):
        quota_namespace.create(pod())
