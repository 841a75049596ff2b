"""`--quota-model`: tests get a `QuotaModel` in place of a cluster, and the run has no verdict."""

from collections.abc import Callable, Generator

import pytest

from ..clusters.binaries import DEFAULT_VERSION
from ..documents.manifests import released_rules
from ..errors import BadInput, NeedsCluster
from ..fixtures.model import QuotaModel
from .configuration import settings_of
from .markers import needs_of

_BEYOND_THE_RELEASE = ("impersonation", "new-namespaces", "new-classes")


class ModelAlone:
    def __init__(self, config: pytest.Config) -> None:
        try:
            self._version = settings_of(config).kube_version or DEFAULT_VERSION
            self._rules = released_rules(self._version)
        except BadInput as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.fixture
    def _quota_test(self) -> None:
        pytest.skip("needs a cluster: the model gives only quota_namespace")

    @pytest.fixture
    def make_quota_namespace(self, request: pytest.FixtureRequest) -> Callable[[], QuotaModel]:
        has = {*_BEYOND_THE_RELEASE, *(feature.id for feature in self._rules.features)}
        if lacks := [need for need in needs_of(request.node) if need not in has]:
            pytest.skip(f"the model of {self._rules.release} lacks {lacks[0]}")
        request.node.user_properties.append(("stand-in", "model"))
        return lambda: QuotaModel(kube_version=self._version)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            yield
        except NeedsCluster as why:
            pytest.skip(f"needs a cluster: {why}")

    pytest_runtest_setup = pytest_runtest_call

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section(f"quota: the model of Kubernetes {self._rules.release} alone")
        terminalreporter.write_line(
            "No cluster was tested, so this run has no verdict and no report, and says nothing "
            "about conformance.",
            yellow=True,
        )
