"""The builds that Kubernetes and etcd publish themselves, checked against their checksums."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import requests
from rich.console import Console
from rich.progress import DownloadColumn, Progress
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from ..errors import BadInput, ClusterError
from . import cache
from .configuration import API_SERVER, CONTROLLERS, ETCD

ETCD_VERSION = "3.6.8"
"""What kubeadm installs with Kubernetes 1.34 to 1.36."""
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "s390x": "s390x"}
"""Go's names for the machines that both projects build for, on Linux."""
_RECORD = "SHA256SUMS"
_LONGEST_TEXT = 1 << 16


class Site(NamedTuple):
    kubernetes: str
    etcd: str

    @staticmethod
    def of(mirror: str | None) -> "Site":
        return Site(f"{mirror}/release", f"{mirror}/etcd") if mirror else PUBLISHERS


PUBLISHERS = Site("https://dl.k8s.io/release", "https://github.com/etcd-io/etcd/releases/download")


class Builds(NamedTuple):
    version: str
    architecture: str
    site: Site

    @property
    def name(self) -> str:
        return f"official-{self.version}-{self.architecture}"

    def checksums(self, folder: Path) -> dict[str, str]:
        recorded = _by_file((folder / _RECORD).read_text())
        return {name: recorded[name] for name in (ETCD, API_SERVER, CONTROLLERS)}

    def install(self, folder: Path) -> None:
        programs = folder / "bin"
        programs.mkdir()
        columns = (*Progress.get_default_columns(), DownloadColumn())
        with Progress(*columns, console=Console(stderr=True)) as progress:
            for name in (API_SERVER, CONTROLLERS):
                url = f"{self.site.kubernetes}/v{self.version}/bin/linux/{self.architecture}/{name}"
                published = _text(f"{url}.sha256").strip().partition(" ")[0]
                _download(url, published, programs / name, progress)
            self._install_etcd(programs / ETCD, progress)
        for program in programs.iterdir():
            program.chmod(0o755)
        record = [f"{cache.sha256(program)}  {program.name}\n" for program in programs.iterdir()]
        (folder / _RECORD).write_text("".join(record))

    def _install_etcd(self, program: Path, progress: Progress) -> None:
        release = f"{self.site.etcd}/v{ETCD_VERSION}"
        stem = f"etcd-v{ETCD_VERSION}-linux-{self.architecture}"
        archive = program.with_name(f"{stem}.tar.gz")
        published = _by_file(_text(f"{release}/SHA256SUMS")).get(archive.name, "")
        _download(f"{release}/{archive.name}", published, archive, progress)
        try:
            with tarfile.open(archive) as files:
                if not (member := files.extractfile(f"{stem}/etcd")):
                    raise KeyError("it is no file")
                program.write_bytes(member.read())
        except (tarfile.TarError, KeyError, EOFError) as error:
            raise ClusterError(f"{release}/{archive.name} has no {stem}/etcd: {error}") from None
        archive.unlink()


def newest_patch(minor: str, site: Site) -> str:
    url = f"{site.kubernetes}/stable-{minor}.txt"
    if not (found := re.fullmatch(rf"v({re.escape(minor)}\.[0-9]+)", _text(url).strip())):
        raise ClusterError(f"{url} does not name a release of {minor}")
    return found[1]


class _Transient(ClusterError):
    pass


_retried = retry(
    retry=retry_if_exception_type(_Transient),
    wait=wait_exponential(0.2),
    stop=stop_after_attempt(3),
    reraise=True,
)


@_retried
def _text(url: str) -> str:
    with _get(url) as response:
        content = b""
        for chunk in response.iter_content(_LONGEST_TEXT):
            if len(content := content + chunk) > _LONGEST_TEXT:
                raise ClusterError(f"{url} is too long to be what was asked for")
        return content.decode(errors="replace")


@_retried
def _download(url: str, published: str, path: Path, progress: Progress) -> None:
    if not re.fullmatch("[0-9a-f]{64}", published):
        raise ClusterError(f"no checksum is published for {url}")
    with _get(url) as response, path.open("wb") as file:
        task = progress.add_task(path.name, total=response.raw.length_remaining)
        for chunk in response.iter_content(1 << 20):
            progress.advance(task, file.write(chunk))
    if (actual := cache.sha256(path)) != published:
        raise ClusterError(f"{url} has the SHA-256 {actual}, but {published} is published for it")


@contextmanager
def _get(url: str) -> Iterator[requests.Response]:
    try:
        with requests.get(url, stream=True, timeout=(10, 60)) as response:
            if response.status_code == 404:
                raise BadInput(f"there is no {url}. Is that release published there?")
            if not response.ok:
                problem = _Transient if response.status_code >= 500 else ClusterError
                raise problem(f"{url} answered {response.status_code} {response.reason}")
            yield response
    except requests.RequestException as error:
        raise _Transient(f"cannot download {url}: {_first_cause(error)}") from None


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__context__) if error.__context__ else error


def _by_file(checksums: str) -> dict[str, str]:
    """From the output of `sha256sum`."""
    return {name: value for value, name in re.findall(r"^(\w+) [ *](\S+)", checksums, re.MULTILINE)}
