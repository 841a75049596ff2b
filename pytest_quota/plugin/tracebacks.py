"""What a failure may show: the test's frames, and never a token or a Secret's value.

A value cannot be searched for, since pytest escapes, wraps, shortens and diffs it. So the failure
of a test that has had one is built anew, from the few parts that cannot hold it.
"""

from collections.abc import Iterable, Iterator
from textwrap import indent
from traceback import clear_frames, walk_tb
from types import TracebackType

import pytest
from urllib3.exceptions import HTTPError

from ..errors import ClusterError, Refused
from ..model.errors import NotModelled

_SELF_EXPLAINING = (AssertionError, Refused, ClusterError, NotModelled)
_OUTCOMES = (pytest.fail.Exception, pytest.skip.Exception)
_SHORTEST = 4
"""A shorter value would match any word."""
_WITHHELD = "[withheld, since this test has handled a Secret's values]"
_WHY = (
    "This test has handled a Secret's values. pytest's introspection of the assertion, locals,\n"
    "arguments, captured output and the text of exceptions other than pytest-quota's could show\n"
    "them, and are withheld."
)


def trimmed(error: BaseException, *, has_secret: bool) -> pytest.ExceptionInfo[BaseException]:
    """Our own frames tell a user nothing, and pytest prints each frame's arguments."""
    has_token = any(isinstance(each, HTTPError) for each in _chain(error))  # in urllib3's frames
    if has_secret:
        error = _without_foreign_text(error)
    for each in _chain(error):
        if has_secret or has_token:
            clear_frames(each.__traceback__)
        if isinstance(each, _SELF_EXPLAINING):
            _end_at_our_first_frame(each.__traceback__)
    return pytest.ExceptionInfo.from_exception(error)


def source_lines(error: BaseException, secret_texts: Iterable[str]) -> str:
    """The whole report on an error that `trimmed` has given. Its first line is the summary's."""
    paragraphs: list[str] = []
    # Source is shown as it was written, so a literal can be found in it, line by line.
    pieces = {line.strip() for text in secret_texts for line in text.splitlines()}
    literals = sorted((each for each in pieces if len(each) >= _SHORTEST), key=len, reverse=True)
    for each in _chain(error):
        lead = "It followed " if paragraphs else ""
        paragraphs.append(f"{lead}{type(each).__name__}: {each}")
        entries = pytest.ExceptionInfo.from_exception(each).traceback if each.__traceback__ else ()
        for entry in entries:
            module = entry.frame.f_globals.get("__name__", "")
            if not (_is_ours(module) or module.startswith(("_pytest.", "pluggy.", "contextlib"))):
                statement = str(entry.statement) if entry.frame.code.fullsource else ""
                for literal in literals:
                    statement = statement.replace(literal, "[withheld]")
                place = f"{entry.path}:{entry.lineno + 1}: in {entry.name}"
                paragraphs.append(f"{place}\n{indent(statement, '    ')}")
    return "\n\n".join([*paragraphs, _WHY])


def _without_foreign_text(error: BaseException) -> BaseException:
    chain = [each if _is_our_message(each) else _blank(each) for each in _chain(error)]
    for each, earlier in zip(chain, [*chain[1:], None], strict=True):
        each.__cause__, each.__context__ = None, earlier
        vars(each).pop("__notes__", None)
    return chain[0]


def _is_our_message(error: BaseException) -> bool:
    """A built-in error from our code, such as a KeyError, may quote anything."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    raiser = next((each for each in reversed(modules) if not each.startswith("_pytest.")), "")
    return isinstance(error, (*_SELF_EXPLAINING, *_OUTCOMES)) and _is_ours(raiser)


def _blank(error: BaseException) -> BaseException:
    """An empty error that passes for this one, as with `xfail(raises=...)`."""
    kind = type(error)
    members = {
        "__init__": lambda _: None,
        **dict.fromkeys(("__str__", "__repr__"), lambda _: _WITHHELD),
    }
    blank: BaseException
    if kind in (*_OUTCOMES, pytest.xfail.Exception):
        blank = kind(_WITHHELD)
    elif kind.__module__.startswith("pytest_quota."):  # the reports read the fields of these
        blank = type(kind.__name__, (_plain(error),), members)()
    else:
        try:
            blank = type(kind.__name__, (kind,), members)()
        except TypeError:  # it is final, or cannot be empty
            blank = type(kind.__name__, (_plain(error),), members)()
    return blank.with_traceback(error.__traceback__)


def _plain(error: BaseException) -> type[Exception]:
    return AssertionError if isinstance(error, AssertionError | Refused) else Exception


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _is_ours(module: str) -> bool:
    return module.startswith("pytest_quota.") and not module.startswith("pytest_quota._shipped")


def _end_at_our_first_frame(entry: TracebackType | None) -> None:
    while entry and (following := entry.tb_next):
        module = following.tb_frame.f_globals.get("__name__", "")
        if _is_ours(module) and not module.startswith("pytest_quota.plugin"):
            entry.tb_next = None
        entry = entry.tb_next
