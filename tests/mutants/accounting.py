"""Mutants whose status is wrong."""

from contextlib import suppress
from threading import Timer
from time import sleep

from pytest_quota.errors import ClusterError
from pytest_quota.model.manifest import dig, merged

from .mutant import kind, refuses, used
from .rig import CHARGE, FIRST_COUNT, RECOUNT, RELEASE

ignored, unreleased = kind("a field ignored"), kind("never released")
miscounted, recount = kind("a wrong charge"), kind("admission or recount")
regresses, keys, scoped = kind("right, then wrong"), kind("a status key"), kind("a wrong scope")
slow = kind("right, but late")


@ignored("init_containers", used("requests.cpu", "300m", "200m"))
def sidecar_taken_for_an_init_container(rig):
    def plain(spec):
        init = [merged(each, {"restartPolicy": None}) for each in spec.get("initContainers", ())]
        return {"initContainers": init or None}

    rig.misread("pods", plain)


@ignored("pods", used("requests.cpu", "600m", "300m"))
def third_container_ignored(rig):
    rig.misread("pods", lambda spec: {"containers": spec["containers"][:2]})


@ignored("storage", used(r"gold\S+/requests.storage", "1Gi", "0"))
def storage_class_ignored(rig):
    rig.misread("persistentvolumeclaims", lambda spec: {"storageClassName": ""})


@ignored("services", used("services.nodeports", "0", "1"))
def declined_node_ports_charged(rig):
    rig.misread("services", lambda spec: {"allocateLoadBalancerNodePorts": None})


@unreleased("pods", used("limits.memory", "0", 300 * 2**20))
def memory_limit_never_released(rig):
    rig.miscount("limits.memory", [RELEASE, RECOUNT], max)


@unreleased("object_counts", used("secrets", "0", "1"))
def secret_released_only_by_a_recount(rig):
    rig.miscount("secrets", [RELEASE], max)


@unreleased("pods", used("pods", "0", "1"))
def failed_pod_never_released(rig):
    def pending(pod, request):
        if pod["status"]["phase"] == "Failed":
            pod["status"].update(phase="Pending", reason="Failed")

    def failed(pod):
        hidden = dig(pod, "status", "reason") == "Failed"
        return merged(pod, {"status": {"phase": "Failed"}}) if hidden else pod

    rig.mutate("pods/status", "UPDATE", pending)
    rig.show("pods", failed)


@unreleased("routes", used("pods", "0", "1"))
def evicted_pod_never_released(rig):
    evicted = set()

    @rig.on("POST", "pods/eviction")
    def _(request, forward):
        evicted.add(request.namespace)
        return forward(request)

    @rig.rewrite_status
    def _(quota, old, why):
        if quota["metadata"]["namespace"] in evicted:
            quota["status"]["used"] |= old["used"]


@miscounted("routes", "from services=1 to services=2, but no writes")
def put_charged_as_a_create(rig):
    @rig.on("PUT", "services")
    def _(request, forward):
        response = forward(request)
        rig.shift_usage(request.namespace, "services", +1)
        return response


@miscounted("storage", used("requests.storage", "1Gi", 2 * 2**30))
def claim_charged_twice(rig):
    rig.miscount("requests.storage", [CHARGE], lambda old, new: 2 * new - old)


@miscounted("admission", r"to secrets=2, but no writes")
def secret_charged_twice_for_one_revision(rig):
    @rig.on("POST", "secrets")
    def _(request, forward):
        response = forward(request)
        for by in (+1, -1):
            rig.shift_usage(request.namespace, "secrets", by)
        return response


@miscounted("admission", "|".join((used("pods", "0", "1"), refuses("used: pods=1,"))))
def dry_run_charged(rig):
    """If the watch delivers the charge late, it shows in the refusal of the next create."""

    @rig.on("POST", "pods")
    def _(request, forward):
        response = forward(request)
        if request.dry_run and response.code < 300:
            rig.shift_usage(request.namespace, "pods", +1)
        return response


@miscounted("admission::test_a_refusal_charges_none_of_the_keys_that_had_room", used("pods", 0, 1))
def refused_pod_charged(rig):
    @rig.on("POST", "pods")
    def _(request, forward):
        response = forward(request)
        if response.code == 403:
            rig.shift_usage(request.namespace, "pods", +1)
        return response


