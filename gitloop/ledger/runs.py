"""How one command tells another, which works on a task, to stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from gitloop.base import locks
from gitloop.base.errors import Refused
from gitloop.ledger.tasks import TaskLedger
from gitloop.sandbox import supervise

PATIENCE = 60


class Stopped(Refused):
    """The user asked for the work to stop."""

    def __init__(self) -> None:
        super().__init__("it was asked to stop", "git loop status")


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


@contextmanager
def ctrl_c_ends_jobs() -> Iterator[None]:
    """Python interrupts only the main thread, which would then wait for the checks that other threads run."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def interrupt(*_: object) -> NoReturn:
        supervise.ABANDONED.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
