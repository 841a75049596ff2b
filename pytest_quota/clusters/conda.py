"""Programs from conda-forge, fetched once into the user's cache."""

import asyncio
import platform
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ..errors import ClusterError

_CHANNEL = "conda-forge"


class NotOffered(ClusterError):
    """conda-forge has no such build for this platform."""

    def __init__(self, spec: str, versions: Sequence[str]) -> None:
        self.versions = versions
        here = f"{platform.system()} {platform.machine()}"
        super().__init__(f"{_CHANNEL} has no {spec} for {here}")


def programs(package: str, version: str, *companions: str) -> Path:
    """The folder with the package's programs. After the first time this needs no network."""
    cache = user_cache_path("pytest-quota")
    prefix = cache / f"{package}-{version}"
    complete = prefix / "complete"
    if not complete.exists():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "lock"):
                if not complete.exists():
                    _install(prefix, package, version, companions)
                    complete.touch()
        except OSError as error:
            raise ClusterError(f"cannot fetch {package} into {cache}: {error}") from None
    return prefix / "bin"


def _install(prefix: Path, package: str, version: str, companions: Sequence[str]) -> None:
    import rattler  # 86 MB of native code that a filled cache never needs

    downloads = prefix.parent / "downloads"
    gateway = rattler.Gateway(cache_dir=prefix.parent / "repodata")

    async def fetch() -> None:
        found = await gateway.query([_CHANNEL], [rattler.Subdir.current()], [package], False)
        offered = [str(v) for v in sorted({record.version for each in found for record in each})]
        if not any(re.match(rf"{re.escape(version)}(\.|$)", each) for each in offered):
            raise NotOffered(f"{package} {version}", offered)
        print(f"pytest-quota: fetching {package} {version} into {prefix}", file=sys.stderr)
        records = await rattler.solve(
            [_CHANNEL],
            [f"{package} {version}.*", *companions],
            gateway=gateway,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=True)

    shutil.rmtree(prefix, ignore_errors=True)  # whatever an interrupted fetch left
    try:
        asyncio.run(fetch())
    except NotOffered:
        raise
    except Exception as error:  # rattler's errors share no base class
        raise ClusterError(f"cannot fetch {package} {version} from {_CHANNEL}: {error}") from None
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
