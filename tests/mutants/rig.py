"""The ways to make a real control plane wrong.

A webhook changes what the cluster stores, so admission and the controllers really act on it. The
proxy changes what passes between the cluster and the suites. Together they can also hide a change.
"""

import json
from base64 import b64encode
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from functools import partial, reduce
from secrets import token_hex
from threading import Event

import jsonpatch
from kubernetes.utils.quantity import parse_quantity

from pytest_quota.harness.writes.cache_sync import refusal_of
from pytest_quota.kube.client import Client
from pytest_quota.kube.discovery import discover
from pytest_quota.kube.transport import Transport
from pytest_quota.kube.waiting import Wait
from pytest_quota.labels import CLUSTER_QUOTA
from pytest_quota.manifests import manifest
from pytest_quota.model.manifest import dig, merged
from pytest_quota.standins.cluster_quota import ClusterQuotaController, cluster_quotas
from pytest_quota.standins.cluster_quota_usage import figure
from pytest_quota.standins.webhook import admission_server
from tests.rigs.proxy import Request, proxy

# Why a quota's status is written.
CHARGE, RELEASE, FIRST_COUNT, RECOUNT = "charge", "release", "first count", "recount"
_SHOWN = "mutants.pytest-quota.io/shown"


class Rig(ExitStack):
    """Leaving it takes the defect out again."""

    def __init__(self, plane):
        super().__init__()
        self._upstream = plane.cluster.connection
        transport = Transport(self._upstream)
        self.callback(transport.close)
        self.client = Client(transport, discover(transport).kinds)
        self._intercepts = [_spare_namespaces]

    def connect(self, folder):
        """The connection through which the suites see the cluster."""

        def through_all(request, forward):
            return reduce(lambda f, each: partial(each, forward=f), self._intercepts, forward)(
                request
            )

        return self.enter_context(proxy(self._upstream, folder, through_all))

    def intercept(self, intercept):
        self._intercepts.append(intercept)

    def on(self, method, resource):
        """Decorates an intercept of one sort of request. `resource` may be `pods/eviction`."""
        plural, _, subresource = resource.partition("/")
        sort = method, plural, subresource

        def add(intercept):
            self.intercept(
                lambda request, forward: (
                    intercept(request, forward)
                    if (request.method, request.plural, request.subresource) == sort
                    else forward(request)
                )
            )

        return add

    def show(self, plural, disguise):
        """Pass every such object that the suites read, list or watch through `disguise`."""

        def shown(found):
            if "items" in found:
                return found | {"items": [disguise(each) for each in found["items"] or ()]}
            return disguise(found) if dig(found, "metadata", "name") else found

        @self.intercept
        def _(request, forward):
            response = forward(request)
            if request.plural != plural:
                return response
            if response.events is None:
                return replace(response, body=shown(response.body))
            events = (event | {"object": shown(event["object"])} for event in response.events)
            return replace(response, events=events)

    def misread(self, plural, mistake):
        """The cluster acts on a spec with the patch `mistake(spec)`, but shows the true one."""

        @self.on("POST", plural)
        def _(request, forward):
            sent = request.body
            patch = mistake(deepcopy(sent["spec"]))
            if merged(sent["spec"], patch) == sent["spec"]:
                return forward(request)
            # A dry run where nothing is limited gives the true spec its defaults.
            aside = request.path.replace(request.namespace, "default")
            body = merged(sent, {"metadata": {"namespace": "default"}})
            tried = forward(Request("POST", aside, {"dryRun": "All"}, request.headers, body))
            true = tried.body if tried.code < 300 else sent
            shown = {"spec": {field: true["spec"].get(field) for field in patch}}
            note = {"annotations": {_SHOWN: json.dumps(shown)}}
            return forward(replace(request, body=merged(sent, {"metadata": note, "spec": patch})))

        def true_form(found):
            return merged(found, json.loads(dig(found, "metadata", "annotations", _SHOWN) or "{}"))

        self.show(plural, true_form)

    def reword(self, words, change):
        """Pass refusals that have these words through `change`, a function of the Status."""

        @self.intercept
        def _(request, forward):
            response = forward(request)
            if response.code < 400 or words not in response.body["message"]:
                return response
            status = response.body | change(response.body)
            return replace(response, code=status["code"], body=status)

    def mutate(self, resource, operation, change):
        """A mutating webhook. `change(object, admission_request)` edits the object in place."""
        called, name = Event(), f"mutant-{token_hex(4)}"

        def review(request):
            if request.get("name") == name:  # a controller leaves its pods to be named
                called.set()
                return {"allowed": True}
            changed = deepcopy(request["object"])
            change(changed, request)
            patch = jsonpatch.make_patch(request["object"], changed).to_string().encode()
            return {"allowed": True, "patchType": "JSONPatch", "patch": b64encode(patch).decode()}

        rules = [
            {"apiGroups": ["*"], "apiVersions": ["v1"], "resources": [r], "operations": [o]}
            for r, o in ((resource, operation), ("endpoints", "CREATE"))
        ]
        hook = {
            "name": "mutants.pytest-quota.io",
            "clientConfig": self.enter_context(admission_server("127.0.0.1", review)),
            "rules": rules,
            "sideEffects": "None",
            "reinvocationPolicy": "IfNeeded",  # or the built-in plugins would have the last word
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Ignore",  # the API server may call it for a moment after its end
        }
        kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
        self.callback(
            self.client.delete, self.client.create(manifest(*kind, name, webhooks=[hook]))
        )
        knock = merged(manifest("v1", "Endpoints", name), {"metadata": {"namespace": "default"}})
        for _ in Wait(self.client.transport, 30, called, pause=0.01):
            refusal_of(self.client, knock)
            if called.is_set():
                return
        raise TimeoutError("the API server never called the webhook")

    def rewrite_status(self, change):
        """`change(quota, old_status, why)` edits each write of a ResourceQuota's status."""

        def rewrite(quota, request):
            old = request["oldObject"].get("status") or {}
            if request["userInfo"]["username"] == "system:apiserver":
                why = CHARGE
            elif not old:
                why = FIRST_COUNT
            else:
                why = RELEASE if old.get("hard") == quota["status"].get("hard") else RECOUNT
            change(quota, old, why)

        self.mutate("resourcequotas/status", "UPDATE", rewrite)

    def miscount(self, key, occasions, wrong):
        """On these occasions, store `wrong(old, new)` as the usage of one key."""

        @self.rewrite_status
        def _(quota, old, why):
            used = quota["status"].get("used", {})
            if why in occasions and key in used:
                before = parse_quantity(dig(old, "used", key) or 0)
                used[key] = figure(Decimal(wrong(before, parse_quantity(used[key]))))

    def misjudge(self, key, error):
        """Admission holds one key to its limit plus `error`. The status shows the true limit."""

        def shift(quota, limits, by):
            if limits and key in limits:
                quota["status"]["hard"][key] = figure(parse_quantity(limits[key]) + by)
            return quota

        by = parse_quantity(error)
        self.rewrite_status(lambda quota, *_: shift(quota, quota["spec"].get("hard"), by))
        self.show("resourcequotas", lambda quota: shift(quota, dig(quota, "status", "hard"), -by))

    def shift_usage(self, namespace, key, by):
        """Add to one key of a namespace's quotas, behind everyone's back."""
        where = f"/api/v1/namespaces/{namespace}/resourcequotas"
        for quota in self.client.transport.request("GET", where)["items"]:
            if shown := dig(quota, "status", "used", key):
                used = {key: figure(max(Decimal(0), parse_quantity(shown) + by))}
                typed = quota | {"apiVersion": "v1", "kind": "ResourceQuota"}
                self.client.patch(typed, {"status": {"used": used}}, "status")

    def serve_cluster_quotas(self, controller=ClusterQuotaController):
        self.enter_context(cluster_quotas(self.client, "127.0.0.1", controller))


def _spare_namespaces(request, forward):
    """Emptying one run's namespaces would slow the next. Only a cluster quota can tell."""
    if (request.method, request.plural) == ("DELETE", "namespaces"):
        found = forward(Request("GET", request.path))
        if not dig(found.body, "metadata", "labels", CLUSTER_QUOTA):
            return found
    return forward(request)
