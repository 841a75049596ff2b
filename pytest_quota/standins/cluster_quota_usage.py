"""The cluster quota stand-in's own arithmetic.

It shares none with the model, or the suite would compare the model with itself. It covers a few
object counts, pods' cpu and memory, and two scopes.
"""

from decimal import Decimal

from ..labels import RECOUNT
from ..model.manifest import Manifest

Usage = dict[str, Decimal]

_COMPUTE = [(side, name) for side in ("requests", "limits") for name in ("cpu", "memory")]
_COUNTS = {
    "configmaps": "ConfigMap",
    "secrets": "Secret",
    "services": "Service",
    "pods": "Pod",
    "count/podtemplates": "PodTemplate",
}
KIND_BY_KEY = _COUNTS | {f"{side}.{name}": "Pod" for side, name in _COMPUTE}
_NEEDS_DEADLINE = {"Terminating": True, "NotTerminating": False}


def unsupported(quota: Manifest) -> str:
    spec = quota["spec"].get("quota") or {}
    keys = set(spec.get("hard") or ()) - KIND_BY_KEY.keys() - {RECOUNT}
    scopes = set(spec.get("scopes") or ()) - _NEEDS_DEADLINE.keys()
    return ", ".join(sorted(keys | scopes | spec.keys() & {"scopeSelector"}))


def cost(spec: Manifest, found: Manifest) -> Usage:
    """What one object adds to a quota with this spec."""
    if has_ended(found) or not all(_in_scope(scope, found) for scope in spec.get("scopes") or ()):
        return {}
    costs = {key: Decimal(1) for key, kind in _COUNTS.items() if kind == found["kind"]}
    for side, name in _COMPUTE if found["kind"] == "Pod" else ():
        costs[f"{side}.{name}"] = _pod_total(found["spec"], side, name)
    return {key: amount for key, amount in costs.items() if amount and key in spec.get("hard", ())}


def has_ended(found: Manifest) -> bool:
    return found.get("status", {}).get("phase") in ("Succeeded", "Failed")


def _in_scope(scope: str, found: Manifest) -> bool:
    has_deadline = "activeDeadlineSeconds" in found.get("spec", ())
    return found["kind"] == "Pod" and has_deadline == _NEEDS_DEADLINE.get(scope)


def _pod_total(spec: Manifest, side: str, name: str) -> Decimal:
    def amount(container: Manifest) -> Decimal:
        return amount_of(container.get("resources", {}).get(side, {}).get(name, 0))

    running = peak = Decimal(0)
    for container in spec.get("initContainers", ()):
        peak = max(peak, running + amount(container))
        running += amount(container) if container.get("restartPolicy") else 0
    return max(peak, running + sum(map(amount, spec["containers"])))


def selects(selector: Manifest, namespace: Manifest) -> bool:
    labels, annotations = (namespace["metadata"].get(key, {}) for key in ("labels", "annotations"))
    by_label = selector.get("labels") or {}
    for expression in by_label.get("matchExpressions", ()):
        value = labels.get(expression["key"])
        present = value in expression["values"] if expression.get("values") else value is not None
        if present != (expression["operator"] in ("In", "Exists")):
            return False
    pairs = ((by_label.get("matchLabels"), labels), (selector.get("annotations"), annotations))
    return all(
        has.get(key) == value for wanted, has in pairs for key, value in (wanted or {}).items()
    )


def amount_of(text: object) -> Decimal:
    from kubernetes.utils.quantity import parse_quantity  # slow to load, and most runs never ask

    return Decimal(parse_quantity(text))


def figure(amount: Decimal) -> str:
    return f"{amount.normalize():f}"
