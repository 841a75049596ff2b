"""The keywords of `check_manifests`, which the manual describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from ..errors import BadInput

File = str | PathLike[str]
TOOLS = ("kubectl", "helm", "argocd")
MOST_REVISIONS = 1_000
"""Of a Helm release. A history without a limit is followed this far."""


@dataclass(frozen=True, kw_only=True)
class Options:
    namespace: str | None = None
    all_namespaces: bool = False
    kube_version: str | None = None
    kube_context: str | None = None
    kubeconfig: File | None = None
    nodes: int | None = None
    in_order: bool = False
    dumps: Sequence[File] = ()
    deploy_with: str | None = None
    prune: bool = False
    strict: bool = False
    size: bool = False
    waivers: File | None = None
    exclude: Sequence[str] = ()
    values: Sequence[File] = ()
    set_values: Sequence[str] = ()
    release: str | None = None
    upgrade: bool = False
    history_max: int = 10
    params: Mapping[str, str] | None = None
    param_files: Sequence[File] = ()

    def __post_init__(self) -> None:
        for name in ("dumps", "exclude", "values", "set_values", "param_files"):
            if isinstance(one := getattr(self, name), str | PathLike):  # not a list of letters
                object.__setattr__(self, name, [one])
        is_live, tool = self.kube_context is not None, self.deploy_with
        if is_live and self.kube_version:
            raise BadInput("give --quota-kube-version or --kube-context, not both")
        if is_live and self.dumps:
            raise BadInput("give --from or --kube-context, not both")
        if self.kubeconfig and not is_live:
            raise BadInput("--kubeconfig needs --kube-context: the current context is never used")
        if self.all_namespaces and (self.namespace or not (is_live or self.dumps)):
            raise BadInput("-A goes with --kube-context or --from, and not with -n")
        if tool not in (None, *TOOLS):
            raise BadInput(f"--deploy-with must be one of {', '.join(TOOLS)}")
        if self.in_order and tool not in (None, "kubectl"):
            raise BadInput(f"{tool} has an order of its own, so --in-order cannot go with it")
        if not 0 <= (self.nodes or 0) < 2**31:
            raise BadInput(f"--nodes must be from 0 to {2**31 - 1}")
        if not 0 <= self.history_max <= MOST_REVISIONS:
            raise BadInput(f"--history-max must be from 0 to {MOST_REVISIONS}")
