"""Start a program that we trust, such as git or ssh-keygen, and wait for it."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from gitloop.model.errors import BadInput

# `git rev-parse --local-env-vars`, less the user's `-c` settings, plus what hooks and servers are given.
REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "INTERNAL_SUPER_PREFIX"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "NAMESPACE", "CONFIG"),
        *("GRAFT_FILE", "SHALLOW_FILE", "NO_REPLACE_OBJECTS", "REPLACE_REF_BASE"),
    )
)


def child_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Our environment, without the variables that would point a child's git at our repository."""
    inherited = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    return {**inherited, **(extra or {})}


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
        return subprocess.run(
            argv,
            cwd=cwd,
            env=child_environment(env),
            input=None if attached else stdin,
            capture_output=not attached,
            start_new_session=finish,
        )
    except FileNotFoundError as error:
        raise BadInput(f"cannot run {argv[0]}: {error.filename} was not found", f"install {argv[0]}") from error
