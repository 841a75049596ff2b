"""The five founding bugs, each with its report's symptom, and real breakage by flag."""

from math import ceil

from kubernetes.utils.quantity import parse_quantity

from pytest_quota.model.kinds import REPLICA_SET
from pytest_quota.model.manifest import dig, name_of
from pytest_quota.standins.cluster_quota import ClusterQuotaController

from .mutant import kind, used
from .rig import RECOUNT

founding, breakage = kind("founding bug"), kind("real breakage")

APP_CONTAINERS_SUM = (
    used("limits.cpu", "500m", "300m"),
    used("limits.memory", "400Mi", "240Mi"),
    used("requests.cpu", "400m", "200m"),
    used("requests.memory", "300Mi", "200Mi"),
)


def free(container):
    """Zeros, since a quota would refuse a container that declared nothing."""
    sides = container.get("resources", {}).items()
    return container | {"resources": {side: dict.fromkeys(names, "0") for side, names in sides}}


@founding("init_containers", ".*".join(APP_CONTAINERS_SUM))
def init_containers_not_charged(rig):
    """Bug 1359699."""
    rig.misread(
        "pods",
        lambda spec: {"initContainers": [*map(free, spec.get("initContainers", ()))] or None},
    )


@founding("status_refresh", r"did not follow an edit of spec.hard.*memory +10Gi +16Gi")
def status_ignores_an_edit(rig):
    @rig.rewrite_status
    def _(quota, old, why):
        if why == RECOUNT:
            quota["status"] = old


@founding("limit_range_defaults", r"expected: [^\n]*120m.*live: refused, 422(?!.*120m)")
def limit_range_compares_whole_cpus(rig):
    """Bug 1260384: rounded up, 120m does not exceed 100m."""

    def rounded(spec):
        for item in spec["limits"]:
            request, limit = (dig(item, field, "cpu") for field in ("defaultRequest", "default"))
            if request and limit:
                asked, most = parse_quantity(request), parse_quantity(limit)
                if most < asked <= ceil(most):
                    item["defaultRequest"]["cpu"] = limit
        return spec

    rig.misread("limitranges", rounded)


@founding(
    "rolling_update",
    r"made no progress.*wanted +8 +2\s+pods at the end +8 +0.*used: limits.cpu=3904m",
)
def rollout_waits_for_its_surge(rig):
    """Bug 1415196: no old pod goes until the new ones that were asked for exist."""

    def hold(scaled, request):
        before = request["oldObject"]["spec"]["replicas"]
        if scaled["spec"]["replicas"] < before and any(
            other["status"]["replicas"] < other["spec"]["replicas"]
            for other in rig.client.list(REPLICA_SET, request["namespace"])
            if name_of(other) != name_of(scaled)
        ):
            scaled["spec"]["replicas"] = before

    rig.mutate("replicasets", "UPDATE", hold)


@founding("cluster_quota_totals", r"total is not the sum.*secrets +10 +9\s")
def cluster_total_drifts(rig):
    """Bug 1400200: the second project's first secret reaches its entry, but not the total."""

    class Drifting(ClusterQuotaController):
        drifted = False

        def publish(self, tally):
            holding = [entry for entry in tally.entries.values() if entry.get("secrets")]
            if len(holding) > 1 and not self.drifted:
                self.drifted = True
                tally.total["secrets"] -= 1
            super().publish(tally)

    rig.serve_cluster_quotas(Drifting)


def without(plugin):
    return {"api_server": [f"--disable-admission-plugins={plugin}"]}


# The two that leave quota dead face the whole default run, which must end by itself.
@breakage("", "Is the ResourceQuota admission", flags=without("ResourceQuota"), timeout=None)
def quota_admission_off(rig):
    """The flag is the whole defect."""


@breakage(
    "",
    "Is the quota controller running",
    flags={"controllers": ["--controllers=*,-resourcequota"]},
    timeout=None,
)
def quota_controller_off(rig):
    """The flag is the whole defect."""


@breakage("limit_range_admission", "Is the LimitRanger admission", flags=without("LimitRanger"))
def limit_ranger_off(rig):
    """The flag is the whole defect."""
