"""Each `NAME.quota.yaml` file is one test."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from ..config.options import CASE_SUFFIX
from ..errors import BadInput
from ..explorer.case_file import read_case
from ..explorer.runner import run_case
from ..harness.session.context import TestContext


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            case = read_case(self.path)
        except BadInput as error:
            raise self.CollectError(str(error)) from None

        def play(_quota_test: TestContext) -> None:
            __tracebackhide__ = True
            run_case(_quota_test, case)

        name = self.path.name.removesuffix(CASE_SUFFIX)
        item = CaseItem.from_parent(self, name=name, callobj=play)
        if case.profile:
            item.add_marker(pytest.mark.quota_profile(case.profile))
        if case.all_needs:
            item.add_marker(pytest.mark.quota_needs(*case.all_needs))
        if case.bug:
            item.add_marker(pytest.mark.bug(case.bug))
        yield item


class CaseItem(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> object:  # type: ignore[override]
        """A difference explains itself, and the user wrote no Python to trace it to."""
        explained = excinfo.errisinstance((AssertionError, BadInput))
        return str(excinfo.value) if explained else super().repr_failure(excinfo)
