"""Say what quota would do to manifests, before they meet a cluster."""

from collections.abc import Mapping, Sequence
from typing import Any

from .answer import Answer
from .options import File, Options
from .planning import read_plan
from .result import CheckResult

__all__ = ["CheckResult", "check_manifests"]


def check_manifests(
    *paths: File | Mapping[str, Any],
    namespace: str | None = None,
    all_namespaces: bool = False,
    kube_version: str | None = None,
    kube_context: str | None = None,
    kubeconfig: File | None = None,
    nodes: int | None = None,
    in_order: bool = False,
    dumps: Sequence[File] = (),
    deploy_with: str | None = None,
    prune: bool = False,
    strict: bool = False,
    size: bool = False,
    waivers: File | None = None,
    exclude: Sequence[str] = (),
    values: Sequence[File] = (),
    set_values: Sequence[str] = (),
    release: str | None = None,
    upgrade: bool = False,
    history_max: int = 10,
    params: Mapping[str, str] | None = None,
    param_files: Sequence[File] = (),
) -> CheckResult:
    """Predict what a cluster does with these files, folders and dicts; `-` is standard input."""
    keywords = dict(locals())
    return Answer(read_plan(keywords.pop("paths"), Options(**keywords))).result()
