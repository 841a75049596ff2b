"""What goes wrong in a simulation, before it is put into words."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.manifest import Manifest
from ..model.verdict import Refusal
from ..simulation.admission import Charge
from ..simulation.cluster import ControllerId, SimulatedCluster
from ..simulation.moves import Blocked
from ..simulation.settling import Contest
from .tools.stages import ToolWrite


class RefusedWrite(NamedTuple):
    action: ToolWrite
    refusal: Refusal
    cluster: SimulatedCluster
    sent: Manifest
    """With its defaults."""
    needs: Charge
    when: str = ""
    is_raced: bool = False
    """Whether it is admitted if it comes before the pods of the workloads sent just before it."""

    @property
    def at(self) -> ControllerId:
        return self.action.at


class Stuck(NamedTuple):
    at: ControllerId
    contest: Contest
    when: str = ""
    race: Contest | None = None
    """Where another order would have ended otherwise."""
    is_rollout: bool = False

    @property
    def blocked(self) -> Blocked:
        return self.contest.ending.blocked[self.at]

    @property
    def cluster(self) -> SimulatedCluster:
        return self.contest.ending.cluster

    @property
    def needs(self) -> Charge:
        return self.blocked.needs


Obstacle = RefusedWrite | Stuck


def stuck_in(contest: Contest, when: str = "", is_rollout: bool = False) -> Iterator[Stuck]:
    for at in contest.ending.blocked:
        yield Stuck(at, contest, when, contest if contest.other else None, is_rollout)
