"""Locks that the kernel releases when their holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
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


class Busy(Exception):
    """Another holder did not release the lock in time."""


@contextmanager
def hold(path: Path, purpose: str = "", *, wait: float | None = None) -> Iterator[int]:
    """Hold `path` and yield its descriptor. Raises Busy after `wait` seconds; None waits for ever."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = _open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + (wait or 0)
        while not _take(descriptor, block=wait is None):
            if time.monotonic() >= deadline:
                raise Busy(path)
            time.sleep(0.01)
        os.ftruncate(descriptor, 0)
        os.write(descriptor, purpose.encode())
        yield descriptor
    finally:
        os.close(descriptor)


def holder(path: Path) -> str | None:
    """Return the purpose that `path` is held for, or None when it is free."""
    try:
        with open(_open(path, os.O_RDONLY)) as file:
            return None if _take(file.fileno(), shared=True) else file.read()
    except FileNotFoundError:
        return None
