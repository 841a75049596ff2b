"""Finding the API server's `limitedResources` by dry runs, which write nothing."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from ...errors import ApiError, ClusterError
from ...kube.client import Client
from ...kube.transport import NotPermitted
from ...manifests import pod, volume_claim
from ...model.kinds import PRIORITY_CLASS, STORAGE_CLASS
from ...model.limited import LimitedResources
from ...model.manifest import GroupKind, Manifest, merged, name_of
from .policies import SMALL

_CRITICAL = ("system-node-critical", "system-cluster-critical")
_TERM = {"topologyKey": "kubernetes.io/hostname", "namespaces": ["default"], "labelSelector": {}}
_ACROSS_NAMESPACES = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [_TERM]}}


def probe_limited_resources(
    client: Client,
    namespaces: Iterable[str],
    complying: Callable[[Manifest], Manifest] = lambda pod: pod,
) -> LimitedResources | None:
    """None if no pod got as far as quota admission, as when the credentials may create none.

    A namespace hides what one of its quotas covers, so give several if they may have such quotas.
    `complying` adds what the cluster's policies demand of a pod.
    """
    priorities = dict.fromkeys((*_CRITICAL, *_names(client, PRIORITY_CLASS), None))
    pods = [list(map(complying, _forms_of_pod(name))) for name in priorities]
    claims = [[volume_claim("1Gi", name)] for name in _names(client, STORAGE_CLASS)]
    about_pods: list[str] = []
    about_claims: list[str] = []
    for namespace in dict.fromkeys(namespaces):
        about_pods += _answers(client, namespace, pods)
        about_claims += _answers(client, namespace, claims)
    found = LimitedResources()
    for message in (*about_pods, *about_claims):
        found = found.with_quoted(message)
    return found if found or about_pods else None


def _names(client: Client, kind: GroupKind) -> list[str]:
    with suppress(ClusterError):
        return [name_of(each) for each in client.list(kind, metadata=True)]
    return []


def _forms_of_pod(priority: str | None) -> Iterator[Manifest]:
    """The first is in most scopes. A policy or a LimitRange that refuses it may let another by."""
    yield pod(requests=SMALL, limits=SMALL, priorityClassName=priority, affinity=_ACROSS_NAMESPACES)
    yield pod(requests=SMALL, limits=SMALL, priorityClassName=priority)
    yield pod(priorityClassName=priority)


def _answers(client: Client, namespace: str, objects: Iterable[Sequence[Manifest]]) -> list[str]:
    """What quota admission says to each object, in the first of its forms that gets that far."""
    answers: list[str] = []
    with suppress(ClusterError):  # these credentials may not, or a webhook is down
        for forms in objects:
            if said := next(filter(None, (_answer(client, namespace, each) for each in forms)), ""):
                answers.append(said)
    return answers


def _answer(client: Client, namespace: str, written: Manifest) -> str:
    try:
        client.post(merged(written, {"metadata": {"namespace": namespace}}), dry_run=True)
    except ApiError as error:
        if re.search("(insufficient|exceeded) quota", error.message):
            return error.message
        # The server waits for a missing service account at each try, and no form does without.
        is_lasting = (
            isinstance(error, NotPermitted) or "looking up service account" in error.message
        )
        if is_lasting or error.code not in (400, 403, 422):
            raise
        return ""
    return "admitted"
