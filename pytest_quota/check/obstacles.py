"""What goes wrong in a simulation, before it is put into words."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..model.manifest import Manifest
from ..model.verdict import Refusal
from ..simulation.admission import Charge
from ..simulation.cluster import ControllerId, SimulatedCluster
from ..simulation.moves import Blocked
from ..simulation.parts import Requested
from ..simulation.settling import Contention


@dataclass(frozen=True)
class Obstacle:
    at: ControllerId
    cluster: SimulatedCluster
    requested: Requested
    sent: Manifest
    """With its defaults."""
    refusal: Refusal
    needs: Charge
    """The limits at which there would be room. It is empty where room is not what is lacking."""
    when: str

    @property
    def said(self) -> str:
        return " ".join(map(str, self.refusal.reasons))


@dataclass(frozen=True)
class RefusedWrite(Obstacle):
    place: int | None
    is_raced: bool = False
    """Whether it is admitted if it comes before the pods of the workloads sent just before it."""


@dataclass(frozen=True)
class Stuck(Obstacle):
    blocked: Blocked
    contention: Contention
    race: Contention | None
    """Where another order would have ended otherwise."""
    is_rollout: bool


def stuck_in(
    contentions: Iterable[Contention], when: str = "", is_rollout: bool = False
) -> list[Stuck]:
    found = []
    for each in contentions:
        for at, blocked in each.ending.blocked.items():
            _, want, sent, refusal, needs = blocked
            common = at, each.ending.cluster, want.requested, sent, refusal, needs, when
            found.append(Stuck(*common, blocked, each, each if each.other else None, is_rollout))
    return found
