"""What a test sent, in the form in which someone else can send it again."""

import json
from typing import Any

from ...documents.yaml_writer import to_yaml
from ...harness.record import Record, Step
from ...harness.scheduling import gated
from ...labels import RUN, WRITE
from ...model.kinds import NAMESPACE, SECRET
from ...model.manifest import GroupKind, Manifest, group_kind_of, name_of
from ...standins.node import SCHEDULER
from .shell import comment

# An empty JSON object, which every type of Secret accepts as a value.
_PLACEHOLDERS = {"data": "e30=", "stringData": "{}"}
_FOR_THE_STAND_IN = (("schedulerName", SCHEDULER), ("schedulingGates", [{"name": SCHEDULER}]))
_SET_BY_THE_CLUSTER = ("kubernetes.io/metadata.name", "openshift.io/sa.scc.")


def manifests(record: Record) -> str:
    sent = [
        (_heading(step, body), body, step.group_kind or group_kind_of(body))
        for step in record.steps
        if step.verb != "delete"
        for body in (*step.creates, step.body)
        if body
    ]
    return "---\n".join(f"{comment(title)}\n{as_yaml(body, kind)}" for title, body, kind in sent)


def as_yaml(body: Manifest, kind: GroupKind | None) -> str:
    # The test may have ended because of this very body, which must not end the report too.
    plain = _unmarked(json.loads(json.dumps(body, default=str, skipkeys=True)))
    plain = gated(plain) if plain.get("apiVersion") else plain  # for any cluster
    for part in _PLACEHOLDERS.keys() & plain.keys() if kind == SECRET else ():
        plain[part] = {
            key: None if value is None else _PLACEHOLDERS[part]
            for key, value in plain[part].items()
        }
    return to_yaml(plain)


def namespace_like(stored: Manifest) -> Manifest:
    metadata: Manifest = {"name": name_of(stored)}
    for part in ("labels", "annotations"):
        found = stored["metadata"].get(part) or {}
        metadata[part] = {k: v for k, v in found.items() if not k.startswith(_SET_BY_THE_CLUSTER)}
    return {"apiVersion": "v1", "kind": NAMESPACE.kind, "metadata": metadata}


def _heading(step: Step, body: Manifest) -> str:
    namespace = body["metadata"]["namespace"] if step.creates else step.namespace
    return f"{step.title}, in {namespace}" if namespace else step.title


def _unmarked(content: Any) -> Any:
    """Without the marks by which a run would take it for a leftover, or no real node would run it.

    The namespace goes too: a command names its own.
    """
    if isinstance(content, list):
        return [*map(_unmarked, content)]
    if not isinstance(content, dict):
        return content
    kept = {
        key: _unmarked(value)
        for key, value in content.items()
        if key not in (RUN, WRITE) and (key, value) not in _FOR_THE_STAND_IN
    }
    if isinstance(metadata := kept.get("metadata"), dict):
        kept["metadata"] = {k: v for k, v in metadata.items() if v != {} and k != "namespace"}
    return kept