@miscounted("pods", used("requests.memory", r"\S+", r"\S+"))
def memory_rounded_to_kibibytes(rig):
    rig.miscount("requests.memory", [CHARGE, RELEASE, RECOUNT], lambda _, new: new - new % 1024)


@miscounted("admission", used("requests.cpu", "300m", "0"))
def release_frees_everything(rig):
    """The right figure had been shown before, as when a recount loses a fresh object."""
    rig.miscount("requests.cpu", [RELEASE], lambda old, new: 0)


@recount("services", used("services.loadbalancers", "1", "0"))
def load_balancer_charged_only_by_a_recount(rig):
    rig.miscount("services.loadbalancers", [CHARGE], lambda old, new: old)


@recount("services", used("services.loadbalancers", "1", "0"))
def recount_loses_load_balancers(rig):
    rig.miscount("services.loadbalancers", [RECOUNT], lambda old, new: 0)


@recount("object_counts", used(r"count/jobs.batch", "1", "0"))
def recount_loses_jobs(rig):
    rig.miscount("count/jobs.batch", [RECOUNT], lambda old, new: 0)


@recount("object_counts", used("configmaps", r"\d", "0"))
def first_count_misses_config_maps(rig):
    """A recount may mend the count of the cluster's own objects, but of no others."""
    rig.miscount("configmaps", [FIRST_COUNT], lambda old, new: 0)


@regresses("admission", "needed lost-charge 4 times in a row")
def charge_undone_at_once(rig):
    """Kubernetes does this now and then. This cluster does it every time."""

    @rig.on("POST", "secrets")
    def _(request, forward):
        response = forward(request)
        if response.code < 300 and not request.dry_run:
            rig.shift_usage(request.namespace, "secrets", -1)
        return response


def a_second_after(rig, method, plural, by):
    def shift(namespace):
        with suppress(ClusterError):  # the run is over
            rig.shift_usage(namespace, plural, by)

    @rig.on(method, plural)
    def _(request, forward):
        later = Timer(1, shift, [request.namespace])
        rig.callback(later.cancel)
        later.start()
        return forward(request)


@regresses("admission", "moved by itself")
def release_undone_a_second_later(rig):
    a_second_after(rig, "DELETE", "pods", +1)


@regresses("admission", "moved by itself")
def claim_forgotten_a_second_later(rig):
    a_second_after(rig, "POST", "persistentvolumeclaims", -1)


@slow("status_refresh", "the budget is 5 s", timeout=None)
def status_follows_an_edit_slowly(rig):
    @rig.rewrite_status
    def _(quota, old, why):
        if why == RECOUNT:
            sleep(6)


@keys("status_refresh", used("replicationcontrollers", "0", "-"))
def unused_key_missing(rig):
    rig.rewrite_status(lambda quota, *_: quota["status"]["used"].pop("replicationcontrollers", 0))


@keys("status_refresh", used("pods", "-", "0"))
def removed_key_stays_in_used(rig):
    @rig.rewrite_status
    def _(quota, old, why):
        if "pods" in old.get("used", ()):
            quota["status"].setdefault("used", {}).setdefault("pods", "0")


@scoped("scopes", used("pods", "0", "1"))
def best_effort_inverted(rig):
    opposite = {"BestEffort": "NotBestEffort", "NotBestEffort": "BestEffort"}
    rig.misread(
        "resourcequotas",
        lambda spec: {"scopes": [opposite.get(s, s) for s in spec.get("scopes", ())] or None},
    )


@scoped("scopes", used("pods", "0", "1"))
def selector_ignored_beside_scopes(rig):
    rig.misread("resourcequotas", lambda spec: {"scopeSelector": None} if "scopes" in spec else {})


@scoped("scopes", used("pods", "2", "1"))
def only_the_first_priority_class_selected(rig):
    def first_only(spec):
        for expression in dig(spec, "scopeSelector", "matchExpressions") or ():
            del expression.get("values", [])[1:]
        return {"scopeSelector": spec.get("scopeSelector")}

    rig.misread("resourcequotas", first_only)
