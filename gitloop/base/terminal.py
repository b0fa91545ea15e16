"""The terminal that a command was started in, for as long as it lasts."""

import os
import signal
import sys

from gitloop.base.posix_only import refuse_windows

# Sent when it closes.
if sys.platform == "win32":
    HANGUP = signal.SIGBREAK
else:
    HANGUP = signal.SIGHUP


def terminal_name() -> str | None:
    if sys.platform == "win32":
        return None
    return os.ttyname(2) if os.isatty(2) else None


def open_terminal(path: str) -> int:
    """Open a terminal for writing. It does not become ours, and one that is paused does not hold us up."""
    if sys.platform == "win32":
        refuse_windows("the bell")
    return os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
