"""The one way to start a program, the sandbox around it, and redaction of what it prints."""

# The keeper imports this package, and must not wait for typing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def refuse_windows(what: str = "this", instead: str = "") -> "NoReturn":
    """Stands before each use of what only POSIX has, so Windows gets a message and never a traceback."""
    from gitloop.base.errors import Refused

    hint = "work inside WSL 2, with the repository on the Linux side: wsl --install"
    raise Refused(f"{what} does not work on Windows itself", f"{instead}, or {hint}" if instead else hint)
