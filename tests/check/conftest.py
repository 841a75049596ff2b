import json

import pytest

from pytest_quota.check import check_manifests
from pytest_quota.model.kinds import BUILT_IN
from pytest_quota.model.manifest import merged

from ..model.builders import thing
from .real import chart_of, path_with_helm


@pytest.fixture
def saved(tmp_path):
    def save(*manifests):
        path = tmp_path / "app.yaml"
        path.write_text("\n---\n".join(map(json.dumps, manifests)))
        return path

    return save


@pytest.fixture
def check(saved):
    return lambda *manifests, **options: check_manifests(saved(*manifests), **options)


@pytest.fixture
def upgrade(check, tmp_path):
    """Check manifests against a dump that holds the first argument, and nothing of other kinds."""

    def against(held, *manifests, **options):
        here = [merged(each, {"metadata": {"namespace": "default"}}) for each in held]
        folder = tmp_path / "dump" / "namespaces" / "default" / "all"
        folder.mkdir(parents=True, exist_ok=True)
        lists = [thing(f"{k.name}List", api_version=k.api_version, items=[]) for k in BUILT_IN]
        (folder / "all.yaml").write_text("\n---\n".join(map(json.dumps, [*lists, *here])))
        return check(*manifests, dumps=[tmp_path / "dump"], **options)

    return against


@pytest.fixture
def chart(tmp_path, monkeypatch):
    """Writes a chart of manifests and texts, and puts Helm on the path."""
    monkeypatch.setenv("PATH", path_with_helm())
    return lambda *templates: chart_of(tmp_path / "chart", templates)
