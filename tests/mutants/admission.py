"""Mutants whose quota admission or validation is wrong, although their status is right."""

import re
from threading import Lock

from pytest_quota.kube.waiting import Wait
from pytest_quota.model.manifest import dig, name_of
from tests.rigs.proxy import Response

from .mutant import admits, kind, refuses, used

bound, refusal = kind("a bound off by one"), kind("a wrong refusal")
unchecked, validation = kind("a check missing"), kind("validation")


@bound("pods", admits("pods=1"))
def one_pod_too_many(rig):
    rig.misjudge("pods", "1")


@bound("pods", admits("limits.memory"))
def one_byte_too_many(rig):
    rig.misjudge("limits.memory", "1")


@bound("pods", r"live: refused.*limited: requests.cpu=999m")
def one_millicore_too_few(rig):
    rig.misjudge("requests.cpu", "-1m")


@bound("storage", admits("requests.storage"))
def one_byte_of_storage_too_many(rig):
    rig.misjudge("requests.storage", "1")


@unchecked("object_counts", admits("count/statefulsets.apps"))
def stateful_sets_counted_but_not_limited(rig):
    rig.misjudge("count/statefulsets.apps", "1000")


@unchecked("admission", "racing creates lost a charge 4 times in a row")
def racing_creates_lose_an_update(rig):
    """Once in each namespace, a create that overlaps another is judged by an older count."""
    in_flight, lock, lost = [], Lock(), set()

    @rig.on("POST", "pods")
    def _(request, forward):
        in_flight.append(request)
        response, overlapped = forward(request), len(in_flight) > 1
        with lock:
            if response.code == 403 and overlapped and request.namespace not in lost:
                lost.add(request.namespace)
                rig.shift_usage(request.namespace, "pods", -1)
            in_flight.remove(request)
        return response


@unchecked("routes", used("requests.cpu", "1001m", "401m"))
def apply_passes_a_full_quota(rig):
    @rig.on("PATCH", "pods")
    def _(request, forward):
        for _ in Wait(rig.client.transport, 2, pause=0.01):
            response = forward(request)
            if response.code != 403 or "apply" not in request.headers["content-type"]:
                break
            rig.shift_usage(request.namespace, "requests.cpu", -1)
        return response


@unchecked("must_specify", admits("must specify.*init-0"))
def init_containers_need_not_specify(rig):
    def zeros(spec):
        for each in spec.get("initContainers", ()):
            each["resources"] = each["resources"] or {"requests": {"cpu": "0"}}
        return {"initContainers": spec.get("initContainers")}

    rig.misread("pods", zeros)


@refusal("admission", r"expected: refused, 403.*live: refused, 422")
def refusal_has_the_wrong_code(rig):
    rig.reword("requested: pods", lambda status: {"code": 422, "reason": "Invalid"})


@refusal("admission", r"expected: refused, 403.*live: refused, 500")
def refusal_is_a_server_error(rig):
    rig.reword("requested: pods", lambda status: {"code": 500, "reason": "InternalError"})


@refusal("admission", r"did not match.*exceeded quota.*pods are forbidden")
def refusal_gives_no_reason(rig):
    rig.reword("requested: pods", lambda status: {"message": "pods are forbidden"})


@refusal("pods", r"used: cpu=500m.*live: [^\n]*used: cpu=0")
def refusal_misquotes_usage(rig):
    rig.reword(
        "used: cpu=", lambda s: {"message": re.sub(r"used: cpu=\w+", "used: cpu=0", s["message"])}
    )


@refusal("admission", r"live: [^\n]*requested: cpu=100m, used")
def refusal_names_only_the_first_key(rig):
    rig.reword("exceeded quota", lambda s: {"message": re.sub(r",\S+=\w+", "", s["message"])})


@refusal("admission", refuses("exceeded quota"))
def deleted_quota_still_refuses(rig):
    deleted = set()

    @rig.on("DELETE", "resourcequotas")
    def _(request, forward):
        deleted.add((request.namespace, request.name))
        return Response(200, {"kind": "Status", "status": "Success"})

    @rig.on("GET", "resourcequotas")
    def _(request, forward):
        response = forward(request)
        if listed := dig(response.body, "items"):
            listed[:] = [
                q for q in listed if (q["metadata"]["namespace"], name_of(q)) not in deleted
            ]
        return response


@validation("quota_validation", admits(r"spec.hard\[requests.cpu\]"))
def negative_limit_accepted(rig):
    def unsigned(spec):
        return {"hard": {key: str(value).lstrip("-") for key, value in spec["hard"].items()}}

    rig.misread("resourcequotas", unsigned)


@validation("quota_validation", admits("spec.scopes"))
def conflicting_scopes_accepted(rig):
    def first_only(spec):
        return {"scopes": ["Terminating"]} if "NotTerminating" in spec.get("scopes", ()) else {}

    rig.misread("resourcequotas", first_only)
