"""The same with pytest-kubernetes, which runs kubectl for each step. It does no recount either."""

import json
import secrets

import pytest

from pytest_quota.manifests import pod, resource_quota


@pytest.mark.k8s(keep=True)
@pytest.mark.parametrize("_", range(15))
def test_scenario(k8s, tmp_path, _):
    name = f"peer-{secrets.token_hex(4)}"

    def kubectl(*arguments):
        k8s.kubectl([*arguments, "-n", name], as_dict=False)

    def apply(manifest):
        manifest["metadata"]["namespace"] = name
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        k8s.apply(tmp_path / "manifest.json")

    def wait(part, count):
        k8s.wait("quota/q", f"jsonpath='{{.status.{part}.pods}}'={count}", namespace=name)

    kubectl("create", "namespace", name)
    apply(resource_quota({"pods": "2", "requests.cpu": "1"}, name="q"))
    wait("used", 0)
    apply(pod(requests={"cpu": "100m"}, name="p"))
    wait("used", 1)
    kubectl("patch", "quota/q", "-p", """'{"spec": {"hard": {"pods": "5"}}}'""")
    wait("hard", 5)
    kubectl("delete", "pod/p")
    wait("used", 0)
