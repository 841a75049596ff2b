"""What a test costs on a crowded cluster, and in a crowded namespace."""

from concurrent.futures import ThreadPoolExecutor

from pytest_quota.manifests import manifest, pod
from tests.rigs.planes import own_plane
from tests.rigs.tenancy import within

from .measure import SCENARIO, durations, show
from .one_test import ours

OTHERS = 20_000


def main() -> None:
    with own_plane() as (plane, admin):
        empty = ours(plane.cluster.connection)
        admin.create(manifest("v1", "Namespace", "crowd"))
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(admin.create, (within("crowd", pod(name=f"p{n}")) for n in range(OTHERS)))
            )
        crowded = ours(plane.cluster.connection)
    small, large = durations(SCENARIO / "in_a_full_namespace.py").values()
    show(
        "scale",
        [
            ("one test on an empty cluster", f"{empty * 1000:.0f} ms"),
            (f"beside {OTHERS:,} other pods", f"{crowded * 1000:.0f} ms", "the same"),
            ("filling a namespace with 500 pods", f"{small:.1f} s"),
            ("with 5,000", f"{large:.1f} s"),
            ("5,000 / 500", f"{large / small:.1f}", "at most 12"),
        ],
    )
