"""Cases about ClusterResourceQuotas.

A cluster quota over several namespaces counts what a ResourceQuota would if they were one. So such
a case is drawn in one namespace, and then spread over several.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...manifests import cluster_quota
from ...model.kinds import CLUSTER_QUOTA, CONFIG_MAP, RESOURCE_QUOTA, SECRET
from ...model.manifest import merged
from ..case import Action, create
from ..generator_state import GeneratorState, Impossible
from .policies import room_for

_NAMESPACES = ("", "second", "third")
_MOST_QUOTAS = 2


def create_quota(state: GeneratorState) -> Action:
    if len(state.namespace.usages) >= _MOST_QUOTAS:
        raise Impossible
    hard = {key: str(room_for(state, key)) for key in state.some(state.keys, 4)}
    return create(state.new(RESOURCE_QUOTA, spec={"hard": hard}))


def create_counted(state: GeneratorState) -> Action:
    return create(state.new(state.pick((CONFIG_MAP, SECRET))))


def spread(state: GeneratorState) -> Iterator[Action]:
    places: dict[str, str] = {}
    for action in state.steps:
        kind, _, name = action.subject.partition("/")
        if kind != RESOURCE_QUOTA.kind:
            place = places.setdefault(action.subject, state.pick(_NAMESPACES))
            yield replace(action, namespace=place)
        elif not action.dry_run:
            body = action.body and {"spec": {"quota": action.body["spec"]}}
            if action.verb == "create":
                header = {"metadata": {"name": name, "generateName": None}, "spec": None}
                body = merged(cluster_quota({}, {}), header) | body
            yield Action(action.verb, f"{CLUSTER_QUOTA.kind}/{name}", body)
