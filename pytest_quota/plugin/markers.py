"""The markers, and how they are read."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from ..config.options import PROFILES

if TYPE_CHECKING:
    from ..reporting.bugs import Bug

MARKERS = (
    "bug(report, title): the bug that a test is for, as a URL, a Red Hat Bugzilla number or a name",
    f"quota_profile(name): the profile that a conformance test counts for: {', '.join(PROFILES)}",
    "quota_needs(*capabilities): skip on a cluster that lacks one of these",
    "slow: waits for a real timer; a conformance test so marked runs only with --quota-slow",
    "disruptive: would disturb other tests, so it gets an embedded control plane of its own",
    *(f"{profile}: set on the tests of that quota profile" for profile in PROFILES),
)


def profile_of(item: pytest.Item) -> str | None:
    marker = item.get_closest_marker("quota_profile")
    if marker and (len(marker.args) != 1 or marker.args[0] not in PROFILES):
        raise pytest.UsageError(f"{item.nodeid}: quota_profile takes one of {', '.join(PROFILES)}")
    return marker.args[0] if marker else None


def is_conformance(item: pytest.Item) -> bool:
    return item.get_closest_marker("quota_profile") is not None


def is_slow(item: pytest.Item) -> bool:
    return item.get_closest_marker("slow") is not None


def needs_of(item: pytest.Item) -> list[str]:
    needs = [need for marker in item.iter_markers("quota_needs") for need in marker.args]
    spans = "quota_namespaces" in getattr(item, "fixturenames", ())
    return ["cluster-quota", *needs] if spans else needs


def bugs_of(item: pytest.Item) -> tuple[Bug, ...]:
    from ..reporting.bugs import Bug, bug_of

    untitled = f"The bug behind {item.name.partition('[')[0]}"
    return tuple(
        report
        if isinstance(report, Bug)
        else bug_of(str(report), str(marker.kwargs.get("title", untitled)))
        for marker in item.iter_markers("bug")
        for report in filter(None, (*marker.args, marker.kwargs.get("report")))
    )
