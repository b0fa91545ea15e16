"""The bubblewrap command line for a job."""

import functools
import os
import shutil
import sys

from gitloop.base.posix_only import refuse_windows
from gitloop.base.programs import call
from gitloop.sandbox.job_spec import Layer

if sys.platform == "win32":
    refuse_windows()

_BASE = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
if os.getuid() == 0:
    # An agent's own sandbox, nested in ours, cannot map root without this one.
    _BASE += ["--cap-add", "CAP_SETFCAP"]
_BASE += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]


@functools.cache
def _program() -> str:
    """Return the path of bwrap, or "". It is looked up once, before any job can put its own on PATH."""
    found = shutil.which("bwrap")
    return os.path.abspath(found) if found else ""


def works() -> bool:
    # A setuid build cannot gain its privileges under the keeper's filter.
    if not _program() or os.stat(_program()).st_mode & 0o4000:
        return False
    return call([_program(), *_BASE, "--unshare-net", "/bin/sh", "-c", ":"]).returncode == 0


def command(layers: list[Layer], cwd: str, network: bool) -> list[str]:
    words = [_program(), *_BASE]
    if not network:
        words.append("--unshare-net")
    sealed = []
    for path, access, source in layers:
        if access == "link":
            words += ["--symlink", source, path]
        elif access == "copy":
            words += ["--bind-try", source, path]  # The keeper may be unable to make it.
        elif source:
            words += ["--bind" if access == "write" else "--ro-bind", source, path]
        else:
            words += ["--tmpfs", path]
            if access == "hide":
                sealed += ["--remount-ro", path]
    return [*words, *sealed, "--chdir", cwd, "--"]
