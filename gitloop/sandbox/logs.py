"""A job's log: written within a bound, and read back clipped and redacted."""

import hashlib
import os
from pathlib import Path

from gitloop.base.redact import Redactor

HEAD = 8 << 20
TAIL = 4 << 20
LARGEST = 32 << 20


class Writer:
    """A log of at most LARGEST bytes, which drops the middle of a flood.

    Each write is flushed, so that the log can be followed and outlives us.
    """

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A new file, so that neither an old mode nor a link left in its place carries over.
        path.unlink(missing_ok=True)
        self._file = open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        self._total = 0

    def write(self, data: bytes) -> None:
        if self._file.tell() + len(data) > LARGEST:
            self._file.seek(-TAIL, os.SEEK_END)
            tail = self._file.read()
            self._file.seek(HEAD)
            self._file.write(_gap(self._total - HEAD - TAIL).encode() + tail)
            self._file.truncate()
        self._total += len(data)
        self._file.write(data)
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def clipped(log: Path, redactor: Redactor, limit: int = 200_000) -> str:
    """Return the log without secrets: all of it, or its first and last `limit / 2` bytes."""
    with log.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= limit:
            return redactor.text(_text(file.read(size)))
        # Each half is judged with what lies beyond its cut, so that a secret across the cut is still recognised.
        half = limit // 2
        head = file.read(half + redactor.reach)
        margin = min(redactor.reach, size - half)
        file.seek(size - half - margin)
        tail = file.read(margin + half)
    first = redactor.text(_text(head), end=len(_text(head[:half])))
    last = redactor.text(_text(tail), start=len(_text(tail[:margin])))
    return first + _gap(size - 2 * half) + last


def sha256(log: Path) -> str:
    with log.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _gap(count: int) -> str:
    return f"\n[... {count} bytes left out ...]\n"


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
