"""Programs from conda-forge."""

import asyncio
import json
import platform
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from ..errors import ClusterError
from . import cache

_CHANNEL = "conda-forge"


class NotOffered(ClusterError):
    """conda-forge has no such build for this platform."""


class Package(NamedTuple):
    package: str
    version: str
    companions: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    """Those that are used, where that is not all of them."""

    @property
    def name(self) -> str:
        return f"{self.package}-{self.version}"

    def checksums(self, folder: Path) -> dict[str, str]:
        recorded = {
            file["_path"].removeprefix("bin/"): file.get("sha256_in_prefix") or file["sha256"]
            for package in (self.package, *self.companions)
            for record in folder.glob(f"conda-meta/{package}-[0-9]*.json")
            for file in json.loads(record.read_bytes())["paths_data"]["paths"]
            if file["_path"].startswith("bin/") and file["path_type"] == "hardlink"
        }
        return {name: recorded[name] for name in self.programs or recorded}

    def install(self, folder: Path) -> None:
        downloads = cache.root() / "downloads"
        try:
            asyncio.run(self._install(folder, downloads))
        except NotOffered:
            raise
        except Exception as error:  # rattler's errors share no base class
            raise ClusterError(f"cannot fetch {self.name} from {_CHANNEL}: {error}") from None
        finally:
            shutil.rmtree(downloads, ignore_errors=True)

    async def _install(self, folder: Path, downloads: Path) -> None:
        import rattler  # 86 MB of native code that a filled cache never needs

        gateway = rattler.Gateway(cache_dir=cache.root() / "repodata")
        found = await gateway.query([_CHANNEL], [rattler.Subdir.current()], [self.package], False)
        offered = [str(v) for v in sorted({record.version for each in found for record in each})]
        if not any(re.match(rf"{re.escape(self.version)}(\.|$)", each) for each in offered):
            wanted = f"{self.package} {self.version} for {platform.system()} {platform.machine()}"
            others = f"; it has {', '.join(offered)}" if offered else ""
            raise NotOffered(f"{_CHANNEL} has no {wanted}{others}")
        records = await rattler.solve(
            [_CHANNEL],
            [f"{self.package} {self.version}.*", *self.companions],
            gateway=gateway,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder, cache_dir=downloads, show_progress=True)


def programs(package: str, version: str) -> Path:
    return cache.fetched(Package(package, version))
