"""Waiting for a cluster, against a clock that stops while its API server is away."""

from collections.abc import Callable, Iterator
from threading import Event
from time import monotonic

from ..judge import RECONNECTION
from .transport import Transport


class Wait:
    """Iterate to look: at once, whenever `changed` is set, and a last time at the deadline.

    Watches set `changed`. What no watch reports, such as admission's caches, is looked at again
    after `pause` seconds, doubling up to `longest_pause`.
    """

    def __init__(
        self,
        transport: Transport,
        seconds: float,
        changed: Event | None = None,
        pause: float = 0.1,
        longest_pause: float = 1,
        on_quiet: Callable[[], None] = lambda: None,
        *,
        is_timeout: bool = True,
    ) -> None:
        """It `is_timeout` unless it is meant to run to its end, as when something must not move."""
        self.seconds, self._reconnection = seconds, RECONNECTION if is_timeout else 0
        self._transport, self._changed, self._pause = transport, changed or Event(), pause
        self._longest_pause, self._on_quiet = longest_pause, on_quiet
        self.restart()

    def restart(self) -> None:
        self._started, self._lost_before = monotonic(), self._transport.lost
        self._next_pause = self._pause

    @property
    def elapsed(self) -> float:
        return max(0, monotonic() - self._started - (self._transport.lost - self._lost_before))

    @property
    def waited(self) -> str:
        return f"waited {self.elapsed:.1f} s"

    @property
    def remaining(self) -> float:
        """After a restart, no timeout ends before the controllers have had time to reconnect."""
        to_reconnect = self._transport.recovered_at + self._reconnection - monotonic()
        return max(self.seconds - self.elapsed, to_reconnect)

    def __iter__(self) -> Iterator[bool]:
        """Yields whether this look follows a pause in which nothing changed."""
        quiet = False
        while True:
            if self._transport.gone:
                raise self._transport.gone
            last = self.remaining <= 0
            self._changed.clear()
            yield quiet or last
            if last and self.remaining <= 0:
                return
            quiet = not self._changed.wait(max(0, min(self._next_pause, self.remaining)))
            if quiet:
                self._on_quiet()
                self._next_pause = min(2 * self._next_pause, self._longest_pause)
