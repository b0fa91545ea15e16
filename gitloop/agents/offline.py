"""A sandbox inside ours, for a client's commands: the client keeps its network and they get none."""

import os
import shlex
import shutil
import tempfile
from functools import cache
from pathlib import Path

from gitloop.sandbox import backends, supervise
from gitloop.sandbox.jobs import Confinement, Job


@cache
def nests() -> bool:
    """Return True if a sandbox can start inside ours. Landlock and Seatbelt forbid it, and so do some distributions."""
    if backends.backend() != "bubblewrap":
        return False
    with tempfile.TemporaryDirectory() as folder:
        job = Job(
            argv=(*_wrap(cut=True), "--", "true"),
            cwd=Path("/"),
            log=Path(folder, "log"),
            timeout=60,
            confinement=Confinement(writable=(), network=True),
        )
        return supervise.run(job).ok


def write_shell(path: Path, home: Path, *, cut: bool) -> None:
    """Write a stand-in for bash that cannot change the client's state folder and, with `cut`, has no network."""
    argv = (*_wrap(cut=cut), "--ro-bind", str(home), str(home), "--", shutil.which("bash") or "/bin/sh")
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
    path.chmod(0o700)


def _wrap(*, cut: bool) -> tuple[str, ...]:
    # A user namespace of its own also keeps a command from attaching to the client.
    program = os.path.abspath(shutil.which("bwrap") or "/usr/bin/bwrap")
    words = (program, "--dev-bind", "/", "/", "--unshare-user", "--cap-drop", "ALL")
    return (*words, "--unshare-net") if cut else words
