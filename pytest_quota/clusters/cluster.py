"""A cluster, before anything is known about what it can do."""

from dataclasses import dataclass
from typing import Literal

from ..kube.connection import Connection

Provider = Literal["embedded", "kind", "context"]


@dataclass(frozen=True)
class Cluster:
    provider: Provider
    connection: Connection
    host_address: str = ""
    """Where its API server can reach this machine. Only known for clusters that we made."""
    api_servers: int | None = None
    """How many it has. Only known for clusters that we made."""

    @property
    def ours(self) -> bool:
        return self.provider != "context"

    @property
    def may_run_pods(self) -> bool:
        """Only the embedded control plane is sure never to get a node, as from an autoscaler."""
        return self.provider != "embedded"
