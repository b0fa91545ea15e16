"""The sandbox around a job."""

import shutil

from gitloop.model.errors import Refused
from gitloop.process.jobs import Confinement


def backend() -> str | None:
    return "bubblewrap" if shutil.which("bwrap") else None


def require() -> None:
    if backend() is None:
        raise Refused("no sandbox works on this machine", "install bubblewrap, or pass --no-sandbox")


def likely_cause(log_tail: str, confinement: Confinement | None) -> str | None:
    if confinement and "Read-only file system" in log_tail:
        return "The sandbox probably refused a write; allow it with `git config --add loop.writable DIR`."
    return None
