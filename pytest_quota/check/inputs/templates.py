"""OpenShift Templates, processed as `oc process` does."""

import re
import string
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path
from random import Random
from typing import Any

from dotenv.parser import parse_stream

from ...documents import Document, read_text
from ...documents.json_stream import json_documents
from ...documents.manifests import bad_input, check_shape
from ...documents.shapes import FLAG, TEXT
from ...documents.spelling import OPENSHIFT_VERSIONS
from ...documents.values import MOST_BYTES, Unreadable
from ...errors import BadInput
from ...model.manifest import merged
from ...text import printable
from ..options import Options

_PARAMETER = {"name!": TEXT, "value": TEXT, "generate": TEXT, "from": TEXT, "required": FLAG}
_SHAPE = {"objects": [{}], "labels": {"*": TEXT}, "parameters": [_PARAMETER]}
_AS_TEXT = re.compile(r"\$\{(\w+)\}", re.ASCII)
_AS_JSON = re.compile(r"\$\{\{(\w+)\}\}", re.ASCII)
_GENERATED = re.compile(r"\[([a-zA-Z0-9\\-]+)\]\{([0-9]{1,3})\}")
_ALPHANUMERIC = string.ascii_letters + string.digits
_CLASSES = {
    r"\w": _ALPHANUMERIC + "_",
    r"\d": string.digits,
    r"\a": _ALPHANUMERIC,
    r"\A": string.punctuation,
}


class Parameters:
    """The values that the user gave, which serve every Template that declares them."""

    def __init__(self, options: Options) -> None:
        from_files = (pair for file in options.param_files for pair in _assignments(Path(file)))
        self._given = {**dict(from_files), **(options.params or {})}
        self._declared: set[str] = set()

    def of(self, template: Document) -> dict[str, str]:
        declared = template.content.get("parameters") or ()
        values = {each["name"]: self._value(each) for each in declared}
        self._declared |= values.keys()
        if missing := [p["name"] for p in declared if p.get("required") and not values[p["name"]]]:
            wanted = " ".join(f"-p {name}=VALUE" for name in missing)
            raise bad_input(template.where, f"this Template requires parameters: add {wanted}")
        return values

    def check_all_are_declared(self) -> None:
        if unknown := sorted(self._given.keys() - self._declared):
            raise BadInput(printable(f"no Template has the parameter {', '.join(unknown)}"))

    def _value(self, parameter: Mapping[str, str]) -> str:
        name = parameter["name"]
        if name in self._given:
            return str(self._given[name])
        if parameter.get("value") or parameter.get("generate") != "expression":
            return parameter.get("value") or ""
        # Seeded, so that a generated name is the same in every run.
        draw, expression = Random(name).choices, parameter.get("from") or ""
        return _GENERATED.sub(lambda m: "".join(draw(_alphabet(m[1]), k=int(m[2]))), expression)


def is_template(content: Any) -> bool:
    typed = {"apiVersion": OPENSHIFT_VERSIONS["Template"], "kind": "Template"}
    return isinstance(content, dict) and typed.items() <= content.items()


def processed(template: Document, parameters: Parameters) -> Iterator[Document]:
    check_shape(template, _SHAPE)
    substitution = _Substitution(template, parameters.of(template))
    labels = substitution.within(template.content.get("labels") or {})
    for document in template.inner("objects"):
        written = document.content
        metadata = written.get("metadata")
        # Only a namespace that a parameter supplies is kept.
        if isinstance(metadata, dict) and not _AS_TEXT.search(str(metadata.get("namespace"))):
            written = merged(written, {"metadata": {"namespace": None}})
        made = substitution.within(written)
        if made.get("apiVersion") == "v1":
            made["apiVersion"] = OPENSHIFT_VERSIONS.get(str(made.get("kind")), "v1")
        if labels:
            made = merged(made, {"metadata": {"labels": labels}})
        yield document._replace(content=made)


class _Substitution:
    def __init__(self, template: Document, values: Mapping[str, str]) -> None:
        self._where, self._values, self._size = template.where, values, 0

    def within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._text(key): self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        if not isinstance(value, str):
            return value
        whole = _AS_JSON.fullmatch(value)
        if not whole or whole[1] not in self._values:
            return self._text(value)
        text = self._value(whole)
        with suppress(Unreadable, ValueError):  # what is not one JSON value stays text
            ((_, parsed, _),) = json_documents(text)
            return parsed
        return text

    def _text(self, text: str) -> str:
        return _AS_TEXT.sub(self._value, text)

    def _value(self, reference: re.Match[str]) -> str:
        value = self._values.get(reference[1], reference[0])
        self._size += len(value)
        if self._size > MOST_BYTES:
            raise bad_input(self._where, f"its parameters expand to over {MOST_BYTES >> 20} MiB")
        return value


def _alphabet(ranges: str) -> str:
    return "".join(
        _CLASSES.get(each) or "".join(map(chr, range(ord(each[0]), ord(each[-1]) + 1))) or each[0]
        for each in re.findall(r"\\[wdaA]|\w-\w|.", ranges)
    )


def _assignments(file: Path) -> Iterator[tuple[str, str]]:
    for binding in parse_stream(StringIO(read_text(file))):
        if binding.error or (binding.key and binding.value is None):
            raise bad_input(f"{file}, line {binding.original.line}", "this is not NAME=VALUE")
        if binding.key:
            yield binding.key, binding.value or ""
