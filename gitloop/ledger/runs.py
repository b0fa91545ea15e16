"""How one command tells another, which works on a task, to stop."""

import time
from collections.abc import Callable
from pathlib import Path

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.ledger.tasks import TaskLedger

PATIENCE = 60


def busy(ledger: TaskLedger) -> bool:
    """Whether a command works on the task, or a detached run has yet to."""
    return ledger.kept or locks.holder(ledger.folder / "lock") is not None


def ask(ledger: TaskLedger) -> None:
    request(ledger.folder / "stop.lock", lambda: busy(ledger), ledger.name, f"git loop stop {ledger.name}")


def request(lock: Path, running: Callable[[], bool], who: str, again: str) -> None:
    """Returns once it is idle. The request is a lock, so it cannot outlive us and stop a later run."""
    with locks.hold(lock):
        deadline = time.monotonic() + PATIENCE
        while running():
            if time.monotonic() > deadline:
                raise Refused(f"{who} was asked to stop, and has not yet", again)
            time.sleep(0.02)


def asked(ledger: TaskLedger) -> bool:
    return locks.holder(ledger.folder / "stop.lock") is not None
