"""What the user chose for one run. Each field but pytest-kind's is an option, described here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..errors import BadInput
from .options import (
    PROFILES,
    Option,
    annotation,
    label,
    mirror_url,
    namespace_name,
    one_of,
    seconds,
    servers,
)

PAUSE_IMAGE = "registry.k8s.io/pause:3.10"


def _value(metavar: str, help: str, parse: Callable[[str], Any] = str, default: Any = None) -> Any:
    help += f" (default: {default})" if default else ""
    return field(default=default, metadata={"option": (help, metavar, parse, "store")})


def _repeated(metavar: str, help: str, parse: Callable[[str], Any] = str) -> Any:
    return field(default=(), metadata={"option": (help, metavar, parse, "append")})


def _switch(help: str) -> Any:
    return field(default=False, metadata={"option": (help, "", str, "store_true")})


@dataclass(frozen=True)
class Settings:
    kube_context: str | None = _value("NAME", "use this context of the usual kubeconfig")
    kubeconfig: Path | None = _value("FILE", "take the context from this kubeconfig", Path)
    cluster: str | None = _value(
        "KIND", "embedded (the default) or kind", one_of("embedded", "kind")
    )
    kube_version: str | None = _value("VERSION", "embedded release, such as 1.32 (default: 1.34.3)")
    binaries: Path | None = _value("DIR", "take etcd and the Kubernetes programs from here", Path)
    mirror: str | None = _value("URL", "download the official builds from this mirror", mirror_url)
    api_servers: int = _value("N", "start this many API servers", servers, 1)
    timeout: float = _value("SECONDS", "how long status may take to agree", seconds, 15)
    namespace_label: Sequence[tuple[str, str]] = _repeated(
        "KEY=VALUE", "label each new namespace", label
    )
    namespace_annotation: Sequence[tuple[str, str]] = _repeated(
        "KEY=VALUE", "annotate each new namespace", annotation
    )
    namespace: str = _value("NAME", "run every test in this existing namespace", namespace_name, "")
    allow_running_pods: bool = _switch("use that namespace although it has other pods or workloads")
    refresh_budget: float = _value("SECONDS", "how long status may lag an edit", seconds, 5)
    pause_image: str = _value("IMAGE", "the image of pods that have to run", default=PAUSE_IMAGE)
    init_image: str | None = _value("'IMAGE [COMMAND]'", "an image that exits, for init containers")
    model: bool = _switch("run the tests on the model alone, with no cluster and no verdict")
    bug: Sequence[str] = _repeated("BUG", "run only the tests of this bug, by number or id")
    slow: bool = _switch("also run the tests that wait for real timers")
    strict: bool = _switch("fail on known defects and tolerances")
    known_defects: Path | None = _value("FILE", "your waivers, beside the built-in defects", Path)
    keep_failed: bool = _switch("keep the namespaces of failed tests")
    cleanup: bool = _switch("remove what dead runs left on the --kube-context, and run no test")
    reports: Path = _value("DIR", "where results are written", Path, Path("reports"))
    require: Sequence[str] = _repeated("PROFILE", "fail unless it conforms", one_of(*PROFILES))
    baseline: Path | None = _value("FILE", "fail on regressions against this earlier summary", Path)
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


OPTIONS = {f.name: Option(f.name, *f.metadata["option"]) for f in fields(Settings) if f.metadata}
