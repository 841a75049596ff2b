"""Clean-up that happens even if this process is killed outright."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def watchdog(script: str, *arguments: str) -> Iterator[int]:
    """Run a shell script when the block ends or this process dies, whichever comes first.

    The shell waits on a pipe that only this process holds open. It leads a process group of its
    own, whose id is yielded, so a Ctrl-C at the terminal does not reach it.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP INT TERM; read -r _; {script}", "watchdog", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as shell:
        yield shell.pid
