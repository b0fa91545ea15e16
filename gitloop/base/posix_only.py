"""The refusal that Windows gets where only POSIX will do."""

# The sandbox's keeper imports this module, and must not wait for typing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def refuse_windows(what: str = "this", instead: str = "") -> "NoReturn":
    """Raise Refused. Call it before using what only POSIX has, so that Windows gets a message and no traceback."""
    from gitloop.base.errors import Refused

    hint = "work inside WSL 2, with the repository on the Linux side: wsl --install"
    raise Refused(f"{what} does not work on Windows itself", f"{instead}, or {hint}" if instead else hint)
