import io
import json

import pytest

from pytest_quota.documents import read_documents, read_stream
from pytest_quota.documents.values import MOST_BYTES
from pytest_quota.errors import BadInput


def read(content):
    data = content.encode() if isinstance(content, str) else content
    return [document.content for document in read_stream(io.BytesIO(data), "f")]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("y, N, off, Yes, oFF, ~, Null", [True, False, False, True, "oFF", None, None]),
        ("010, 08, 0o17, 0x1F, 0b11, 1_000, +1, -0", [8, 8, 15, 31, 3, 1000, 1, 0]),
        ("1e3, 1E3, 1.0, 1., .5, 129e6, 1e21", [1000, 1000, 1, 1, 0.5, 129000000, 1e21]),
        ("1:30, 2001-01-01, 1e999, =, 1e, _1", ["1:30", "2001-01-01", "1e999", "=", "1e", "_1"]),
        ("'010', !!str 1, !!int '3', !!binary aGk=, !own 1", ["010", "1", 3, "hi", "1"]),
        ("{1: a, yes: b, 0x10: c}", [{"1": "a", "true": "b", "16": "c"}]),
    ],
)
def test_scalars_mean_what_they_mean_to_kubectl(written, meant):
    assert json.dumps(read(f"[{written}]")) == json.dumps([meant])


def test_whatever_comes_last_wins_be_it_a_repeated_key_or_a_merge():
    (found,) = read("a: &a {p: 1, q: 2}\nb: {p: 0, <<: *a}\nc: {<<: [*a, {p: 5}], q: 8, q: 9}")
    assert (found["b"], found["c"]) == ({"p": 1, "q": 2}, {"p": 1, "q": 9})


def test_empty_documents_are_left_out():
    assert read("---\n# nothing\n---\na: 1\n...\n---\n\n--- # next\nb: 2\n---") == [
        {"a": 1},
        {"b": 2},
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["a: \u00e9\r\n---\r\nb: 2\r\n", '{"a":\t"\u00e9"}\r\n{"b": 2.0}'])
def test_files_as_editors_save_them(text, encoding):
    assert read(text.encode(encoding)) == [{"a": "\u00e9"}, {"b": 2}]


@pytest.mark.parametrize(
    "content", [b"# caf\xe9\na: 1\n---\nb: 2", "a: 1\n---\n\ufeffb: 2", '{"a": 1}\n---\n{b: 2}']
)
def test_files_as_tools_join_them(content):
    assert read(content) == [{"a": 1}, {"b": 2}]


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
STACKED = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: [hunter2\n", "line 3: did not find expected ',' or ']'"),
        ("a: 1\n\tb: hunter2", "line 2: found a tab character"),
        ('{"a": 1,\n"b": "hunter2" "c"}', "line 2: Expecting ',' delimiter"),
        ("a: 1\nb: \x00hunter2", "line 2: control characters are not allowed"),
        ("a:\n  b: {{ .Values.b }}", "line 2: a key must be text (is this a template?)"),
        ("a: &a 1\n---\nb: *a", "line 3: an alias names no anchor"),
        ("a: &a [*a]", "line 1: an alias names no anchor"),
        ("a: {<<: 1}", "line 1: only mappings can be merged"),
        ("a: .inf", "line 1: infinity and NaN"),
        (LAUGHS, "line 7: aliases expand to more than 1,000,000 values"),
        (STACKED, "line 1: nested more than 100 levels"),
        ("[" * 101 + "]" * 101, "line 1: nested more than 100 levels"),
        ('{"a":' * 101 + "1" + "}" * 101, "line 1: nested more than 100 levels"),
        ('{"a":' * 100_000, "line 1: nested more than 100 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_names_its_line_and_quotes_nothing(content, message):
    with pytest.raises(BadInput) as raised:
        read(content)
    assert str(raised.value).startswith(f"f, {message}")
    assert "hunter2" not in str(raised.value)


def test_a_file_that_is_missing_or_too_large(tmp_path):
    path = tmp_path / "large.yaml"
    with pytest.raises(BadInput, match=r"large\.yaml: No such file"):
        read_documents(path)
    with path.open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(BadInput, match="larger than 256 MiB"):
        read_documents(path)
