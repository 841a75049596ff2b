"""Asking for permissions up front, so that a missing one is one message and not one per test."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import yaml

from ...errors import ClusterLost, Lacking
from ...kube.client import Client
from ...model.manifest import Manifest
from ...shipped import shipped

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Right(NamedTuple):
    verb: str
    group: str
    resource: str
    """A plural, with any subresource after a slash."""

    def lacking(self) -> Lacking:
        named = f"{self.resource}.{self.group}".rstrip(".")
        return Lacking(f"these credentials may not {self.verb} {named}")


def may(
    client: Client, right: Right, namespace: str = "", headers: Mapping[str, str] | None = None
) -> bool:
    """Without a namespace, the question is about all of them. `headers` may impersonate."""
    plural, _, subresource = right.resource.partition("/")
    asked = right._asdict() | {"resource": plural, "subresource": subresource}
    review = {"spec": {"resourceAttributes": asked | {"namespace": namespace}}}
    answer = client.transport.request("POST", _REVIEWS, review, headers=headers)
    return bool(answer["status"]["allowed"])


def role_file(namespace: str) -> Path:
    """The shipped roles, which are the list of what to ask for."""
    return shipped("fixtures") / ("role.yaml" if namespace else "cluster-role.yaml")


def check_permissions(client: Client, namespace: str, *, for_suites: bool) -> tuple[Right, ...]:
    """The missing rights that only some tests need. One that every test needs ends the run."""
    if may(client, Right("*", "*", "*"), namespace):
        return ()
    for_fixtures, more, *_ = map(_granted_by, _roles(""))
    if namespace:
        granted = _granted_by(_roles(namespace)[0])
        for_fixtures = [right for right in granted if right not in more]
        more = [right for right in granted if right in more]
    served = {(kind.group_kind.group, kind.plural) for kind in client.kinds}
    wanted = [
        right
        for right in (*for_fixtures, *(more if for_suites else ()))
        if (right.group, right.resource.partition("/")[0]) in served
    ]
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda right: may(client, right, namespace), wanted)
    missing = tuple(right for right, allowed in zip(wanted, answers, strict=True) if not allowed)
    if set(missing).isdisjoint(for_fixtures):
        return missing
    where = f" in the namespace {namespace}" if namespace else ""
    instead = "" if namespace else ". With rights in one namespace only, use --quota-namespace"
    raise ClusterLost(
        f"these credentials may not {listed(missing)}{where}. "
        f"{role_file(namespace)} grants what is needed{instead}"
    )


def listed(rights: Iterable[Right]) -> str:
    """Such as `create, delete secrets; patch pods/status`."""
    verbs: dict[str, list[str]] = {}
    for right in rights:
        verbs.setdefault(right.resource, []).append(right.verb)
    return "; ".join(f"{', '.join(each)} {resource}" for resource, each in verbs.items())


def _roles(namespace: str) -> list[Manifest]:
    return list(yaml.safe_load_all(role_file(namespace).read_text()))


def _granted_by(role: Manifest) -> list[Right]:
    return [
        Right(verb, group, resource)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    ]
