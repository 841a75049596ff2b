"""Services, their node ports and their load balancers."""

import pytest

from pytest_quota.manifests import NOBODY, ports, resource_quota, service

from .support import refused

pytestmark = pytest.mark.quota_profile("core")

ROOMY = {"services": "9", "services.nodeports": "9", "services.loadbalancers": "9"}


@pytest.mark.parametrize(
    ("manifest", "node_ports", "balancers"),
    [
        pytest.param(service("ClusterIP", 2), 0, 0, id="ClusterIP"),
        pytest.param(service("ClusterIP", clusterIP="None"), 0, 0, id="headless"),
        pytest.param(service("ExternalName", externalName="example.com"), 0, 0, id="ExternalName"),
        pytest.param(service("NodePort", 3), 3, 0, id="NodePort"),
        pytest.param(service("LoadBalancer", 2), 2, 1, id="LoadBalancer"),
        pytest.param(
            service("LoadBalancer", externalTrafficPolicy="Local"), 1, 1, id="health-check"
        ),
        pytest.param(
            service("LoadBalancer", allocateLoadBalancerNodePorts=False), 0, 1, id="no-node-ports"
        ),
    ],
)
def test_a_service_is_charged_and_released(quota_namespace, manifest, node_ports, balancers):
    quota = quota_namespace.create(resource_quota(ROOMY))
    stored = quota_namespace.create(manifest)
    quota_namespace.assert_used(quota, dict(zip(ROOMY, (1, node_ports, balancers), strict=True)))
    quota_namespace.assert_converged()
    quota_namespace.delete(stored)
    quota_namespace.assert_used(quota, dict.fromkeys(ROOMY, 0))


@pytest.mark.parametrize("key", ROOMY)
def test_each_key_is_a_limit(quota_namespace, key):
    quota_namespace.create(resource_quota(ROOMY | {key: "1"}))
    quota_namespace.create(service("LoadBalancer"))
    with refused(f"limited: {key}=1"):
        quota_namespace.create(service("LoadBalancer"))


def test_a_load_balancer_needs_node_ports_unless_it_declines_them(quota_namespace):
    quota_namespace.create(resource_quota({"services.nodeports": "1"}))
    quota_namespace.create(service("NodePort"))
    with refused("exceeded quota"):
        quota_namespace.create(service("LoadBalancer"))
    quota_namespace.create(service("LoadBalancer", allocateLoadBalancerNodePorts=False))


def test_added_ports_are_charged_the_increase(quota_namespace):
    quota = quota_namespace.create(resource_quota({"services": "1", "services.nodeports": "3"}))
    stored = quota_namespace.create(service("NodePort", 2))
    with refused("requested: services.nodeports=2"):
        quota_namespace.patch(stored, {"spec": {"ports": ports(4)}})
    quota_namespace.patch(stored, {"spec": {"ports": ports(3)}}, dry_run=True)
    quota_namespace.patch(stored, {"spec": {"ports": ports(3)}})
    quota_namespace.assert_used(quota, {"services": 1, "services.nodeports": 3})


def test_a_change_of_type_is_charged_and_released(quota_namespace):
    quota = quota_namespace.create(resource_quota(ROOMY))
    stored = quota_namespace.create(service("ClusterIP", 2))
    quota_namespace.patch(stored, {"spec": {"type": "LoadBalancer", "loadBalancerClass": NOBODY}})
    quota_namespace.assert_used(quota, {"services.nodeports": 2, "services.loadbalancers": 1})
    quota_namespace.patch(stored, {"spec": {"type": "NodePort"}})
    quota_namespace.assert_used(quota, {"services.nodeports": 2, "services.loadbalancers": 0})
    quota_namespace.patch(stored, {"spec": {"type": "ClusterIP"}})
    quota_namespace.assert_used(quota, {"services.nodeports": 0})


def test_a_change_of_type_can_be_refused(quota_namespace):
    quota_namespace.create(resource_quota({"services.nodeports": "0"}))
    stored = quota_namespace.create(service())
    with refused("exceeded quota"):
        quota_namespace.patch(stored, {"spec": {"type": "NodePort"}})


def test_node_ports_stay_charged_when_allocation_is_turned_off(quota_namespace):
    quota = quota_namespace.create(resource_quota(ROOMY))
    stored = quota_namespace.create(service("LoadBalancer", 2))
    quota_namespace.patch(stored, {"spec": {"allocateLoadBalancerNodePorts": False}})
    quota_namespace.assert_used(quota, {"services.nodeports": 2})
