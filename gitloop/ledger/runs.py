"""Finding out if a command is working on a task or a feature in this clone, and telling it to stop.

All of it is locks, which the kernel frees when their holder dies. So no crash leaves a mark that misleads.
"""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from gitloop.base import locks
from gitloop.base.errors import Refused

# The one way to stop work: whoever does it asks this, between steps and while a job runs.
Stop = Callable[[], bool]

# Seconds that a request to stop waits.
PATIENCE = 60


def never() -> bool:
    return False


class RunHandle(NamedTuple):
    # How a message names the task or feature, and the command that stops it.
    who: str
    stop_command: str
    # Held by the one command that works on it. The file says for what.
    lock: Path
    # Held by a detached run, across restarts of its driver.
    detached_lock: Path
    # Held by whoever asks for a stop, so that the request cannot outlive them and stop a later run.
    stop_lock: Path

    @property
    def purpose(self) -> str | None:
        """What the command that holds it is doing, or None if no command does."""
        return locks.holder(self.lock)

    @property
    def is_detached(self) -> bool:
        """True if a detached run has yet to finish with it, though no driver may hold it this moment."""
        return locks.holder(self.detached_lock) is not None

    @property
    def is_running(self) -> bool:
        return self.purpose in ("run", "verify") or self.is_detached

    @property
    def is_busy(self) -> bool:
        """True if it is running, or some other command is working on it."""
        return self.is_detached or self.purpose is not None

    def end_detached(self) -> None:
        """Tell a detached run that its driver is done with this one."""
        self.detached_lock.unlink(missing_ok=True)

    def stop(self) -> None:
        """Ask whoever works on it to stop, and wait until they have."""
        with locks.hold(self.stop_lock):
            if not wait([self], PATIENCE):
                raise Refused(f"{self.who} was asked to stop, and has not yet", self.stop_command)

    def or_asked(self, stopping: Stop) -> Stop:
        """Return a test that holds when `stopping` does, or when another command has asked for a stop."""
        return lambda: stopping() or locks.holder(self.stop_lock) is not None


def wait(runs: Iterable[RunHandle], seconds: float | None = None) -> bool:
    """Wait until none of these is busy. Return False if time ran out."""
    runs = list(runs)
    began = time.monotonic()
    while any(run.is_busy for run in runs):
        if seconds is not None and time.monotonic() - began > seconds:
            return False
        time.sleep(0.02)
    return True
