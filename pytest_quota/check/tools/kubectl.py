"""`kubectl apply`, which sends everything and waits for nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from ...simulation.cluster import SimulatedCluster
from .stages import Stage, ToolWrite


class Kubectl(NamedTuple):
    actions: Sequence[ToolWrite]

    def stages(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        return [Stage(self.actions)]

    def next_stages(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        return ()

    def history(self, cluster: SimulatedCluster) -> Sequence[Stage]:
        return ()
