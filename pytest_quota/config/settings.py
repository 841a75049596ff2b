"""What the user chose for one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import BadInput

PAUSE_IMAGE = "registry.k8s.io/pause:3.10"


@dataclass(frozen=True)
class Settings:
    kube_context: str | None = None
    kubeconfig: Path | None = None
    cluster: str | None = None
    kube_version: str | None = None
    binaries: Path | None = None
    mirror: str | None = None
    api_servers: int = 1
    timeout: float = 15
    namespace_label: Sequence[tuple[str, str]] = ()
    namespace_annotation: Sequence[tuple[str, str]] = ()
    namespace: str = ""
    allow_running_pods: bool = False
    refresh_budget: float = 5
    pause_image: str = PAUSE_IMAGE
    init_image: str | None = None
    model: bool = False
    bug: Sequence[str] = ()
    slow: bool = False
    strict: bool = False
    known_defects: Path | None = None
    keep_failed: bool = False
    cleanup: bool = False
    reports: Path = Path("reports")
    require: tuple[str, ...] = ()
    baseline: Path | None = None
    # pytest-kind's own options
    kind_image: str | None = None
    kind_bin: str | None = None
    keep_cluster: bool = False

    def __post_init__(self) -> None:
        ways = {
            "--kube-context": self.kube_context is not None,
            "--quota-cluster kind": self.cluster == "kind",
            "--quota-cluster embedded": self.cluster == "embedded"
            and not (self.kube_version or self.binaries),
            "--quota-kube-version": self.kube_version,
            "--quota-binaries": self.binaries,
        }
        if len(chosen := [flag for flag, given in ways.items() if given]) > 1:
            raise BadInput(f"{' and '.join(chosen)} each choose a cluster: give only one")
        of_a_cluster = self.cluster or self.binaries or self.kube_context is not None
        if self.model and (of_a_cluster or self.require or self.baseline or self.bug):
            raise BadInput(
                "--quota-model tests no cluster, so it cannot go with an option that chooses one, "
                "nor with --quota-require, --quota-baseline or --quota-bug"
            )
        if self.api_servers > 1 and (self.kube_context is not None or self.cluster == "kind"):
            raise BadInput("--quota-api-servers is only for the embedded control plane")
        if self.keep_failed and self.kube_context is None and not self.keep_cluster:
            raise BadInput(
                "--quota-keep-failed needs a cluster that outlives the run: use --kube-context "
                "(`pytest-quota up` gives one), or kind with --keep-cluster"
            )
        if self.cleanup and self.kube_context is None:
            raise BadInput("--quota-cleanup needs --kube-context")
        if self.allow_running_pods and not self.namespace:
            raise BadInput("--quota-allow-running-pods needs --quota-namespace")
        if self.namespace:
            self._check_single_namespace()

    def _check_single_namespace(self) -> None:
        if self.kube_context is None:
            raise BadInput("--quota-namespace needs --kube-context")
        if self.namespace_label or self.namespace_annotation:
            raise BadInput("--quota-namespace makes no namespace, so it labels and annotates none")
        if self.keep_failed:
            raise BadInput(
                "--quota-keep-failed cannot go with --quota-namespace: "
                "a failed test's quotas would bind every later test"
            )
