"""Tells whether a Kubernetes or OpenShift cluster accounts for quota correctly.

The names here are public, and so are the modules `manifests` and `errors`. They load on first use,
because pytest imports this package in every project where it is installed.

PYTEST_DONT_REWRITE: `pytest-quota run` has imported it before pytest could.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .audit import audit_cluster
    from .check import check_manifests
    from .errors import Refused
    from .fixtures.cluster_quota import QuotaNamespaces
    from .fixtures.model import QuotaModel
    from .fixtures.namespace import QuotaNamespace

__all__ = [
    "QuotaModel",
    "QuotaNamespace",
    "QuotaNamespaces",
    "Refused",
    "audit_cluster",
    "check_manifests",
]

_HOMES = {
    "QuotaModel": ".fixtures.model",
    "QuotaNamespace": ".fixtures.namespace",
    "QuotaNamespaces": ".fixtures.cluster_quota",
    "Refused": ".errors",
    "audit_cluster": ".audit",
    "check_manifests": ".check",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
