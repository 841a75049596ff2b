"""Mutants that resemble a known defect or a missing capability, and must not pass for one."""

import json
from dataclasses import replace

from pytest_quota.labels import STAND_IN
from pytest_quota.model.kinds import RESOURCE_QUOTA
from pytest_quota.model.manifest import dig, merged
from pytest_quota.standins.cluster_quota import ClusterQuotaController

from .limit_ranges import misread_items, moved
from .mutant import kind, refuses, used
from .rig import RECOUNT, RELEASE

defect, probe = kind("near a known defect"), kind("near a capability probe")


@defect("known_defects", used("requests.storage", "1Gi", 3 * 2**30))
def repeated_create_charged_twice_over(rig):
    @rig.on("POST", "persistentvolumeclaims")
    def _(request, forward):
        response = forward(request)
        if response.code == 409:
            rig.shift_usage(request.namespace, "requests.storage", 2**30)
        return response


@defect("known_defects", used("services.nodeports", "1", "3"))
def removed_node_ports_survive_a_recount(rig):
    rig.miscount("services.nodeports", [RELEASE, RECOUNT], max)


@defect("special_resources", used("requests.cpu", "350m", "100m"))
def overhead_not_charged(rig):
    """A known defect, but only of releases up to 1.20."""
    rig.misread("pods", lambda spec: {"runtimeClassName": None, "overhead": None})


@defect("resize", used("requests.cpu", "200m", "600m"))
def resize_released_only_by_a_recount(rig):
    """A known defect, but only of releases up to 1.31."""
    rig.miscount("requests.cpu", [RELEASE], max)


@defect("limit_range_admission", refuses("ratio"))
def every_exact_ratio_refused(rig):
    """Floating point refuses only some."""
    misread_items(rig, "Container", moved("maxLimitRequestRatio", "cpu", "-1m"))


@defect("rolling_update", r"but that passes the limit of limits.cpu=4")
def limits_lapse_during_a_rollout(rig):
    """Creates that race deletes can pass a limit, but not in a rollout that may delete nothing."""
    rolling = set()

    @rig.rewrite_status
    def _(quota, old, why):
        if quota["metadata"]["namespace"] in rolling:
            quota["status"]["hard"] = dict.fromkeys(quota["spec"]["hard"], "1T")

    @rig.on("PATCH", "deployments")
    def _(request, forward):
        rolling.add(request.namespace)
        for quota in rig.client.list(RESOURCE_QUOTA, request.namespace):
            rig.client.patch(quota, {}, "status")
        return forward(request)

    def true_limits(quota):
        lapsed = quota["metadata"]["namespace"] in rolling
        hard = dig(quota, "spec", "hard")  # a list of metadata has none
        return merged(quota, {"status": {"hard": hard}}) if lapsed and hard else quota

    rig.show("resourcequotas", true_limits)


@probe("pod_level_resources", refuses("must specify"))
def pod_level_resources_stored_but_not_charged(rig):
    rig.misread("pods", lambda spec: {"resources": None})


@probe("init_containers", "init-0 is a sidecar")
def sidecar_field_dropped(rig):
    """As if its gate were off, in a release where it cannot be."""

    def drop(pod, request):
        for each in pod["spec"].get("initContainers", ()):
            each.pop("restartPolicy", None)

    rig.mutate("pods", "CREATE", drop)


@probe("pods", used("requests.cpu", "510m", "500m"))
def injected_container_not_charged(rig):
    """Where webhooks change pods, a test whose own figures no longer hold is skipped."""
    amounts = {"limits": {"cpu": "10m", "memory": "1Mi"}}
    rig.misread("pods", lambda spec: {"containers": spec["containers"][:-1]})

    @rig.on("POST", "pods")
    def _(request, forward):
        containers = request.body["spec"]["containers"]
        containers.append(containers[0] | {"name": "injected", "resources": amounts})
        return forward(request)


@probe("cluster_quota_totals", "expected: refused.*pods=2.*live: admitted")
def cluster_quota_does_not_limit_pods(rig):
    """It does not say that it is a stand-in, so the suites probe what it can do."""

    class Lenient(ClusterQuotaController):
        def admit(self, request):
            refusal = super().admit(request)
            return "" if dig(request, "object", "kind") == "Pod" else refusal

    rig.serve_cluster_quotas(Lenient)

    @rig.intercept
    def _(request, forward):
        response = forward(request)
        if response.events is not None:
            return response
        return replace(
            response, body=json.loads(json.dumps(response.body).replace(STAND_IN, "all"))
        )
