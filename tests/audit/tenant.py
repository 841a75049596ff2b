"""A namespace of one's own on the shared control plane."""

import json
from uuid import uuid4

import yaml

from pytest_quota.errors import ApiError
from pytest_quota.kube.waiting import Wait
from pytest_quota.model.kinds import CONFIG_MAP, RESOURCE_QUOTA, SERVICE_ACCOUNT
from pytest_quota.model.manifest import dig, merged
from pytest_quota.model.quota import Status

from ..model.builders import thing

_RBAC = "rbac.authorization.k8s.io"


class Tenant:
    def __init__(self, admin):
        self.admin, self.name = admin, f"tenant-{uuid4().hex[:8]}"
        admin.create(thing("Namespace", self.name))
        self.until(lambda: self.list(SERVICE_ACCOUNT) and self.list(CONFIG_MAP))

    def here(self, manifest):
        return merged(manifest, {"metadata": {"namespace": self.name}})

    def list(self, group_kind):
        return self.admin.list(group_kind, self.name)

    def until(self, look, expected=None):
        for _ in Wait(self.admin.transport, 120, pause=0.01, longest_pause=0.1):
            found = look()
            if found if expected is None else found == expected:
                return
        raise AssertionError(f"waited for {expected or 'anything'}, but found {found}")

    def send(self, manifest, dry_run=False):
        """The code and message of a create. A conflict on the quota itself is no answer."""
        while True:
            try:
                self.admin.post(self.here(manifest), dry_run=dry_run)
                return 201, ""
            except ApiError as error:
                if "Operation cannot be fulfilled on resourcequotas" not in error.message:
                    return error.code, error.message

    def create(self, *manifests):
        for manifest in manifests:
            assert self.send(manifest) == (201, "")
            if manifest["kind"] == "ResourceQuota":
                self.until(lambda: all(dig(q, "status", "hard") for q in self.list(RESOURCE_QUOTA)))

    def limit(self, quota, refused):
        """Create a quota, and wait until admission refuses what is too much for it."""
        self.create(quota)
        self.until(lambda: self.send(refused, dry_run=True)[0], 403)

    def used(self):
        quotas = self.list(RESOURCE_QUOTA)
        return {q["metadata"]["name"]: Status.read(q["status"]).used for q in quotas}

    def recount(self):
        for quota in self.list(RESOURCE_QUOTA):
            for value in ("1", None):
                self.admin.patch(quota, {"spec": {"hard": {"example.com/recount": value}}})
                self.until(lambda: self._hard(quota).get("example.com/recount") == value)  # noqa: B023

    def viewer(self, plane, folder, resources, verbs=("get", "list", "watch")):
        """A kubeconfig whose user may read these resources, in this namespace alone."""
        rules = [{"apiGroups": ["*"], "resources": resources, "verbs": list(verbs)}]
        subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": self.name}]
        role = {"apiGroup": _RBAC, "kind": "Role", "name": "x"}
        self.create(
            thing("Role", api_version=f"{_RBAC}/v1", rules=rules),
            thing("RoleBinding", api_version=f"{_RBAC}/v1", subjects=subjects, roleRef=role),
        )
        request = self.admin.transport.request
        review = {"spec": {"user": f"system:serviceaccount:{self.name}:default"}}
        attributes = {"namespace": self.name, "verb": "list", "resource": resources[0]}
        review["spec"]["resourceAttributes"] = attributes
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        self.until(lambda: request("POST", reviews, review)["status"]["allowed"])
        tokens = f"/api/v1/namespaces/{self.name}/serviceaccounts/default/token"
        config = yaml.safe_load((plane.folder / "kubeconfig").read_text())
        config["users"][0]["user"] = {"token": request("POST", tokens, {})["status"]["token"]}
        config["contexts"][0]["context"]["namespace"] = self.name
        path = folder / "kubeconfig"
        path.write_text(json.dumps(config))
        return str(path)

    def _hard(self, quota):
        return self.admin.read(quota)["status"]["hard"]
