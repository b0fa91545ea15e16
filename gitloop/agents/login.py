"""Keep a task's copy of a login in step with the user's.

A refresh can void the old token, so new tokens go back to the user and on to other tasks. Nothing else goes back:
some login files can name a command, which would then run outside the sandbox.
"""

import json
import re
import time
from contextlib import suppress
from pathlib import Path

from gitloop.agents import files

_TOKEN = re.compile(r"(access|refresh|id)(_?token)?(_?expires_?at)?|expir\w+|last_refresh", re.IGNORECASE)


def take_back(users: Path, ours: Path) -> None:
    """Give the user any tokens that are newer in our copy."""
    # The client may be half way through writing it; the next call will see the rest.
    with suppress(OSError, ValueError, RecursionError):
        changed = ours.lstat().st_mtime_ns
        if changed > users.stat().st_mtime_ns:
            old = json.loads(users.read_bytes())
            new = _with_tokens(old, json.loads(files.tail(ours)))
            if new != old:
                files.replace(users.resolve(), json.dumps(new, indent=2).encode(), min(changed, time.time_ns()))


def hand_over(users: Path, ours: Path) -> None:
    """Copy the user's login, unless our copy is as new."""
    # With no login file, the client uses its variables, or says that it is not logged in.
    with suppress(OSError):
        changed = users.stat().st_mtime_ns
        if not ours.exists() or changed > ours.lstat().st_mtime_ns:
            files.replace(ours, users.read_bytes(), changed)


def _with_tokens(old: object, new: object, key: str = "") -> object:
    """Return the JSON value `old` with its tokens and their times taken from `new`, and nothing else."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _with_tokens(value, new.get(name), name) for name, value in old.items()}
    alike = any(isinstance(old, kind) and isinstance(new, kind) for kind in (str, int | float))
    return new if new and alike and _TOKEN.fullmatch(key) else old
