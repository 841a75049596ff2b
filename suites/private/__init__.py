"""Tests on a control plane of their own, where they can step between Kubernetes' own requests."""

import pytest

PRIVATE = [pytest.mark.quota_needs("private-control-plane"), pytest.mark.disruptive]
