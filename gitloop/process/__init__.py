"""The one way to start a program, the sandbox around it, and redaction of what it prints."""

import sys

# The keeper imports this package, and must not wait for typing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def refuse_windows() -> "NoReturn":
    """Stands before each use of what only POSIX has, so Windows gets one message and never a traceback."""
    sys.stderr.write(
        "error: git loop does not run on Windows itself, with or without --no-sandbox\n"
        "hint: use it inside WSL 2, with the repository on the Linux side: wsl --install\n"
    )
    sys.exit(2)
