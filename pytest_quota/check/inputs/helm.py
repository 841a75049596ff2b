"""A chart, rendered by Helm, with each object traced to the template that made it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...documents import Document, Position, documents_of
from ...documents.manifests import bad_input, released_rules
from ...errors import BadInput
from ...model.context import Context
from ...model.kinds import SECRET
from ...model.manifest import Manifest, items, name_of
from ...sources.source import Source, Unavailable
from ..options import Options
from . import chart_probes
from .programs import output_of

CHART_FILE = "Chart.yaml"
SECRET_PREFIX = "sh.helm.release.v1."


def chart_file(path: Path) -> Path | None:
    """What makes this path a chart: its Chart.yaml, or the package itself."""
    found = path / CHART_FILE if path.is_dir() else path
    is_chart = found.is_file() and (found.name == CHART_FILE or found.suffix == ".tgz")
    return found if is_chart else None


def revisions(release: str, secrets: Iterable[Manifest]) -> list[int]:
    """Those that these Secrets store, oldest first."""
    prefix = f"{SECRET_PREFIX}{release}.v"
    found = (name.removeprefix(prefix) for name in map(name_of, secrets) if name.startswith(prefix))
    return sorted(int(each) for each in found if each.isdecimal() and len(each) < 10)


def is_installed(release: str, namespace: str, source: Source | None) -> bool:
    with suppress(Unavailable):
        return bool(source and revisions(release, source.objects(SECRET, namespace)))
    return False


class Chart:
    def __init__(self, path: Path, options: Options, namespace: str, source: Source | None) -> None:
        self._path = path.parent if path.name == CHART_FILE else path
        self._options, self._namespace = options, namespace
        self._context = source.context if source else Context(released_rules(options.kube_version))
        self._version = options.kube_version or str(self._context.rules.release)
        self.where = Position(str(chart_file(path)), str(chart_file(path)))
        command = ["helm", "show", "chart", str(self._path.absolute())]
        about = output_of(command, self._path, ["helm", "template", str(self._path)])
        self.release = options.release or str(about[0].content["name"])
        self._is_installed = is_installed(self.release, namespace, source)
        self.upgrade = options.upgrade or self._is_installed
        # Other tools only run `helm template`, which knows no cluster and no earlier values.
        self._by_helm = options.deploy_with in (None, "helm") and not options.in_order
        self._asks_server, self._failure = self._by_helm and options.kube_context is not None, ""
        try:
            self.documents = self._rendered(self._path)
        except BadInput as error:
            if not self._asks_server:
                raise
            self._asks_server, self._failure = False, str(error).split("\n", 1)[-1].strip()
            self.documents = self._rendered(self._path)
        if not self.documents:
            advice = f"to read its files as they are, add --exclude {CHART_FILE}"
            raise bad_input(str(self._path), f"this Helm chart renders no object; {advice}")
        self._files = chart_probes.files_of(self._path)
        self.next_revision = self._probed(*chart_probes.NEXT_REVISION)

    def other_renderings(self) -> Iterator[tuple[str, str, list[Document]]]:
        """What only a cluster could tell Helm, what settles that, and what it may then render."""
        how, options = "give --kube-context", self._options
        if not self.next_revision:
            yield "the chart's next revision cannot be rendered", "accept this in a waiver", []
        if self._asks_server:
            return
        # A dry run cannot check the kinds whose definitions the install itself would bring.
        if self._failure and "ensure CRDs are installed" not in self._failure:
            yield f"Helm's dry run failed: {self._failure}", "make it succeed", []
        if self._by_helm and self._is_installed and not (options.values or options.set_values):
            why = "an upgrade without values reuses those of the installed release"
            yield why, "give the output of `helm get values` with --values", []
        if self._by_helm and (found := self._probed(*chart_probes.LOOKUPS)) is not self.documents:
            yield "the chart's `lookup` may find something", how, found
        any_api = options.kube_context is None
        if flags := chart_probes.capabilities(self._files, self._version, any_api):
            found = []
            with suppress(BadInput):
                found = self._rendered(self._path, flags)
            yield "the chart asks for APIs or a patch release that the cluster may have", how, found

    def _probed(self, *edits: chart_probes.Edit) -> list[Document]:
        """As it is with the first edit that leaves it able to render, if there is one."""
        for edit in edits:
            with suppress(BadInput), chart_probes.edited(self._files, edit) as copy:
                return self._rendered(copy) if copy else self.documents
        return []

    def _rendered(self, chart: Path, more: Sequence[str] = ()) -> list[Document]:
        options, flags = self._options, [f"--namespace={self._namespace}"]
        flags += [f"--values={each}" for each in options.values]
        if self._asks_server:
            verb, unshown = ["upgrade", "--install", "--dry-run=server"], ["--output=json"]
            flags += [f"--kube-context={options.kube_context}"]
            flags += [f"--kubeconfig={options.kubeconfig}"] if options.kubeconfig else []
        else:  # an upgrade leaves crds/ alone
            verb = ["template", "--is-upgrade" if self.upgrade else "--include-crds"]
            apis = (f"{k.api_version},{k.api_version}/{k.name}" for k in self._context.kinds)
            unshown = [f"--kube-version={self._version}", *(f"--api-versions={a}" for a in apis)]
        unshown += [*more, *(f"--set={each}" for each in options.set_values)]  # maybe passwords
        command = ["helm", *verb, *flags, *unshown, "--", self.release, str(chart.absolute())]
        flags += ["--set=..."] * len(options.set_values)
        by_hand = ["helm", *verb, self.release, str(self._path), *flags]
        found = output_of(command, self._path, by_hand)
        if self._asks_server:
            hooks = items(release := found[-1].content, "hooks")
            texts = "".join(f"\n---\n# Source: {h['path']}\n{h['manifest']}" for h in hooks)
            found = documents_of(release.get("manifest", "") + texts, "Helm's dry run", "")
        return list(traced(found, self._file_of, self.where.file))

    def _file_of(self, template: str) -> Path:
        """Helm starts the path with the chart's name, which need not be its folder's."""
        return self._path / template.partition("/")[2]


def traced(
    documents: Iterable[Document], file_of: Callable[[str], Path] = Path, otherwise: str = ""
) -> Iterator[Document]:
    """Output that was never saved points at its templates, where those can be found."""
    seen = Counter[tuple[str, str]]()
    text_of = cache(lambda file: file.read_text(errors="replace") if file.is_file() else None)
    for document in documents:
        if document.where.file or not (document.template or otherwise):
            yield document
            continue
        file, content = file_of(document.template), document.content
        if (text := text_of(file)) is None:
            where = Position(f"{document.template}, in {document.where}", otherwise)
        else:
            kind = str(content.get("kind")) if isinstance(content, dict) else ""
            line = _line_of(text, kind, seen[document.template, kind])
            seen[document.template, kind] += 1
            where = Position(f"{file} (line {line})", str(file), line)
        yield document._replace(where=where, inner_lines=())


def _line_of(template: str, kind: str, earlier: int) -> int:
    """Of the line that names the kind. A loop makes many objects from the last such line."""
    pattern = re.compile(rf"kind: *[\"']?{re.escape(kind)}\b")
    found = [n for n, line in enumerate(template.split("\n"), 1) if pattern.match(line)] or [1]
    return found[min(earlier, len(found) - 1)]
