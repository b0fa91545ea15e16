"""Locks that the kernel releases when their holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Busy(Exception):
    pass


@contextmanager
def hold(path: Path, purpose: str = "", *, wait: float | None = None) -> Iterator[int]:
    """Hold `path` and yield its descriptor. Raises Busy after `wait` seconds; None waits for ever."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + (wait or 0)
        while not _take(descriptor, fcntl.LOCK_EX if wait is None else fcntl.LOCK_EX | fcntl.LOCK_NB):
            if time.monotonic() >= deadline:
                raise Busy(path)
            time.sleep(0.01)
        os.ftruncate(descriptor, 0)
        os.write(descriptor, purpose.encode())
        yield descriptor
    finally:
        os.close(descriptor)


def holder(path: Path) -> str | None:
    """The purpose that `path` is held for, or None when it is free."""
    try:
        with path.open() as file:
            return None if _take(file.fileno(), fcntl.LOCK_SH | fcntl.LOCK_NB) else file.read()
    except FileNotFoundError:
        return None


def _take(descriptor: int, how: int) -> bool:
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        return False
    return True
