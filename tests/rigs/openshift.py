"""A stand-in for the parts of OpenShift's API server that the suites use.

It shows that our requests work as we understand that API, and nothing about OpenShift itself.
"""

from pytest_quota.manifests import limit_range, manifest, resource_quota
from pytest_quota.model.kinds import CLUSTER_QUOTA
from pytest_quota.model.manifest import items, name_of

from .proxy import Response
from .tenancy import for_each_new_namespace, within

SERVED = {
    "project.openshift.io": ("ProjectRequest", "projectrequests", "Cluster"),
    "security.openshift.io": (
        "SecurityContextConstraints",
        "securitycontextconstraints",
        "Cluster",
    ),
    "config.openshift.io": ("ClusterVersion", "clusterversions", "Cluster"),
    "quota.openshift.io": (
        "AppliedClusterResourceQuota",
        "appliedclusterresourcequotas",
        "Namespaced",
    ),
}
# In the words of OpenShift's admission plugin, with fewer constraints.
CONSTRAINTS_REFUSAL = (
    "unable to validate against any security context constraint: ["
    'provider "anyuid": Forbidden: not usable by user or serviceaccount, '
    "provider restricted-v2: .containers[0].runAsUser: Invalid value: 5: "
    "must be in the ranges: [1000760000, 1000769999], "
    "provider restricted-v3: .spec.hostUsers: Invalid value: null: "
    "Host Users must be set to false, "
    'provider "privileged": Forbidden: not usable by user or serviceaccount]'
)
TEMPLATE = (
    resource_quota({"secrets": "40", "pods": "30"}, name="from-template"),
    limit_range(name="from-template", default={"cpu": "50m"}),
)


def uid_ranges(admin):
    patch = {"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "1000650000/10000"}}}
    return for_each_new_namespace(admin, lambda namespace: admin.patch(namespace, patch), 0.2)


def openshift_api(admin, requesters):
    """An `intercept`. Each user who requests a project is added to `requesters`."""

    def new_project(request):
        name, user = name_of(request.body), request.headers["impersonate-user"]
        requesters.append(user)
        metadata = {"name": name, "annotations": {"openshift.io/requester": user}}
        project = admin.create(manifest("v1", "Namespace") | {"metadata": metadata})
        for written in TEMPLATE:
            admin.create(within(name, written))
        return project

    def applied(request):
        def selects(quota):
            return any(
                e["namespace"] == request.namespace for e in items(quota, "status", "namespaces")
            )

        return {"metadata": {}, "items": list(filter(selects, admin.list(CLUSTER_QUOTA)))}

    answers = {
        "projectrequests": new_project,
        "appliedclusterresourcequotas": applied,
        "clusterversions": lambda _: {"metadata": {}, "status": {"desired": {"version": "4.21.0"}}},
    }

    def intercept(request, forward):
        if request.plural in answers:
            return Response(200, answers[request.plural](request))
        response = forward(request)
        if request.path == "/apis":
            groups = {name_of(each): each for each in response.body["items"]}
            for group, (kind, plural, scope) in SERVED.items():
                resource = {"resource": plural, "responseKind": {"kind": kind}, "scope": scope}
                new = {"metadata": {"name": group}, "versions": [{"version": "v1"}]}
                version = groups.setdefault(group, new)["versions"][0]  # a server lists it once
                version.setdefault("resources", []).append(resource | {"verbs": ["get"]})
            response.body["items"] = list(groups.values())
        return response

    return intercept
