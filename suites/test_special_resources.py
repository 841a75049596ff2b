"""Hugepages, extended resources and a runtime class's overhead."""

import pytest

from pytest_quota.manifests import container, limit_range, pod, resource_quota, runtime_class

from .support import COMPUTE, SMALL, cpu, name, refused

pytestmark = pytest.mark.quota_profile("extended")

DONGLE = "example.com/dongle"


@pytest.mark.parametrize("key", ["hugepages-2Mi", "requests.hugepages-2Mi"])
def test_hugepages_count_in_bytes_and_not_as_memory(quota_namespace, key):
    quota = quota_namespace.create(
        resource_quota({key: "8Mi", "requests.memory": "1Gi", "hugepages-1Gi": "0"})
    )
    stored = quota_namespace.create(pod(limits=SMALL | {"hugepages-2Mi": "8Mi"}))
    quota_namespace.assert_used(quota, {key: "8Mi", "requests.memory": "64Mi"})
    with refused("exceeded quota"):
        quota_namespace.create(pod(limits=SMALL | {"hugepages-2Mi": "2Mi"}))
    quota_namespace.assert_converged()
    quota_namespace.delete(stored)


def test_an_extended_resource_is_charged_limited_and_released(quota_namespace):
    quota = quota_namespace.create(resource_quota({f"requests.{DONGLE}": "3"}))
    stored = quota_namespace.create(pod(limits={DONGLE: "2"}))
    with refused("exceeded quota"):
        quota_namespace.create(pod(limits={DONGLE: "2"}))
    quota_namespace.create(pod(init=[container(limits={DONGLE: "1"})]))
    quota_namespace.assert_converged()
    quota_namespace.delete(stored)
    quota_namespace.assert_used(quota, {f"requests.{DONGLE}": 1})


@pytest.mark.parametrize(
    ("manifest", "why"),
    [
        pytest.param(pod(requests={DONGLE: "1"}), "Limit must be set", id="no-limit"),
        pytest.param(
            pod(requests={DONGLE: "1"}, limits={DONGLE: "2"}), "must be equal", id="overcommit"
        ),
        pytest.param(pod(limits={DONGLE: "500m"}), "must be an integer", id="fraction"),
        pytest.param(
            pod(limits={"hugepages-2Mi": "2Mi"}), "require cpu or memory", id="pages-alone"
        ),
        pytest.param(pod(limits=SMALL | {"hugepages-2Mi": "3Mi"}), "multiple", id="part-of-a-page"),
    ],
)
def test_they_cannot_be_overcommitted_or_divided(quota_namespace, manifest, why):
    with refused(why):
        quota_namespace.create(manifest)


class TestOverhead:
    @pytest.fixture
    def sandboxed(self, quota_namespace):
        sandbox = quota_namespace.create(runtime_class({"cpu": "250m", "memory": "120Mi"}))
        return lambda **fields: pod(runtimeClassName=name(sandbox), **fields)

    @pytest.mark.bug("https://github.com/kubernetes/kubernetes/issues/99577")
    def test_it_is_charged_and_released(self, quota_namespace, sandboxed):
        quota = quota_namespace.create(resource_quota(COMPUTE))
        stored = quota_namespace.create(sandboxed(requests=SMALL, limits=SMALL | cpu("500m")))
        quota_namespace.assert_used(
            quota, {"requests.cpu": "350m", "limits.cpu": "750m", "limits.memory": "184Mi"}
        )
        quota_namespace.assert_converged()
        quota_namespace.delete(stored)

    def test_it_does_not_turn_no_limit_into_a_limit(self, quota_namespace, sandboxed):
        quota = quota_namespace.create(resource_quota({"requests.cpu": "1", "limits.cpu": "1"}))
        quota_namespace.create(sandboxed(limits=cpu("0")))
        quota_namespace.assert_used(quota, {"requests.cpu": "250m", "limits.cpu": 0})

    def test_it_can_exceed_the_quota(self, quota_namespace, sandboxed):
        quota_namespace.create(resource_quota({"requests.cpu": "349m"}))
        with refused("exceeded quota"):
            quota_namespace.create(sandboxed(requests=SMALL))

    def test_it_leaves_a_pod_best_effort(self, quota_namespace, sandboxed):
        quota = quota_namespace.create(resource_quota({"pods": "1"}, "BestEffort"))
        quota_namespace.create(sandboxed())
        quota_namespace.assert_used(quota, {"pods": 1})

    def test_a_limit_range_leaves_it_out(self, quota_namespace, sandboxed):
        quota_namespace.create(limit_range("Pod", max=cpu("300m")))
        quota_namespace.create(sandboxed(limits=cpu("200m")))
