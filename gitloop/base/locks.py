"""Locks that the kernel releases when their holder dies."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

if sys.platform == "win32":
    from gitloop.base.windows import open_lock as _open
    from gitloop.base.windows import take_lock as _take
else:
    import fcntl
    from os import open as _open

    def _take(descriptor: int, *, shared: bool = False, block: bool = False) -> bool:
        operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if not block:
            operation |= fcntl.LOCK_NB
        try:
            fcntl.flock(descriptor, operation)
        except BlockingIOError:
            return False
        return True


# Seconds that a wait goes unmentioned.
_QUIET = 1.0


class Waits:
    """How this process tells the user of a long wait, and how it is named to those who wait for it."""

    say: Callable[[str], None] | None = None
    command = "another git loop command"


class Busy(Exception):
    """Another holder did not release the lock in time."""


@contextmanager
def hold(path: Path, purpose: str = "", *, wait: float | None = None) -> Iterator[int]:
    """Hold `path` and yield its descriptor. Raises Busy after `wait` seconds; None waits for ever."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = _open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not _take(descriptor):
            with _announced(path) if wait is None or wait > _QUIET else nullcontext():
                _wait_for(descriptor, path, wait)
        os.ftruncate(descriptor, 0)
        os.write(descriptor, purpose.encode())
        with nullcontext() if purpose else _signed(descriptor):
            yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _signed(descriptor: int) -> Iterator[None]:
    """Name this process in a lock while it holds it. A full disk is no reason to go without the lock."""
    with suppress(OSError):
        os.write(descriptor, f"{Waits.command} (process {os.getpid()})".encode())
    try:
        yield
    finally:
        os.ftruncate(descriptor, 0)


def _wait_for(descriptor: int, path: Path, seconds: float | None) -> None:
    deadline = time.monotonic() + (seconds or 0)
    while not _take(descriptor, block=seconds is None):
        if time.monotonic() >= deadline:
            raise Busy(path)
        time.sleep(0.01)


@contextmanager
def _announced(path: Path) -> Iterator[None]:
    """Say who holds `path`, if the block takes long."""

    def announce() -> None:
        if Waits.say and (who := holder(path)) is not None:
            Waits.say(f"waiting for {who or 'another command'}, which holds {path.name}")

    timer = threading.Timer(_QUIET, announce)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def holder(path: Path) -> str | None:
    """Return the purpose that `path` is held for, or None when it is free."""
    try:
        with open(_open(path, os.O_RDONLY)) as file:
            return None if _take(file.fileno(), shared=True) else file.read()
    except FileNotFoundError:
        return None
