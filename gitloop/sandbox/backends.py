"""The sandbox around a job: bubblewrap where it works, else Landlock; Seatbelt on macOS."""

import os
import stat
import sys
from contextlib import suppress

from gitloop.base.errors import BadInput, Refused
from gitloop.base.posix_only import refuse_windows
from gitloop.sandbox import causes
from gitloop.sandbox.jobs import Confinement

_chosen: dict[str, str | None] = {}


def backend() -> str | None:
    """Return the sandbox that jobs get here. GIT_LOOP_SANDBOX narrows the choice to one, and cannot turn it off."""
    forced = os.environ.get("GIT_LOOP_SANDBOX", "")
    if forced not in _chosen:
        _chosen[forced] = _choose(forced)
    return _chosen[forced]


def require() -> None:
    """Refuse unless a sandbox works on this machine."""
    if sys.platform == "win32":
        refuse_windows("the sandbox", "pass --no-sandbox")
    if backend() is None:
        if forced := os.environ.get("GIT_LOOP_SANDBOX"):
            raise Refused(
                f"GIT_LOOP_SANDBOX asks for {forced}, which does not work on this machine",
                "unset GIT_LOOP_SANDBOX, install bubblewrap, or pass --no-sandbox",
            )
        raise Refused("no sandbox works on this machine", "install bubblewrap, or pass --no-sandbox")


def likely_cause(log_tail: str, confinement: Confinement | None) -> str | None:
    """Return a sentence that names the setting to change, if a job's failure looks like the sandbox's doing."""
    return causes.likely(log_tail, confinement) if confinement else None


def scratch_folder() -> str:
    """Return the one folder for all jobs' temporary files, so that hiding it hides them from one another."""
    if sys.platform == "win32":
        refuse_windows("the sandbox")
    temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    os.makedirs(temporary, exist_ok=True)
    # The name may be taken: by another user, or by the real root when we are root only in a namespace.
    for attempt in range(1, 50):
        suffix = "" if attempt == 1 else f".{attempt}"
        folder = os.path.join(temporary, f"git-loop-{os.getuid()}{suffix}")
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        found = os.lstat(folder)
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
            return folder
    raise Refused(f"no folder in {temporary} is yours alone", "set TMPDIR to a folder of your own")


def _choose(forced: str) -> str | None:
    if forced not in ("", "bubblewrap", "landlock"):
        raise BadInput(f"GIT_LOOP_SANDBOX is {forced!r}", "set it to bubblewrap or landlock, or unset it")
    if sys.platform == "darwin":
        from gitloop.sandbox import seatbelt

        return "seatbelt" if not forced and seatbelt.works() else None
    if sys.platform != "linux":
        return None
    from gitloop.sandbox import bubblewrap

    if forced != "landlock" and bubblewrap.works():
        return "bubblewrap"
    from gitloop.sandbox import landlock, seccomp

    return "landlock" if forced != "bubblewrap" and landlock.version() and seccomp.works() else None
