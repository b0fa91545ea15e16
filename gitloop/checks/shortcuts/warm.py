"""Compilers' caches that last from check to check.

Only a warm-up writes them, and that runs on a commit which has landed. Every other check gets a copy that is thrown
away, so no checkpoint can supply the programs that judge the next.
"""

import os
import sys
from pathlib import Path
from string import ascii_lowercase, digits

from gitloop.base.files import read_line, replace
from gitloop.checks.job_settings import JobSettings, digest
from gitloop.checks.rooms import Room
from gitloop.checks.shortcuts import learned
from gitloop.sandbox.jobs import shell

# A quicker check is not worth a warm-up. In seconds.
_SLOW = 2
# Jest reads no such variable. It keeps its cache among the temporary files, under the user's id in base 36.
_JEST = "GIT_LOOP_JEST_CACHE"
_LINK_FOR_JEST = f'mkdir -p "${_JEST}" && ln -s "${_JEST}" "$TMPDIR/jest_$0"; exec "$@"'


def is_wanted(settings: JobSettings, commit: str, command: str) -> bool:
    """Return True if this check is slow, and has had no warm-up with these dependencies."""
    if learned.of(settings.project, command).seconds < _SLOW:
        return False
    is_in_policy = any(check.run == command for check in settings.policy.checks.values())
    is_trusted = settings.sandboxed and is_in_policy and settings.landed_part(commit) == commit
    return is_trusted and not _stamp(settings, commit, command).exists()


def note(settings: JobSettings, commit: str, command: str, *, works: bool) -> None:
    """Remember a warm-up. A check that did not pass with these caches never gets them."""
    replace(_stamp(settings, commit, command), b"works" if works else b"fails")


def variables(settings: JobSettings, commit: str, command: str, room: Room, *, warming: bool) -> dict[str, str]:
    """Return the variables that lead each compiler to its cache, or none if the check is to run cold."""
    if not warming and not (settings.sandboxed and read_line(_stamp(settings, commit, command)) == "works"):
        return {}
    shared = settings.warm_cache(commit)
    found = {"GOCACHE": shared / "go", "CCACHE_DIR": shared / "ccache"}
    if warming or command in room.warm_for:
        # These tell a changed file by its time, which means nothing in another room.
        own = shared / f"room-{room.number}"
        names = ("PYTHONPYCACHEPREFIX", "CARGO_BUILD_BUILD_DIR", "MYPY_CACHE_DIR", "RUFF_CACHE_DIR", _JEST)
        found |= {name: own / name.lower() for name in names}
    return {name: str(path) for name, path in found.items()}


def around(argv: tuple[str, ...], caches: dict[str, str]) -> tuple[str, ...]:
    """Return `argv`, after what must be done for the tools that no variable leads to their cache."""
    if sys.platform == "win32" or _JEST not in caches:
        return argv
    return (*shell(_LINK_FOR_JEST), _base_36(os.getuid()), *argv)


def _base_36(number: int) -> str:
    higher, digit = divmod(number, 36)
    return (_base_36(higher) if higher else "") + (digits + ascii_lowercase)[digit]


def _stamp(settings: JobSettings, commit: str, command: str) -> Path:
    return settings.warm_cache(commit) / digest(command)[:16]
