"""Finding the programs of the embedded control plane."""

import os
import platform
import re
from pathlib import Path

from ..errors import BadInput, ClusterError
from . import cache, conda, official
from .configuration import API_SERVER, CONTROLLERS, ETCD

PROGRAMS = (ETCD, API_SERVER, CONTROLLERS)
DEFAULT_VERSION = "1.34.3"
# The patch releases that the project is tested on, so that `1.32` always means the same one.
_PATCHES = {"1.29": 4, "1.30": 3, "1.31": 4, "1.32": 3, "1.33": 4, "1.34": 3, "1.35": 6, "1.36": 2}
_LAST_ON_CONDA = (1, 34, 3)
_VERSION = re.compile(r"[0-9]+\.[0-9]+(\.[0-9]+(-(alpha|beta|rc)\.[0-9]+)?)?")
_OTHER_WAYS = "Use --quota-cluster kind, or --kube-context NAME."


def control_plane_programs(
    version: str | None = None, folder: Path | None = None, mirror: str | None = None
) -> Path:
    """From the folder or the cache; else from the mirror, conda-forge or the publishers."""
    if folder:
        missing = [name for name in PROGRAMS if not os.access(folder / name, os.X_OK)]
        if missing:
            raise BadInput(f"--quota-binaries: {folder} has no executable {', '.join(missing)}")
        return folder.resolve()
    version, architecture, site = _release(version), _architecture(), official.Site.of(mirror)
    package = conda.Package("kubernetes-server", version, ("etcd",), PROGRAMS)
    candidates: list[cache.Entry] = [package, *_cached_builds(version, architecture, site)]
    if found := next(filter(None, map(cache.cached, candidates)), None):
        return found
    not_on_conda = ""
    if not mirror and architecture == "amd64" and _numbers(version) <= _LAST_ON_CONDA:
        try:
            return cache.fetched(package)
        except conda.NotOffered as error:
            not_on_conda = f"\n{error}."
    try:
        if len(_numbers(version)) == 2:
            version = official.newest_patch(version, site)
        return cache.fetched(official.Builds(version, architecture, site))
    except (BadInput, ClusterError) as error:
        advice = "" if mirror else "\nWhere that host is out of reach, see --quota-mirror."
        raise type(error)(f"{error}{advice}{not_on_conda}") from None


def _release(chosen: str | None) -> str:
    version = (chosen or DEFAULT_VERSION).removeprefix("v")
    if not _VERSION.fullmatch(version):
        raise BadInput(f"--quota-kube-version: {version!r} is not a version such as 1.32 or 1.32.3")
    return f"{version}.{_PATCHES[version]}" if version in _PATCHES else version


def _architecture() -> str:
    system, machine = platform.system(), platform.machine()
    if system != "Linux" or machine not in official.ARCHITECTURES:
        raise ClusterError(
            f"Kubernetes' servers are not published for {system} {machine}, so there is no "
            f"embedded control plane here. {_OTHER_WAYS}"
        )
    return official.ARCHITECTURES[machine]


def _cached_builds(version: str, architecture: str, site: official.Site) -> list[official.Builds]:
    """Newest first. A minor release stays at the patch that was fetched, and so works offline."""
    if len(_numbers(version)) > 2:
        return [official.Builds(version, architecture, site)]
    pattern = official.Builds(f"{version}.*", architecture, site).name
    names = (folder.name for folder in cache.root().glob(pattern))
    patches = [found[0] for name in names if (found := _VERSION.search(name)) and not found[2]]
    newest_first = sorted(patches, key=_numbers, reverse=True)
    return [official.Builds(patch, architecture, site) for patch in newest_first]


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)))
