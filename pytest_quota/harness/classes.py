"""Priority, runtime, storage and device classes, which tests share with the whole cluster."""

from ..errors import ClusterError
from ..manifests import pod
from ..model.errors import NotModelled
from ..model.kinds import PRIORITY_CLASS, RUNTIME_CLASS
from ..model.manifest import Manifest, dig, group_kind_of, name_of
from .barrier import refusal_of
from .bench import Bench

_POD_FIELDS = {PRIORITY_CLASS: "priorityClassName", RUNTIME_CLASS: "runtimeClassName"}


def create_class(bench: Bench, sent: Manifest) -> Manifest:
    """Create it, and wait until admission knows it."""
    annotations = dig(sent, "metadata", "annotations")
    if sent.get("globalDefault") or any(key.endswith("/is-default-class") for key in annotations):
        raise NotModelled("a default class, which would change other tenants' objects")
    stored = bench.client.create(sent)
    if field := _POD_FIELDS.get(group_kind_of(sent)):
        user = bench.ours(
            pod(name="tripwire") | {"spec": pod()["spec"] | {field: name_of(sent)}},
            bench.target.home,
        )
        if all(
            name_of(sent) in refusal_of(bench.client, user)
            for _ in bench.patience.wait(pause=0.002)
        ):
            raise ClusterError(f"admission never learnt of {sent['kind']}/{name_of(sent)}")
    return stored
