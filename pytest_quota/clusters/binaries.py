"""Finding the programs of the embedded control plane."""

import os
import re
from pathlib import Path

from ..errors import BadInput, ClusterError
from . import conda

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager")
DEFAULT_VERSION = "1.34.3"
# The patch releases that the project is tested on, so that `1.32` always means the same one.
_PATCHES = {"1.29": 4, "1.30": 3, "1.31": 4, "1.32": 3, "1.33": 4, "1.34": 3}


def control_plane_programs(version: str | None = None, folder: Path | None = None) -> Path:
    if folder:
        missing = [name for name in PROGRAMS if not os.access(folder / name, os.X_OK)]
        if missing:
            raise BadInput(f"--quota-binaries: {folder} has no executable {', '.join(missing)}")
        return folder.resolve()
    version = (version or DEFAULT_VERSION).removeprefix("v")
    if not re.fullmatch(r"[0-9]+\.[0-9]+(\.[0-9]+)?", version):
        raise BadInput(f"--quota-kube-version: {version!r} is not a version such as 1.32 or 1.32.3")
    if version in _PATCHES:
        version = f"{version}.{_PATCHES[version]}"
    try:
        return conda.programs("kubernetes-server", version, "etcd")
    except conda.NotOffered as error:
        if error.versions:
            raise BadInput(f"{error}; it has {', '.join(error.versions)}") from None
        raise ClusterError(
            f"{error}, so there is no embedded control plane here. "
            "Use --quota-cluster kind, or --kube-context NAME."
        ) from None
