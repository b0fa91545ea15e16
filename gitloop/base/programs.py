"""Start a program that we trust, such as git or ssh-keygen, and wait for it."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gitloop.base.errors import BadInput

# `git rev-parse --local-env-vars`, less the user's `-c` settings, plus what hooks and servers are given.
REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_COMMON_DIR",
        "GIT_INDEX_FILE",
        "GIT_PREFIX",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_OBJECT_DIRECTORY",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_QUARANTINE_PATH",
        "GIT_NAMESPACE",
        "GIT_CONFIG",
        "GIT_GRAFT_FILE",
        "GIT_SHALLOW_FILE",
        "GIT_NO_REPLACE_OBJECTS",
        "GIT_REPLACE_REF_BASE",
    }
)


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return our environment, without the variables that would point a child's git at our repository."""
    inherited = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    return {**inherited, **(extra or {})}


def _start(
    argv: Sequence[str | Path], env: Mapping[str, str] | None, *, apart: bool = False, **how: Any
) -> "subprocess.Popen[bytes]":
    """Start a program. `apart` puts it beyond the reach of our terminal, and of a signal to our process group."""
    env = child_environment(env)
    if sys.platform == "win32":
        from gitloop.base import windows

        own_console = subprocess.CREATE_NO_WINDOW if apart else 0
        return subprocess.Popen(windows.command(argv, env), env=env, creationflags=own_console, **how)
    return subprocess.Popen(argv, env=env, start_new_session=apart, **how)


def call(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    attached: bool = False,
    finish: bool = False,
) -> subprocess.CompletedProcess[bytes]:
    """Run `argv` to its end.

    `attached` gives it our terminal instead of capturing it. `finish` puts it in a session of its own, so that
    a signal to our process group cannot leave its work half done.
    """
    try:
        pipe = None if attached else subprocess.PIPE
        # Not subprocess.run, which kills the program on Ctrl-C, and with it the chance to remove its lock files.
        child = _start(argv, env, apart=finish, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe)
        out, err = child.communicate(None if attached else stdin)
        return subprocess.CompletedProcess(argv, child.returncode, out, err)
    except FileNotFoundError as error:
        raise BadInput(
            f"cannot run {argv[0]}: {error.filename or argv[0]} was not found", f"install {argv[0]}"
        ) from error


def beginning(argv: Sequence[str], cwd: Path, env: Mapping[str, str], most: int) -> subprocess.CompletedProcess[bytes]:
    """Run a program that only reads, and end it once it has printed more than `most` bytes. That is no failure."""
    import tempfile

    with tempfile.TemporaryFile() as errors:
        with _start(argv, env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as child:
            assert child.stdout
            out = child.stdout.read(most + 1)
            if len(out) > most:
                child.kill()
        errors.seek(0)
        return subprocess.CompletedProcess(argv, 0 if len(out) > most else child.returncode, out, errors.read())


def own_command(*args: str) -> list[str]:
    """Return the command line that runs `git loop ARGS` with this very installation."""
    return [sys.executable, "-P", "-m", "gitloop", *args]


def detach(argv: Sequence[str], cwd: Path, log: Path) -> int:
    """Start `argv` beyond the reach of our terminal. Returns its id once it has called `ready`, or died."""
    with open(log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as errors:
        child = _start(argv, None, apart=True, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors)
    assert child.stdout
    child.stdout.read(1)
    return child.pid


def ready() -> None:
    """Let the `detach` that started us return. Closing stdout is not enough: on Windows a launcher holds a copy."""
    with suppress(OSError):  # It was killed meanwhile.
        os.write(1, b"\n")
    os.dup2(2, 1)
