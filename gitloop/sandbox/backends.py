"""The sandbox around a job: bubblewrap where it works, else Landlock; Seatbelt on macOS."""

import functools
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

from gitloop.base.errors import BadInput, Refused
from gitloop.base.files import read_line
from gitloop.base.posix_only import refuse_windows
from gitloop.base.programs import call

# For a Python that starts without `site`, and is given PACKAGE_ROOT as its first argument.
PACKAGE_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
FIND_PACKAGE = "import sys; sys.path.append(sys.argv[1])"

_chosen: dict[str, str | None] = {}


def backend() -> str | None:
    """Return the sandbox that jobs get here. GIT_LOOP_SANDBOX narrows the choice to one, and cannot turn it off."""
    forced = os.environ.get("GIT_LOOP_SANDBOX", "")
    if forced not in _chosen:
        _chosen[forced] = _choose(forced)
    return _chosen[forced]


@functools.cache
def _may_make_namespaces() -> bool:
    probe = "from gitloop.sandbox import namespaces; sys.exit(not namespaces.work(all_of_them=True))"
    return call([sys.executable, "-I", "-S", "-c", f"{FIND_PACKAGE}; {probe}", PACKAGE_ROOT]).returncode == 0


def mounts() -> bool:
    """Return True if jobs get mounts and a network of their own. Under Seatbelt or Landlock alone they do not."""
    return backend() == "bubblewrap" or (backend() == "landlock" and _may_make_namespaces())


def cure() -> str:
    """Return what would give this machine the best sandbox that its system has."""
    if sys.platform == "darwin":
        return "sandbox-exec does not nest, so use a shell that is in no other sandbox"
    if not shutil.which("bwrap"):
        return "install bubblewrap"
    if read_line(Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")) == "1":
        profile = f"abi <abi/4.0>, profile bwrap {shutil.which('bwrap')} flags=(unconfined) {{ userns, }}"
        return f"echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
    return "let bubblewrap make user namespaces; for Docker: --security-opt seccomp=unconfined"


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
        raise Refused("no sandbox works on this machine", f"{cure()}; or pass --no-sandbox")


def scratch_folder() -> str:
    """Return the one folder for all jobs' temporary files, so that hiding it hides them from one another."""
    if sys.platform == "win32":
        refuse_windows("the sandbox")
    # A socket's whole path must fit in 103 bytes, of which macOS's own TMPDIR would take most.
    temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    if len(temporary) > 40 and os.access("/tmp", os.W_OK):
        temporary = os.path.realpath("/tmp")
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
