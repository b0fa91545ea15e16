"""A terminal of a job's own, relayed to the user's.

The job never holds the user's terminal, so it can neither type into their shell nor read from it once it has ended.
"""

import os
import re
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import logs

if sys.platform == "win32":
    refuse_windows("an agent's own client")

import termios
import tty

_POLL_SECONDS = 0.1
# Ctrl-Z, plainly and in the two extended keyboard protocols. A client that suspends itself has no shell to wake it.
_SUSPEND = re.compile(rb"\x1a|\x1b\[122;5[\d:]*u|\x1b\[27;5;122~")
# Undoes what a client that was ended may have left on: the other screen, a hidden cursor, and reports of the mouse,
# the focus, pastes and keys.
_RESET = b"\x1b[?1047l\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4m\x1b[0m"


@contextmanager
def opened() -> Iterator[tuple[int, int]]:
    """Yield our end and the job's end of a new terminal that is set as the user's is."""
    ours, theirs = os.openpty()
    try:
        termios.tcsetattr(theirs, termios.TCSANOW, termios.tcgetattr(0))
        termios.tcsetwinsize(theirs, termios.tcgetwinsize(0))
        yield ours, theirs
    finally:
        os.close(ours)
        os.close(theirs)


def relay(ours: int, keeper: int, log: logs.Writer, report: int, tick: Callable[[], None]) -> None:
    """Pass keys to the job and its output to the user, until the keeper reports and the output has run dry."""
    os.set_blocking(ours, False)
    sources = [0, ours, report]
    typed = b""
    with _raw():
        while True:
            is_over = report not in sources
            ready, writable, _ = select.select(sources, [ours] if typed else [], [], 0 if is_over else _POLL_SECONDS)
            if is_over and ours not in ready:
                return
            if report in ready:
                sources = [ours]
                continue
            if ours in ready:
                shown = os.read(ours, 1 << 16)
                log.write(shown)
                _show(shown)
            if 0 in ready:
                keys = _read_keys()
                typed += _SUSPEND.sub(b"", keys)
                if not keys:
                    sources.remove(0)
            if writable:
                with suppress(BlockingIOError):
                    typed = typed[os.write(ours, typed) :]
            _follow_size(ours, keeper)
            tick()


def _read_keys() -> bytes:
    with suppress(OSError):  # The user's terminal was closed.
        return os.read(0, 4096)
    return b""


def _show(data: bytes) -> None:
    with suppress(OSError):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


@contextmanager
def _raw() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        _show(_RESET)
        with suppress(termios.error):
            # Flushed, since an answer to a query that the job sent last would be read as the user's next command.
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


def _follow_size(ours: int, keeper: int) -> None:
    """Give the job's terminal the size of the user's. It controls no process, so the signal is ours to send."""
    with suppress(termios.error, psutil.Error):
        size = termios.tcgetwinsize(0)
        if size != termios.tcgetwinsize(ours):
            termios.tcsetwinsize(ours, size)
            for process in psutil.Process(keeper).children(recursive=True):
                process.send_signal(signal.SIGWINCH)
