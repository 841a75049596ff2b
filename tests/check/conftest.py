import json

import pytest

from pytest_quota.check import check_manifests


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
