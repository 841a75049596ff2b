"""What happens to a healthy control plane while a run is under way."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from random import uniform
from threading import Event, Thread

import psutil

from pytest_quota.clusters.embedded import API_SERVER, CONTROLLERS
from pytest_quota.judge import RECONNECTION

RESYNC = "resync"
FAST_RESYNC = "--resource-quota-sync-period=2s"
_PAUSE, _BETWEEN = 20, 40
"""Seconds. The pause is longer than the default timeout, as a change of leader can be."""
_BETWEEN_RESTARTS = RECONNECTION + 10
"""With less, the controllers' back-off grows with each, until they hardly ever have a watch."""


@contextmanager
def paused_controllers(plane):
    (process,) = (
        each
        for each in psutil.Process().children()
        if CONTROLLERS.startswith(each.name()) and Path(each.cwd()) == plane.folder
    )
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@contextmanager
def _now_and_then(disturb, between=_BETWEEN):
    over = Event()

    def repeat():
        over.wait(uniform(10, _BETWEEN))  # so that each run meets it in other tests
        while not over.is_set():
            disturb(over)
            over.wait(between)

    thread = Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def restarts(plane):
    def restart(_):
        plane.stop(API_SERVER)
        plane.start(API_SERVER)

    return _now_and_then(restart, _BETWEEN_RESTARTS)


def pauses(plane):
    def pause(over):
        with paused_controllers(plane):
            over.wait(_PAUSE)

    return _now_and_then(pause)


@contextmanager
def busy_cores(_=None):
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


DISTURBANCES = {"restarts": restarts, "pauses": pauses, "busy-cores": busy_cores}
